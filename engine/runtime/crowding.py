"""Keeping torch fast on a CPU that other programs want too.

An OpenMP thread spins for milliseconds while it waits, even if the one that it waits for has lost its core. Spinning
less all the time would slow a quiet machine by up to a fifth. But libgomp spins only briefly while it has more threads
than CPUs, as its manual says. So for as long as other programs are busy, it is given some that only sleep.
"""

import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from .tuning import WAITING

LOOK_SECONDS = 0.08
CROWDED_CORES, WHOLE_CORE, CLOCK_ERROR = 0.3, 0.6, 0.1  # a program that wants a whole core gets less beside us
FORGETTING = 0.02  # cores a second. The most that others took is remembered, since they get less when we take more
PARALLEL_SIZE = 2**16  # elements, from which torch shares an operation among its threads


class Crowding:
    def __init__(self, on_cpu: bool) -> None:
        chosen = {name: os.environ[name] for name in WAITING if name in os.environ}
        self._applies = on_cpu and sys.platform == "linux" and chosen in ({}, WAITING)
        self._times = _cpu_times() if self._applies else (0.0, 0.0)
        self._taken = 0.0  # cores, by other programs, of those that torch would use
        self._end_sleepers: Any = None  # while there are some

    @property
    def is_crowded(self) -> bool:
        return self._end_sleepers is not None

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around one pass of the model."""
        threads = torch.get_num_threads()
        if not self._applies or threads == 1:
            yield
            return
        self._look(threads)
        with self._giving_way(threads) if self.is_crowded else self._watching(threads):
            yield

    @contextmanager
    def _giving_way(self, threads: int) -> Iterator[None]:
        """Leave the others the whole cores that they use, unless that is over half. A shared core holds all back."""
        free = threads - math.ceil(self._taken - CLOCK_ERROR)
        is_worth_it = self._taken > WHOLE_CORE and 2 * free >= threads and "OMP_NUM_THREADS" not in os.environ
        if not is_worth_it:
            yield
            return
        torch.set_num_threads(free)
        try:
            # That is also the count that any new thread would keep for good, until another thread sets it back.
            with ThreadPoolExecutor(1) as another:
                another.submit(torch.set_num_threads, threads)
            yield
        finally:
            torch.set_num_threads(threads)

    @contextmanager
    def _watching(self, threads: int) -> Iterator[None]:
        """Notice a crowd that comes during a pass. Once it is there, a thread that watched would be in the way."""
        is_over = threading.Event()

        def watch() -> None:
            while not (self.is_crowded or is_over.wait(LOOK_SECONDS)):
                self._look(threads)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            is_over.set()
            watcher.join()

    def _look(self, threads: int) -> None:
        """Start or end the sleepers, by what other programs have taken since the last look."""
        now, others = _cpu_times()
        then, others_then = self._times
        if now - then < LOOK_SECONDS:  # the system counts in hundredths of a second
            return
        self._times = now, others
        spare = max(0, len(os.sched_getaffinity(0)) - threads)
        taken = (others - others_then) / (now - then) - spare
        is_crowded = taken > CROWDED_CORES
        self._taken = max(taken, self._taken - FORGETTING * (now - then)) if is_crowded else 0
        if self._end_sleepers and not is_crowded:
            self._end_sleepers()
            self._end_sleepers = None
        elif is_crowded and not self._end_sleepers:
            is_over = threading.Event()
            self._end_sleepers = weakref.finalize(self, is_over.set)  # at the latest when the model is unloaded
            self._end_sleepers.atexit = False  # a thread that woke during the exit could abort it
            for _ in range(math.ceil((spare + 1) / (threads - 1))):
                threading.Thread(target=_sleep_with_a_team, args=(threads, is_over), daemon=True).start()


def _cpu_times() -> tuple[float, float]:
    """Return the time, and the seconds that other programs have spent on the CPUs that this one may use."""
    ours = os.sched_getaffinity(0)
    busy = [one.user + one.nice + one.system for cpu, one in enumerate(psutil.cpu_times(percpu=True)) if cpu in ours]
    return time.monotonic(), sum(busy) - time.process_time()


def _sleep_with_a_team(threads: int, is_over: threading.Event) -> None:
    """Each thread that computes gets a team of OpenMP's threads of its own, which ends with it."""
    torch.set_num_threads(threads)
    torch.ones(PARALLEL_SIZE)
    is_over.wait()
