"""A picture file as a PIL image, with only its header read."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pillow_heif
from PIL import Image, UnidentifiedImageError

from ..protocol import InputError, MediaItem, Message, limits, plural, unreadable
from . import colour
from .raw import may_be_raw, open_raw
from .signs import JPEG_2000_SIGNS, JPEG_XL_SIGNS, RAW_SIGNS, TIFF_SIGNS
from .sources import check_pdf_start, damaged, head_of, open_source, wrong_kind

pillow_heif.register_heif_opener()
# Pillow's own guard would refuse a 200-megapixel phone photo. Beyond our limit it warns, and `opened` refuses.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.PIXELS)

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000")
# Pillow knows these by their first bytes, and they are not read.
OTHER_FORMATS = ("PSD", "ICO", "ICNS", "PPM", "PCX", "DDS", "EPS", "QOI", "SGI", "SUN", "XPM", "FITS")
NOTICE, NOTICE_BYTES = re.compile(rb"[^\0-\x08]*?\n(?=\x89PNG\r\n\x1a\n|\xff\xd8\xff)"), 2**16
WANTED = Message("a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP, TIFF, JPEG 2000 or RAW picture, or a PDF")
UNREAD_JPEG_2000 = Message("it is JPEG 2000 that is cut short, or of a kind that OpenJPEG cannot decode")
# Pillow's decoders signal a damaged file with any of these.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, struct.error, OverflowError)


@contextmanager
def opened(item: MediaItem) -> Iterator[Image.Image]:
    """At the item's page. Whatever goes wrong while it is open becomes an `InputError`."""
    try:
        with _image(item) as image:
            if item.view.page:
                check_page(item, 1 if image is item.source else count_pages(image, item.name))
                if image.format == "TIFF" and image is not item.source:
                    image.seek(item.view.page - 1)
            _mend_raw_ycbcr(image)
            limits.check_pixels(image.size, item.name)
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        limit = limits.PIXELS // 10**6
        raise unreadable(item.name, Message("it is far over the limit of {limit} megapixels", limit)) from None
    except DAMAGE as error:
        raise damaged(item.name, str(error).strip()) from None


def count_pages(image: Any, name: str) -> int:
    count = image.n_frames if image.format == "TIFF" else 1
    limits.check_count(count, limits.PAGES, name, Message("pages"))
    return count


def check_page(item: MediaItem, count: int) -> None:
    if (item.view.page or 1) > count:
        pages = plural("{count:,} page", "{count:,} pages", count)
        raise InputError("There is no page {number} in {name}, which has {pages}.", item.view.page, item.name, pages)


@contextmanager
def _image(item: MediaItem) -> Iterator[Image.Image]:
    if isinstance(item.source, Image.Image):
        yield item.source
        return
    with open_source(item.source, item.name) as file:  # type: ignore[arg-type]
        is_jpeg_2000 = head_of(file).startswith(JPEG_2000_SIGNS)
        try:
            yield _from_file(file, item.name)
        except InputError:
            raise
        except DAMAGE:
            if is_jpeg_2000:  # its decoder says the same of damage and of the parts of the standard that it lacks
                raise unreadable(item.name, UNREAD_JPEG_2000) from None
            raise


def _from_file(file: BinaryIO, name: str) -> Image.Image:
    head = head_of(file)
    if head.startswith(JPEG_XL_SIGNS):
        raise unreadable(name, Message("it is JPEG XL, which we do not read; save a copy as JPEG or PNG"))
    if RAW_SIGNS.match(head):
        raw = open_raw(file, name)
        if raw is None:
            raise unreadable(name, Message("it is a camera's RAW file that is damaged, or of a kind that LibRaw lacks"))
        return raw
    Image.init()
    try:
        image = Image.open(file, formats=[known for known in FORMATS if known in Image.OPEN])
    except UnidentifiedImageError:
        if head.startswith(JPEG_2000_SIGNS):
            raise unreadable(name, UNREAD_JPEG_2000) from None
        raw = open_raw(file, name) if head.startswith(TIFF_SIGNS) else None
        if raw is None:
            check_pdf_start(file, name)
            if after_notice := _after_notice(file):
                return _from_file(after_notice, name)
            if kind := other_format(head):
                raise unreadable(name, Message("it is {found}, not {wanted}", kind, WANTED)) from None
            raise wrong_kind(name, head, WANTED) from None
        return raw
    return (open_raw(file, name) if may_be_raw(image) else None) or image


def _after_notice(file: BinaryIO) -> BinaryIO | None:
    """The screenshot that follows lines of text, as `adb exec-out screencap` prints on a phone with two screens."""
    file.seek(0)
    notice = NOTICE.match(file.read(NOTICE_BYTES))
    if notice is None:
        return None
    file.seek(notice.end())
    return io.BytesIO(file.read())


def other_format(head: bytes) -> str | None:
    """The name of a picture format that is not read, by its first bytes alone.

    Each decoder that may run is one more that a stranger's file can attack."""
    Image.init()
    for kind in OTHER_FORMATS:
        accepts = Image.OPEN[kind][1]
        if accepts and accepts(head):
            return kind
    return None


def _mend_raw_ycbcr(image: Any) -> None:
    """Pillow 11, which Colab has, would read an uncompressed YCbCr TIFF as RGB with a fourth byte to each pixel."""
    is_ycbcr = image.format == "TIFF" and image.tag_v2.get(colour.TIFF_PHOTOMETRIC) == colour.YCBCR
    if is_ycbcr and image.tile and all(tile.codec_name == "raw" and tile.args[0] == "RGBX" for tile in image.tile):
        image._mode = "YCbCr"
        image.tile = [tile._replace(args=("YCbCr", *tile.args[1:])) for tile in image.tile]
