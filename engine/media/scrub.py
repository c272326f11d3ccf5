"""Copies that hold only what a model sees: no place, camera, date, sound or thumbnail, and nothing around a region."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..protocol import MediaItem, Message, limits
from .decoded import Box
from .decoders import copies
from .images import is_document, picture_size, read_picture
from .movie import Movie
from .pdf import MOST_DRAWN
from .regions import crop_of, tile_count
from .signs import is_pdf
from .sources import head_of_source
from .video_copy import write_clean_video

MOST_SEEN = 4096 * 32 * 32  # pixels, at the largest default image budget
LOSSLESS_PIXELS = 2_100_000


class Copy(NamedTuple):
    path: Path
    box: Box  # the part of the original that it holds
    notes: tuple[Message, ...]  # about the original, such as a part that was not read. The copy itself looks whole


@copies
def scrubbed(item: MediaItem, target: Path, frame_counts: Collection[int] = (), seen: int = MOST_SEEN) -> Copy:
    """Writes the copy as `target`, but for the ending. Of a document it is the one page.

    `frame_counts` are how many frames of a video the model may be set to take, and `seen` is the most pixels
    that it looks at in a picture."""
    assert isinstance(item.source, Path)
    if item.view.page:
        target = target.with_stem(f"{target.stem} (page {item.view.page})")
    if item.kind == "video":
        movie = Movie.scan(item.source, item.name)
        region, box, _ = crop_of(item, movie.size)
        is_whole = region.size == movie.size
        pixels = MOST_SEEN if is_whole else limits.PIXELS  # a region is cropped before any scaling
        path, notes = write_clean_video(movie, target, pixels, frame_counts, None if is_whole else region)
        return Copy(path, box, tuple(notes))
    media, head = read_picture(item, pixels_to_keep(item, seen)), head_of_source(item.source, item.name)
    path = _picture(media.frames[0], target, is_png=head.startswith(b"\x89PNG") or is_pdf(head))
    return Copy(path, media.box, media.notes)


def pixels_to_keep(item: MediaItem, seen: int = MOST_SEEN) -> int | None:
    """What to ask of `read_picture` for a copy: a photo is then halved from 34 megapixels on.

    A model looks closer at a long picture's tiles, so that is halved only from 67 on. A page's region is drawn
    as the model got it, unless that was coarser than a whole page's copy."""
    if is_document(item):
        region = item.view.region and crop_of(item, picture_size(item)).region
        return max(seen, min(math.prod(region.size), MOST_DRAWN)) if region else None
    size = item.view.region.size if item.view.region else picture_size(item)
    return MOST_SEEN if tile_count(size) > 1 else MOST_SEEN // 2


def _picture(picture: Image.Image, target: Path, is_png: bool) -> Path:
    if is_png or picture.width * picture.height <= LOSSLESS_PIXELS:
        picture.save(target.with_suffix(".png"), "PNG", compress_level=3)
        return target.with_suffix(".png")
    picture.save(target.with_suffix(".jpg"), "JPEG", quality=95, subsampling=0)
    return target.with_suffix(".jpg")
