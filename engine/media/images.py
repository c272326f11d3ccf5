"""A picture file as a person sees it: upright, opaque and in sRGB."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..protocol import InputError, MediaItem, Message, limits, unreadable
from ..protocol.attachments import Source
from . import colour
from .decoded import Media
from .sources import Given, damaged, head_of, media_item, open_source, wrong_kind

pillow_heif.register_heif_opener()
# Pillow's own guard would refuse a 200-megapixel phone photo. Beyond our limit it warns, and `_opened` refuses.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.PIXELS)

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
WANTED = Message("a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF picture")
# Pillow's decoders signal a damaged file with any of these.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, struct.error, OverflowError)
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(source: Given) -> Image.Image:
    """The upright RGB picture that the model is given, before scaling. Takes a path, bytes or a PIL image."""
    return read_picture(media_item(source, Message("the picture")), limits.PIXELS).frames[0]


def picture_size(item: MediaItem) -> tuple[int, int]:
    """From the header alone, so perhaps on its side."""
    with _opened(item) as image:
        return image.size


def read_picture(item: MediaItem, pixels: int) -> Media:
    """One that has far more than `pixels` is scaled down early, though not so far that the final scaling suffers."""
    with _opened(item) as image:
        size, notes = image.size, _frame_note(image, item.name)
        factor = _excess(size, pixels)
        if image is not item.source and factor > 1:
            image.draft(None, (max(1, size[0] // factor), max(1, size[1] // factor)))  # a JPEG decodes at that size
        colours, opacity = colour.layers(image)
        profile, turn = image.info.get("icc_profile"), _turn(image)
        if opacity is None:
            colours = _shrunk(colours, pixels)
        try:
            seen = colour.to_srgb(colours, profile)
        except (ImageCms.PyCMSError, OSError):
            seen = colours.convert("RGB")
            notes.append(Message("The colour profile of {name} cannot be used, so its colours may be off.", item.name))
    if opacity is not None:
        seen = _shrunk(colour.flatten(seen, opacity), pixels)
    if turn is not None:
        seen = seen.transpose(turn)
    seen.info = {}  # or a second reading would turn it again
    if (seen.width - seen.height) * (size[0] - size[1]) < 0:
        size = size[1], size[0]
    return Media.of(item.name, [seen], None, size, notes)


@contextmanager
def _opened(item: MediaItem) -> Iterator[Image.Image]:
    """The picture with only its header read. Whatever goes wrong while it is open becomes an `InputError`."""
    try:
        with _image(item.source, item.name) as image:  # type: ignore[arg-type]
            limits.check_pixels(image.size, item.name)
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        limit = limits.PIXELS // 10**6
        raise unreadable(item.name, Message("it is far over the limit of {limit} megapixels", limit)) from None
    except DAMAGE as error:
        raise damaged(item.name, str(error).strip()) from None


@contextmanager
def _image(source: Source, name: str) -> Iterator[Image.Image]:
    if isinstance(source, Image.Image):
        yield source
        return
    with open_source(source, name) as file:
        Image.init()
        try:
            image = Image.open(file, formats=[known for known in FORMATS if known in Image.OPEN])
        except UnidentifiedImageError:
            raise wrong_kind(name, head_of(file), WANTED) from None
        _mend_raw_ycbcr(image)
        yield image


def _mend_raw_ycbcr(image: Any) -> None:
    """Pillow 11, which Colab has, would read an uncompressed YCbCr TIFF as RGB with a fourth byte to each pixel."""
    is_ycbcr = image.format == "TIFF" and image.tag_v2.get(colour.TIFF_PHOTOMETRIC) == colour.YCBCR
    if is_ycbcr and image.tile and all(tile.codec_name == "raw" and tile.args[0] == "RGBX" for tile in image.tile):
        image._mode = "YCbCr"
        image.tile = [tile._replace(args=("YCbCr", *tile.args[1:])) for tile in image.tile]


def _frame_note(image: Image.Image, name: str) -> list[Message]:
    # A phone's JPEG often carries a depth or gain map as a second picture, which nobody sees.
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return []
    if image.format == "TIFF":
        return [Message("There are several pages in {name}. Only page {number} was used.", name, image.tell() + 1)]
    return [Message("There are several frames in {name}. Only frame {number} was used.", name, image.tell() + 1)]


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Ask after loading: some decoders turn the picture themselves, and then drop the tag."""
    with suppress(*DAMAGE):  # viewers show a picture whose metadata is damaged
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _excess(size: tuple[int, int], pixels: int) -> int:
    """By what whole factor each side can shrink and still be twice as long as needed."""
    return math.isqrt(size[0] * size[1] // (4 * pixels))


def _shrunk(image: Image.Image, pixels: int) -> Image.Image:
    return image.reduce(max(1, _excess(image.size, pixels)))
