"""A picture file as a person sees it: upright, opaque and in RGB."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from ..request.errors import InputError, quote
from ..request.types import MediaItem
from .sources import Given, media_item

pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class Picture:
    """`digest` covers the pixels and the size: pictures of one size have identical tokens, so caches go by this."""

    name: str
    image: Image.Image
    digest: bytes


def load_image(source: Given) -> Image.Image:
    """The upright RGB picture that the model is given, before scaling. Takes a path, bytes or a PIL image."""
    return _decode(media_item(source, "the picture"))


def read_picture(item: MediaItem) -> Picture:
    image = _decode(item)
    return Picture(item.name, image, hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest())


def _decode(item: MediaItem) -> Image.Image:
    source = item.source
    try:
        if isinstance(source, Image.Image):
            return _as_seen(source)
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as image:
            return _as_seen(image)
    except FileNotFoundError:
        raise InputError(f"There is no file {quote(source, 200)}.") from None
    except UnidentifiedImageError:
        raise InputError(f"Cannot read {item.name}: it is not a picture.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {item.name}: {getattr(error, 'strerror', None) or error}.") from None


def _as_seen(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
