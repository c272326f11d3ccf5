"""Who has logged in to the page, and the wait that follows wrong keys and passwords."""

import asyncio
import hashlib
import re
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from ..protocol.addresses import is_loopback
from .admission import visitor_of

LOGIN_SECONDS = 7 * 24 * 3600
FREE_GUESSES, LONGEST_WAIT, MEMORY_SECONDS = 3, 5.0, 600


class Guesses:
    """Only the reply to a wrong guess waits, so nobody can lock out the right one."""

    def __init__(self) -> None:
        self._wrong: dict[str, tuple[int, float]] = {}  # by visitor: how many, and when the last was

    def wait_after_wrong(self, address: str | None) -> float:
        now, visitor = time.monotonic(), visitor_of(address)
        self._wrong = {who: seen for who, seen in self._wrong.items() if seen[1] > now - MEMORY_SECONDS}
        count = self._wrong.get(visitor, (0, now))[0] + 1
        self._wrong[visitor] = count, now
        return min(0.5 * max(0, count - FREE_GUESSES), LONGEST_WAIT)

    async def slow_down(self, call: Request) -> None:
        await asyncio.sleep(self.wait_after_wrong(call.client and call.client.host))


class Logins:
    """They end with the process, so a changed password shuts out those who had the old one."""

    def __init__(self) -> None:
        self._ends: dict[str, float] = {}

    def admits(self, call: Request) -> bool:
        return not _is_another_sites(call) and any(self._ends.get(token, 0) > time.time() for token in _tokens(call))

    def begin(self, call: Request, response: Response) -> None:
        token, now = secrets.token_hex(16), time.time()
        self._ends = {other: end for other, end in self._ends.items() if end > now} | {token: now + LOGIN_SECONDS}
        scheme, _, host = call.headers.get("origin", "").partition("://")
        plain, framed = _cookie_names(call)
        # Written out, since Starlette can say Partitioned only from Python 3.14.
        value = f"{token}; Max-Age={LOGIN_SECONDS}; Path=/; HttpOnly"
        if scheme != "https":
            response.headers.append("Set-Cookie", f"{plain}={value}; SameSite=Lax")
        # A Space or a notebook shows the page in another site's frame, where only such a cookie is kept.
        # Without HTTPS, some browsers take it from loopback.
        if scheme == "https" or is_loopback(re.sub(r":\d+$", "", host)):
            response.headers.append("Set-Cookie", f"{framed}={value}; SameSite=None; Secure; Partitioned")

    def end(self, call: Request) -> None:
        if not _is_another_sites(call):
            for token in _tokens(call):
                self._ends.pop(token, None)


def _is_another_sites(call: Request) -> bool:
    """Another site may link to the page or frame it, but not use the login for what it fetches itself."""
    is_opening = call.method in ("GET", "HEAD") and call.headers.get("sec-fetch-mode") == "navigate"
    return call.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_opening


def _tokens(call: Request) -> list[str]:
    return [call.cookies.get(name, "") for name in _cookie_names(call)]


def _cookie_names(call: Request) -> tuple[str, str]:
    """Servers on different ports of one host share their cookies."""
    name = "jevlens-login-" + hashlib.sha256(str(call.scope["server"]).encode()).hexdigest()[:8]
    return name, f"{name}-framed"
