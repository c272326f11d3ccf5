"""A copy of a video that shows a model the same frames at the same times, and holds nothing else."""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import av

from ..protocol import InputError, Message, Region, limits
from .movie import Movie, Still
from .parts import WHOLE_FILE
from .playback import on_screen
from .reading import even_grid
from .streams import packets_of, video_stream
from .threads import free_only_in_this_process
from .units import clean_extradata, clean_packet

LARGEST_COPIED_BYTES = limits.UPLOAD_BYTES // 2  # a saved file must stay small enough to be uploaded again
COMPARED_FRAMES = 3
PADDING = 32  # pixels. An encoder adds fewer, to fill its last blocks

# A clip is encoded frame for frame if it is within both. A longer one keeps the frames that models sample.
MOST_FRAMES, MOST_PIXELS = 1_800, 300_000_000
USUAL_FRAME_COUNTS = (2, 4, 8, 16, 32, 64)
TICK = Fraction(1, 90_000)
# Without B-frames, packets come out in order, so the last of them can be given the clip's end.
# With AVX-512, x264 otherwise reads memory that it has not set, and two copies of one clip differ.
X264_OPTIONS = {"crf": "14", "preset": "veryfast", "bf": "0", "g": "30", "x264-params": "cpu-independent=1"}


def write_clean_video(
    movie: Movie, target: Path, pixels: int, frame_counts: Collection[int], region: Region | None = None
) -> tuple[Path, list[Message]]:
    """Writes it as `target`, but for the ending. The notes say what the original lacks, which the copy cannot show.

    If it has to be encoded again, as a region always has, a frame keeps at most `pixels`, and a long clip keeps the
    frames that a model sees which takes any of `frame_counts` frames."""
    if region is None:
        with suppress(ValueError, InputError):
            return _copied(movie, target), movie.notes
    with TemporaryDirectory(dir=target.parent) as folder:
        try:
            instants = _instants_kept(movie, pixels, frame_counts)
            draft, found = _encoded(movie, Path(folder, "draft.mp4"), pixels, instants, region)
        except av.FFmpegError as error:
            raise InputError("No copy of {name} can be encoded: {in_english}.", movie.name, error.strerror) from None
        return _rewritten(draft, movie.name, target), [*movie.notes, *found]  # the encoder leaves a note of its own


def holds_more_than_it_shows(movie: Movie) -> bool:
    """Whether it was trimmed or cropped without encoding it again, which only hides frames or their edges."""
    if any(index.hides_frames for index in movie.indexes):
        return True
    with suppress(InputError), video_stream(movie.source, movie.name) as stream:
        for frame in (frame for packet in chain(packets_of(stream), [None]) for frame in stream.decode(packet)):
            decoder = stream.codec_context
            return max(decoder.coded_width - frame.width, decoder.coded_height - frame.height) >= PADDING
    return False


def _copied(movie: Movie, target: Path) -> Path:
    """Raises ValueError unless the copy is known to be clean, and to show the same."""
    _check_copyable(movie)
    copy = _rewritten(movie.source, movie.name, target)
    with _removed_on_failure(copy):
        _check_same(movie, Movie.scan(copy, movie.name))
    return copy


def _rewritten(source: Path | bytes, name: str, target: Path) -> Path:
    """The picture's own units in a new container."""
    with video_stream(source, name) as stream:
        codec, extradata = stream.codec_context.codec.canonical_name, stream.codec_context.extradata
        header = clean_extradata(codec, extradata)
        is_mov = "mov" in stream.container.format.name
        target = target.with_suffix((".mp4" if codec in ("av1", "vp9") else ".mov") if is_mov else ".mkv")
        with _new_video(target) as (copy, _):
            written = copy.add_stream_from_template(stream, opaque=True)
            written.codec_context.extradata = header
            for packet in packets_of(stream):
                if packet.has_sidedata("new_extradata"):
                    raise ValueError("its settings change on the way")
                kept = av.Packet(clean_packet(codec, extradata, bytes(packet)))  # a new one has no side data
                kept.pts, kept.dts, kept.duration = packet.pts, packet.dts, packet.duration
                kept.is_keyframe, kept.stream, kept.time_base = packet.is_keyframe, written, stream.time_base
                if kept.size:
                    copy.mux(kept)
    return target


def _check_copyable(movie: Movie) -> None:
    index = movie.indexes[0]
    if len(movie.indexes) > 1 or index.part != WHOLE_FILE:
        raise ValueError("it is several recordings")
    if holds_more_than_it_shows(movie):
        raise ValueError("what it shows is drawn from what it hides")
    size = len(movie.source) if isinstance(movie.source, bytes) else movie.source.stat().st_size
    if size > LARGEST_COPIED_BYTES:
        raise ValueError("it is too large")
    if index.first_damage is not None or index.clock.joins or index.is_counted or index.patches:
        raise ValueError("its packets do not play as they are")
    (first,) = on_screen(movie.source, movie.name, index, [0])
    if first.decoded.frame.side_data.get("ICC_PROFILE") is not None:
        raise ValueError("FFmpeg would carry over its colour profile, which can name a device")


def _check_same(movie: Movie, copy: Movie) -> None:
    """A turn, a colour space or an edit may have been in what was left out."""
    instants = even_grid(movie.seconds, COMPARED_FRAMES)
    if (copy.size, even_grid(copy.seconds, COMPARED_FRAMES)) != (movie.size, instants):
        raise ValueError("the copy has another size or length")
    if list(copy.frames_at(instants, 256 * 256)) != list(movie.frames_at(instants, 256 * 256)):
        raise ValueError("the copy has other frames")


def _instants_kept(movie: Movie, pixels: int, frame_counts: Collection[int]) -> list[float]:
    most = min(MOST_FRAMES, MOST_PIXELS // min(pixels, math.prod(movie.size)))
    parts = zip(movie.starts, movie.indexes, strict=True)
    every_frame = [
        start + time * index.tick for start, index in parts for time in index.clock.times if 0 <= time < index.clock.end
    ]
    if len(every_frame) <= most:
        return sorted(set(every_frame))
    sampled = {instant for count in {*USUAL_FRAME_COUNTS, *frame_counts} for instant in even_grid(movie.seconds, count)}
    half_seconds = even_grid(movie.seconds, most + 1)
    return sorted(sampled.union(half_seconds) if len(half_seconds) <= most else sampled)


def _encoded(
    movie: Movie, target: Path, pixels: int, instants: list[float], region: Region | None
) -> tuple[Path, list[Message]]:
    """Each frame as a model gets it: upright, in square pixels, in sRGB and of one size. Also what decoding found."""
    by_tick = {math.floor(instant / TICK + 1e-6): instant for instant in instants}
    ends = [*list(by_tick)[1:], max(math.floor(movie.seconds / TICK + 1e-6), max(by_tick) + 1)]
    lengths = {start: end - start for start, end in zip(by_tick, ends, strict=True)}
    stills = movie.stills_at(list(by_tick.values()), pixels, one_size=True)
    if region:
        stills = (still._replace(picture=still.picture.crop(region.corners)) for still in stills)
    notes: list[Message] = []
    with _new_video(target) as (copy, file):
        stream = copy.add_stream("libx264", options=X264_OPTIONS)
        free_only_in_this_process(stream.codec_context, file)
        stream.codec_context.pix_fmt = "yuv444p"  # which keeps the colour of small text, and allows an odd width
        stream.codec_context.time_base = stream.time_base = TICK
        for packet in _packets(stream, zip(by_tick, stills, strict=True), notes):
            packet.duration = lengths[packet.pts]
            copy.mux(packet)
    return target, notes


def _packets(stream: Any, stills: Iterable[tuple[int, Still]], notes: list[Message]) -> Iterator[Any]:
    """The latest still's notes, which hold for all before it, go into `notes`."""
    for tick, still in stills:
        notes[:] = still.notes
        frame = av.VideoFrame.from_image(still.picture)
        frame.pts, frame.time_base = tick, TICK
        if not stream.codec_context.is_open:
            stream.codec_context.width, stream.codec_context.height = still.picture.size
        yield from stream.encode(frame)
    yield from stream.encode()


@contextmanager
def _new_video(path: Path) -> Iterator[tuple[Any, BinaryIO]]:
    with (
        _removed_on_failure(path),
        path.open("wb") as file,
        av.open(file, "w", options={"fflags": "bitexact"}) as video,
    ):
        yield video, file


@contextmanager
def _removed_on_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception:
        path.unlink(missing_ok=True)
        raise
