"""Waiting for a reply with no limit, for as long as the server shows that it is alive."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import httpx

SILENCE_SECONDS = 60.0
LOOK_SECONDS = 5.0  # between looks at /health
POLL_SECONDS = 0.1  # how soon a caller's leaving is noticed, and on Windows Ctrl+C

IsAlive = Callable[[float], bool]  # is given the seconds that it may take


class Silent(Exception):
    """The server has given no sign of life for `SILENCE_SECONDS`."""


class UploadCut(Exception):
    """The other end dropped the connection without reading all of the request."""


def send_while_alive(
    http: httpx.Client, request: httpx.Request, is_alive: IsAlive, check_is_wanted: Callable[[], None] = lambda: None
) -> httpx.Response:
    """The sending and the watching each block, so each has a thread, and the first to end decides."""
    outcomes: SimpleQueue[httpx.Response | Exception] = SimpleQueue()
    is_over, wire = threading.Event(), _Wire()
    request.extensions["trace"] = wire.follow

    def send() -> None:
        try:
            outcomes.put(http.send(request))
        except Exception as error:
            is_cut = wire.has_upload_failed or isinstance(error, httpx.ReadError)
            outcomes.put(UploadCut() if is_cut else error)

    def watch() -> None:
        deadline = time.monotonic() + SILENCE_SECONDS
        while not is_over.wait(LOOK_SECONDS):
            now = time.monotonic()
            look_ends = max(deadline, now + LOOK_SECONDS)
            if is_alive(look_ends - now):
                deadline = time.monotonic() + SILENCE_SECONDS
            elif deadline <= time.monotonic() < look_ends + LOOK_SECONDS:  # if later, it was this machine that slept
                return outcomes.put(Silent())

    for work in (send, watch):
        threading.Thread(target=work, daemon=True).start()
    try:
        outcome = None
        while outcome is None:
            check_is_wanted()
            with suppress(Empty):
                outcome = outcomes.get(timeout=POLL_SECONDS)
    finally:
        is_over.set()
        wire.hang_up()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class _Wire:
    """One request's connection. Hanging up ends the thread that waits on it, and tells the server to stop working."""

    def __init__(self) -> None:
        self.has_upload_failed = False
        self._socket: socket.socket | None = None
        self._is_hung_up = False

    def follow(self, event: str, details: dict[str, Any]) -> None:
        """Takes the events of httpx's `trace` extension."""
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self._is_hung_up:
                self.hang_up()
        self.has_upload_failed |= event.endswith(".send_request_body.failed")

    def hang_up(self) -> None:
        self._is_hung_up = True
        if self._socket:
            with suppress(OSError):  # it is closed already if the reply has come
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # a TLS socket's own would drop its encryption
