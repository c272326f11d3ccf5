"""Faults in a container's own structure, at which FFmpeg gives up or skips ahead without a word to its caller."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

SEGMENT, CLUSTER, BLOCK_GROUP, VOID = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75", b"\xa0", b"\xec"
BLOCKS = (b"\xa1", b"\xa3")
LONGEST_ELEMENT_HEADER = 13  # an id, a size, and the first byte of the content

TAG_HEADER, TAG_TRAILER = 11, 4  # in bytes
TAG_KINDS = (8, 9, 15, 18)  # sound, picture, and two of notes

AVI_HEADER_BYTES, UNKNOWN_RIFF_SIZE = 2**17, 2**32 - 1
EMPTY_FIRST_FRAME = re.compile(rb"vids(?i:[hx]26[45]|avc1|hevc).*?movi\d\ddc....(\0{16})", re.DOTALL)
DELIMITER = b"\0\0\0\x01\x09\xf0"  # a unit of H.264 that says nothing

ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
ASF_HEADER, ASF_OBJECT_HEADER, ASF_DATA_HEADER = 30, 24, 50  # in bytes
ASF_LIVE, ASF_PACKET_START = 1, b"\x82"


@dataclass
class Faults:
    is_cut_short: bool = False
    damaged_at: list[int] = field(default_factory=list)  # in bytes
    patches: dict[int, bytes] = field(default_factory=dict)  # what FFmpeg should read at some places, to get past
    declared_seconds: float | None = None  # if FFmpeg will not tell


def faults_in(file: BinaryIO, container: str | None) -> Faults:
    finders = {"matroska": _in_matroska, "flv": _in_flv, "avi": _in_avi, "asf": _in_asf, "mov": _in_mov}
    return finders[container](file, file.seek(0, os.SEEK_END)) if container in finders else Faults()


def matroska_end(file: BinaryIO, start: int) -> int:
    """Of the recording that begins at `start`, as its header declares. A live recorder's is far beyond the file."""
    end, file_end = start, file.seek(0, os.SEEK_END)
    for _ in ("header", "segment"):
        size = _read(file, min(end, file_end) + len(SEGMENT), 8).ljust(8, b"\xff")
        length = _length(size[0])
        end += len(SEGMENT) + length + (int.from_bytes(size[:length]) & (1 << 7 * length) - 1)
    return end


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
        header = _read(file, at, TAG_HEADER)
        if header[0] & 31 not in TAG_KINDS:
            faults.damaged_at.append(at)
            break
        size = int.from_bytes(header[1:4])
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


def _in_asf(file: BinaryIO, file_end: int) -> Faults:
    """The header is followed by the frames, and those by an index that is not needed."""
    frames_at, at = min(_little(file, 16), file_end), ASF_HEADER
    while at < frames_at and _read(file, at, 16) != ASF_PROPERTIES:
        at += max(ASF_OBJECT_HEADER, _little(file, at + 16))
    if at >= frames_at:
        return Faults()
    play_time, buffering_time, flags, packet_size = struct.unpack("<Q8xQII", _read(file, at + 64, 32).ljust(32))
    if flags & ASF_LIVE:  # it declares no length, but its packets are all of one size
        at = frames_at + ASF_DATA_HEADER
        while packet_size and _read(file, at, 1) == ASF_PACKET_START:
            at += packet_size
        return Faults(is_cut_short=at > file_end)
    if frames_at + _little(file, frames_at + 16) <= file_end:
        return Faults()
    return Faults(is_cut_short=True, declared_seconds=play_time / 10**7 - buffering_time / 1000)


def _in_mov(file: BinaryIO, file_end: int) -> Faults:
    """FFmpeg takes a fragmented one that ends within a fragment's index, or between its frames, for whole."""
    return Faults(any(box.kind in (b"moof", b"mdat") and box.end > file_end for box in boxes(file, 0)))


class Box(NamedTuple):
    kind: bytes
    start: int
    end: int


def boxes(file: BinaryIO, at: int) -> Iterator[Box]:
    """Of an MP4 or MOV, as far as one whose header makes no sense or gives no size."""
    file_end = file.seek(0, os.SEEK_END)
    while at + 8 <= file_end:
        header = _read(file, at, 16)
        size, kind = int.from_bytes(header[:4]), header[4:8]
        if size == 1:
            size = int.from_bytes(header[8:])
        if size < 8:
            return
        yield Box(kind, at, at + size)
        at += size


def _little(file: BinaryIO, at: int) -> int:
    return int.from_bytes(_read(file, at, 8), "little")


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    file.seek(at)
    return file.read(count)
