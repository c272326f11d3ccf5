"""The frame that a video file has on screen at any instant."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from ..protocol import Message, limits, unreadable
from .hdr import Coding, tone_mapped
from .containers import video_container
from .sources import damaged, head_of, not_a_video, open_source

USUAL_RATE = 25
# The signs in a display matrix, for each of the seven ways in which it can turn or mirror a frame.
TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Movie:
    """Times come from the packets themselves, since a header's duration and frame rate may be missing or wrong."""

    source: Path | bytes
    name: str
    size: tuple[int, int]  # as shown, but before turning upright
    seconds: float
    declared_seconds: float | None
    tick: Fraction
    first: int  # in ticks, as are the keyframes
    keyframes: Sequence[int]
    untimed: Sequence[int]  # where packets have no times, as in a recorder's bare stream: when each frame starts

    @classmethod
    def scan(cls, source: Path | bytes, name: str) -> "Movie":
        """Read through the file without decoding it."""
        with video_stream(source, name) as stream:
            first, last, last_length, count, keyframes = math.inf, -math.inf, 0, 0, array("q")
            starts, lacks_times = array("q", [0]), False
            usual_length = max(1, round(1 / ((stream.average_rate or USUAL_RATE) * stream.time_base)))
            for packet in stream.container.demux(stream):
                if packet.size:
                    starts.append(starts[-1] + (packet.duration or usual_length))
                if packet.pts is None:
                    lacks_times |= packet.size > 0
                    continue
                if packet.is_keyframe:
                    keyframes.append(packet.pts)
                if not packet.is_discard:  # a trimmed clip keeps the frames before its start, unshown
                    first, count = min(first, packet.pts), count + 1
                    if packet.pts > last:
                        last, last_length = packet.pts, packet.duration or 0
            if lacks_times:
                first, ticks = 0, float(starts[-1])
            elif count:
                ticks = last - first + (last_length or (last - first) / max(count - 1, 1))
            else:
                raise unreadable(name, Message("it has no frames"))
            size = max(1, round(stream.width * (stream.sample_aspect_ratio or 1))), stream.height
            limits.check_pixels(size, name)
            tick = stream.time_base
            declared = float(stream.duration * tick) if stream.duration else None
            untimed = starts if lacks_times else ()
            return cls(source, name, size, float(ticks * tick), declared, tick, int(first), sorted(keyframes), untimed)

    @property
    def notes(self) -> list[Message]:
        if not self.declared_seconds or self.seconds >= self.declared_seconds - 1:
            return []
        return [
            Message(
                "Only {there:.1f} s of the {whole:.1f} s of {name} are in the file.",
                self.seconds,
                self.declared_seconds,
                self.name,
            )
        ]

    def frames_at(self, instants: Sequence[float], pixels: int) -> Iterator[Image.Image]:
        """An upright frame of at most `pixels` for each instant, in seconds from the start and in rising order."""
        scale = min(1, math.sqrt(pixels / (self.size[0] * self.size[1])))
        width, height = (max(1, round(side * scale)) for side in self.size)
        with video_stream(self.source, self.name) as stream:
            find = self._by_counting if self.untimed else self._on_screen
            for frame in find(stream, [self.first + math.floor(t / self.tick + 1e-6) for t in instants]):
                scaling = {"width": width, "height": height, "interpolation": "AREA"}
                coding = Coding.of(stream.codec_context.color_primaries, stream.codec_context.color_trc)
                if coding:
                    signal = frame.to_ndarray(format="rgb48le", **scaling)
                    image = tone_mapped(signal, coding)
                else:
                    image = frame.to_image(**scaling)
                matrix = frame.side_data.get("DISPLAYMATRIX")
                signs = np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]).tolist() if matrix else ()
                turn = TURNS.get(tuple(signs))  # type: ignore[arg-type]
                yield image if turn is None else image.transpose(turn)

    def _by_counting(self, stream: Any, instants: list[int]) -> Iterator[Any]:
        frames, shown, count = stream.container.decode(stream), None, 0
        for instant in instants:
            wanted = bisect_right(self.untimed, instant)
            for shown in islice(frames, wanted - count):  # noqa: B007 (the last of them is on screen)
                pass
            count = wanted
            if shown is None:
                raise unreadable(self.name, Message("none of its frames can be decoded"))
            yield shown

    def _on_screen(self, stream: Any, instants: list[int]) -> Iterator[Any]:
        """The last frame that began by each instant. Packets before an instant's keyframe are passed over undecoded."""
        waiting, shown, decoding_from, skipped = instants[::-1], None, -math.inf, False
        for packet in stream.container.demux(stream):
            if not waiting:
                return
            earlier = bisect_right(self.keyframes, waiting[-1])
            if earlier and self.keyframes[earlier - 1] > decoding_from and packet.size:
                if not (packet.is_keyframe and packet.pts == self.keyframes[earlier - 1]):
                    skipped = True
                    continue
                if skipped:
                    stream.codec_context.flush_buffers()
                    skipped = False
            if packet.is_keyframe and packet.pts is not None:
                decoding_from = packet.pts
            for frame in packet.decode():
                while waiting and frame.pts is not None and frame.pts > waiting[-1]:
                    waiting.pop()
                    yield shown or frame
                shown = frame
        if shown is None:
            raise unreadable(self.name, Message("none of its frames can be decoded"))
        yield from [shown] * len(waiting)


@contextmanager
def video_stream(source: Path | bytes, name: str) -> Iterator[Any]:
    """The main video stream. FFmpeg gets an open file and a fixed demuxer, and is allowed to open nothing else."""

    def refuse(*_: object) -> None:
        raise unreadable(name, Message("it refers to another file, and those are not opened"))

    with open_source(source, name) as file:
        container = video_container(head_of(file))
        if container is None:
            raise not_a_video(name, head_of(file))
        options = {"protocol_whitelist": "none", "enable_drefs": "0", "max_pixels": str(limits.PIXELS)}
        try:
            with av.open(file, "r", container, options, io_open=refuse, metadata_errors="ignore") as movie:
                cover = av.stream.Disposition.attached_pic
                streams = [stream for stream in movie.streams.video if not stream.disposition & cover]
                if not streams:
                    raise unreadable(name, Message("it has no video in it"))
                if streams[0].codec_context is None:
                    raise unreadable(name, Message("its codec is not one that FFmpeg decodes"))
                streams[0].thread_type = "AUTO"
                yield streams[0]
        except (av.FFmpegError, OSError) as error:
            raise damaged(name, str(error.strerror)) from None
