"""Keeps an engine working in a forked child, which has none of the threads that held its locks."""

import os
from weakref import WeakSet

import torch

from . import cache
from .scheduler import Scheduler

PATIENCE_SECONDS = 10.0

schedulers: WeakSet[Scheduler] = WeakSet()


def _before() -> None:
    """In the middle of a step, oneDNN may hold a lock of its own."""
    for scheduler in list(schedulers):
        scheduler.pause(PATIENCE_SECONDS)
    cache.LOCK.acquire()


def _in_parent() -> None:
    cache.LOCK.release()
    for scheduler in list(schedulers):
        scheduler.resume()


def _in_child() -> None:
    cache.LOCK.release()
    for scheduler in list(schedulers):
        scheduler.reset()
        torch.set_num_threads(1)  # OpenMP would wait for ever for the parent's threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
