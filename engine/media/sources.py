"""Where media come from, and what their first bytes say that they are. A file's name is never trusted."""

import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from ..protocol import InputError, MediaItem, Message, limits, quote, unreadable
from ..protocol.attachments import local_file
from ..protocol.files import system_reason

Given = str | os.PathLike[str] | bytes | Image.Image

HEAD_BYTES = 64
MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
# HEIC and AVIF use the same boxes as MP4.
PICTURE_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi")
PICTURE_SIGNS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|mp4|m4v|mov|webm|mkv)", re.IGNORECASE)
OTHER_FILES = {
    b"<svg": Message("an SVG drawing"),
    b"<html": Message("a web page"),
    b"<!doctype html": Message("a web page"),
    b"%pdf": Message("a PDF"),
    b"avi list": Message("an AVI video"),
}


def media_items(media: Given | Sequence[Given] | None) -> list[MediaItem]:
    if media is None:
        return []
    given = media if isinstance(media, list | tuple) else [media]
    limits.check_media_count(len(given))
    return [media_item(one, Message("picture {number}", number)) for number, one in enumerate(given, 1)]


def media_item(given: object, name: str = "") -> MediaItem:
    """`name` is for what has no file name of its own."""
    if isinstance(given, Image.Image):
        return MediaItem(given, name)
    if isinstance(given, str | os.PathLike):
        given, name = local_file(os.fspath(given)), quote(Path(given).name)
    if not isinstance(given, Path | bytes):
        raise InputError(
            "Give {name} as a path, a file's bytes or a PIL image, not as {found}.", name, type(given).__name__
        )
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
        if not source.exists():
            raise InputError("There is no file {path}.", quote(source, 200))
        raise unreadable(name, Message("it is a folder") if source.is_dir() else Message("it is not a file"))
    except OSError as error:
        raise unreadable(name, system_reason(error)) from None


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


def wrong_kind(name: str, head: bytes, wanted: Message) -> InputError:
    if not head:
        return unreadable(name, Message("it is empty"))
    found = [kind for sign, kind in OTHER_FILES.items() if sign in head.lower()]
    if video_container(head):
        found.append(Message("a video"))
    if found:
        return unreadable(name, Message("it is {found}, not {wanted}", found[0], wanted))
    return unreadable(name, Message("it is damaged, or not {wanted}", wanted))


def damaged(name: str, cause: str) -> InputError:
    return unreadable(name, Message("it is damaged or cut short ({cause})", cause))
