"""The one line in front of the model, for the page and the API alike."""

import ipaddress
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

Output = TypeVar("Output")


class Busy(Exception):
    """There is no place in the line."""


class Stopping(Exception):
    def __str__(self) -> str:
        return "The server is stopping."


@dataclass(eq=False)
class Place:
    """A place in the line. It is taken before a request's body is read, so that waiting bodies are bounded too."""

    visitor: str
    work: Callable[[], Any] | None = None
    outcome: Future[Any] = field(default_factory=Future)


class ModelQueue:
    """Visitors take turns, and each one's requests keep their order.

    Work runs one piece at a time, so a retry finds its first attempt's answers in the cache.
    """

    def __init__(self, places: int, places_each: int) -> None:
        self._most, self._most_each = places, places_each
        self._places: list[Place] = []
        self._changed = threading.Condition()
        self._stopping = False

    def __len__(self) -> int:
        return len(self._places)

    @contextmanager
    def place(self, address: str | None) -> Iterator[Place]:
        """Leaving the block gives the place up, and drops its work if that has not begun."""
        place = Place(_visitor(address))
        with self._changed:
            if self._stopping:
                raise Stopping
            if len(self._places) >= self._most:
                raise Busy(
                    f"The server is busy: {self._most} requests are waiting, which is the limit. Try again soon."
                )
            if sum(other.visitor == place.visitor for other in self._places) >= self._most_each:
                raise Busy(f"You have {self._most_each} requests waiting, which is the limit for one visitor.")
            self._places.append(place)
        try:
            yield place
        finally:
            with self._changed, suppress(ValueError):
                self._places.remove(place)

    def submit(self, place: Place, work: Callable[[], Output]) -> Future[Output]:
        with self._changed:
            if self._stopping:
                raise Stopping
            place.work = partial(copy_context().run, work)  # ZeroGPU reads from the context whose quota to charge
            self._changed.notify()
        return place.outcome

    def serve(self) -> None:
        """Do the work in this thread until `stop`. In the main thread, Ctrl+C ends even the work under way."""
        try:
            while (place := self._next()) is not None:
                self._do(place)
                del place  # or its pictures would be held until the next request
        finally:
            self.stop()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            while self._places:
                if (outcome := self._places.pop().outcome).set_running_or_notify_cancel():
                    outcome.set_exception(Stopping())
            self._changed.notify_all()

    def _next(self) -> Place | None:
        with self._changed:
            while not self._stopping:
                if place := next((place for place in self._places if place.work), None):
                    self._places.remove(place)
                    self._places.sort(key=lambda other: other.visitor == place.visitor)  # that visitor goes last
                    return place
                self._changed.wait(0.5)  # on Windows, an endless wait would not hear Ctrl+C
        return None

    @staticmethod
    def _do(place: Place) -> None:
        if place.work is None or not place.outcome.set_running_or_notify_cancel():
            return
        try:
            place.outcome.set_result(place.work())
        except Exception as error:
            place.outcome.set_exception(error)
        except BaseException:
            place.outcome.set_exception(Stopping())
            raise


def _visitor(address: str | None) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    with suppress(ValueError):
        if (ip := ipaddress.ip_address(address or "")).version == 6 and not getattr(ip, "ipv4_mapped", None):
            return str(ipaddress.ip_network((ip, 64), strict=False))
    return address or ""
