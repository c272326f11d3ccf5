"""A video file, opened so that FFmpeg can reach nothing else."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av

from ..protocol import Message, limits, unreadable
from .containers import video_container
from .sources import damaged, head_of, not_a_video, open_source


@contextmanager
def video_stream(source: Path | bytes, name: str, patches: Mapping[int, bytes] | None = None) -> Iterator[Any]:
    """The main video stream. FFmpeg gets an open file and a fixed demuxer, and is allowed to open nothing else.

    It reads `patches` in place of the file's own bytes at those places."""

    def refuse(*_: object) -> None:
        raise unreadable(name, Message("it refers to another file, and those are not opened"))

    with open_source(source, name) as file:
        container = video_container(head_of(file))
        if container is None:
            raise not_a_video(name, head_of(file))
        options = {"protocol_whitelist": "none", "enable_drefs": "0", "max_pixels": str(limits.PIXELS)}
        read: Any = _Patched(file, patches) if patches else file
        try:
            with av.open(read, "r", container, options, io_open=refuse, metadata_errors="ignore") as movie:
                cover = av.stream.Disposition.attached_pic
                streams = [stream for stream in movie.streams.video if not stream.disposition & cover]
                if not streams:
                    raise unreadable(name, Message("it has no video in it"))
                if streams[0].codec_context is None:
                    raise unreadable(name, Message("its codec is not one that FFmpeg decodes"))
                yield streams[0]
        except (av.FFmpegError, OSError) as error:
            raise damaged(name, str(error.strerror)) from None


def packets_of(stream: Any) -> Iterator[Any]:
    """Those that hold data, in the order in which they are stored and decoded."""
    for packet in stream.container.demux(stream):
        if packet.size:
            yield packet
        elif packet.pts is None and packet.dts is None:
            return  # PyAV's mark of the end, after which it fails if a damaged file has seemed to gain a stream


class _Patched:
    def __init__(self, file: BinaryIO, patches: Mapping[int, bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell
        self._bytes = {at + i: byte for at, patch in patches.items() for i, byte in enumerate(patch)}
        self._places = sorted(self._bytes)

    def read(self, count: int) -> bytes:
        start, data = self._file.tell(), bytearray(self._file.read(count))
        for at in self._places[bisect_left(self._places, start) : bisect_left(self._places, start + len(data))]:
            data[at - start] = self._bytes[at]
        return bytes(data)
