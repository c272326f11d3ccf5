"""A stream or a local camera, through FFmpeg."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Any

import av

from ...protocol import Message, limits
from ..hdr import Coding
from ..playback import Decoded
from ..streams import ANY_METADATA, packets_of
from .addresses import Address
from .feeds import TIMEOUT_SECONDS, FeedError, LoginRefused
from .shots import Shot
from .trust import Trust

NETWORK = {"protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https,crypto", "rtsp_transport": "tcp"}
NO_PROXY = {"http_proxy": "none"}  # any value that is no address. FFmpeg would give a proxy the password
PROMPTLY = {"analyzeduration": "1000000", "max_pixels": str(limits.PIXELS)}
TLS_PORTS = {"https": 443, "rtsps": 322}
NOT_READY_SECONDS = 0.01
SILENT = Message("it sent nothing for {seconds} s", TIMEOUT_SECONDS)


def stream_feed(address: Address, trust: Trust, stopping: threading.Event) -> Iterator[Shot]:
    with ExitStack() as stack:
        options = NETWORK | NO_PROXY
        try:
            if address.scheme in TLS_PORTS:
                port = address.port or TLS_PORTS[address.scheme]
                options |= stack.enter_context(trust.for_ffmpeg(address.host.strip("[]"), port))
        except OSError as error:
            raise FeedError(error.strerror or type(error).__name__) from None
        yield from _video(address.whole, None, options, stopping)


def device_feed(name: str, stopping: threading.Event) -> Iterator[Shot]:
    if sys.platform == "darwin":
        return _video(name, "avfoundation", {"framerate": "30"}, stopping)
    if sys.platform == "win32":
        return _video(name, "dshow", {}, stopping)
    return _video(f"/dev/video{name}" if name.isdecimal() else name, "v4l2", {}, stopping)


def _video(source: str, kind: str | None, options: dict[str, str], stopping: threading.Event) -> Iterator[Shot]:
    try:
        with av.open(source, "r", kind, options | PROMPTLY, timeout=TIMEOUT_SECONDS, **ANY_METADATA) as movie:
            if not movie.streams.video:
                raise FeedError(Message("it has no video in it"))
            stream: Any = movie.streams.video[0]
            comes_ahead = bool(movie.duration) or "hls" in movie.format.name
            began = None
            for frame in _frames_of(stream, stopping):
                if comes_ahead and frame.time is not None:  # a file or a playlist is played at its own pace
                    began = began or time.monotonic() - frame.time
                    stopping.wait(min(began + frame.time - time.monotonic(), TIMEOUT_SECONDS))
                if stopping.is_set():
                    return
                coding = Coding.of(frame.color_primaries, frame.color_trc)
                yield Shot(Decoded(frame, 0, stream.sample_aspect_ratio or Fraction(1), coding), time.monotonic())
    except av.ExitError:
        raise FeedError(SILENT) from None
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError) as error:
        raise LoginRefused(error.strerror) from None
    except (av.FFmpegError, OSError) as error:
        raise FeedError(error.strerror or type(error).__name__) from None
    except ValueError:
        raise FeedError(Message("this build of FFmpeg cannot open that kind of source")) from None


def _frames_of(stream: Any, stopping: threading.Event) -> Iterator[Any]:
    """Yield the frames, and pass over a damaged packet."""
    heard_at = time.monotonic()
    while not stopping.is_set():
        try:
            for packet in packets_of(stream):
                with suppress(av.FFmpegError):
                    yield from stream.decode(packet)
                heard_at = time.monotonic()
            break
        except BlockingIOError:  # a Mac's camera says so whenever its next frame is not ready
            if time.monotonic() > heard_at + TIMEOUT_SECONDS:
                raise FeedError(SILENT) from None
            stopping.wait(NOT_READY_SECONDS)
    with suppress(av.FFmpegError):
        yield from stream.codec_context.decode(None)
