"""The model in a worker that is hired by the call, as on ZeroGPU: what goes into a call, and the time it declares.

A visitor has few calls, so a job puts many requests into each. A call that overruns its time is killed.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..protocol import InputError, Message, ModelError, ModelUnavailable
from .computation import Outcome, Work

# These are estimates for the 4B, on the safe side. A cold worker starts CUDA and moves the weights on the call's time.
START_SECONDS, WEIGHT_BYTES_A_SECOND = 15, 1e9
REQUEST_SECONDS, TOKENS_A_SECOND = 0.2, 3000
LONGEST_SECONDS = 60  # half of an anonymous visitor's day: a call is refused unless all that it declares is left
LAST_SECONDS = 2  # of a call, for handing back its results
SAFETY = 1.5  # times the measured pace
MOST_REQUESTS, MOST_BYTES = 1000, 2 * 2**30  # that wait for one call


class Errand(NamedTuple):
    """All that one request needs of the model."""

    works: Sequence[Work]
    nbytes: int  # that the request holds while it waits
    estimate: float  # in seconds

    @classmethod
    def of(cls, works: Sequence[Work], nbytes: int) -> "Errand":
        """A new worker has no caches, so every prefix counts."""
        seconds = REQUEST_SECONDS + sum(work.tokens for work in works) / TOKENS_A_SECOND
        return cls(works, nbytes, seconds if works else 0)


class Done(NamedTuple):
    outcomes: list[Outcome] | InputError | ModelError
    seconds: float


Compute = Callable[[Sequence[Work]], list[Outcome]]
Call = Callable[[Sequence[Errand], int], Generator[Done]]  # takes the seconds to declare; does at least one errand


class GpuRefused(ModelUnavailable):
    """The platform gives this visitor no GPU now. `wait` is in seconds, or None if only a newer token helps."""

    def __init__(self, reason: Message, wait: float | None = None, seconds_left: float = 0) -> None:
        super().__init__(reason)
        self.wait, self.seconds_left = wait, seconds_left


def run_errands(compute: Compute, errands: Sequence[Errand], deadline: float) -> Iterator[Done]:
    """In the worker. It stops before an errand that, at the pace so far, would not end by `deadline`."""
    spent = estimated = 0.0
    for number, errand in enumerate(errands):
        start = time.monotonic()
        if number and start + SAFETY * errand.estimate * spent / estimated > deadline - LAST_SECONDS:
            return
        try:
            done = Done(compute(errand.works), time.monotonic() - start)
        except (InputError, ModelError) as error:
            done = Done(error, time.monotonic() - start)
        spent, estimated = spent + done.seconds, estimated + errand.estimate
        yield done


@dataclass
class GpuCalls:
    call: Call
    weight_bytes: int
    pace: float = 1  # the seconds to declare for each that is estimated

    def run(self, errands: Iterator[Errand], context: Callable[[], Context]) -> Generator[Done]:
        """In order, in as few calls as there can be. An errand without work needs none."""
        waiting: deque[Errand] = deque()
        while self._fill(waiting, errands):
            if not waiting[0].works:
                waiting.popleft()
                yield Done([], 0)
                continue
            with closing(self._affordable_call([errand for errand in waiting if errand.works], context())) as results:
                for done in results:
                    while not waiting.popleft().works:
                        yield Done([], 0)
                    yield done

    def _fill(self, waiting: deque[Errand], errands: Iterator[Errand]) -> bool:
        """Read ahead until a call is full. Whether anything waits."""
        while not waiting or (waiting[0].works and self._fits(waiting, LONGEST_SECONDS)):
            errand = next(errands, None)
            if errand is None:
                break
            waiting.append(errand)
        return bool(waiting)

    def _affordable_call(self, errands: list[Errand], context: Context) -> Generator[Done]:
        """What is left of a quota may still pay for a shorter call."""
        try:
            yield from self._measured_call(self._as_many_as_fit(errands, LONGEST_SECONDS) or errands[:1], context)
        except GpuRefused as refusal:
            fewer = self._as_many_as_fit(errands, min(refusal.seconds_left, LONGEST_SECONDS))
            if not fewer:
                raise
            yield from self._measured_call(fewer, context)

    def _measured_call(self, errands: list[Errand], context: Context) -> Generator[Done]:
        spent = estimated = 0.0
        with closing(self.call(errands, self._seconds_for(errands))) as results:
            for number, done in enumerate(iter(partial(context.run, next, results, None), None)):
                if number and isinstance(done.outcomes, list):  # the first also waits for the GPU's kernels to load
                    spent, estimated = spent + done.seconds, estimated + errands[number].estimate
                    self.pace = SAFETY * spent / estimated
                yield done

    def _as_many_as_fit(self, errands: list[Errand], seconds: float) -> list[Errand]:
        count = len(errands)
        while count and not self._fits(errands[:count], seconds):
            count -= 1
        return errands[:count]

    def _fits(self, errands: Sequence[Errand], seconds: float) -> bool:
        has_room = len(errands) <= MOST_REQUESTS and sum(errand.nbytes for errand in errands) <= MOST_BYTES
        return has_room and self._seconds_for(errands) <= seconds

    def _seconds_for(self, errands: Sequence[Errand]) -> int:
        """Any call may meet a cold worker. The first errand is never cut short, so a quick pace does not lower it."""
        first, *others = (errand.estimate for errand in errands)
        cold = START_SECONDS + self.weight_bytes / WEIGHT_BYTES_A_SECOND
        return math.ceil(cold + max(1, self.pace) * first + self.pace * sum(others))
