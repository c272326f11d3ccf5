"""Putting a new file in the place of one that a person may save at any moment."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

AT_FDCWD, RENAME_EXCHANGE = -100, 2


def swap_in(draft: Path, target: Path, aside: Path) -> bool:
    """Move `draft` to `target`.

    Whatever was at `target` ends at `aside`, never overwritten. Returns False if a save took the place first.
    """
    draft.replace(aside)
    if _exchange(aside, target):
        return True
    aside.replace(draft)
    with suppress(FileNotFoundError):
        target.replace(aside)
    try:
        os.link(draft, target)  # which, unlike a rename, refuses to overwrite
    except OSError:  # a save came first, or this disk has no links
        if target.exists():
            return False
        draft.rename(target)
    return True


def _exchange(one: Path, other: Path) -> bool:
    """Exchange two files in one step, so that neither name is ever missing. Only Linux can, and not on every disk."""
    call = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(call and call(AT_FDCWD, bytes(one), AT_FDCWD, bytes(other), RENAME_EXCHANGE) == 0)
