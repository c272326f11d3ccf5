"""Recordings that were joined into one file are read one after another."""

import io
from fractions import Fraction

import av
import pytest

from engine.media import parts
from engine.media.decoded import Budget
from engine.media.reading import read_media
from engine.media.scrub import scrubbed
from engine.media.sources import media_item
from tests.support.recordings import (
    BLUE,
    GREEN,
    RED,
    colour_of,
    frame_places,
    one_lost_frame,
    recording,
    roundness,
    scene,
)

OTHER_ID = {"muxer": {"mpegts_start_pid": "512"}}
FRAGMENTS = {"container": "mp4", "muxer": {"movflags": "frag_keyframe+empty_moov"}}
MKV, WMV = {"container": "matroska"}, {"container": "asf", "codec": "wmv2"}
LIVE_WEBM = {"container": "webm", "codec": "libvpx", "piped": True}
AVI, FLV = {"container": "avi", "codec": "mpeg4"}, {"container": "flv"}
MXF = {"container": "mxf", "codec": "mpeg2video", "fps": 25}
JOINS = {
    "another id": ({}, OTHER_ID),
    "another id on a running clock": ({}, OTHER_ID | {"start": 2, "bf": "2"}),
    "another programme": ({}, {"muxer": {"mpegts_start_pid": "99", "mpegts_service_id": "7"}}),
    "MPEG-2": ({}, {"codec": "mpeg2video", "fps": 25}),
    "HEVC of another shape": ({}, {"codec": "libx265", "size": (240, 320)}),
    "MTS": ({"muxer": {"mpegts_m2ts_mode": "1"}}, {"muxer": {"mpegts_m2ts_mode": "1"}, "codec": "libx265"}),
    "fragmented MP4": (FRAGMENTS, FRAGMENTS),
    "plain MP4": ({"container": "mp4"}, {"container": "mp4", "codec": "libx265"}),
    "MKV of another shape": (MKV, MKV | {"size": (240, 320)}),
    "MKV of another codec": (MKV, MKV | {"codec": "mpeg4"}),
    "live WebM": (LIVE_WEBM, LIVE_WEBM | {"codec": "libvpx-vp9"}),
    "WMV": (WMV, WMV),
    "AVI": (AVI, AVI | {"codec": "mjpeg"}),
    "FLV": (FLV, FLV | {"codec": "flv"}),
    "MXF": (MXF, MXF),
    "MP4 and MKV": ({"container": "mp4"}, MKV),
}


def part(colour, container="mpegts", **more):
    return recording([colour] * 2, container, **more)


def read(data):
    return read_media(media_item(data, "it"), Budget(10**6, 64))


def colours(video):
    return list(map(colour_of, video.frames))


@pytest.mark.parametrize(("first", "second"), JOINS.values(), ids=JOINS)
def test_every_part_is_read_and_shared(tmp_path, first, second):
    (path := tmp_path / "joined").write_bytes(part(RED, **first) + part(BLUE, **second) + part(GREEN, **first))
    for video in (read(path), read(scrubbed(media_item(path), tmp_path / "copy").path)):
        assert (colours(video), video.notes) == ([RED] * 4 + [BLUE] * 4 + [GREEN] * 4, ())
        assert list(map(roundness, video.frames)) == pytest.approx([1] * 12, abs=0.06)


def test_a_join_is_found_in_mid_packet_and_across_chunks(monkeypatch):
    monkeypatch.setattr(parts, "CHUNK_BYTES", 7)
    assert colours(read(part(RED)[:-100] + part(BLUE, **OTHER_ID)))[::2] == [RED, RED, BLUE, BLUE]


@pytest.mark.parametrize("kind", [FRAGMENTS, MKV, LIVE_WEBM, WMV, AVI, FLV], ids=lambda kind: kind["container"])
def test_a_whole_recording_is_read_after_one_that_was_cut_short(monkeypatch, kind):
    monkeypatch.setattr(parts, "SEARCHED_BYTES", 50)
    first, second = part(RED, size=(96, 64), **kind), part(BLUE, size=(96, 64), **kind)
    for cut in range(100, frame_places(first)[-1][0], len(first) // 11):
        video = read(first[:cut] + second)
        assert (colours(video)[-4:], bool(video.notes)) == ([BLUE] * 4, True)


def test_a_cut_is_found_even_where_its_sizes_lead_to_a_box_of_the_next_movie():
    first, second = part(RED, **FRAGMENTS), part(BLUE, **FRAGMENTS)
    fragments_end = first.rindex(b"mfra") - 4
    for kind in (b"moov", b"trak", b"moof", b"mdat"):
        assert colours(read(first[: fragments_end - second.index(kind) + 4] + second))[-4:] == [BLUE] * 4


def test_a_video_that_is_attached_to_another_is_no_part_of_it():
    attached = part(BLUE, **MKV)
    mp4 = part(RED, "mp4") + (8 + len(attached)).to_bytes(4) + b"uuid" + attached
    mkv = part(RED, **MKV, setup=lambda video: video.container.add_attachment("a.mkv", "video/x-matroska", attached))
    for video in (read(mp4), read(mkv)):
        assert (colours(video), video.notes) == ([RED] * 4, ())


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_damage_in_a_later_part_is_told_at_its_time_in_the_whole(container):
    (note,) = read(part(RED, container) + one_lost_frame(23, container)).notes
    assert "the first at about 4.3 s" in note


def test_a_part_that_cannot_be_read_is_told(tmp_path):
    (path := tmp_path / "joined").write_bytes(part(RED, "mp4") + part(BLUE, "mp4")[:3000])
    video = read(path)
    assert colours(video) == [RED] * 4
    assert ["One of them, at about 2.0 s, cannot be read" in note for note in video.notes] == [True]
    assert scrubbed(media_item(path), tmp_path / "copy").notes == video.notes


def two_streams(blue_starts):
    file = io.BytesIO()
    with av.open(file, "w", format="mpegts") as movie:
        streams = [movie.add_stream("libx264", 10, {"tune": "zerolatency"}, width=320, height=240) for _ in range(2)]
        for stream, colour, start in zip(streams, (RED, BLUE), (0, blue_starts), strict=True):
            for step in range(20):
                frame = av.VideoFrame.from_image(scene(colour, step=step))
                frame.pts, frame.time_base = 10 * start + step, Fraction(1, 10)
                movie.mux(stream.encode(frame))
    return file.getvalue()


@pytest.mark.parametrize(("blue_starts", "expected"), [(2, [RED] * 4 + [BLUE] * 4), (0, [RED] * 4)])
def test_a_second_stream_is_read_only_if_it_takes_over(blue_starts, expected):
    video = read(two_streams(blue_starts))
    assert (colours(video), video.notes) == (expected, ())


@pytest.mark.parametrize("has_one_list", [True, False], ids=["listed together", "listed by turns"])
def test_a_broadcast_of_two_programmes_stays_its_first(has_one_list):
    other = {"mpegts_start_pid": "512", "mpegts_service_id": "2", "mpegts_pmt_start_pid": "4097"}
    table = bytes.fromhex("00b0110001c100000001f0000002f001" + "20827a4d")  # lists both, and ends in its checksum
    packets = []
    for data in (part(RED), part(BLUE, muxer=other)):
        for at in range(0, len(data), 188):
            packet = data[at : at + 188]
            is_list = has_one_list and packet[1:3] == b"\x40\0"
            packets.append((at / len(data), (packet[:5] + table).ljust(188, b"\xff") if is_list else packet))
    video = read(b"".join(packet for _, packet in sorted(packets, key=lambda pair: pair[0])))
    assert (colours(video), video.notes) == ([RED] * 4, ())
