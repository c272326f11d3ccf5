"""A camera at an http:// or https:// address. What it answers says whether that is a snapshot or a stream."""

import ssl
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import httpx

from ...protocol import Message, limits
from ..motion_jpeg import jpegs_in
from ..signs import PICTURE_SIGNS
from .addresses import Address
from .feeds import TIMEOUT_SECONDS, FeedError, LoginRefused, shot_of
from .shots import Shot
from .trust import Trust
from .video_feeds import stream_feed

DECODED_IN_A_LOOK = 3  # of a Motion JPEG's frames, which may come far more often than anyone looks


class WebFeed:
    def __init__(self, address: Address, every: float, trust: Trust) -> None:
        self._address = address
        self._every = every
        self._trust = trust

    def __call__(self, stopping: threading.Event) -> Iterator[Shot]:
        try:
            video = yield from self._pictures(stopping)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise FeedError(str(error) if isinstance(error, httpx.NetworkError) else type(error).__name__) from None
        if video:
            yield from stream_feed(video, self._trust, stopping)

    @cached_property
    def _client(self) -> httpx.Client:
        """One client serves every retry."""
        return httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=True, trust_env=False, verify=self._trust.context)

    def _pictures(self, stopping: threading.Event) -> Generator[Shot, None, Address | None]:
        """Yield snapshots, or a Motion JPEG's frames. For any other video, return its address for FFmpeg."""
        url: httpx.URL | str = self._address.without_login
        auth: httpx.Auth | None = None  # until the camera has said which kind it wants
        while not stopping.is_set():
            asked_at = time.monotonic()
            try:
                with self._client.stream("GET", url, auth=auth) as reply:
                    if login := login_to_try(reply, self._address, auth):
                        url, auth = reply.url, login  # where it was redirected to, so never by HTTP in place of HTTPS
                        continue
                    _check_reply(reply)
                    if _type_of(reply).startswith("multipart/"):
                        yield from self._frames(reply, stopping)
                        return None
                    content = _snapshot(reply)
            except httpx.ConnectError as error:
                if not (untrusted := _certificate_error(error)):
                    raise
                self._trust.learn(error.request.url.host, error.request.url.port or 443, untrusted)
                continue
            if content is None:
                return _reached(self._address, reply.url)
            yield shot_of(content)
            stopping.wait(asked_at + self._every - time.monotonic())
        return None

    def _frames(self, reply: httpx.Response, stopping: threading.Event) -> Iterator[Shot]:
        due = 0.0
        for jpeg in jpegs_in(reply.iter_bytes()):
            if stopping.is_set():
                return
            if time.monotonic() >= due:
                with suppress(FeedError):  # a damaged frame is passed over
                    yield shot_of(jpeg)
                    due = time.monotonic() + min(self._every, 1) / DECODED_IN_A_LOOK


def login_to_try(reply: httpx.Response, address: Address, tried: httpx.Auth | None) -> httpx.Auth | None:
    """Basic shows the password to the network, so it is only for a camera that offers no Digest."""
    is_asked = reply.status_code == 401 and address.user and _is_the_camera(reply.url, address)
    if not is_asked or isinstance(tried, httpx.DigestAuth):
        return None
    if any(offer.lower().startswith("digest") for offer in reply.headers.get_list("www-authenticate")):
        return httpx.DigestAuth(address.user, address.password)
    return None if tried else httpx.BasicAuth(address.user, address.password)


def _is_the_camera(url: httpx.URL, address: Address) -> bool:
    return url.host == httpx.URL(address.shown).host and url.scheme in (address.scheme, "https")


def _reached(address: Address, url: httpx.URL) -> Address:
    """Return the address that a redirect led to, with the login only if that is still the camera."""
    reached = Address.parse(str(url.copy_with(userinfo=b"", fragment=None)), Message("The source"), ("http", "https"))
    return replace(reached, user=address.user, password=address.password) if _is_the_camera(url, address) else reached


def _check_reply(reply: httpx.Response) -> None:
    if not reply.is_success:
        kind = LoginRefused if reply.status_code in (401, 403) else FeedError
        raise kind(f"{reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}")
    if _type_of(reply).startswith("text/html"):
        raise FeedError(Message("it is a web page, and not the address of a picture or a video"))


def _type_of(reply: httpx.Response) -> str:
    return reply.headers.get("content-type", "").lower()


def _snapshot(reply: httpx.Response) -> bytes | None:
    """Return the picture, or None if the reply is none."""
    is_picture = _type_of(reply).startswith("image/")
    content = bytearray()
    for chunk in reply.iter_bytes():
        content += chunk
        if not (is_picture or ("content-length" in reply.headers and content.startswith(PICTURE_SIGNS))):
            return None
        if len(content) > limits.UPLOAD_BYTES:
            raise FeedError(Message("its picture has no end"))
    return bytes(content)


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
