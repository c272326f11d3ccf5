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
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from .tuning import WAITING

LOOK_SECONDS = 0.08
CROWDED_CORES = 0.3  # that other programs take of those that torch would use
PARALLEL_SIZE = 2**16  # elements, from which torch shares an operation among its threads


class Crowding:
    def __init__(self, on_cpu: bool) -> None:
        self.is_crowded = False  # at the last look, which may have been in an earlier pass
        chosen = {name: os.environ[name] for name in WAITING if name in os.environ}
        self._applies = on_cpu and sys.platform == "linux" and chosen in ({}, WAITING)
        self._times = _cpu_times() if self._applies else (0.0, 0.0)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around one pass of the model."""
        if not self._applies or torch.get_num_threads() == 1:
            yield
            return
        is_over = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(torch.get_num_threads(), is_over), daemon=True)
        watcher.start()
        try:
            yield
        finally:
            is_over.set()
            watcher.join()

    def _watch(self, threads: int, is_over: threading.Event) -> None:
        spare = len(os.sched_getaffinity(0)) - threads
        sleepers: list[threading.Thread] = []
        while not is_over.is_set():
            self._look(spare)
            if self.is_crowded and not sleepers:
                teams = math.ceil(max(1, spare + 1) / (threads - 1))
                sleepers = [threading.Thread(target=_sleep_with_a_team, args=(is_over,)) for _ in range(teams)]
                for sleeper in sleepers:
                    sleeper.start()
            is_over.wait(LOOK_SECONDS)
        for sleeper in sleepers:
            sleeper.join()

    def _look(self, spare: int) -> None:
        now, others = _cpu_times()
        then, others_then = self._times
        if now - then >= LOOK_SECONDS:  # the system counts in hundredths of a second
            self.is_crowded = (others - others_then) / (now - then) > max(0, spare) + CROWDED_CORES
            self._times = now, others


def _cpu_times() -> tuple[float, float]:
    """Return the time, and the seconds that other programs have spent on the CPUs that this one may use."""
    ours = os.sched_getaffinity(0)
    busy = [one.user + one.nice + one.system for cpu, one in enumerate(psutil.cpu_times(percpu=True)) if cpu in ours]
    return time.monotonic(), sum(busy) - time.process_time()


def _sleep_with_a_team(is_over: threading.Event) -> None:
    """Each thread that computes gets a team of OpenMP's threads of its own, which ends with it."""
    torch.ones(PARALLEL_SIZE)
    is_over.wait()
