"""A video file, opened so that FFmpeg can reach nothing else."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av

from ..protocol import Message, limits, unreadable
from .containers import video_container
from .parts import WHOLE_FILE, Part
from .sources import damaged, head_of, not_a_video, open_source
from .threads import free_only_in_this_process

# For `av.open`. PyAV 18, the last for Python 3.11, would refuse a video whose title is not UTF-8. 19 takes any.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


@contextmanager
def video_stream(
    source: Path | bytes,
    name: str,
    patches: Mapping[int, bytes] | None = None,
    part: Part = WHOLE_FILE,
    more_options: Mapping[str, str] | None = None,
) -> Iterator[Any]:
    """The part's video stream. FFmpeg gets an open file and a fixed demuxer, and is allowed to open nothing else.

    It reads `patches` in place of the part's own bytes at those places."""

    def refuse(*_: object) -> None:
        raise unreadable(name, Message("it refers to another file, and those are not opened"))

    with open_source(source, name) as file:
        head = head_of(excerpt(file, part))
        container = video_container(head)
        if container is None:
            raise not_a_video(name, head)
        options = {"protocol_whitelist": "none", "enable_drefs": "0", "max_pixels": str(limits.PIXELS)}
        options |= more_options or {}
        read = excerpt(file, part, patches)
        try:
            with av.open(read, "r", container, options, io_open=refuse, **ANY_METADATA) as movie:
                streams = video_streams(movie)[part.stream :]
                if not streams:
                    raise unreadable(name, Message("it has no video in it"))
                if streams[0].codec_context is None:
                    raise unreadable(name, Message("its codec is not one that FFmpeg decodes"))
                free_only_in_this_process(streams[0].codec_context, file)
                yield streams[0]
        except (av.FFmpegError, OSError) as error:
            raise damaged(name, str(error.strerror)) from None


def video_streams(movie: Any) -> list[Any]:
    return [stream for stream in movie.streams.video if not stream.disposition & av.stream.Disposition.attached_pic]


def packets_of(*streams: Any) -> Iterator[Any]:
    """Those that hold data, in the order in which they are stored and decoded."""
    for packet in streams[0].container.demux(*streams):
        if packet.size:
            yield packet
        elif packet.pts is None and packet.dts is None:
            return  # PyAV's mark of the end, after which it fails if a damaged file has seemed to gain a stream


def excerpt(file: BinaryIO, part: Part, patches: Mapping[int, bytes] | None = None) -> Any:
    return _Excerpt(file, part, patches or {}) if patches or part != WHOLE_FILE else file


class _Excerpt:
    """A part of a file as if it were the whole, with some bytes replaced."""

    def __init__(self, file: BinaryIO, part: Part, patches: Mapping[int, bytes]) -> None:
        self._file, self._start = file, part.start
        self._end = file.seek(0, os.SEEK_END) if part.end is None else part.end
        file.seek(part.start)
        self._bytes = {at + i: byte for at, patch in patches.items() for i, byte in enumerate(patch)}
        self._places = sorted(self._bytes)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: self._start, os.SEEK_CUR: self._file.tell(), os.SEEK_END: self._end}[whence]
        return self._file.seek(max(self._start, origin + offset)) - self._start

    def read(self, count: int) -> bytes:
        count = max(0, min(count, self._end - self._file.tell()))
        start, data = self.tell(), bytearray(self._file.read(count))
        for at in self._places[bisect_left(self._places, start) : bisect_left(self._places, start + len(data))]:
            data[at - start] = self._bytes[at]
        return bytes(data)
