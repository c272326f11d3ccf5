"""Any media item, decoded to no more than a model will look at."""

import math

from PIL import Image, ImageOps

from ..protocol import MediaItem, Message, Request
from ..protocol.attachments import Frames
from .decoded import Budget, Media
from .images import read_picture
from .movie import Movie

FRAMES_A_SECOND = 2


def read_media(item: MediaItem, budget: Budget) -> Media:
    if isinstance(item.source, Frames):
        return _from_frames(item.name, item.source, budget)
    if item.kind == "image" or isinstance(item.source, Image.Image):
        return read_picture(item, budget.pixels)
    return _from_movie(Movie.scan(item.source, item.name), budget)


def check_readable(request: Request) -> None:
    """Decodes every item, though at a small size, for a caller that has yet to load a model."""
    for state in request.states:
        for item in state.media.values():
            read_media(item, Budget(pixels=64 * 64, frames=2))


def preview(item: MediaItem, side: int) -> Image.Image:
    """About `side` pixels across. A video shows as a few of its frames from start to end."""
    frames = read_media(item, Budget(pixels=side**2 // 4, frames=4)).frames
    width, height = frames[0].size
    columns = len(frames) if height > width else min(len(frames), 2)
    gap = max(width, height) // 40
    sheet = Image.new("RGB", (columns * (width + gap) - gap, -(-len(frames) // columns) * (height + gap) - gap))
    for i, frame in enumerate(frames):
        sheet.paste(frame, (i % columns * (width + gap), i // columns * (height + gap)))
    return sheet


def even_grid(seconds: float, most: int) -> list[float]:
    """Two instants a second from the start. If those are too many, `most` of them over the same span."""
    count = max(1, math.ceil(seconds * FRAMES_A_SECOND - 1e-6))
    taken = min(count, most)
    return [i * (count - 1) / max(taken - 1, 1) / FRAMES_A_SECOND for i in range(taken)]


def _from_movie(movie: Movie, budget: Budget) -> Media:
    times = even_grid(movie.seconds, budget.frames)
    frames = list(movie.frames_at(times, budget.pixels_each(len(times))))
    notes = movie.notes
    if len(times) > 1 and times[1] > 1 / FRAMES_A_SECOND:
        sparse = Message(
            "The model saw {count} frames of {name}, one every {every:.1f} s, so short events may be missed. "
            "Trim it, or raise max_image_tokens.",
            len(times),
            movie.name,
            times[1],
        )
        notes.append(sparse)
    on_its_side = (frames[0].width - frames[0].height) * (movie.size[0] - movie.size[1]) < 0
    return Media.of(movie.name, _one_size(frames), times, movie.size[::-1] if on_its_side else movie.size, notes)


def _from_frames(name: str, listed: Frames, budget: Budget) -> Media:
    pictures = [read_picture(item, budget.pixels_each(len(listed.items))) for item in listed.items]
    times = [i / listed.fps for i in range(len(pictures))]
    notes = [note for picture in pictures for note in picture.notes]
    return Media.of(name, _one_size([p.frames[0] for p in pictures]), times, pictures[0].full_size, notes)


def _one_size(frames: list[Image.Image]) -> list[Image.Image]:
    return [frame if frame.size == frames[0].size else ImageOps.pad(frame, frames[0].size) for frame in frames]
