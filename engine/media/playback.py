"""The decoded frame that is on screen at each of some instants, with no more decoding than that takes."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from ..protocol import Message, unreadable
from .clock import REORDERED
from .hdr import Coding
from .packets import PacketIndex
from .streams import packets_of, video_stream

NEAR_SECONDS = 0.5  # a frame stands in for a lost one just before it, if that is no further back


class Decoded(NamedTuple):
    frame: Any
    time: int  # in ticks
    pixel_aspect: Fraction
    coding: Coding | None


class OnScreen(NamedTuple):
    decoded: Decoded
    first_damage: int | None  # the time of the first that the decoder has met so far


class _ThreadFailed(Exception):
    pass


def on_screen(source: Path | bytes, name: str, index: PacketIndex, instants: Sequence[int]) -> Iterator[OnScreen]:
    """The last frame that began by each instant. The instants are in ticks, and in rising order."""
    waiting = deque(instants)
    try:
        with video_stream(source, name, index.patches, index.part) as stream:
            yield from _Playback(stream, name, index, waiting, in_threads=len(waiting) > 1).run()
    except _ThreadFailed:
        # With several frames under way, an error comes late and takes good frames with it.
        with video_stream(source, name, index.patches, index.part) as stream:
            yield from _Playback(stream, name, index, waiting, in_threads=False).run()


class _Playback:
    """One pass through the file. It takes each instant out of `waiting` as it gives its frame."""

    def __init__(self, stream: Any, name: str, index: PacketIndex, waiting: deque[int], in_threads: bool) -> None:
        self._stream, self._name, self._index, self._waiting = stream, name, index, waiting
        self._decoder, self._in_threads = stream.codec_context, in_threads
        self._decoder.thread_type = "AUTO" if in_threads else "SLICE"
        self._pixel_aspect = stream.sample_aspect_ratio or Fraction(1)
        self._container_sets_aspect = self._pixel_aspect != (self._decoder.sample_aspect_ratio or 1)
        self._in_order = sorted(index.clock.times)
        self._first_damage: int | None = None
        self._has_skipped = False
        self._lately_out: deque[int] = deque(maxlen=REORDERED)  # packets' numbers
        self._count = -1

    def run(self) -> Iterator[OnScreen]:
        shown = None
        for decoded in self._frames():
            if shown is None or self._has_skipped:
                shown, self._has_skipped = decoded, False
            begins = self._begins(decoded, shown)
            while self._waiting and self._waiting[0] < begins:
                self._waiting.popleft()
                yield OnScreen(shown, self._first_damage)
            if not self._waiting:
                return
            shown = decoded
        if shown is None:
            raise unreadable(self._name, Message("none of its frames can be decoded"))
        yield from [OnScreen(shown, self._first_damage)] * len(self._waiting)

    def _begins(self, decoded: Decoded, shown: Decoded) -> int:
        """Its own time, or that of a lost frame just before it."""
        if self._index.first_damage is None and self._first_damage is None:
            return decoded.time
        before = self._in_order[max(0, bisect_left(self._in_order, decoded.time) - 1)]
        is_near = (decoded.time - before) * self._index.tick <= NEAR_SECONDS
        return before if before > shown.time and is_near else decoded.time

    def _frames(self) -> Iterator[Decoded]:
        """Packets before the next instant's keyframe are passed over undecoded."""
        is_skipping, joins = False, set(self._index.clock.joins)
        for number, packet in enumerate(packets_of(self._stream)):
            if number in self._index.lost or number >= len(self._in_order):  # the file may be growing
                continue
            packet.pts, packet.dts = number, None  # the decoder hands the number on to the frame
            if number < self._keyframe_needed():
                is_skipping = True
                if number in joins or packet.has_sidedata("new_extradata"):
                    self._decode(packet, number)  # later keyframes may rely on the settings that it brings
                continue
            if is_skipping:
                self._decoder.flush_buffers()
                is_skipping, self._has_skipped = False, True
            elif number in joins:
                # Or else the decoder may drop the frames that it holds, or take the new ones for late.
                yield from map(self._timed, self._decode(None, number))
                self._decoder.flush_buffers()
            yield from map(self._timed, self._decode(packet, number))
        yield from map(self._timed, self._decode(None, len(self._in_order) - 1))

    def _keyframe_needed(self) -> int:
        if not self._index.keyframes:
            return 0
        at = bisect_right(self._index.keyframe_times, self._waiting[0]) - 1
        if self._index.is_counted:
            at -= 1  # counting needs the B-frames that are stored after a keyframe but drawn from before it
        return self._index.keyframes[max(0, at)]

    def _decode(self, packet: Any, number: int) -> list[Any]:
        try:
            frames: list[Any] = self._decoder.decode(packet)
        except av.FFmpegError:
            if self._in_threads:
                raise _ThreadFailed from None
            self._note_damage(self._index.clock.times[number])
            return []
        return frames

    def _timed(self, frame: Any) -> Decoded:
        times = self._index.clock.times
        number = frame.pts if frame.pts is not None and 0 <= frame.pts < len(times) else self._count + 1
        if self._index.is_counted and frame.key_frame:
            self._count = number + sum(earlier > number for earlier in self._lately_out)
        else:
            self._count = self._count + 1 if self._index.is_counted else number
        self._lately_out.append(number)
        time = times[min(self._count, len(times) - 1)]
        if frame.is_corrupt:
            self._note_damage(time)
        if frame.key_frame and not self._container_sets_aspect:  # a broadcast changes it between programmes
            self._pixel_aspect = self._decoder.sample_aspect_ratio or Fraction(1)
        return Decoded(frame, time, self._pixel_aspect, Coding.of(frame.color_primaries, frame.color_trc))

    def _note_damage(self, time: int) -> None:
        if self._first_damage is None:
            self._first_damage = max(0, time)
