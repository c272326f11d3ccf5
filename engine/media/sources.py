"""Where media come from, and what their first bytes say that they are. A file's name is never trusted."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from ..protocol import WHOLE, InputError, MediaItem, Message, View, limits, quote, unreadable
from ..protocol.attachments import local_file
from ..protocol.files import system_reason
from ..protocol.views import split_page
from .browsers import is_live, screenshot
from .containers import VIDEO_SUFFIX, recorders_container, video_container
from .given import array_picture, file_content
from .signs import HEAD_BYTES, PDF_HEADER, PICTURE_SIGNS, PICTURE_SUFFIX, RAW_SIGNS, has_pdf_header

Given = Any  # a path, bytes, an open file, a PIL image, a numpy array, or a browser's page or element

MOST_BYTES_BEFORE_PDF = 1024  # that pdfium passes over, as viewers do
SEARCHED_FOR_PDF_BYTES = 2**20

OTHER_FILES = {
    b"<svg": Message("an SVG drawing"),
    b"<html": Message("a web page"),
    b"<!doctype html": Message("a web page"),
    b"%pdf-": Message("a PDF"),
}


def media_items(media: Given | Sequence[Given] | None, view: View = WHOLE) -> list[MediaItem]:
    if media is None:
        return []
    given = media if isinstance(media, list | tuple) else [media]
    limits.check_media_count(len(given))
    return [media_item(one, Message("picture {number}", number), view) for number, one in enumerate(given, 1)]


def media_item(given: Given, name: str = "", view: View = WHOLE) -> MediaItem:
    """`name` is for what has no file name of its own."""
    if isinstance(given, np.ndarray):
        given = array_picture(given, name)
    elif isinstance(given, bytearray | memoryview):
        given = bytes(given)
    elif is_live(given):
        given = screenshot(given)
    elif hasattr(given, "read") and hasattr(given, "seekable"):
        if isinstance(getattr(given, "name", None), str):
            name = quote(Path(given.name).name)
        given = file_content(given, name)
    if isinstance(given, Image.Image):
        return MediaItem(given, name, view=view)
    if isinstance(given, str | os.PathLike):
        path, page = split_page(os.fspath(given))
        given, name, view = local_file(path), quote(Path(given).name), replace(view, page=page or view.page)
    if not isinstance(given, Path | bytes):
        raise InputError(
            "Give {name} as a path, bytes, an open file, a PIL image, an array or a browser's page, not as {found}.",
            name,
            type(given).__name__,
        )
    with open_source(given, name) as file:
        head = head_of(file)
    container = video_container(head)
    if container == "mpegts" and has_pdf_header(head):  # junk before the header can pass for that one's few bytes
        container = None
    return MediaItem(given, name, "video" if container else "image", view)


def is_named_as_media(path: Path) -> bool:
    return bool(PICTURE_SUFFIX.fullmatch(path.suffix) or VIDEO_SUFFIX.fullmatch(path.suffix))


def is_media(path: Path) -> bool:
    """Whether a file in a folder is meant as a picture or a video. One that is only named so will get its error."""
    if is_named_as_media(path):
        return True
    with suppress(InputError), open_source(path, "") as file:
        head = head_of(file)
        is_picture = head.startswith(PICTURE_SIGNS) or RAW_SIGNS.match(head) or head[8:12] == b"WEBP"
        return bool(is_picture or head[4:8] == b"ftyp" or has_pdf_header(head) or recorders_container(head))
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


def head_of_source(source: Path | bytes, name: str) -> bytes:
    with open_source(source, name) as file:
        return head_of(file)


def wrong_kind(name: str, head: bytes, wanted: Message) -> InputError:
    if not head:
        return unreadable(name, Message("it is empty"))
    found = [kind for sign, kind in OTHER_FILES.items() if sign in head.lower()]
    if video_container(head):
        found.append(Message("a video"))
    if found:
        return unreadable(name, Message("it is {found}, not {wanted}", found[0], wanted))
    return unreadable(name, Message("it is damaged, or not {wanted}", wanted))


def check_pdf_start(file: BinaryIO, name: str) -> None:
    """For a file that could not be opened."""
    file.seek(0)
    header = PDF_HEADER.search(file.read(SEARCHED_FOR_PDF_BYTES))
    if header and header.start() > MOST_BYTES_BEFORE_PDF:
        cause = Message(
            "a PDF starts in it only after {count:,} bytes of something else; remove all that comes before its header",
            header.start(),
        )
        raise unreadable(name, cause) from None


def not_a_video(name: str, head: bytes) -> InputError:
    if not head or any(sign in head.lower() for sign in OTHER_FILES):
        return wrong_kind(name, head, Message("a video"))
    if head.startswith(b"BM") or RAW_SIGNS.match(head):
        return unreadable(name, Message("it is {found}, not {wanted}", Message("a still picture"), Message("a video")))
    return unreadable(name, Message("it is not a video of a kind that we read, such as MP4, MOV, WebM, MKV or AVI"))


def damaged(name: str, cause: str) -> InputError:
    return unreadable(name, Message("it is damaged or cut short ({in_english})", cause))
