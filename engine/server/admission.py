"""What may wait for the model, or be under way on the page's routes, bounded in number and in bytes."""

import asyncio
import ipaddress
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from ..model import Stage
from ..protocol import Cancelled
from ..runtime.scheduler import POLL_SECONDS
from .failures import Refusal


@dataclass(eq=False)
class Ticket:
    """A request's right to wait. It is taken before the body is read."""

    visitor: str
    nbytes: int = 0
    reserved: int = 0  # bytes that are counted already, for what it is expected to hold
    has_left: bool = False
    since: float = field(default_factory=time.monotonic)
    stage: Stage | None = None  # until its first turn

    def reach(self, stage: Stage) -> None:
        self.stage = stage

    @property
    def counted(self) -> int:
        return max(self.nbytes, self.reserved)


class Admission:
    """One visitor may have `visitors_share` of both limits."""

    def __init__(self, most: int, most_bytes: int, visitors_share: float) -> None:
        self.most, self.most_bytes, self._share = most, most_bytes, visitors_share
        self._lock = threading.Lock()
        self._tickets: list[Ticket] = []
        self._line: list[Ticket] = []  # those that wait for room

    def __len__(self) -> int:
        return len(self._tickets)

    @contextmanager
    def admit(self, address: str | None) -> Iterator[Ticket]:
        """Refuses a request for which there is no room."""
        ticket = Ticket(visitor_of(address))
        if refusal := self._try_adding(ticket):
            raise refusal
        try:
            yield ticket
        finally:
            self._remove(ticket)

    @asynccontextmanager
    async def admit_in_turn(self, ticket: Ticket, has_left: Callable[[], Awaitable[bool]]) -> AsyncIterator[None]:
        """Waits for room, behind the visitor's earlier tickets. The caller must bound how many wait like this."""
        self._line.append(ticket)
        try:
            while not self._is_next(ticket) or self._try_adding(ticket):
                await asyncio.sleep(POLL_SECONDS)
                if await has_left():
                    raise Cancelled
        finally:
            self._line.remove(ticket)
        try:
            yield
        finally:
            self._remove(ticket)

    def charge(self, ticket: Ticket, nbytes: int) -> None:
        """Count more bytes for a ticket."""
        with self._lock:
            if ticket.nbytes + nbytes > ticket.reserved and (
                refusal := self._too_large(ticket, ticket.nbytes + nbytes)
            ):
                raise refusal
            ticket.nbytes += nbytes

    def _is_next(self, ticket: Ticket) -> bool:
        return ticket is next(other for other in self._line if other.visitor == ticket.visitor)

    def _try_adding(self, ticket: Ticket) -> Refusal | None:
        each = int(self._share * self.most)
        with self._lock:
            if len(self._tickets) >= self.most:
                return Refusal(
                    429,
                    "The server is busy: {count} requests are waiting, which is the limit. Try again soon.",
                    self.most,
                )
            if sum(other.visitor == ticket.visitor for other in self._tickets) >= each:
                return Refusal(429, "You have {count} requests waiting, which is the limit for one visitor.", each)
            if ticket.reserved and (refusal := self._too_large(ticket, ticket.reserved)):
                return refusal
            self._tickets.append(ticket)
        return None

    def _too_large(self, ticket: Ticket, nbytes: int) -> Refusal | None:
        """A ticket that has no others beside it may pass the limit, or it never could run."""
        everyones = [other for other in self._tickets if other is not ticket]
        own = [other for other in everyones if other.visitor == ticket.visitor]
        for others, limit in ((everyones, self.most_bytes), (own, self._share * self.most_bytes)):
            if others and sum(other.counted for other in others) + nbytes > limit:
                return Refusal(
                    429,
                    "The server is busy: what is waiting would pass the limit of {limit:.0f} MB. Try again soon.",
                    limit / 2**20,
                )
        return None

    def _remove(self, ticket: Ticket) -> None:
        with self._lock:
            ticket.has_left = True
            self._tickets.remove(ticket)


def visitor_of(address: str | None) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    with suppress(ValueError):
        ip = ipaddress.ip_address(address or "")
        if ip.version == 6 and not getattr(ip, "ipv4_mapped", None):
            return str(ipaddress.ip_network((ip, 64), strict=False))
    return address or ""
