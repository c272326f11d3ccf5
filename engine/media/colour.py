"""Any kind of pixel as the opaque 8-bit sRGB that a person sees on a screen."""

import io
import math
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageStat

from .hdr import Coding, tone_mapped

TIFF_BITS, TIFF_PHOTOMETRIC, WHITE_IS_ZERO, YCBCR = 258, 262, 0, 6
# Pillow widens a PNG's samples to 8 bits but leaves its transparent colour as stored. This is the factor between them.
PNG_KEY_SCALES = {"L;2": 85, "L;4": 17, "RGB;16B": 1 / 256}
NEAR_WHITE, DARK = 217, 100
SAMPLE_PIXELS = 4_000_000


class Colours:
    """What is decided once for a whole picture, so that it can be converted a band at a time."""

    def __init__(self, image: Image.Image, coding: Coding | None) -> None:
        """Give it an image that is not loaded yet. It loads it."""
        tiles = getattr(image, "tile", None)
        self._key_scale = PNG_KEY_SCALES.get(str(tiles[0].args), 1) if tiles else 1
        image.load()
        self._key, self._tags, self._coding = image.info.get("transparency"), getattr(image, "tag_v2", {}), coding
        step = math.ceil(math.sqrt(image.width * image.height / SAMPLE_PIXELS))
        is_deep = image.mode in ("I", "F") or image.mode.startswith("I;16")
        sample = image
        if step > 1:
            sample = image.resize((max(1, image.width // step), max(1, image.height // step)), Image.Resampling.NEAREST)
        self._white = self._white_of(sample) if is_deep else None
        colours, opacity = self._layers(sample)
        self._transform, self.profile_is_unusable = None, False
        try:
            self._transform = None if coding else _to_srgb(image.info.get("icc_profile"), colours.mode)
        except (ImageCms.PyCMSError, OSError):
            self.profile_is_unusable = True
        self._background = _background(self._rgb(colours), opacity) if opacity else "white"

    def seen(self, band: Image.Image, factor: int) -> Image.Image:
        """A part of the picture in RGB, with each side divided by `factor`."""
        colours, opacity = self._layers(band)
        if opacity is None:
            return self._rgb(colours.reduce(factor))
        return Image.composite(self._rgb(colours), Image.new("RGB", band.size, self._background), opacity).reduce(
            factor
        )

    def _layers(self, image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
        """The colours in 8-bit L, RGB or CMYK, and the opacity if there is any."""
        if self._white is not None:
            return self._from_deep(image), None if self._key is None else _without(np.asarray(image) != self._key)
        if self._key is not None and image.mode in ("L", "RGB"):
            stored = (np.array(self._key) * self._key_scale).astype(int)
            return image, _without((np.atleast_3d(np.asarray(image)) != stored).any(-1))
        grey = image.mode in ("1", "L", "LA", "La")
        if image.has_transparency_data:
            image = image.convert("LA" if grey else "RGBA")
            return image.convert("L" if grey else "RGB"), image.getchannel("A")
        if image.mode in ("L", "RGB", "CMYK"):
            return image, None
        return image.convert("L" if grey else "RGB"), None

    def _rgb(self, colours: Image.Image) -> Image.Image:
        if self._coding:
            return tone_mapped(np.asarray(colours.convert("RGB")), self._coding)
        return self._transform.apply(colours) if self._transform else colours.convert("RGB")

    def _white_of(self, image: Image.Image) -> float:
        if image.mode.startswith("I;16"):
            return 2 ** self._tags.get(TIFF_BITS, (16,))[0] - 1
        peak = _samples(image).max()  # these declare no range, so take the smallest usual one that holds the samples
        return next((top for top in (1, 255, 65535) if peak <= 1.05 * top), peak)

    def _from_deep(self, image: Image.Image) -> Image.Image:
        """16-bit, 32-bit and floating-point grey, which Pillow's own conversion would clip to white."""
        grey = (_samples(image) * (255 / (self._white or 1))).round().clip(0, 255).astype(np.uint8)
        return Image.fromarray(255 - grey if self._tags.get(TIFF_PHOTOMETRIC) == WHITE_IS_ZERO else grey)


def _to_srgb(profile: bytes | None, mode: str) -> Any:
    """Raises for a profile that is damaged or is for other channels."""
    if not profile:
        return None
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if "srgb" in (source.profile.profile_description or "").lower():
        return None
    return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")


def _background(colours: Image.Image, opacity: Image.Image) -> str:
    """White, or black when white would hide all that there is to see."""
    strongest = ImageStat.Stat(opacity).extrema[0][1]
    visible = ImageStat.Stat(colours.convert("L"), opacity.point(lambda a: 255 * (2 * a > strongest)))
    count = visible.count[0]
    pale = count > 0 and visible.mean[0] >= NEAR_WHITE and sum(visible.h[:DARK]) < 0.005 * count
    return "black" if pale else "white"


def _without(opaque: np.ndarray) -> Image.Image:
    return Image.fromarray(opaque).convert("L")


def _samples(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
