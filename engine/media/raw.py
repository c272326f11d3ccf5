"""A camera's RAW file, through LibRaw. Pillow would take most of them for a TIFF, and read only the thumbnail."""

import io
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image

from ..protocol import limits
from .colour import TIFF_PHOTOMETRIC
from .decoders import decodes

SUB_IFDS, DNG_VERSION, SENSOR_DATA = 330, 50706, (32803, 34892)
ORIENTATIONS = {3: 3, 5: 8, 6: 6}  # EXIF's, by LibRaw's
FULL_ENOUGH = 0.8  # of the sensor's longer side


def may_be_raw(tiff: Image.Image) -> bool:
    tags = getattr(tiff, "tag_v2", {})
    is_cameras = SUB_IFDS in tags and ExifTags.Base.Make in tags
    return is_cameras or DNG_VERSION in tags or tags.get(TIFF_PHOTOMETRIC) in SENSOR_DATA


@decodes
def open_raw(file: BinaryIO, name: str) -> Image.Image | None:
    """The camera's own preview if that is full size, or else the sensor's data developed. None if it is no RAW."""
    import rawpy  # here, since few pictures need it

    file.seek(0)
    with suppress(rawpy.LibRawError), rawpy.RawPy() as raw:
        raw.open_buffer(file)
        limits.check_pixels((raw.sizes.width, raw.sizes.height), name)
        with suppress(rawpy.LibRawError, OSError):
            data = raw.extract_thumb().data
            preview = (
                Image.open(io.BytesIO(data), formats=["JPEG"]) if isinstance(data, bytes) else Image.fromarray(data)
            )
            if max(preview.size) >= FULL_ENOUGH * max(raw.sizes.width, raw.sizes.height):
                preview.getexif()[ExifTags.Base.Orientation] = ORIENTATIONS.get(raw.sizes.flip, 1)
                return preview
        return Image.fromarray(raw.postprocess(use_camera_wb=True))
    return None
