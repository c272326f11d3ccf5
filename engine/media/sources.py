"""The forms in which Python callers hand over pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from ..request.errors import InputError, quote
from ..request.types import MediaItem

Given = str | os.PathLike[str] | bytes | Image.Image


def media_items(media: Given | Sequence[Given] | None) -> list[MediaItem]:
    given = [] if media is None else media if isinstance(media, list | tuple) else [media]
    return [media_item(one, f"picture {number}") for number, one in enumerate(given, 1)]


def media_item(given: object, name: str) -> MediaItem:
    """`name` is for a picture that has no file name of its own."""
    if isinstance(given, str) and given.startswith(("http://", "https://")):
        raise InputError(f"{quote(given)} is an address, and addresses are not fetched. Download the file first.")
    if isinstance(given, str | os.PathLike):
        return MediaItem(Path(given), quote(Path(given).name))
    if isinstance(given, bytes | Image.Image):
        return MediaItem(given, name)
    raise InputError(f"Give {name} as a path, a file's bytes or a PIL image, not as a {type(given).__name__}.")
