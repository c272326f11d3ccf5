"""A picture file as a person sees it: upright, opaque, in sRGB and with square pixels."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from ..protocol import InputError, MediaItem, Message, Region, limits
from . import hdr, pdf
from .colour import Colours
from .decoded import Media
from .decoders import decodes
from .motion_jpeg import is_motion_jpeg
from .opening import DAMAGE, count_pages, opened
from .regions import crop_of
from .signs import is_pdf
from .sources import Given, head_of_source, media_item, open_source

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
ON_ITS_SIDE = [TURNS[orientation] for orientation in (5, 6, 7, 8)]
BAND_PIXELS = 4_000_000  # converted at a time, so that a huge picture is in memory only as it is stored
LEAST_STRETCH, MOST_STRETCH = 1.02, 5  # beyond these, unequal dpi are rounding or nonsense
X_RESOLUTION, Y_RESOLUTION = 282, 283
MOST_DPI = 9600


def load_image(source: Given) -> Image.Image:
    """The upright RGB picture that the model is given, before scaling. Takes a path, bytes or a PIL image."""
    return read_picture(media_item(source, Message("the picture")), None).frames[0]


def page_count(item: MediaItem) -> int:
    if item.kind == "video":
        return 1
    if is_document(item):
        return pdf.count_pages(item)
    with opened(replace(item, view=replace(item.view, page=None))) as image:
        return count_pages(image, item.name)


def is_document(item: MediaItem) -> bool:
    return isinstance(item.source, Path | bytes) and is_pdf(head_of_source(item.source, item.name))


def picture_size(item: MediaItem) -> tuple[int, int]:
    """From the header alone, so perhaps on its side."""
    if is_document(item):
        return pdf.page_size(item)
    with opened(item) as image:
        return image.size


@decodes
def read_picture(item: MediaItem, pixels: int | None) -> Media:
    """One that has far more than `pixels` is scaled down early, though not so far that the final scaling suffers."""
    if is_document(item):
        return pdf.read_page(item, pixels)
    try:
        return _read(item, pixels)
    except InputError:
        whole = _with_end_marker(item, pixels)
        if whole is None:
            raise
        return whole


def _read(item: MediaItem, pixels: int | None) -> Media:
    with opened(item) as image:
        stored, notes = image.size, _frame_note(image, item)
        factor = _excess(stored, pixels)
        if image is not item.source and factor > 1 and not item.view.region:
            image.draft(None, (max(1, stored[0] // factor), max(1, stored[1] // factor)))  # a JPEG decodes at that size
        drafted = image.size
        colours = Colours(image, hdr.coding_of(image, _header(item)))
        if colours.profile_is_unusable:
            notes.append(Message("The colour profile of {name} cannot be used, so its colours may be off.", item.name))
        turn = _turn(image)
        if image.size != drafted:  # its decoder has turned it
            stored = stored[::-1]
        across, down = _stretch(image)
        size = _turned((round(stored[0] * across), round(stored[1] * down)), turn)
        limits.check_pixels(size, item.name)
        region, box, clipped = crop_of(item, size)
        if item.view.region and across == down:
            seen = _upright(image, colours, turn, region, pixels)
        else:
            whole = Region(0, 0, *_turned(image.size, turn))
            seen = _upright(image, colours, turn, whole, None if item.view.region else pixels)
    if across != down:
        wider, taller = _turned((across, down), turn)
        seen = seen.resize((round(seen.width * wider), round(seen.height * taller)), Image.Resampling.LANCZOS)
        if item.view.region:
            seen = seen.crop(region.corners).reduce(max(1, _excess(region.size, pixels)))
    return Media.of(item.name, [seen], None, region.size, notes + clipped, box)


def _upright(
    image: Image.Image, colours: Colours, turn: Image.Transpose | None, region: Region, pixels: int | None
) -> Image.Image:
    factor = max(1, _excess(region.size, pixels))
    rows = factor * max(1, BAND_PIXELS // (factor * region.width))
    seen = Image.new("RGB", (math.ceil(region.width / factor), math.ceil(region.height / factor)))
    for top in range(0, region.height, rows):
        part = Region(region.x, region.y + top, region.width, min(rows, region.height - top))
        band = image.crop(_as_stored(part, image.size, turn))
        seen.paste(colours.seen(band if turn is None else band.transpose(turn), factor), (0, top // factor))
    return seen


def _as_stored(region: Region, size: tuple[int, int], turn: Image.Transpose | None) -> tuple[int, int, int, int]:
    """The corners that an upright region has in a picture of this size that is not turned yet."""
    left, top, right, bottom = region.corners
    if turn in ON_ITS_SIDE:
        left, top, right, bottom = top, left, bottom, right
    if turn in (TURNS[2], TURNS[3], TURNS[7], TURNS[8]):
        left, right = size[0] - right, size[0] - left
    if turn in (TURNS[3], TURNS[4], TURNS[6], TURNS[7]):
        top, bottom = size[1] - bottom, size[1] - top
    return left, top, right, bottom


def _turned(pair: tuple[Any, Any], turn: Image.Transpose | None) -> tuple[Any, Any]:
    return (pair[1], pair[0]) if turn in ON_ITS_SIDE else pair


def stated_dpi(image: Image.Image) -> float | None:
    """Of its square pixels. Cameras and most programs write 72 where they know nothing, so that counts as none."""
    with suppress(*DAMAGE):
        dpi = max(map(float, image.info["dpi"]))
        if 72.5 < dpi <= MOST_DPI:
            return dpi
    return None


def _stretch(image: Image.Image) -> tuple[float, float]:
    """By what to multiply the width and the height so that pixels are square, as those of a fax are not."""
    tags, info = getattr(image, "tag_v2", {}), image.info
    density = info.get("jfif_density") or info.get("dpi") or info.get("aspect") or info.get("resolution") or (1, 1)
    with suppress(*DAMAGE, ZeroDivisionError):
        ratio = float(density[0]) / float(density[1])
        if tags and not (X_RESOLUTION in tags and Y_RESOLUTION in tags):
            ratio = 1
        if LEAST_STRETCH < ratio < MOST_STRETCH:
            return 1, ratio
        if LEAST_STRETCH < 1 / ratio < MOST_STRETCH:
            return 1 / ratio, 1
    return 1, 1


def _header(item: MediaItem) -> bytes:
    if not isinstance(item.source, Path | bytes):
        return b""
    with open_source(item.source, item.name) as file:
        return file.read(hdr.HEADER_BYTES)


def _with_end_marker(item: MediaItem, pixels: int | None) -> Media | None:
    """A JPEG that lacks only the two bytes that end it. It is whole if what comes after its data changes nothing."""
    if not _header(item).startswith(b"\xff\xd8\xff"):
        return None
    with open_source(item.source, item.name) as file:  # type: ignore[arg-type]
        data = file.read().removesuffix(b"\xff")
    with suppress(InputError):
        one, other = (_read(replace(item, source=data + fill * 64 + b"\xff\xd9"), pixels) for fill in (b"\0", b"\xaa"))
        if one.digest == other.digest:
            return replace(
                one, notes=(*one.notes, Message("The end of {name} is missing, but its picture is whole.", item.name))
            )
    return None


def _frame_note(image: Image.Image, item: MediaItem) -> list[Message]:
    if item.view.page or not _has_more_frames(image, item):
        return []
    if image.format == "TIFF":
        return [Message("There are several pages in {name}. Only page {number} was used.", item.name, image.tell() + 1)]
    return [Message("There are several frames in {name}. Only frame {number} was used.", item.name, image.tell() + 1)]


def _has_more_frames(image: Image.Image, item: MediaItem) -> bool:
    if image.format == "JPEG" and isinstance(item.source, Path | bytes):
        with open_source(item.source, item.name) as file:
            return is_motion_jpeg(file)
    # A phone's JPEG often carries a depth or gain map as a second picture, which nobody sees.
    return image.format != "MPO" and getattr(image, "is_animated", False)


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Ask after loading: some decoders turn the picture themselves, and then drop the tag."""
    with suppress(*DAMAGE):  # viewers show a picture whose metadata is damaged
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _excess(size: tuple[int, int], pixels: int | None) -> int:
    """By what whole factor each side can shrink and still be twice as long as needed."""
    return math.isqrt(size[0] * size[1] // (4 * pixels)) if pixels else 1
