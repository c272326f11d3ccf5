"""Faults in a container's own structure, at which FFmpeg gives up or skips ahead without a word to its caller."""

import os
import re
from dataclasses import dataclass, field
from typing import BinaryIO

SEGMENT, CLUSTER, BLOCK_GROUP, VOID = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa0", b"\xec"
BLOCKS = (b"\xa1", b"\xa3")
LONGEST_ELEMENT_HEADER = 13  # an id, a size, and the first byte of the content

FLV_HEADER, TAG_HEADER, TAG_TRAILER = 13, 11, 4  # in bytes
TAG_KINDS = (8, 9, 15, 18)  # sound, picture, and two of notes

AVI_HEADER_BYTES, UNKNOWN_RIFF_SIZE = 2**17, 2**32 - 1
EMPTY_FIRST_FRAME = re.compile(rb"vids(?i:[hx]26[45]|avc1|hevc).*?movi\d\ddc....(\0{16})", re.DOTALL)
DELIMITER = b"\0\0\0\x01\x09\xf0"  # a unit of H.264 that says nothing


@dataclass
class Faults:
    is_cut_short: bool = False
    damaged_at: list[int] = field(default_factory=list)  # in bytes
    patches: dict[int, bytes] = field(default_factory=dict)  # what FFmpeg should read at some places, to get past


def faults_in(file: BinaryIO, container: str | None) -> Faults:
    find = {"matroska": _in_matroska, "flv": _in_flv, "avi": _in_avi}.get(container or "")
    return find(file, file.seek(0, os.SEEK_END)) if find else Faults()


def _in_matroska(file: BinaryIO, file_end: int) -> Faults:
    """Walks from element to element, as far as one whose header makes no sense."""
    faults, at, walk_end = Faults(), 0, file_end
    while at < walk_end:
        header = _read(file, at, LONGEST_ELEMENT_HEADER).ljust(LONGEST_ELEMENT_HEADER, b"\xff")
        id_length = _length(header[0])
        if id_length > 4 or _length(header[id_length]) > 8:
            faults.damaged_at.append(at)
            break
        size_length = _length(header[id_length])
        element, content = header[:id_length], id_length + size_length
        unknown = (1 << 7 * size_length) - 1  # the size that a live recorder writes
        size = int.from_bytes(header[id_length:content]) & unknown
        end = at + content + (0 if size == unknown else size)
        faults.is_cut_short |= end > file_end
        if element in BLOCKS and header[content] == 0:  # no track has that number, and FFmpeg would drop the cluster
            faults.damaged_at.append(at)
            faults.patches[at] = VOID
        if element == SEGMENT and size != unknown:
            walk_end = min(end, file_end)
        at = at + content if element in (SEGMENT, CLUSTER, BLOCK_GROUP) else end
    return faults


def _length(first_byte: int) -> int:
    """Of an element's id or size, in bytes: one more than the zero bits with which it starts."""
    return 9 - first_byte.bit_length()


def _in_flv(file: BinaryIO, file_end: int) -> Faults:
    """Walks from tag to tag, as far as one whose header makes no sense."""
    faults, at = Faults(), int.from_bytes(_read(file, 5, 4)) + TAG_TRAILER
    while at < file_end:
        header = _read(file, at, FLV_HEADER + TAG_HEADER)
        if header.startswith(b"FLV\x01"):
            # A second recording follows. Its header and its first tag, of notes, become one tag of no known kind.
            size = FLV_HEADER + int.from_bytes(header[FLV_HEADER + 1 : FLV_HEADER + 4])
            faults.patches[at] = size.to_bytes(4) + bytes(TAG_HEADER - 4)
            faults.patches[at + TAG_HEADER + size] = (TAG_HEADER + size).to_bytes(TAG_TRAILER)
        elif header[0] & 31 in TAG_KINDS:
            size = int.from_bytes(header[1:4])
        else:
            faults.damaged_at.append(at)
            break
        faults.is_cut_short = at + TAG_HEADER + size > file_end
        at += TAG_HEADER + size + TAG_TRAILER
    return faults


def _in_avi(file: BinaryIO, file_end: int) -> Faults:
    faults, at = Faults(), 0
    while (header := _read(file, at, 8)).startswith(b"RIFF"):  # a large file has several of these parts
        size = int.from_bytes(header[4:], "little")
        at += 8 + size
        faults.is_cut_short = at > file_end + 8 and size != UNKNOWN_RIFF_SIZE  # some count the header as well
    # FFmpeg looks for the settings of H.264 and HEVC in the first frame, and fails if that has no unit at all.
    found = EMPTY_FIRST_FRAME.search(_read(file, 0, AVI_HEADER_BYTES))
    if found:
        faults.damaged_at.append(found.start(1))
        faults.patches[found.start(1)] = DELIMITER
    return faults


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)
