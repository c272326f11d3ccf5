"""Copies that hold only what a model sees: no place, camera, date, sound or thumbnail."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from PIL import Image

from ..protocol import MediaItem, Region, View, limits
from .images import read_picture
from .movie import Movie
from .signs import is_pdf
from .sources import head_of_source
from .video_copy import write_clean_video

MOST_SEEN = 4096 * 32 * 32  # pixels, at the largest default image budget
LOSSLESS_PIXELS = 2_100_000


def scrubbed(item: MediaItem, target: Path, frame_counts: Collection[int] = ()) -> tuple[Path, View]:
    """Writes the copy as `target`, but for the ending. Of a document it is the one page. The view is the copy's.

    `frame_counts` are how many frames of a video the model may be set to take."""
    assert isinstance(item.source, Path)
    head = head_of_source(item.source, item.name)
    if item.kind == "video":
        pixels = limits.PIXELS if item.view.region else MOST_SEEN  # a region is cropped before any scaling
        return write_clean_video(Movie.scan(item.source, item.name), target, pixels, frame_counts), item.view
    media = read_picture(replace(item, view=View(page=item.view.page)), None if is_pdf(head) else MOST_SEEN)
    scale, view = media.frames[0].width / media.full_size[0], replace(item.view, page=None)
    if view.region:
        view = replace(view, region=Region(*(math.ceil(number * scale) for number in view.region)))
    if item.view.page:
        target = target.with_stem(f"{target.stem} (page {item.view.page})")
    return _picture(media.frames[0], target, is_png=head.startswith(b"\x89PNG") or is_pdf(head)), view


def _picture(picture: Image.Image, target: Path, is_png: bool) -> Path:
    if is_png or picture.width * picture.height <= LOSSLESS_PIXELS:
        picture.save(target.with_suffix(".png"), "PNG", compress_level=3)
        return target.with_suffix(".png")
    picture.save(target.with_suffix(".jpg"), "JPEG", quality=95, subsampling=0)
    return target.with_suffix(".jpg")
