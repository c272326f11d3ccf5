"""One connection to a live source. Each gives frames until it fails with `FeedError`, or just ends."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import httpx

from ...protocol import InputError, MediaItem, Message, limits, message_of
from ..folders import NOT_THEIRS
from ..images import read_picture
from ..signs import PICTURE_SIGNS, PICTURE_SUFFIX
from ..streams import ANY_METADATA
from .addresses import Address
from .recordings import frames_of, pixel_aspect
from .shots import Shot

TIMEOUT_SECONDS = 10
PICTURE_PIXELS = limits.PIXELS  # so that a region is in the camera's own pixels
STALE_SECONDS = 60  # a folder's picture that is older at the start is no present view
NETWORK = {"protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https,crypto", "rtsp_transport": "tcp"}
NO_PROXY = {"http_proxy": "none"}  # any value that is no address. FFmpeg would give a proxy the password
PROMPTLY = {"analyzeduration": "1000000", "max_pixels": str(limits.PIXELS)}
THE_PICTURE = Message("its picture")

Feed = Callable[[threading.Event], Iterator[Shot | None]]  # until the event. None says that the last frame stands

log = logging.getLogger("jevlens")


class FeedError(Exception):
    """Its message is the cause alone. A library's own has the whole address, with the password."""


def stream_feed(address: Address, stopping: threading.Event) -> Iterator[Shot]:
    return _video(address.whole, None, NETWORK | NO_PROXY, stopping)


def device_feed(name: str, stopping: threading.Event) -> Iterator[Shot]:
    if sys.platform == "darwin":
        return _video(name, "avfoundation", {"framerate": "30"}, stopping)
    if sys.platform == "win32":
        return _video(name, "dshow", {}, stopping)
    return _video(f"/dev/video{name}" if name.isdecimal() else name, "v4l2", {}, stopping)


def http_feed(address: Address, every: float, stopping: threading.Event) -> Iterator[Shot]:
    """What the address answers says whether it is a snapshot or a video."""
    url: httpx.URL | str = address.without_login
    auth: httpx.Auth | None = None  # until the camera has said which kind it wants
    with httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=True, trust_env=False) as client:
        while not stopping.is_set():
            asked_at = time.monotonic()
            try:
                with client.stream("GET", url, auth=auth) as reply:
                    if login := _login_to_try(reply, address, auth):
                        url, auth = reply.url, login  # where it was redirected to, so never by HTTP in place of HTTPS
                        continue
                    if not reply.is_success:
                        raise FeedError(f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}")
                    if reply.headers.get("content-type", "").lower().startswith("text/html"):
                        raise FeedError(Message("it is a web page, and not the address of a picture or a video"))
                    content = _snapshot(reply)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise FeedError(str(error) if isinstance(error, httpx.NetworkError) else type(error).__name__) from None
            if content is None:
                break
            yield _shot_of(content)
            stopping.wait(asked_at + every - time.monotonic())
    if not stopping.is_set():
        yield from stream_feed(address, stopping)


def folder_feed(folder: Path, own: Path | None, every: float, stopping: threading.Event) -> Iterator[Shot | None]:
    """Its newest picture, at any depth. `own` is a folder that we write into."""
    shown, too_old, has_said = None, time.time() - STALE_SECONDS, False
    while not stopping.is_set():
        if not folder.is_dir():
            raise FeedError(Message("the folder is gone"))
        began, shot = time.monotonic(), None
        newest = max(_pictures_in(folder, own), default=None)
        spent = time.monotonic() - began
        if newest and newest != shown and newest[0] > too_old:
            with suppress(FeedError):  # it may be half written
                shot, shown = _shot_of(Path(newest[-1])), newest
        if shown:
            yield shot
        elif not has_said:
            log.info("The folder has no picture from the last minute, so the next one is waited for.")
        has_said = True
        stopping.wait(max(every / 2, 10 * spent))


def _login_to_try(reply: httpx.Response, address: Address, tried: httpx.Auth | None) -> httpx.Auth | None:
    """Basic shows the password to the network, so it is only for a camera that offers no Digest."""
    is_the_camera = reply.url.host == httpx.URL(address.shown).host and reply.url.scheme in (address.scheme, "https")
    if reply.status_code != 401 or not address.user or not is_the_camera or isinstance(tried, httpx.DigestAuth):
        return None
    if any(offer.lower().startswith("digest") for offer in reply.headers.get_list("www-authenticate")):
        return httpx.DigestAuth(address.user, address.password)
    return None if tried else httpx.BasicAuth(address.user, address.password)


def _pictures_in(folder: Path, own: Path | None) -> Iterator[tuple[float, int, str]]:
    """When each arrived, its size and its path."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [one for one in folders if not NOT_THEIRS.fullmatch(one) and Path(parent, one) != own]
        for name in names:
            if PICTURE_SUFFIX.fullmatch(os.path.splitext(name)[1]) and not NOT_THEIRS.fullmatch(name):  # noqa: PTH122
                with suppress(OSError):
                    status = os.stat(path := os.path.join(parent, name))  # noqa: PTH116, PTH118 (a Path is slow)
                    yield status.st_mtime, status.st_size, path


def _snapshot(reply: httpx.Response) -> bytes | None:
    """None if it is no picture."""
    is_picture, content = reply.headers.get("content-type", "").lower().startswith("image/"), bytearray()
    for chunk in reply.iter_bytes():
        content += chunk
        if not (is_picture or ("content-length" in reply.headers and content.startswith(PICTURE_SIGNS))):
            return None
        if len(content) > limits.UPLOAD_BYTES:
            raise FeedError(Message("its picture has no end"))
    return bytes(content)


def _shot_of(source: Path | bytes) -> Shot:
    try:
        return Shot(read_picture(MediaItem(source, THE_PICTURE), PICTURE_PIXELS).frames[0], time.monotonic())
    except InputError as error:
        raise FeedError(message_of(error)) from None


def _video(source: str, kind: str | None, options: dict[str, str], stopping: threading.Event) -> Iterator[Shot]:
    try:
        with av.open(source, "r", kind, options | PROMPTLY, timeout=TIMEOUT_SECONDS, **ANY_METADATA) as movie:
            if not movie.streams.video:
                raise FeedError(Message("it has no video in it"))
            stream: Any = movie.streams.video[0]
            comes_ahead, began = bool(movie.duration) or "hls" in movie.format.name, None
            for frame in frames_of(stream):
                if comes_ahead and frame.time is not None:  # a file or a playlist is played at its own pace
                    began = began or time.monotonic() - frame.time
                    stopping.wait(min(began + frame.time - time.monotonic(), TIMEOUT_SECONDS))
                if stopping.is_set():
                    return
                yield Shot(frame, time.monotonic(), pixel_aspect(stream))
    except av.ExitError:
        raise FeedError(Message("it sent nothing for {seconds} s", TIMEOUT_SECONDS)) from None
    except (av.FFmpegError, OSError) as error:
        raise FeedError(error.strerror or type(error).__name__) from None
    except ValueError:
        raise FeedError(Message("this build of FFmpeg cannot open that kind of source")) from None
