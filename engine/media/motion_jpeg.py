"""Bare Motion JPEG: whole JPEGs end to end, which any reader of pictures takes for the first of them."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

START, END, SCAN = b"\xff\xd8", b"\xff\xd9", 0xDA
FRAME_HEADERS = (0xC0, 0xC1, 0xC2)
LOOKED_AT_BYTES = 2**24
# How a photo says that the pictures after it are its own: a second view, a gain map or a depth map.
OWNS_MORE = re.compile(rb"MPF\0|.*(hdrgm|Container:Directory|GDepth|urn:iso:std:iso:ts:21496)", re.DOTALL)
# Padding, or the lines that a network camera sends before each frame.
BETWEEN_FRAMES = re.compile(rb"[\0\xff\s]*(--[\s -~]{1,500})?(?=\xff\xd8\xff)")


def is_motion_jpeg(file: BinaryIO) -> bool:
    """Whether another frame of the same size and channels comes straight after the first."""
    if file.read(len(START)) != START:
        return False
    data = START + file.read(LOOKED_AT_BYTES)
    shape, scan_at = _header(data, 0)
    end = data.find(END, scan_at) if shape else -1
    between = end >= 0 and BETWEEN_FRAMES.match(data, end + len(END))
    return bool(between and _header(data, between.end())[0] == shape)


def jpegs_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each whole JPEG of a stream as soon as it ends. Cameras get the lines between them wrong in many ways."""
    data = b""
    for chunk in chunks:
        data += chunk
        while (start := data.find(START + b"\xff")) >= 0 and (end := data.find(END, _pixels_at(data, start))) >= 0:
            yield data[start : end + len(END)]
            data = data[end + len(END) :]
        if len(data) > LOOKED_AT_BYTES:
            return


def _pixels_at(data: bytes, start: int) -> int:
    """Return where a JPEG's headers end. They may hold a thumbnail, which has an end mark of its own."""
    at = start + len(START)
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != SCAN:
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at


def _header(data: bytes, start: int) -> tuple[bytes | None, int]:
    """The bytes that give a frame's size and channels, unless it is a photo's, and where its pixels begin."""
    shape, at = None, start + len(START)
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != SCAN:
        marker, end = data[at + 1], at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if marker in FRAME_HEADERS:
            shape = data[at + 4 : at + 10]
        elif OWNS_MORE.match(data, at + 4, end):
            return None, at
        at = end
    return shape, at
