"""Any kind of pixel as the opaque 8-bit sRGB that a person sees on a screen."""

import io

import numpy as np
from PIL import Image, ImageCms, ImageStat

TIFF_BITS, TIFF_PHOTOMETRIC, WHITE_IS_ZERO, YCBCR = 258, 262, 0, 6
# Pillow widens a PNG's samples to 8 bits but leaves its transparent colour as stored. This is the factor between them.
PNG_KEY_SCALES = {"L;2": 85, "L;4": 17, "RGB;16B": 1 / 256}
NEAR_WHITE, DARK = 217, 100


def layers(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colours in 8-bit L, RGB or CMYK, and the opacity if there is any. Give it an image that is not loaded yet."""
    tiles = getattr(image, "tile", None)
    scale = PNG_KEY_SCALES.get(str(tiles[0].args), 1) if tiles else 1
    image.load()
    key = image.info.get("transparency")
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        return _from_deep(image), None if key is None else _without(np.asarray(image) != key)
    if key is not None and image.mode in ("L", "RGB"):
        stored = (np.array(key) * scale).astype(int)
        return image, _without((np.atleast_3d(np.asarray(image)) != stored).any(-1))
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        image = image.convert("LA" if grey else "RGBA")
        return image.convert("L" if grey else "RGB"), image.getchannel("A")
    if image.mode in ("L", "RGB", "CMYK"):
        return image, None
    return image.convert("L" if grey else "RGB"), None


def to_srgb(colours: Image.Image, profile: bytes | None) -> Image.Image:
    """Raises `ImageCms.PyCMSError` or `OSError` for a profile that is damaged or is for other channels."""
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" not in (source.profile.profile_description or "").lower():
            colours = (
                ImageCms.profileToProfile(colours, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or colours
            )
    return colours.convert("RGB")


def flatten(colours: Image.Image, opacity: Image.Image) -> Image.Image:
    """On white, or on black when white would hide all that there is to see."""
    strongest = ImageStat.Stat(opacity).extrema[0][1]
    visible = ImageStat.Stat(colours.convert("L"), opacity.point(lambda a: 255 * (2 * a > strongest)))
    count = visible.count[0]
    pale = count > 0 and visible.mean[0] >= NEAR_WHITE and sum(visible.h[:DARK]) < 0.005 * count
    return Image.composite(colours, Image.new("RGB", colours.size, "black" if pale else "white"), opacity)


def _without(opaque: np.ndarray) -> Image.Image:
    return Image.fromarray(opaque).convert("L")


def _from_deep(image: Image.Image) -> Image.Image:
    """16-bit, 32-bit and floating-point grey, which Pillow's own conversion would clip to white."""
    samples = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16"):
        white = 2 ** tags.get(TIFF_BITS, (16,))[0] - 1
    else:  # these declare no range, so take the smallest usual one that holds the samples
        peak = samples.max()
        white = next((top for top in (1, 255, 65535) if peak <= 1.05 * top), peak)
    samples *= 255 / white
    grey = samples.round(out=samples).clip(0, 255, out=samples).astype(np.uint8)
    return Image.fromarray(255 - grey if tags.get(TIFF_PHOTOMETRIC) == WHITE_IS_ZERO else grey)
