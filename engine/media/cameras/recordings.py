"""A file as a camera: its frames as fast as they decode, each with its time. Nothing of it is held, however long."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from ...protocol import Message, limits, unreadable
from ..animation import is_animation, open_video
from ..streams import packets_of, video_stream
from .shots import Shot

LONGEST_GAP = 3600  # seconds. A greater jump of the clock, or one backwards, is where two recordings were joined


def recorded_shots(path: Path, name: str, every: float) -> Iterator[Shot]:
    """The frame on screen at 0 s, and then `every` so many seconds."""
    if is_animation(path, name):
        movie = open_video(path, name)
        seconds = [number * every for number in range(math.ceil(movie.seconds / every))]
        yield from map(Shot, movie.frames_at(seconds, limits.PIXELS), seconds)
        return
    shown, number = None, 0
    with video_stream(path, name) as stream:
        stream.codec_context.thread_type, aspect = "AUTO", pixel_aspect(stream)
        for frame, begins in _timed(stream):
            while shown is not None and number * every < begins - 1e-6:
                yield Shot(shown, number * every, aspect)
                number += 1
            shown = frame
    if shown is None:
        raise unreadable(name, Message("none of its frames can be decoded"))
    if number * every <= begins + 1e-6:
        yield Shot(shown, number * every, aspect)


def pixel_aspect(stream: Any) -> Fraction:
    return stream.sample_aspect_ratio or Fraction(1)


def frames_of(stream: Any) -> Iterator[Any]:
    """A damaged packet is passed over."""
    for packet in packets_of(stream):
        with suppress(av.FFmpegError):
            yield from stream.decode(packet)
    with suppress(av.FFmpegError):
        yield from stream.codec_context.decode(None)


def _timed(stream: Any) -> Iterator[tuple[Any, float]]:
    """Each frame, with the second at which it begins."""
    tick, usual = float(stream.time_base), 1 / float(stream.average_rate or stream.guessed_rate or 25)
    start, second = None, -usual
    for frame in frames_of(stream):
        own = None if frame.pts is None else frame.pts * tick
        if own is not None and start is not None and -usual < own - start - second < LONGEST_GAP:
            second = max(second, own - start)
        else:
            second += usual
            start = None if own is None else own - second
        yield frame, second
