"""The few threads on which a server does all its work on full-size pictures, so that a crowd cannot fill the memory.

A lock would not do, since the allocator keeps for each thread what that thread has freed. Outside a server, the
functions that are marked here simply run in their caller's thread.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import wraps
from itertools import islice
from typing import NamedTuple, ParamSpec, TypeVar

from ..protocol import ModelUnavailable

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Decoders(NamedTuple):
    threads: ThreadPoolExecutor
    copies: threading.Semaphore  # one fewer than the threads


_running: list[Decoders] = []  # one for each server of this process; the first serves them all
_this_thread = threading.local()


@contextmanager
def bounded_decoding(count: int) -> Iterator[None]:
    """Meanwhile, the functions that are marked here take turns on `count` threads, which must be two or more."""
    threads = ThreadPoolExecutor(count, "decoder", initializer=setattr, initargs=(_this_thread, "is_decoder", True))
    decoders = Decoders(threads, threading.Semaphore(count - 1))
    _running.append(decoders)
    try:
        yield
    finally:
        _running[:] = [other for other in _running if other is not decoders]
        threads.shutdown(wait=False, cancel_futures=True)


def decodes(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Mark a function that holds a full-size picture. Its caller waits, and what it returns should be small."""

    @wraps(function)
    def in_turn(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        decoders = _decoders_to_wait_for()
        if decoders is None:
            return function(*arguments, **named)
        return _run(decoders, lambda: function(*arguments, **named))

    return in_turn


def copies(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """As `decodes`, for encoding a copy, which may take minutes. These leave a thread free for uploads and Ask."""

    @wraps(function)
    def in_turn(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
        decoders = _decoders_to_wait_for()
        with decoders.copies if decoders else nullcontext():
            return decodes(function)(*arguments, **named)

    return in_turn


def each_decoded(frames: Iterator[Value]) -> Iterator[Value]:
    """The same frames, each of which takes a turn of its own."""
    while taken := decodes(lambda: list(islice(frames, 1)))():
        yield taken.pop()


def _decoders_to_wait_for() -> Decoders | None:
    return None if hasattr(_this_thread, "is_decoder") else next(iter(_running), None)


def _run(decoders: Decoders, work: Callable[[], Value]) -> Value:
    try:
        future = decoders.threads.submit(work)
    except RuntimeError:  # they have been shut down
        raise ModelUnavailable("The server is stopping.") from None
    try:
        return future.result()
    except CancelledError:
        raise ModelUnavailable("The server is stopping.") from None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)  # the threads stay behind
