"""A job's requests are built and prepared on other threads, a bounded way ahead of whoever takes them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from .protocol import Failure, Request, attempt

Tag = TypeVar("Tag")
Value = TypeVar("Value")
BuildRequest = Callable[[], Request]  # called when its turn comes, so that a job never holds all its pictures

MOST_BYTES = 256 * 2**20  # of what is prepared and waits
PULL_SECONDS = 0.02  # in which a request that is at hand is built. One that takes longer is not waited for


@dataclass
class Entry(Generic[Tag, Value]):
    tag: Tag
    outcome: Future[Value | Failure]


class ReadAhead(Generic[Tag, Value]):
    """Iterates over each request's tag with what `prepare` makes of it, or with its error. Close it after use.

    One thread builds the requests, in order, and `threads` more prepare them. At most `most()` have been built and
    not yet taken.
    """

    def __init__(
        self,
        requests: Iterable[tuple[Tag, BuildRequest]],
        prepare: Callable[[Request], Value],
        nbytes: Callable[[Value], int],
        most: Callable[[], int],
        threads: int,
    ) -> None:
        self._prepare = prepare
        self._nbytes = nbytes
        self._most = most
        self._threads = threads
        self._changed = threading.Condition()
        self._entries: deque[Entry[Tag, Value]] = deque()
        self._preparing = 0
        self._bytes = 0
        self._is_closed = False
        self._pool = ThreadPoolExecutor(threads + 1, "read-ahead")
        self._feeding = self._pool.submit(self._feed, requests)
        self._feeding.add_done_callback(lambda _: self._count())

    def __iter__(self) -> "ReadAhead[Tag, Value]":
        return self

    def __next__(self) -> tuple[Tag, Value | Failure]:
        if not self._has_next(None):
            self._feeding.result()  # which raises the fault that ended the requests
            raise StopIteration
        outcome = self._entries[0].outcome.result()
        tag = self._entries.popleft().tag
        self._count(nbytes=0 if isinstance(outcome, Failure) else -self._nbytes(outcome))
        return tag, outcome

    def take(self, room: int, size: Callable[[Value], int], least: int) -> list[tuple[Tag, Value | Failure]]:
        """Return the next request, and those that have come after it while their sizes fit in `room`.

        No size is under `least`. The list is empty at the end.
        """

        def size_of(outcome: Value | Failure) -> int:
            return least if isinstance(outcome, Failure) else size(outcome)

        group = list(islice(self, 1))
        room -= sum(size_of(outcome) for _, outcome in group)
        while room >= least and self._has_next(PULL_SECONDS):
            coming = self._entries[0].outcome
            if coming.exception() or size_of(coming.result()) > room:  # a fault is raised by the next call
                break
            room -= size_of(coming.result())
            group.append(next(self))
        return group

    def close(self) -> None:
        """Return once no thread uses the requests any more."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._pool.shutdown(cancel_futures=True)
        self._entries.clear()

    def _has_next(self, seconds: float | None) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._entries or self._feeding.done(), seconds)
            return bool(self._entries)

    def _feed(self, requests: Iterable[tuple[Tag, BuildRequest]]) -> None:
        for tag, build in requests:
            request = attempt(build)
            with self._changed:
                if self._is_closed:
                    return
                self._preparing += 1
                self._entries.append(Entry(tag, self._pool.submit(self._prepare_one, request)))
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._is_closed or self._has_room())
                if self._is_closed:
                    return

    def _has_room(self) -> bool:
        return len(self._entries) < self._most() and self._preparing <= self._threads and self._bytes < MOST_BYTES

    def _prepare_one(self, request: Request | Failure) -> Value | Failure:
        """A job's requests give way to anyone who is waiting."""
        outcome = (
            request
            if isinstance(request, Failure)
            else attempt(partial(self._prepare, request.with_options(background=True)))
        )
        self._count(preparing=-1, nbytes=0 if isinstance(outcome, Failure) else self._nbytes(outcome))
        return outcome

    def _count(self, preparing: int = 0, nbytes: int = 0) -> None:
        with self._changed:
            self._preparing += preparing
            self._bytes += nbytes
            self._changed.notify_all()
