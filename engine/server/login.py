"""Who has logged in to the page, and the wait that follows wrong keys and passwords."""

import asyncio
import hashlib
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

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
        return self._ends.get(call.cookies.get(_cookie(call), ""), 0) > time.time()

    def begin(self, call: Request, response: Response) -> None:
        token, now = secrets.token_hex(16), time.time()
        self._ends = {other: end for other, end in self._ends.items() if end > now} | {token: now + LOGIN_SECONDS}
        # A Space or a notebook shows the page in another site's frame, where only such a cookie is sent.
        is_secure = call.headers.get("origin", "").startswith("https:")
        same_site = "none" if is_secure else "lax"
        response.set_cookie(_cookie(call), token, LOGIN_SECONDS, httponly=True, secure=is_secure, samesite=same_site)  # type: ignore[arg-type]

    def end(self, call: Request) -> None:
        self._ends.pop(call.cookies.get(_cookie(call), ""), None)


def _cookie(call: Request) -> str:
    """Servers on different ports of one host share their cookies."""
    return "jevlens-login-" + hashlib.sha256(str(call.scope["server"]).encode()).hexdigest()[:8]
