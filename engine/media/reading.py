"""Any media item, decoded to no more than a model will look at."""

import math
from dataclasses import replace
from typing import NamedTuple

from PIL import Image, ImageOps

from ..protocol import MediaItem, Message, Pages, Request, limits, quote
from ..protocol.attachments import Frames
from ..protocol.views import with_page
from .animation import Animation, open_video
from .decoded import Box, Budget, Media
from .decoders import decodes
from .images import is_document, page_count, read_picture
from .movie import Movie
from .opening import check_page

FRAMES_A_SECOND = 2


@decodes
def read_media(item: MediaItem, budget: Budget) -> Media:
    if isinstance(item.source, Frames):
        media = _from_frames(item, item.source, budget)
    elif item.kind == "image" or isinstance(item.source, Image.Image):
        media = read_picture(item, budget.pixels)
    else:
        check_page(item, 1)
        media = _from_video(item, open_video(item.source, item.name), budget)
    return replace(media, number=item.number)


def check_readable(request: Request) -> None:
    """Decodes every item, though at a small size, for a caller that has yet to load a model."""
    for state in request.states:
        for item in state.media.values():
            read_media(item, Budget(pixels=64 * 64, frames=2))


class Preview(NamedTuple):
    picture: Image.Image
    full_size: tuple[int, int]
    first_frame: tuple[float, float]  # its share of the picture's width and height
    box: Box  # the part of the whole picture that it shows


@decodes
def preview(item: MediaItem, side: int, frames_seen: int | None = None) -> Preview:
    """Return a picture of about `side` pixels across. A video shows as a few frames, of those that a model sees."""
    media = read_media(item, Budget(pixels=side**2 // (1 if is_document(item) else 4), frames=4, among=frames_seen))
    frames, (width, height) = media.frames, media.frames[0].size
    columns = len(frames) if height > width else min(len(frames), 2)
    gap = max(width, height) // 40
    sheet = Image.new("RGB", (columns * (width + gap) - gap, -(-len(frames) // columns) * (height + gap) - gap))
    for i, frame in enumerate(frames):
        sheet.paste(frame, (i % columns * (width + gap), i // columns * (height + gap)))
    return Preview(sheet, media.full_size, (width / sheet.width, height / sheet.height), media.box)


def with_pages(item: MediaItem, pages: Pages | None) -> list[MediaItem]:
    """An item for each chosen page of a PDF or a TIFF. Any other file, or one page of one, stays as it is."""
    if pages is None or item.view.page or not (is_document(item) or page_count(item) > 1):
        return [item]
    name = item.name.removesuffix('"').removeprefix('"')
    return [
        replace(item, name=quote(with_page(name, page), 100), view=replace(item.view, page=page))
        for page in pages.among(page_count(item))
    ]


def even_grid(seconds: float, most: int) -> list[float]:
    """Two instants a second from the start. If those are too many, `most` of them over the same span."""
    count = max(1, math.ceil(seconds * FRAMES_A_SECOND - 1e-6))
    taken = min(count, most)
    return [i * (count - 1) / max(taken - 1, 1) / FRAMES_A_SECOND for i in range(taken)]


def _from_video(item: MediaItem, movie: Movie | Animation, budget: Budget) -> Media:
    times = even_grid(movie.seconds, budget.among or budget.frames)
    if len(times) > budget.frames:
        times = [times[round(i * (len(times) - 1) / (budget.frames - 1))] for i in range(budget.frames)]
    pixels, notes = budget.pixels_each(len(times)), list(movie.notes)
    if len(times) > 1 and times[1] > 1 / FRAMES_A_SECOND:
        notes.append(_sparse_note(movie.name, times, is_lowered=bool(item.view.max_tokens)))
    if item.view.region:
        parts = []
        for whole in movie.stills_at(times, limits.PIXELS, one_size=True):
            parts.append(read_picture(replace(item, source=whole.picture), pixels // 4 or 1))
            notes.extend(whole.notes)
        return _joined(item.name, parts, times, notes)
    stills = list(movie.stills_at(times, pixels, one_size=True))
    frames = [still.picture for still in stills]
    return Media.of(movie.name, _one_size(frames), times, movie.size, [*notes, *stills[-1].notes])


def _sparse_note(name: str, times: list[float], is_lowered: bool) -> Message:
    if is_lowered:
        return Message(
            "The model saw {count} frames of {name}, one every {every:.1f} s, so short events may be missed. "
            "Trim it, or raise the image budget.",
            len(times),
            name,
            times[1],
        )
    return Message(
        "The model saw {count} frames of {name}, one every {every:.1f} s, so short events may be missed. "
        "Trim it, or make a timeline of it.",
        len(times),
        name,
        times[1],
    )


def _from_frames(item: MediaItem, listed: Frames, budget: Budget) -> Media:
    items = [replace(one, view=replace(one.view, region=item.view.region)) for one in listed.items]
    pictures = [read_picture(one, budget.pixels_each(len(items))) for one in items]
    return _joined(item.name, pictures, [i / listed.fps for i in range(len(pictures))], [])


def _joined(name: str, pictures: list[Media], times: list[float], notes: list[Message]) -> Media:
    notes = list(dict.fromkeys([*notes, *(note for picture in pictures for note in picture.notes)]))
    frames = _one_size([picture.frames[0] for picture in pictures])
    return Media.of(name, frames, times, pictures[0].full_size, notes, pictures[0].box)


def _one_size(frames: list[Image.Image]) -> list[Image.Image]:
    return [frame if frame.size == frames[0].size else ImageOps.pad(frame, frames[0].size) for frame in frames]
