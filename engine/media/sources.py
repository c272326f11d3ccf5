"""Where media come from, and what their first bytes say that they are. A file's name is never trusted."""

import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from ..protocol import limits
from ..protocol.attachments import local_file
from ..protocol.errors import InputError, quote
from ..protocol.types import MediaItem

Given = str | os.PathLike[str] | bytes | Image.Image

HEAD_BYTES = 64
MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
# HEIC and AVIF use the same boxes as MP4.
PICTURE_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi")
PICTURE_SIGNS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|mp4|m4v|mov|webm|mkv)", re.IGNORECASE)
OTHER_FILES = {
    b"<svg": "an SVG drawing",
    b"<html": "a web page",
    b"<!doctype html": "a web page",
    b"%pdf": "a PDF",
    b"avi list": "an AVI video",
}


def media_items(media: Given | Sequence[Given] | None) -> list[MediaItem]:
    given = [] if media is None else media if isinstance(media, list | tuple) else [media]
    limits.check_count(len(given), limits.MEDIA_ITEMS, "The request", "media items")
    return [media_item(one, f"picture {number}") for number, one in enumerate(given, 1)]


def media_item(given: object, name: str) -> MediaItem:
    """`name` is for what has no file name of its own."""
    if isinstance(given, Image.Image):
        return MediaItem(given, name)
    if isinstance(given, str | os.PathLike):
        given, name = local_file(os.fspath(given)), quote(Path(given).name)
    if not isinstance(given, Path | bytes):
        raise InputError(f"Give {name} as a path, a file's bytes or a PIL image, not as {type(given).__name__}.")
    with open_source(given, name) as file:
        return MediaItem(given, name, "video" if video_container(head_of(file)) else "image")


def is_media(path: Path) -> bool:
    """Whether a file in a folder is meant as a picture or a video. One that is only named so will get its error."""
    if SUFFIX.fullmatch(path.suffix):
        return True
    with suppress(InputError), open_source(path, "") as file:
        head = head_of(file)
        return head.startswith(PICTURE_SIGNS) or head[4:8] == b"ftyp" or head[8:12] == b"WEBP"
    return False


def open_source(source: Path | bytes, name: str) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        if source.is_file():  # opening a pipe or a device could wait for ever
            return source.open("rb")
        cause = "it is a folder" if source.is_dir() else "it is not a file" if source.exists() else None
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
    raise InputError(f"Cannot read {name}: {cause}." if cause else f"There is no file {quote(source, 200)}.")


def head_of(file: BinaryIO) -> bytes:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def video_container(head: bytes) -> str | None:
    """FFmpeg's name for the container, if this is a video that we read."""
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return "matroska"
    is_picture = head[4:8] == b"ftyp" and head[8:11] in PICTURE_BRANDS
    return "mov" if head[4:8] in MOVIE_BOXES and not is_picture else None


def wrong_kind(name: str, head: bytes, wanted: str) -> InputError:
    if not head:
        return InputError(f"Cannot read {name}: it is empty.")
    known = [kind for sign, kind in OTHER_FILES.items() if sign in head.lower()]
    known += ["a video"] if video_container(head) else []
    return InputError(f"Cannot read {name}: it is {f'{known[0]}, ' if known else 'damaged, or '}not {wanted}.")
