"""ZeroGPU's calls: which requests go into each, and the time that it declares.

A visitor has few calls, so a job puts many requests into each. A call that overruns its time is killed.
"""

import math
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..protocol import InputError, ModelError
from ..protocol.errors import GpuRefused
from .work import Outcome, Work, room_for

# These are estimates for the 4B, on the safe side. A cold worker starts CUDA and moves the weights on the call's time.
START_SECONDS, WEIGHT_BYTES_A_SECOND = 15, 1e9
REQUEST_SECONDS, TOKENS_A_SECOND = 0.2, 3000
LONGEST_SECONDS = 60  # half of an anonymous visitor's day: a call is refused unless all that it declares is left
LAST_SECONDS = 2  # of a call, for handing back its results
SAFETY = 1.5  # times the measured pace
MOST_REQUESTS, MOST_BYTES = 1000, 2 * 2**30  # that wait for one call


class GpuRequest(NamedTuple):
    """All that one request needs of the model."""

    works: Sequence[Work]
    nbytes: int  # that the request holds while it waits
    estimate: float  # in seconds

    @classmethod
    def of(cls, works: Sequence[Work], nbytes: int) -> "GpuRequest":
        """A new worker has no caches, so every prefix counts."""
        seconds = REQUEST_SECONDS + sum(work.tokens for work in works) / TOKENS_A_SECOND
        return cls(works, nbytes, seconds if works else 0)


class GpuResult(NamedTuple):
    outcomes: list[Outcome] | InputError | ModelError
    seconds: float


Compute = Callable[[Sequence[Sequence[Work]]], list[list[Outcome] | Exception]]  # for each request, its works
Worker = Callable[[Sequence[GpuRequest], float], Iterator[GpuResult]]  # takes a deadline
# Takes the seconds to declare, and does at least one request.
GpuFunction = Callable[[Sequence[GpuRequest], int], Generator[GpuResult]]


def run_requests(
    compute: Compute, batch_tokens: Callable[[], int], requests: Sequence[GpuRequest], deadline: float
) -> Iterator[GpuResult]:
    """In the worker. The first request goes alone, and sets the pace. The others share passes.

    It stops before a request that, at the pace so far, would not end by `deadline`."""
    waiting, group = deque(requests[1:]), [requests[0]]
    spent = estimated = 0.0
    while group:
        start = time.monotonic()
        computed = compute([request.works for request in group])
        seconds, estimate = time.monotonic() - start, sum(request.estimate for request in group)
        spent += seconds
        estimated += estimate
        for request, outcomes in zip(group, computed, strict=True):
            yield GpuResult(_sendable(outcomes), seconds * request.estimate / estimate)
        seconds_left = deadline - LAST_SECONDS - time.monotonic()
        group = _next_group(waiting, batch_tokens(), seconds_left, SAFETY * spent / estimated)


def _next_group(waiting: deque[GpuRequest], batch_tokens: int, seconds_left: float, pace: float) -> list[GpuRequest]:
    group: list[GpuRequest] = []
    while waiting:
        seconds_left -= pace * waiting[0].estimate
        batch_tokens -= room_for(waiting[0].works)
        if seconds_left < 0 or (group and batch_tokens < 0):
            break
        group.append(waiting.popleft())
    return group


def _sendable(outcomes: list[Outcome] | Exception) -> list[Outcome] | InputError | ModelError:
    """Any other exception would reach the parent without its message."""
    if isinstance(outcomes, list | InputError | ModelError):
        return outcomes
    traceback.print_exception(outcomes)
    return ModelError("The GPU worker failed with {kind}: {error}", type(outcomes).__name__, outcomes)


@dataclass
class GpuCalls:
    call: GpuFunction
    weight_bytes: int
    pace: float = 1  # the seconds to declare for each that is estimated

    def run(self, requests: Iterator[GpuRequest], context: Callable[[], Context]) -> Generator[GpuResult]:
        """In order, in as few calls as there can be. A request without work needs none."""
        waiting: deque[GpuRequest] = deque()
        while self._fill(waiting, requests):
            if not waiting[0].works:
                waiting.popleft()
                yield GpuResult([], 0)
                continue
            with closing(
                self._affordable_call([request for request in waiting if request.works], context())
            ) as results:
                for done in results:
                    while not waiting.popleft().works:
                        yield GpuResult([], 0)
                    yield done

    def _fill(self, waiting: deque[GpuRequest], requests: Iterator[GpuRequest]) -> bool:
        """Read ahead until a call is full. Whether anything waits."""
        while not waiting or (waiting[0].works and self._fits(waiting, LONGEST_SECONDS)):
            request = next(requests, None)
            if request is None:
                break
            waiting.append(request)
        return bool(waiting)

    def _affordable_call(self, requests: list[GpuRequest], context: Context) -> Generator[GpuResult]:
        """What is left of a quota may still pay for a shorter call."""
        try:
            yield from self._measured_call(self._as_many_as_fit(requests, LONGEST_SECONDS) or requests[:1], context)
        except GpuRefused as refusal:
            fewer = self._as_many_as_fit(requests, min(refusal.seconds_left, LONGEST_SECONDS))
            if not fewer:
                raise
            yield from self._measured_call(fewer, context)

    def _measured_call(self, requests: list[GpuRequest], context: Context) -> Generator[GpuResult]:
        spent = estimated = 0.0
        with closing(self.call(requests, self._seconds_for(requests))) as results:
            for number, done in enumerate(iter(partial(context.run, next, results, None), None)):
                if number and isinstance(done.outcomes, list):  # the first also waits for the GPU's kernels to load
                    spent, estimated = spent + done.seconds, estimated + requests[number].estimate
                    self.pace = SAFETY * spent / estimated
                yield done

    def _as_many_as_fit(self, requests: list[GpuRequest], seconds: float) -> list[GpuRequest]:
        count = len(requests)
        while count and not self._fits(requests[:count], seconds):
            count -= 1
        return requests[:count]

    def _fits(self, requests: Sequence[GpuRequest], seconds: float) -> bool:
        has_room = len(requests) <= MOST_REQUESTS and sum(request.nbytes for request in requests) <= MOST_BYTES
        return has_room and self._seconds_for(requests) <= seconds

    def _seconds_for(self, requests: Sequence[GpuRequest]) -> int:
        """Any call may meet a cold worker. The first request is never cut short, so a quick pace does not lower it."""
        first, *others = (request.estimate for request in requests)
        cold = START_SECONDS + self.weight_bytes / WEIGHT_BYTES_A_SECOND
        return math.ceil(cold + max(1, self.pace) * first + self.pace * sum(others))
