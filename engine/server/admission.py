"""What may wait for the model, bounded in number and in bytes, for the page and the API alike."""

import ipaddress
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ..protocol import limits
from ..runtime.scheduler import Stage
from .failures import Refusal


@dataclass(eq=False)
class Ticket:
    """A request's right to wait. It is taken before the body is read."""

    visitor: str
    nbytes: int = 0
    has_left: bool = False
    since: float = field(default_factory=time.monotonic)
    stage: Stage | None = None  # until its first turn

    def reach(self, stage: Stage) -> None:
        self.stage = stage


class Admission:
    def __init__(self, visitors_share: float) -> None:
        self._share, self._lock = visitors_share, threading.Lock()
        self._tickets: list[Ticket] = []

    def __len__(self) -> int:
        return len(self._tickets)

    @contextmanager
    def admit(self, address: str | None) -> Iterator[Ticket]:
        ticket, each = Ticket(visitor_of(address)), int(self._share * limits.WAITING)
        with self._lock:
            if len(self._tickets) >= limits.WAITING:
                raise Refusal(
                    429,
                    "The server is busy: {count} requests are waiting, which is the limit. Try again soon.",
                    limits.WAITING,
                )
            if sum(other.visitor == ticket.visitor for other in self._tickets) >= each:
                raise Refusal(429, "You have {count} requests waiting, which is the limit for one visitor.", each)
            self._tickets.append(ticket)
        try:
            yield ticket
        finally:
            with self._lock:
                ticket.has_left = True
                self._tickets.remove(ticket)

    def charge(self, ticket: Ticket, nbytes: int) -> None:
        """Count more bytes for a ticket. One that has no others beside it may pass the limit, or it never could run."""
        with self._lock:
            everyones = [other for other in self._tickets if other is not ticket]
            own = [other for other in everyones if other.visitor == ticket.visitor]
            for others, limit in ((everyones, limits.WAITING_BYTES), (own, self._share * limits.WAITING_BYTES)):
                if others and sum(other.nbytes for other in others) + ticket.nbytes + nbytes > limit:
                    raise Refusal(
                        429,
                        "The server is busy: what is waiting would pass the limit of {limit:.0f} MB. Try again soon.",
                        limit / 2**20,
                    )
            ticket.nbytes += nbytes


def visitor_of(address: str | None) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    with suppress(ValueError):
        ip = ipaddress.ip_address(address or "")
        if ip.version == 6 and not getattr(ip, "ipv4_mapped", None):
            return str(ipaddress.ip_network((ip, 64), strict=False))
    return address or ""
