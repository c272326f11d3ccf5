"""A folder that a camera fills. A picture counts by when it arrived, since the date on its file may be hours off."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...protocol import Message
from ..folders import NOT_THEIRS
from ..signs import PICTURE_SUFFIX
from .feeds import FeedError, shot_of
from .shots import Shot

STALE_SECONDS = 60  # a picture that is older at the start is no present view
MOST_TRIED = 3  # of the pictures that came together, while the newest are half written

log = logging.getLogger("jevlens")


class Stamp(NamedTuple):
    modified: float
    size: int
    inode: int


def folder_feed(folder: Path, own: Path | None, every: float, stopping: threading.Event) -> Iterator[Shot | None]:
    """Yield the picture that came last, at any depth. `own` is a folder that we write into."""
    known: dict[str, Stamp] | None = None
    has_shown = False
    while not stopping.is_set():
        if not folder.is_dir():
            raise FeedError(Message("the folder is gone"))
        began = time.monotonic()
        found = dict(_pictures_in(folder, own))
        spent = time.monotonic() - began
        if known is None:
            too_old = time.time() - STALE_SECONDS
            new = [path for path, stamp in found.items() if stamp.modified > too_old and _placed(path) > too_old]
        else:
            seen = set(known.values())  # not by path, since a picture that was only moved is not new
            new = [path for path, stamp in found.items() if stamp not in seen]
        shot = _first_whole(sorted(new, key=lambda path: (_placed(path), found[path], path), reverse=True))
        if shot or has_shown:
            has_shown = True
            yield shot
        elif known is None:
            log.info("The folder has no picture from the last minute, so the next one is waited for.")
        known = found
        stopping.wait(max(every / 2, 10 * spent))


def _first_whole(paths: list[str]) -> Shot | None:
    """A half-written one is passed over. It counts as new again when the rest of it comes."""
    for path in paths[:MOST_TRIED]:
        with suppress(FeedError):
            return shot_of(Path(path))
    return None


def _placed(path: str) -> float:
    """Return when a file was put here, by a clock that its sender cannot set."""
    with suppress(OSError):
        return Path(path).stat().st_ctime
    return 0


def _pictures_in(folder: Path, own: Path | None) -> Iterator[tuple[str, Stamp]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [one for one in folders if not NOT_THEIRS.fullmatch(one) and Path(parent, one) != own]
        for name in names:
            if PICTURE_SUFFIX.fullmatch(os.path.splitext(name)[1]) and not NOT_THEIRS.fullmatch(name):  # noqa: PTH122
                with suppress(OSError):
                    status = os.stat(path := os.path.join(parent, name))  # noqa: PTH116, PTH118 (a Path is slow)
                    yield path, Stamp(status.st_mtime, status.st_size, status.st_ino)
