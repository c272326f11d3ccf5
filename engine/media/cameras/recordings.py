"""A file as a camera: its frames as fast as they decode, through the same reader as a timeline's."""

import logging
import math
from collections.abc import Generator
from pathlib import Path

from ...protocol import limits
from ..animation import open_video
from ..movie import Movie
from .shots import Shot

log = logging.getLogger("jevlens")


def recorded_shots(path: Path, name: str, every: float) -> Generator[Shot]:
    """Yield the frame on screen at 0 s, and then `every` so many seconds."""
    movie = open_video(path, name)
    seconds = [number * every for number in range(max(1, math.ceil(movie.seconds / every - 1e-6)))]
    frames = movie.decoded_at(seconds) if isinstance(movie, Movie) else movie.frames_at(seconds, limits.PIXELS)
    yield from map(Shot, frames, seconds)
    for note in movie.notes:
        log.warning("Warning: %s", note)
