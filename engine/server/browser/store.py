"""Each browser's work on disk: `browsers/HASH/{uploads,results,jobs}/ID/`, within one limit of size and one of age."""

import errno
import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...protocol import InputError
from ..links import ID, SPARE_BYTES
from ..options import ServerOptions
from .records import read_record


def id_of(*content: Any) -> str:
    """The same content has the same id, so a call that is sent twice stores nothing twice."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Shelf:
    """One browser's folder."""

    root: Path

    def folder(self, kind: str, entry: str) -> Path:
        """An id that we cannot have made names a folder that never exists."""
        return self.root / kind / (entry if ID.fullmatch(entry) else "none")

    def entries(self, kind: str) -> list[Path]:
        return list((self.root / kind).glob("*"))

    def use(self, kind: str, entry: str) -> dict[str, Any] | None:
        """The entry's record. Its time starts again."""
        with suppress(OSError):
            os.utime(self.folder(kind, entry))
        return read_record(self.folder(kind, entry))

    def remove(self, folders: Iterable[Path]) -> None:
        """All but the uploads that a job has."""
        jobs = filter(None, map(read_record, self.entries("jobs")))
        needed = {self.folder("uploads", upload) for job in jobs for upload in job["uploads"]}
        for folder in set(folders) - needed:
            shutil.rmtree(folder, ignore_errors=True)


class Store:
    """Nothing is created before the first upload or result."""

    def __init__(self, options: ServerOptions) -> None:
        self._root, self._options = options.data_folder / "browsers", options
        self._lock, self._bytes = threading.Lock(), 0

    def shelf(self, browser_key: str) -> Shelf:
        return Shelf(self._root / id_of(browser_key))

    def shelves(self) -> list[Shelf]:
        return list(map(Shelf, self._root.glob("*")))

    def reserve(self, nbytes: int) -> None:
        """Call before writing. What was removed meanwhile is counted only when the limit seems reached."""
        limit = self._options.max_work_mb * 2**20
        with self._lock:
            if self._bytes + nbytes > limit:
                self._bytes = self._count()
            if self._bytes + nbytes > limit:
                raise InputError(
                    "This server's uploads and jobs would pass their limit of {limit:,} MB. "
                    "Press Clear, delete a job, or serve with a larger --max-work-mb.",
                    self._options.max_work_mb,
                )
            self._root.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._root.mkdir(0o700, exist_ok=True)
            if nbytes + SPARE_BYTES > shutil.disk_usage(self._root).free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._bytes += nbytes

    def sweep(self) -> None:
        oldest = time.time() - self._options.keep_days * 24 * 3600
        for shelf in self.shelves():
            with suppress(OSError, InputError):  # what a newer release stored is left to it
                for kind in ("jobs", "results", "uploads"):
                    shelf.remove(folder for folder in shelf.entries(kind) if folder.stat().st_mtime < oldest)
                if shelf.root.stat().st_mtime < oldest and not any(shelf.root.glob("*/*")):
                    shutil.rmtree(shelf.root)
        with self._lock:
            self._bytes = self._count()

    def _count(self) -> int:
        total = 0
        for folder, _, names in os.walk(self._root):
            with suppress(FileNotFoundError):
                total += sum(Path(folder, name).stat().st_size for name in names)
        return total
