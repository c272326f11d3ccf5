"""Where recordings that were joined into one file meet, if FFmpeg cannot read on from one into the next."""

import os
import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from .containers import MOVIE_BOXES, video_container
from .faults import boxes, matroska_end

# How a recording starts, in enough bytes that no frame has them by chance. Each pattern begins with plain bytes,
# which are found fast, and comes with how far into the recording those are.
STARTS = {
    "mov": (rb"ftyp(?<=\0\0\0.ftyp)[ -~]{4}", 4),
    "matroska": (rb"\x1a\x45\xdf\xa3.{1,40}\x42\x82.{1,8}(matroska|webm)", 0),
    "asf": (rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\0\xaa\0\x62\xce\x6c", 0),
    "avi": (rb"RIFF....AVI LIST", 0),
    "mxf": (rb"\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02", 0),
    "flv": (rb"FLV\x01.\0\0\0\x09\0\0\0\0", 0),
}
START_BYTES, SEARCHED_BYTES = 64, 2**16
OUTER_BOXES = (*MOVIE_BOXES, b"uuid", b"meta")  # but for fragments, which hold no attachments and are all searched

PROGRAMME_LIST = 0  # the PAT, among a transport stream's tables
TABLE_START = re.compile(rb"\0[\0\x02]\xb0")  # of one that is short enough for a single packet
PACKET_BYTES, BEFORE_TABLE, CHECKSUM_BYTES = 188, 5, 4
NEAR_BYTES = 10 * PACKET_BYTES
CHUNK_BYTES, LOOKED_AHEAD_BYTES = 2**22, 2**20
# MPEG-1, MPEG-2, MPEG-4, H.264, JPEG 2000, HEVC, VVC, AVS, Dirac, AVS2, AVS3 and VC-1.
VIDEO_TYPES = (0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xD1, 0xD2, 0xD4, 0xEA)
MIRRORED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Part(NamedTuple):
    """Bytes of a file that can be opened as a file of their own, and which of their video streams is read."""

    start: int = 0
    end: int | None = None
    stream: int = 0


WHOLE_FILE = Part()


def parts_of(file: BinaryIO, container: str | None) -> list[Part]:
    later = _later_streams(file) if container == "mpegts" else _later_recordings(file, container)
    return [Part(start or 0, end) for start, end in pairwise([0, *later, None])]


def _later_recordings(file: BinaryIO, container: str | None) -> Iterator[int]:
    """They are searched for, since the sizes in one that was cut short lead past the start of the next."""
    start = 0
    while container in STARTS and (found := _next_start(file, _own_until(file, start, container))):
        start, container = found
        yield start


def _own_until(file: BinaryIO, start: int, container: str) -> int:
    """How far the bytes surely belong to this recording. A video that is attached to it is no part of its own."""
    if container == "mov":
        return _movie_until(file, start)
    if container == "matroska":
        end, file_end = matroska_end(file, start), file.seek(0, os.SEEK_END)
        file.seek(min(end, file_end))
        if end == file_end or video_container(file.read(START_BYTES)) in STARTS:
            return end
    return start + 1


def _movie_until(file: BinaryIO, start: int) -> int:
    """A box is known to be whole only once another follows it, or the file ends with it."""
    until, has_header, file_end = start + 1, False, file.seek(0, os.SEEK_END)
    for box in boxes(file, start):
        if box.kind == b"ftyp" and box.start > start:
            return box.start
        if box.kind not in OUTER_BOXES or (box.kind == b"moov" and has_header):
            break
        has_header |= box.kind == b"moov"
        until = file_end if box.end == file_end else box.start + 1
    return until


def _next_start(file: BinaryIO, at: int) -> tuple[int, str] | None:
    """Its place and its container."""
    for chunk_at in range(at, file.seek(0, os.SEEK_END), SEARCHED_BYTES):
        file.seek(chunk_at)
        chunk = file.read(SEARCHED_BYTES + START_BYTES)
        starts = [
            (chunk_at + found.start() - depth, container)
            for container, (pattern, depth) in STARTS.items()
            if (found := re.search(pattern, chunk, re.DOTALL))
        ]
        if starts:
            return min(starts)
    return None


def _later_streams(file: BinaryIO) -> Iterator[int]:
    """There are none if a stream goes on after it seemed to be replaced: then programmes run side by side."""
    changes = list(_changes_of_stream(file))
    places = [change.at for change in changes]
    for (at, old_id, new_id), end in zip(changes, [*places[1:], file.seek(0, os.SEEK_END)], strict=False):
        file.seek(at)
        frame_start = re.escape(b"G" + (0x4000 | old_id).to_bytes(2)) + rb".{1,180}\0\0\x01[\xe0-\xef]"
        if old_id != new_id and re.search(frame_start, file.read(min(end - at, LOOKED_AHEAD_BYTES)), re.DOTALL):
            return
    yield from places


class _Change(NamedTuple):
    at: int
    old_id: int
    new_id: int


def _changes_of_stream(file: BinaryIO) -> Iterator[_Change]:
    """Where the main programme's video gets another id or codec, or the programme gives way to one that has."""
    main, main_video, list_at, part_at = None, None, 0, 0
    for at, table in _tables(file):
        if table[0] == PROGRAMME_LIST:
            list_at = at
            if main not in [table[entry : entry + 2] for entry in range(8, len(table) - CHECKSUM_BYTES, 4)]:
                main = None
            continue
        programme, video = table[3:5], _first_video(table)
        if video is None or main not in (None, programme):
            continue
        if main_video is not None and main_video != video:
            part_at = list_at if list_at > max(part_at, at - NEAR_BYTES) else at
            yield _Change(part_at, main_video[1], video[1])
        main, main_video = programme, video


def _first_video(programme_map: bytes) -> tuple[int, int] | None:
    """Its type and id."""
    at = 12 + (int.from_bytes(programme_map[10:12]) & 0xFFF)
    while at + 5 <= len(programme_map) - CHECKSUM_BYTES:
        if programme_map[at] in VIDEO_TYPES:
            return programme_map[at], int.from_bytes(programme_map[at + 1 : at + 3]) & 0x1FFF
        at += 5 + (int.from_bytes(programme_map[at + 3 : at + 5]) & 0xFFF)
    return None


def _tables(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """With the place of each one's packet. They are known by their checksums, since a join may fall in mid-packet."""
    for start in range(0, file.seek(0, os.SEEK_END), CHUNK_BYTES):
        file.seek(start)
        chunk = file.read(CHUNK_BYTES + PACKET_BYTES)
        for found in TABLE_START.finditer(chunk, 0, CHUNK_BYTES + 2):
            at = found.start() + 1
            table = chunk[at : at + 3 + int.from_bytes(chunk[at + 2 : at + 3])]
            if _is_in_force(table):
                yield start + at - BEFORE_TABLE, table


@lru_cache(64)
def _is_in_force(table: bytes) -> bool:
    """MPEG's checksum is zlib's with the bits of each byte in the other order."""
    return len(table) >= 12 and bool(table[5] & 1) and zlib.crc32(table.translate(MIRRORED_BITS)) == 0xFFFFFFFF
