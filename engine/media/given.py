"""What Python programs hand over as a picture, other than a path, bytes or a browser."""

from typing import Any

import numpy as np
from PIL import Image

from ..protocol import InputError, limits


def file_content(file: Any, name: str) -> bytes:
    """All of it, even if it was just written or read."""
    try:
        place = file.tell() if file.seekable() else None
        if not isinstance(file.read(0), bytes):
            raise InputError('{name} is open as text. Open it with "rb".', name)
        if place is None:
            data = file.read(limits.UPLOAD_BYTES + 1)
        else:
            file.seek(0)
            data = file.read(limits.UPLOAD_BYTES + 1)
            file.seek(place)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError("Cannot read {name}: {cause}.", name, str(error).rstrip(".")) from None
    limits.check_bytes(len(data), limits.UPLOAD_BYTES, name)
    return data


def array_picture(array: np.ndarray, name: str) -> Image.Image:
    """Floats that all lie from 0 to 1 are shares of white."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(
            "The array of {name} has the shape {shape}. Give (height, width, 3) in RGB, or (height, width).",
            name,
            array.shape,
        )
    if array.dtype.kind not in "buif" or not np.isfinite(array).all():
        raise InputError("The array of {name} holds something other than finite numbers.", name)
    low, high = array.min(), array.max()
    white = 255
    if array.dtype == np.uint16:
        white = 65535
    elif array.dtype.kind in "bf" and high <= 1:
        white = 1
    if low < 0 or high > white:
        raise InputError(
            "The array of {name} has values from {low} to {high}. Give 0 to 255, or floats from 0 to 1.",
            name,
            str(low),
            str(high),
        )
    return Image.fromarray(array if array.dtype == np.uint8 else (array * (255 / white)).round().astype(np.uint8))
