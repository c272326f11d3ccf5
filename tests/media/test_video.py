"""A video is the frames that were on screen, upright, at an even grid of instants."""

import socket
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from engine import InputError
from engine.media import playback
from engine.media.decoded import Budget
from engine.media.movie import Movie
from engine.media.playback import Decoded
from engine.media.reading import even_grid, read_media
from engine.media.sources import media_item
from engine.protocol.attachments import MediaItem
from tests.support.clips import STEADY, clip, clock, green_then_red, read_clock
from tests.support.engines import probabilities
from tests.support.pictures import gap, saved

HALVES = tuple(i / 2 for i in range(8))


def read(data, frames=16):
    return read_media(media_item(data, "it"), Budget(10**6, frames))


CLIPS = {
    "mp4": dict(),
    "HEVC mov": dict(container="mov", codec="libx265", **{"x265-params": "log-level=none"}),
    "mkv": dict(container="matroska"),
    "webm with no duration": dict(container="webm", codec="libvpx", piped=True),
    "variable rate": dict(times=[0, 1, *STEADY[20:]]),
    "starts late": dict(container="matroska", start=7),
    "trimmed": dict(times=[-0.3, -0.2, -0.1, *STEADY]),
}


@pytest.mark.parametrize("options", CLIPS.values(), ids=CLIPS)
def test_each_instant_has_the_frame_that_was_on_screen(options):
    video = read(clip(**options))
    assert (video.shape.times, video.notes) == (HALVES, ())
    assert all(gap(frame, green_then_red(t)) < 5 for frame, t in zip(video.frames, HALVES, strict=True))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phone_video_is_turned_upright(degrees, mirrored):
    def stored(second):  # a player turns it anticlockwise by `degrees`, and then mirrors it
        upright = green_then_red(second)
        return (upright.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else upright).rotate(
            -degrees, expand=True
        )

    video = read(
        clip("mov", times=[0, 0.1], draw=stored, setup=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    )
    assert gap(video.frames[0], green_then_red(0)) < 5
    assert video.full_size == (96, 160)


def test_pixels_that_are_not_square_are_stretched():
    video = read(clip(times=[0], setup=lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", 2)))
    assert video.shape.size == (192, 160)


def in_tenths(stream):
    """A bare stream's only clock is the rate in its header."""
    stream.codec_context.time_base = Fraction(1, 10)


LONG = {
    "closed groups": clip(times=np.arange(600) / 10, draw=clock, g="25", bf="3"),
    "open groups": clip(times=np.arange(600) / 10, draw=clock, g="25", bf="3", **{"x264-params": "open-gop=1"}),
    "open HEVC": clip("matroska", "libx265", np.arange(600) / 10, clock, g="25", **{"x265-params": "log-level=none"}),
    "open MPEG-2": clip("mpegts", "mpeg2video", np.arange(600) / 10, clock, g="12", bf="2", strict="-2"),
    "bare, open groups": clip(
        "h264", times=np.arange(600) / 10, draw=clock, g="25", setup=in_tenths, **{"x264-params": "open-gop=1"}
    ),
    "one keyframe": clip("webm", "libvpx", np.arange(600) / 10, clock, piped=True, g="9999"),
}


@settings(max_examples=150)
@given(st.sampled_from(sorted(LONG)), st.lists(st.integers(0, 6100), min_size=1, max_size=12).map(sorted))
def test_skipping_ahead_lands_on_the_right_frame(name, hundredths):
    movie = Movie.scan(LONG[name], name)
    stills = list(movie.stills_at([n / 100 for n in hundredths], 10**6))
    assert [read_clock(still.picture) for still in stills] == [min(n // 10, 599) / 10 for n in hundredths]
    assert (movie.notes, stills[-1].notes) == ([], ())


@pytest.mark.parametrize("name", ["closed groups", "bare, open groups", "open MPEG-2"])
def test_only_the_frames_near_each_instant_are_decoded(name, monkeypatch):
    movie, decoded = Movie.scan(LONG[name], name), []
    monkeypatch.setattr(playback, "Decoded", lambda *parts: decoded.append(parts) or Decoded(*parts))
    assert [read_clock(frame) for frame in movie.frames_at([21, 58], 10**6)] == [21, 58]
    assert 2 <= len(decoded) < 110


def test_a_long_clip_is_sampled_from_end_to_end_and_the_result_says_how_thinly():
    video = read(LONG["closed groups"], frames=8)
    assert [read_clock(frame) for frame in video.frames] == list(video.shape.times) == [8.5 * i for i in range(8)]
    assert "8 frames of it, one every 8.5 s" in video.notes[0]


@given(st.floats(0, 10**5), st.integers(2, 64))
def test_the_grid_is_even_covers_the_clip_and_is_two_a_second_at_most(seconds, most):
    grid = even_grid(seconds, most)
    assert len(grid) <= most and grid[0] == 0 and seconds - 0.501 <= grid[-1] <= seconds
    assert all(b - a == pytest.approx(grid[1]) and b - a > 0.4999 for a, b in pairwise(grid))


@pytest.mark.parametrize(
    "data", [clip(times=[0]), clip("webm", "libvpx", [0], piped=True), LONG["closed groups"]], ids=range(3)
)
def test_a_clip_of_any_length_is_answered_within_the_budget(tiny, data):
    result = tiny.ask(data, "Watch", ["It moves"])
    assert '"video": "<|vision_start|><|video_pad|><|vision_end|>"' in result.prompt.prefix
    assert result.usage.input_tokens < 1024 + 250


def test_the_same_frames_at_other_times_are_another_video(tiny):
    def ask(fps):
        media = [{"type": "video", "frames": [green_then_red(0), green_then_red(3)], "fps": fps}]
        return probabilities(tiny.decide({"state": "<video:1>", "media": media, "questions": {"q": {"type": "noul"}}}))

    assert ask(1) != ask(0.1)


def test_a_model_without_video_input_gets_the_frames_as_pictures(smolvlm):
    result = smolvlm.ask(clip(times=STEADY[20:30]), "", ["What is the main colour? [green | red | blue]"])
    assert result.answers["q1"].likeliest == 1
    assert 2 * 64 < result.usage.input_tokens < 3 * 64 + 50


@pytest.mark.parametrize(
    ("data", "cause"),
    [(clip()[:900], "damaged or cut short"), (b"", "empty"), (saved(clock(0), "GIF"), "a still picture, not a video")],
    ids=["cut short", "empty", "GIF"],
)
def test_what_is_no_video_is_named_with_its_cause(data, cause):
    with pytest.raises(InputError, match=f"Cannot read it: .*{cause}"):
        read_media(MediaItem(data, "it", "video"), Budget(10**6, 16))


def test_a_playlist_opens_neither_a_file_nor_an_address(tmp_path):
    (tmp_path / "secret.mp4").write_bytes(clip())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        lists = [
            "ffconcat version 1.0\nfile secret.mp4\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n",
        ]
        for text in [*lists, *("\0\0\0\x08free" + text for text in lists)]:
            (tmp_path / "list.mp4").write_text(text)
            with pytest.raises(InputError, match="Cannot read it"):
                read_media(MediaItem(tmp_path / "list.mp4", "it", "video"), Budget(10**6, 16))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@settings(max_examples=400)
@given(
    st.sampled_from(
        [clip(times=STEADY[:6]), *(clip(kind, times=STEADY[:6]) for kind in ("matroska", "mpegts", "flv", "avi"))]
    ),
    st.lists(st.tuples(st.integers(8, 4000), st.integers(0, 255)), max_size=6),
)
def test_a_damaged_file_gives_frames_or_an_input_error(original, changes):
    data = bytearray(original)
    for place, value in changes:
        data[place % len(data)] = value
    try:
        video = read_media(MediaItem(bytes(data), "it", "video"), Budget(10**4, 4))
        assert len(video.frames) == len(video.shape.times)
    except InputError as error:
        assert str(error).startswith("Cannot read it")


def test_a_title_that_is_not_utf_8_does_not_cost_the_video():
    def name_it(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "Caf?"

    data = clip("mp4", setup=name_it)
    assert read(data.replace(b"Caf?", b"Caf\xe9")).digest == read(data).digest
    assert b"Caf?" in data
