"""Copies that hold only what a model sees: no place, camera, date, sound or thumbnail."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..protocol import MediaItem, Message, Region, View, limits
from .decoders import copies
from .images import is_document, picture_size, read_picture
from .movie import Movie
from .regions import tile_count
from .signs import is_pdf
from .sources import head_of_source
from .video_copy import write_clean_video

MOST_SEEN = 4096 * 32 * 32  # pixels, at the largest default image budget
LOSSLESS_PIXELS = 2_100_000


class Copy(NamedTuple):
    path: Path
    view: View
    notes: tuple[Message, ...]  # about the original, such as a part that was not read. The copy itself looks whole


@copies
def scrubbed(item: MediaItem, target: Path, frame_counts: Collection[int] = ()) -> Copy:
    """Writes the copy as `target`, but for the ending. Of a document it is the one page.

    `frame_counts` are how many frames of a video the model may be set to take."""
    assert isinstance(item.source, Path)
    head = head_of_source(item.source, item.name)
    if item.kind == "video":
        pixels = limits.PIXELS if item.view.region else MOST_SEEN  # a region is cropped before any scaling
        path, notes = write_clean_video(Movie.scan(item.source, item.name), target, pixels, frame_counts)
        return Copy(path, item.view, tuple(notes))
    media = read_picture(replace(item, view=View(page=item.view.page)), pixels_to_keep(item))
    scale, view = media.frames[0].width / media.full_size[0], replace(item.view, page=None)
    if view.region:
        view = replace(view, region=Region(*(math.ceil(number * scale) for number in view.region)))
    if item.view.page:
        target = target.with_stem(f"{target.stem} (page {item.view.page})")
    path = _picture(media.frames[0], target, is_png=head.startswith(b"\x89PNG") or is_pdf(head))
    return Copy(path, view, media.notes)


def pixels_to_keep(item: MediaItem) -> int | None:
    """What to ask of `read_picture` for a copy: a photo is then halved from 34 megapixels on.

    A model looks closer at a region and at a long picture's tiles, so those are halved only from 67 on."""
    if is_document(item):
        return None
    return MOST_SEEN if item.view.region or tile_count(picture_size(item)) > 1 else MOST_SEEN // 2


def _picture(picture: Image.Image, target: Path, is_png: bool) -> Path:
    if is_png or picture.width * picture.height <= LOSSLESS_PIXELS:
        picture.save(target.with_suffix(".png"), "PNG", compress_level=3)
        return target.with_suffix(".png")
    picture.save(target.with_suffix(".jpg"), "JPEG", quality=95, subsampling=0)
    return target.with_suffix(".jpg")
