"""A recording that is odd or damaged is read whole, and what is missing from it is said."""

import random
from fractions import Fraction
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from engine.jobs.timeline.moments import Timeline
from engine.media.containers import video_container
from engine.media.decoded import Budget
from engine.media.folders import media_in
from engine.media.movie import Movie
from engine.media.reading import read_media
from engine.media.sources import media_item
from engine.protocol import Asked, View
from engine.protocol.compose import read_questions
from tests.support.batches import rows_of
from tests.support.cameras import moments_of
from tests.support.clips import clip, clock, read_clock
from tests.support.pictures import saved
from tests.support.recordings import (
    BLUE,
    FORMATS,
    GREEN,
    PAIRS,
    RED,
    YELLOW,
    clock_restarts,
    colour_of,
    frame_places,
    in_format,
    one_lost_frame,
    recording,
    roundness,
    turned_midway,
)
from tests.support.tables import ByContent

DAMAGED = "are damaged or missing"
WRAP = 2**33 / 90_000  # the seconds after which an MPEG clock runs out of bits


def read(data, region=None):
    return read_media(media_item(data, "it", View.of(region)), Budget(10**6, 64))


def each_second(video):
    return tuple(map(colour_of, video.frames[::2]))


def timeline(data, region=None):
    return Timeline.of(media_item(data, "it"), Asked("", read_questions("A"), view=View.of(region)), 1, asks_all=True)


class Watching(ByContent):
    """The real model, and the pictures that it is given."""

    def __init__(self, engine):
        super().__init__()
        self.engine, self.pictures = engine, []

    def decide(self, request):
        self.pictures.extend(self.engine.local.plan(request).prompts[0].media[0].frames)
        return self.engine.local.decide(request)


@pytest.mark.parametrize("name", FORMATS)
def test_a_sound_recording_of_any_format_has_each_second_and_no_warning(name):
    video = read(in_format(name, [RED, BLUE, GREEN]))
    assert (each_second(video), video.notes) == ((RED, BLUE, GREEN), ())


RECORDERS = {
    "TS": {},
    "TS with B-frames": {"bf": "3"},
    "HEVC MTS": {"codec": "libx265", "bf": "3", "muxer": {"mpegts_m2ts_mode": "1"}},
    "H.264 PS": {"container": "vob"},
    "MPEG-2 PS": {"container": "vob", "codec": "mpeg2video", "fps": 25, "bf": "2"},
    "FLV": {"container": "flv", "bf": "2"},
    "older FLV": {"container": "flv", "codec": "flv"},
}
CLOCKS = {
    "restarts": (0, 0),
    "goes back": (600, 0),
    "goes back a little": (7, 8),
    "restarts often": (5, 0, 2, 0),
    "jumps ahead": (0, 5000),
    "wraps": (WRAP - 2.5, WRAP - 0.5, WRAP + 1.5),
}


@pytest.mark.parametrize("clocks", CLOCKS.values(), ids=CLOCKS)
@pytest.mark.parametrize("recorder", RECORDERS.values(), ids=RECORDERS)
def test_the_stretches_of_a_broken_clock_follow_one_another(recorder, clocks):
    video = read(clock_restarts(clocks, seconds=2, size=(96, 64), **recorder))
    expected = [colour for colour in (RED, BLUE, GREEN, YELLOW)[: len(clocks)] for _ in range(4)]
    assert (list(map(colour_of, video.frames)), video.notes) == (expected, ())


@pytest.mark.parametrize("clocks", [(0, 0), (600, 0)], ids=["clock restarts", "clock goes back"])
def test_a_timeline_reaches_the_second_half(tiny, clocks):
    job = timeline(clock_restarts(clocks))
    assert job.seconds == [0, 1, 2, 3, 4, 5]
    moments_of(job, model := Watching(tiny))
    assert list(map(colour_of, model.pictures)) == [RED] * 3 + [BLUE] * 3


@pytest.mark.parametrize(("container", "codec"), [("mp4", "libx264"), ("matroska", "libx264"), ("webm", "libvpx")])
def test_a_pause_in_a_screen_recording_stays_a_pause(container, codec):
    times = [*(i / 10 for i in range(20)), *(300 + i / 10 for i in range(20))]
    movie = Movie.scan(clip(container, codec, times, clock), "it")
    assert (movie.seconds, movie.notes) == (pytest.approx(302, abs=0.11), [])
    assert [read_clock(frame) for frame in movie.frames_at([1, 150, 299.9, 301], 10**6)] == [1, 1.9, 1.9, 301]


def test_a_time_lapse_keeps_its_long_steps():
    movie = Movie.scan(clip("mpegts", times=range(0, 600, 30), draw=clock), "it")
    assert [read_clock(frame) for frame in movie.frames_at([0, 45, 570], 10**6)] == [0, 30, 570]


def wide_pixels(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


SHAPES = {
    "turned midway": turned_midway(),
    "turned upright": turned_midway(((320, 180), (180, 320)), bf="2"),
    "larger": turned_midway(((160, 120), (640, 360)), codec="libx265"),
    "MPEG-2": turned_midway(((320, 240), (480, 208)), codec="mpeg2video", fps=25),
}


@pytest.mark.parametrize("region", [None, (5, 5, 150, 110)])
@pytest.mark.parametrize("data", SHAPES.values(), ids=SHAPES)
def test_frames_that_change_shape_keep_their_disc_round(tiny, data, region):
    if region:
        width, height = Movie.scan(data, "it").size
        region = (width // 8, height // 8, width * 3 // 4, height * 3 // 4)
    moments_of(timeline(data, region), model := Watching(tiny))
    for pictures in (read(data, region).frames[::2], model.pictures):
        assert list(map(colour_of, pictures)) == [RED] * 3 + [BLUE] * 3
        assert list(map(roundness, pictures)) == pytest.approx([1] * 6, abs=0.06)


def test_pixels_that_change_shape_are_followed():
    data = recording([RED], "mpegts", bf="2") + recording([BLUE], "mpegts", start=1, setup=wide_pixels, bf="2")
    assert [frame.size for frame in Movie.scan(data, "it").frames_at([0.9, 1.3], 10**6)] == [(320, 240), (640, 240)]


KINDS = [
    ("mp4", "libx264"),
    ("mp4", "libx265"),
    ("avi", "mjpeg"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("matroska", "libx264"),
    ("webm", "libvpx"),
    ("mpegts", "libx264"),
    ("flv", "flv"),
]


@pytest.mark.parametrize("frame", [0, 23, 27, 30], ids=["first", "reported", "between instants", "key"])
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_one_lost_frame_leaves_every_second_and_a_warning(kind, frame):
    video = read(one_lost_frame(frame, *kind))
    assert each_second(video) == PAIRS
    assert [f"{DAMAGED}, the first at about {frame / 10} s" in note for note in video.notes] == [True]


def test_the_frame_after_a_lost_one_stands_in_for_it():
    assert each_second(read(one_lost_frame(20, "avi", "mjpeg"))) == PAIRS


def test_a_lost_keyframe_holds_the_picture_only_until_the_next():
    assert each_second(read(one_lost_frame(20))) == (RED, RED, RED, GREEN, BLUE, BLUE)


GARBLED = one_lost_frame(20, "avi", "mjpeg", filler=lambda count: b"\x55" * count)  # only its decoder can tell


@pytest.mark.parametrize(
    "data",
    [one_lost_frame(), one_lost_frame(filler=random.Random(0).randbytes), GARBLED],
    ids=["zeros", "noise", "garbled JPEG"],
)
def test_the_warning_reaches_an_answer_a_batch_and_a_timeline(jevlens, tiny, tmp_path, data):
    (path := tmp_path / "lost").write_bytes(data)
    assert each_second(read(data)) == PAIRS
    assert " ".join(tiny.ask(path, "", ["A"]).warnings).count(DAMAGED) == 1
    assert jevlens("batch", path, "-q", "A", "-o", tmp_path / "out.csv").code == 0
    assert [(DAMAGED in row["warnings"], row["error"]) for row in rows_of(tmp_path / "out.csv")] == [(True, "")]
    moments = moments_of(timeline(data), model := Watching(tiny))
    assert tuple(map(colour_of, model.pictures)) == PAIRS
    assert " ".join(moments[2].warnings).count(DAMAGED) == 1


STREAMS = {name: in_format(name, PAIRS, size=(160, 120)) for name in ("TS", "MTS")}
STREAMS["MPG"] = in_format("MPG", PAIRS)


@settings(max_examples=120)
@given(st.sampled_from(sorted(STREAMS)), st.floats(0, 1))
def test_a_stream_that_starts_at_any_byte_is_read_from_there(name, share):
    data = STREAMS[name]
    cut = 1 + int(share * len(data) / 4)
    colours = list(map(colour_of, read(data[cut:]).frames))
    assert [colour for colour, _ in groupby(colours)] in ([RED, GREEN, BLUE], [GREEN, BLUE])
    assert colours.count(GREEN) >= 4 and colours.count(BLUE) in (3, 4)


@pytest.mark.parametrize("name", ["TS", "MTS"])
def test_a_transport_stream_is_known_wherever_it_is_cut(name):
    data = STREAMS[name]
    assert {video_container(data[cut : cut + 2048]) for cut in range(len(data) // 2)} == {"mpegts"}


def test_a_start_between_keyframes_keeps_its_time_and_is_told():
    data = recording(PAIRS, "mpegts")
    video = read(data[frame_places(data)[5][0] - 77 :])
    assert list(map(colour_of, video.frames)) == [RED] * 3 + [GREEN] * 4 + [BLUE] * 4
    assert [f"{DAMAGED}, the first at about 0.0 s" in note for note in video.notes] == [True]


@pytest.mark.parametrize("start", [b"BM", b"\xff\xd8\xff", b"\xff\x0a", b"\0\0\1\x09", b"\0\0\1\xb3"])
def test_a_cut_that_starts_like_another_file_is_still_a_transport_stream(start):
    assert each_second(read(start + STREAMS["TS"][100:])) == PAIRS


@pytest.mark.parametrize("piped", [False, True], ids=["with its length", "from a live recorder"])
@pytest.mark.parametrize("frame", [35, 57])
@pytest.mark.parametrize(("container", "codec"), [("matroska", "libx264"), ("webm", "libvpx"), ("flv", "flv")])
def test_a_file_that_was_cut_short_says_so(container, codec, frame, piped):
    data = recording(PAIRS, container, codec, piped=piped)
    video = read(data[: frame_places(data)[frame][0] + 5])
    assert (each_second(video)[:4], read(data).notes) == (PAIRS[:4], ())
    there = frame / 10
    said = f"it was cut short, and ends after {there} s." if piped else f"Only {there} s of the 6.0 s of it are in"
    assert [note.startswith(said) for note in video.notes] == [True]


@pytest.mark.parametrize("piped", [False, True], ids=["with its length", "from a live recorder"])
@pytest.mark.parametrize("share", [0.4, 0.6, 0.8])
def test_a_wmv_that_was_cut_short_says_so(share, piped):
    data = in_format("WMV", PAIRS, piped=piped)
    said = "it was cut short, and ends after" if piped else "s of the 6.0 s of it are in the file"
    assert (said in read(data[: int(share * len(data))]).notes[0], read(data).notes) == (True, ())


def test_a_wmv_that_lacks_only_its_index_is_whole():
    assert read(in_format("WMV", PAIRS)[:-20]).notes == ()


def test_an_avi_that_was_cut_between_frames_says_so():
    data = recording(PAIRS, "avi", "mjpeg")
    assert read(data[: frame_places(data)[55][0] - 8]).notes == ("it was cut short, and ends after 5.5 s.",)


def test_a_second_recording_that_starts_between_keyframes_is_told():
    second = recording([BLUE, BLUE, GREEN], "mpegts")
    video = read(recording([RED] * 2, "mpegts", start=50) + second[frame_places(second)[5][0] :])
    assert list(map(colour_of, video.frames[5:])) == [BLUE, BLUE, GREEN, GREEN]
    assert [f"{DAMAGED}, the first at about 2.0 s" in note for note in video.notes] == [True]


def test_transport_streams_are_found_by_content_and_typescript_is_not(tmp_path):
    videos = {"a.ts": STREAMS["TS"], "b.MTS": STREAMS["MTS"], "cut.ts": STREAMS["TS"][99:]}
    line = "Graph = 1;".ljust(187) + "\n"
    others = {
        "code.ts": b"export const a = 1;\n",
        "empty.ts": b"",
        "lines.mts": (line.replace("Graph", "G = 1") * 20).encode(),
    }
    for name, data in (videos | others).items():
        (tmp_path / name).write_bytes(data)
    assert [path.name for path in media_in(str(tmp_path))] == list(videos)


def test_a_picture_whose_bytes_repeat_like_packets_is_no_video():
    assert video_container(saved(Image.new("RGB", (64, 64), (0x20, 0x30, ord("G"))), "BMP")[:2048]) is None
