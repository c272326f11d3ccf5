"""Shared copies look the same to the model, and say nothing else."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from engine import load_image
from engine.media.containers import CONTAINERS, video_container
from engine.media.decoded import Budget
from engine.media.movie import Movie
from engine.media.reading import read_media
from engine.media.scrub import scrubbed
from engine.media.sources import media_item
from tests.support import recordings
from tests.support.clips import clip, clock
from tests.support.engines import noise
from tests.support.pictures import gap
from tests.support.recordings import BLUE, FORMATS, PAIRS, RED, in_format, recording
from tests.support.reported import HLG, PQ, write_hdr_video

SECRET = "51.5007N 0.1246W"


def copy_of(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "out").mkdir()
    return scrubbed(media_item(tmp_path / name), tmp_path / "out" / name)[0]


def seen(source):
    return read_media(media_item(source, "it"), Budget(10**6, 16)).digest


@pytest.mark.parametrize(
    ("kind", "size"), [*((k, (90, 60)) for k in ("JPEG", "PNG", "WEBP", "HEIF", "TIFF")), ("JPEG", (2000, 1500))]
)
def test_a_picture_keeps_only_its_upright_pixels(tmp_path, kind, size):
    exif, text, file = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, SECRET
    text.add_text("Place", SECRET)
    noise(*size).save(file, kind, exif=exif.tobytes(), pnginfo=text, comment=SECRET, xmp=SECRET.encode())
    assert SECRET.encode() in file.getvalue()
    copy = copy_of(tmp_path, "photo", file.getvalue())
    assert SECRET.encode() not in copy.read_bytes()
    assert not Image.open(copy).getexif()
    assert Image.open(copy).size == load_image(file.getvalue()).size
    assert copy.suffix == ".jpg" if size[0] > 1000 else seen(copy) == seen(file.getvalue())


@pytest.mark.parametrize(
    ("container", "codec", "more"),
    [("mov", "libx264", {}), ("mp4", "libx265", {}), ("mp4", "libx264", {"start": -0.45}), ("mp4", "libvpx-vp9", {}),
     ("webm", "libvpx", {"piped": True}), ("matroska", "libx264", {"start": 3})],
)  # fmt: skip
def test_a_video_keeps_its_frames_times_and_rotation(tmp_path, container, codec, more):
    def as_a_phone_does(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = SECRET
        stream.set_display_rotation(90)

    data = clip(container, codec, setup=as_a_phone_does, **more)
    assert SECRET.encode() in data
    copy = copy_of(tmp_path, "clip", data)
    assert SECRET.encode() not in copy.read_bytes()
    assert b"x264 - core" not in copy.read_bytes()  # the encoder's note lies where a camcorder puts its position
    if more.get("start", 0) < 0:  # it hides frames, so it is encoded again
        assert_looks_the_same(copy, data)
    else:
        assert seen(copy) == seen(data)


def assert_looks_the_same(copy, data, frames=16):
    ours, theirs = (read_media(media_item(one, "it"), Budget(10**6, frames)) for one in (copy, data))
    assert (ours.shape, ours.full_size) == (theirs.shape, theirs.full_size)
    assert max(map(gap, ours.frames, theirs.frames)) < 2
    return ours


def tagged(stream):
    stream.container.metadata["title"] = stream.container.metadata["comment"] = stream.metadata["title"] = SECRET


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_copied_without_tags_or_its_encoders_name(tmp_path, name):
    data = in_format(name, [RED, BLUE], setup=tagged)
    copy = copy_of(tmp_path, "clip", data)
    assert [word for word in (SECRET.encode(), b"x264", b"x265", b"Lavc") if word in copy.read_bytes()] == []
    assert_looks_the_same(copy, data)
    assert list(copy.parent.iterdir()) == [copy]


def test_the_formats_cover_every_container():
    found = {video_container(in_format(name, [RED])[:2048]) for name in FORMATS}
    assert found == {*CONTAINERS, "mov", "mpegts"}


def with_each_packet(data, container, change, header=None):
    with av.open(io.BytesIO(data)) as movie, av.open(file := io.BytesIO(), "w", container) as changed:
        stream = changed.add_stream_from_template(movie.streams.video[0], opaque=True)
        if header:
            stream.codec_context.extradata = header(stream.codec_context.extradata)
        for old in filter(lambda packet: packet.size, movie.demux(video=0)):
            new = av.Packet(change(bytes(old)))
            new.pts, new.dts, new.duration, new.is_keyframe = old.pts, old.dts, old.duration, old.is_keyframe
            new.stream, new.time_base = stream, old.time_base
            changed.mux(new)
    return file.getvalue()


def sized(unit):
    return len(unit).to_bytes(4) + unit


NOTE = SECRET.encode()
USER_SEI = bytes([5, 16 + len(NOTE)]) + b"0123456789abcdef" + NOTE + b"\x80"
HIDDEN = {
    "H.264 SEI": ("mp4", "libx264", lambda data: sized(b"\x06" + USER_SEI) + data),
    "H.264 SEI in TS": ("mpegts", "libx264", lambda data: data[:6] + b"\0\0\1\x06" + USER_SEI + data[6:]),
    "H.264 unspecified unit": ("matroska", "libx264", lambda data: data + sized(b"\x1e" + NOTE)),
    "H.264 filler": ("mp4", "libx264", lambda data: data + sized(b"\x0c" + NOTE)),
    "H.264 header's tail": ("matroska", "libx264", bytes, lambda header: header + NOTE),
    "HEVC suffix SEI": ("mp4", "libx265", lambda data: data + sized(b"\x50\x01" + USER_SEI)),
    "HEVC unspecified unit": ("mp4", "libx265", lambda data: data + sized(b"\x70\x01" + NOTE)),
    "AV1 metadata": ("mp4", "libsvtav1", lambda data: bytes([0x2A, len(NOTE) + 2, 6]) + NOTE + b"\x80" + data),
    "VP8 header": ("matroska", "libvpx", bytes, lambda _: NOTE),
    "MPEG-2 user data": ("mov", "mpeg2video", lambda data: data + b"\0\0\1\xb2" + NOTE),
    "MPEG-4 header": ("mp4", "mpeg4", bytes, lambda header: header + b"\0\0\1\xb2" + NOTE),
    "JPEG comment": ("avi", "mjpeg", lambda data: b"\xff\xd8\xff\xfe" + (len(NOTE) + 2).to_bytes(2) + NOTE + data[2:]),
    "JPEG APP1": ("mov", "mjpeg", lambda data: b"\xff\xd8\xff\xe1" + (len(NOTE) + 2).to_bytes(2) + NOTE + data[2:]),
}


@pytest.mark.parametrize("place", HIDDEN)
def test_a_note_inside_the_picture_stream_is_left_out(tmp_path, place):
    container, codec, *changes = HIDDEN[place]
    data = with_each_packet(recording([RED, BLUE], container, codec), container, *changes)
    assert NOTE in data
    copy = copy_of(tmp_path, "clip", data)
    assert NOTE not in copy.read_bytes()
    assert_looks_the_same(copy, data)


def test_a_colour_profile_is_left_out(tmp_path):
    data, profile = bytearray(recording([RED], "mov")), sized(b"colrprof" + NOTE + bytes(4))[:-4]
    boxes = [data.rindex(box) - 4 for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1")]
    for at in boxes:
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(profile)).to_bytes(4)
    data[data.rindex(b"avcC") - 4 : data.rindex(b"avcC") - 4] = profile
    copy = copy_of(tmp_path, "clip", bytes(data))
    assert NOTE not in copy.read_bytes()
    assert_looks_the_same(copy, bytes(data))


def turned(stream):
    stream.set_display_rotation(90, hflip=True)


def stretched(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(4, 3)


TURNING_SEI = sized(bytes([6, 47, 3, 0x08, 0x00, 0x09, 0x80]))  # a quarter turn, until further notice
ODD = {
    "turned": lambda: recording([RED, BLUE], "mov", "mjpeg", setup=turned),
    "turned by an SEI": lambda: with_each_packet(recording([RED, BLUE], "mp4"), "mp4", lambda data: TURNING_SEI + data),
    "wide pixels": lambda: recording([RED, BLUE], "mpegts", setup=stretched),
    "odd size": lambda: recording([RED, BLUE], "mov", "png", (161, 121)),
    "paused": lambda: clip("mp4", "mpeg4", [0, 0.1, 6.3, 6.4]),
    "one frame": lambda: clip("mpegts", times=[0]),
    "clock restarts": lambda: recordings.clock_restarts((600, 0), bf="2"),
    "joined FLV": lambda: recordings.clock_restarts(container="flv"),
    "turned midway": recordings.turned_midway,
    "lost frame": recordings.one_lost_frame,
    "lost first frame": lambda: recordings.one_lost_frame(0, "matroska"),
    "starts in mid-packet": lambda: recording(PAIRS, "mpegts")[2001:],
    "cut short": lambda: recording(PAIRS, "matroska")[:-3000],
}


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_or_damaged_video_is_copied_as_the_model_saw_it(tmp_path, kind):
    data = ODD[kind]()
    assert assert_looks_the_same(copy_of(tmp_path, "clip", data), data).notes == ()


@pytest.mark.parametrize(("name", "transfer"), [("a.mp4", PQ), ("a.mkv", HLG), ("a.ts", PQ), ("a.ts", HLG)])
def test_an_hdr_video_keeps_its_colours(tmp_path, name, transfer):
    write_hdr_video(path := tmp_path / name, transfer)
    assert_looks_the_same(copy_of(tmp_path, name, path.read_bytes()), path)


def test_a_long_clip_keeps_only_the_frames_that_models_sample(tmp_path):
    (path := tmp_path / "long").write_bytes(clip("mpegts", times=np.arange(0, 1900, 0.7), draw=clock, g="20"))
    copy = scrubbed(media_item(path), tmp_path / "copy", frame_counts=[11]).path
    assert len(Movie.scan(copy, "it").indexes[0].clock.times) < 140
    for frames in (4, 11, 16, 64):
        assert_looks_the_same(copy, path, frames)
