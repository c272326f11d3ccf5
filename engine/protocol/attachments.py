"""The `media` of a System One request, and the placeholders that cite them."""

import binascii
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from . import limits
from .errors import InputError, quote
from .types import Frames, MediaItem, Source, as_text

PLACEHOLDER = re.compile(r"<(?:image|video):\d+>")

# Given a path or an address from a request, says where its bytes are, or refuses it.
Locate = Callable[[str], Path | bytes]


def is_address(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def local_file(reference: str, folder: Path = Path()) -> Path:
    if is_address(reference):
        raise InputError(f"{quote(reference)} is an address, and addresses are not fetched. Download the file first.")
    return folder / reference


def parse_media(media: Any, locate: Locate) -> list[MediaItem]:
    if not isinstance(media, list | tuple | None):
        raise InputError('"media" must be a list of items such as {"type": "image", "path": "shot.png"}.')
    limits.check_count(len(media or ()), limits.MEDIA_ITEMS, "The request", "media items")
    return [_item(item, f"media item {number}", locate) for number, item in enumerate(media or (), 1)]


def cite(state: Any, items: Sequence[MediaItem]) -> dict[str, MediaItem]:
    """Pair the state's `<image:N>` and `<video:N>` placeholders with the items that they count."""
    waiting = dict(zip(numbered(items), items, strict=True))
    cited: dict[str, MediaItem] = {}
    for placeholder in PLACEHOLDER.findall(as_text(state)):
        if placeholder in cited:
            raise InputError(f"The state cites {placeholder} twice. Cite each media item once.")
        if placeholder not in waiting:
            there = f"It has {', '.join(numbered(items))}." if items else "It has no media."
            raise InputError(f"The state cites {placeholder[:40]}, but the request has no such item. {there}")
        cited[placeholder] = waiting.pop(placeholder)
    for placeholder, item in waiting.items():
        raise InputError(f"The state never cites {item.name}. Write {placeholder} where it belongs.")
    return cited


def numbered(items: Sequence[MediaItem]) -> list[str]:
    return [f"<{item.kind}:{number}>" for number, item in enumerate(items, 1)]


def from_base64(text: str, name: str) -> bytes:
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError as error:
        raise InputError(f"The data of {name} is not base64: {str(error).lower()}.") from None


def _item(item: Any, name: str, locate: Locate) -> MediaItem:
    if not isinstance(item, Mapping) or item.get("type") not in ("image", "video"):
        raise InputError(f'{name.capitalize()} must be an object whose "type" is "image" or "video".')
    if item["type"] == "video" and "frames" in item:
        return MediaItem(_frames(item, name, locate), name, "video")
    source, name = _source(item, name, locate)
    if item["type"] == "video" and isinstance(source, Image.Image):
        raise InputError(f'{name.capitalize()} is a picture. A video made of pictures lists them under "frames".')
    return MediaItem(source, name, item["type"])


def _frames(item: Mapping[str, Any], name: str, locate: Locate) -> Frames:
    frames, fps = item["frames"], item.get("fps") or 1
    if not isinstance(frames, list | tuple) or not frames:
        raise InputError(f'The "frames" of {name} must be a list of at least one picture.')
    limits.check_count(len(frames), limits.FRAMES, name.capitalize(), "frames")
    if not isinstance(fps, int | float) or not 1e-6 < fps < 1e6:
        raise InputError(f'The "fps" of {name} must be a number above 0, not {quote(fps)}.')
    sources = [_source(frame, f"frame {i} of {name}", locate) for i, frame in enumerate(frames, 1)]
    return Frames(tuple(MediaItem(*source) for source in sources), float(fps))


def _source(given: Any, name: str, locate: Locate) -> tuple[Source, str]:
    """The file or picture that an item or a frame stands for, and what to call it."""
    if isinstance(given, Mapping):
        if isinstance(data := given.get("data"), str):
            return from_base64(data, name), name
        given = next((given[key] for key in ("data", "image", "path", "url") if given.get(key) is not None), None)
    if isinstance(given, bytes | Image.Image):
        return given, name
    if not isinstance(given, str | os.PathLike):
        raise InputError(f'{name.capitalize()} needs a "path", or "data" in base64.')
    if (reference := os.fspath(given)).startswith("data:"):
        return from_base64(reference, name), name
    return locate(reference), quote(Path(reference).name)
