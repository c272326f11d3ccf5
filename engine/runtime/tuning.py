"""The variables that torch reads once, as it starts: how its threads wait for each other, and how it gets memory."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# libgomp's own count, for a quiet machine. With `active` it spins 1,000 times in a crowd (`crowding.py`), and not 100.
WAITING = {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "300000"}
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}  # which fill much sooner
CHATTY = ("torch.utils._pytree", "torchao")  # loggers, whose warnings are addressed to torch's own developers


@contextmanager
def tuned_for_torch() -> Iterator[None]:
    """Meanwhile, the variables that the user has not chosen have our values. Other programs should not inherit them."""
    ours: dict[str, str] = {}
    for variables in (WAITING, HUGE_PAGES) if sys.platform == "linux" else ():
        if variables.keys().isdisjoint(os.environ):
            ours |= variables
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)


def import_torch() -> None:
    """Start torch with our variables, unless it has started already."""
    with tuned_for_torch():
        for name in CHATTY:  # a filter, since torch sets its loggers' levels as it is imported
            logging.getLogger(name).addFilter(_is_an_error)
        import torch

        torch.empty(1)  # its allocator reads its variable only now


def _is_an_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
