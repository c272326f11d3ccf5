"""Where media come from, and what their first bytes say that they are. A file's name is never trusted."""

import io
import os
import re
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
from .given import array_picture, file_content, is_live, screenshot

Given = Any  # a path, bytes, an open file, a PIL image, a numpy array, or a browser's page or element

HEAD_BYTES = 600  # three packets of an MPEG transport stream
MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
# HEIC, AVIF and Canon's RAW use the same boxes as MP4.
PICTURE_BRANDS = (b"hei", b"hev", b"mif", b"msf", b"avi", b"crx")
RAW_SIGNS = re.compile(
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|II\*\0....CR\x02|....ftypcrx|II....HEAPCCDR|\0MRM|FOVb", re.DOTALL
)
TIFF_SIGNS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PICTURE_SIGNS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", *TIFF_SIGNS)
# By FFmpeg's name, how the containers of cameras and recorders start.
CONTAINERS = {
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI[ X]",
    "mpegts": rb"(G.{187}){2}G|(....G.{187}){2}....G",
    "mpeg": rb"\0\0\x01\xba|IMKH",
    "mpegvideo": rb"\0\0\x01\xb3",
    "hevc": rb"\0?\0\0\x01[\x40\x42\x46\x4e]\x01",
    "h264": rb"\0?\0\0\x01[\x06\x09\x27\x47\x67]",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "mxf": rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",
    "dv": rb"\x1f\x07\0[\x3f\xbf]",
    "dhav": rb"DHAV|DAHUA",
    "ogg": rb"OggS.{0,200}(\x80theora|fishead)",
}
SUFFIX = re.compile(
    r"\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|hei[cf]|avif|pdf|dng|cr[23]|nef|arw|orf|rw2|raf|pef"
    r"|mp4|m4v|mov|webm|mkv|avi|m2ts|mpe?g|wmv|flv|h26[45])",
    re.IGNORECASE,
)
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
        return MediaItem(given, name, "video" if video_container(head_of(file)) else "image", view)


def is_media(path: Path) -> bool:
    """Whether a file in a folder is meant as a picture or a video. One that is only named so will get its error."""
    if SUFFIX.fullmatch(path.suffix):
        return True
    with suppress(InputError), open_source(path, "") as file:
        head = head_of(file)
        is_picture = head.startswith(PICTURE_SIGNS) or RAW_SIGNS.match(head) or head[8:12] == b"WEBP"
        return bool(is_picture or head[4:8] == b"ftyp" or head.startswith(b"%PDF-") or _recorders_container(head))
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
    if head[4:8] in MOVIE_BOXES:
        return None if head[4:8] == b"ftyp" and head[8:11] in PICTURE_BRANDS else "mov"
    return _recorders_container(head)


def _recorders_container(head: bytes) -> str | None:
    is_picture = head.startswith((*PICTURE_SIGNS, b"BM", b"%PDF-")) or head[8:12] == b"WEBP"
    return None if is_picture else next((name for name, sign in CONTAINERS.items() if re.match(sign, head, re.S)), None)


def head_of_source(source: Path | bytes, name: str) -> bytes:
    with open_source(source, name) as file:
        return head_of(file)


def is_pdf(head: bytes) -> bool:
    """Some writers put a few bytes before the sign."""
    return b"%PDF-" in head and not head.startswith(PICTURE_SIGNS)


def wrong_kind(name: str, head: bytes, wanted: Message) -> InputError:
    if not head:
        return unreadable(name, Message("it is empty"))
    found = [kind for sign, kind in OTHER_FILES.items() if sign in head.lower()]
    if video_container(head):
        found.append(Message("a video"))
    if found:
        return unreadable(name, Message("it is {found}, not {wanted}", found[0], wanted))
    return unreadable(name, Message("it is damaged, or not {wanted}", wanted))


def not_a_video(name: str, head: bytes) -> InputError:
    if not head or any(sign in head.lower() for sign in OTHER_FILES):
        return wrong_kind(name, head, Message("a video"))
    if head.startswith(b"BM") or RAW_SIGNS.match(head):
        return unreadable(name, Message("it is {found}, not {wanted}", Message("a still picture"), Message("a video")))
    return unreadable(name, Message("it is not a video of a kind that we read, such as MP4, MOV, WebM, MKV or AVI"))


def damaged(name: str, cause: str) -> InputError:
    return unreadable(name, Message("it is damaged or cut short ({cause})", cause))
