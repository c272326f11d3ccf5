"""Each browser's work on disk: `browsers/HASH/{uploads,results}/ID/` and a store, within limits of size and of age."""

import errno
import hashlib
import json
import os
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ...protocol import InputError, limits
from ...store import jobs, labels, pictures
from ...store.drafts import sweep_drafts
from ...store.store import Store
from ...upgrades.browsers import upgrade_browser_jobs
from ..links import ID, SPARE_BYTES
from ..options import ServerOptions
from .records import read_record

STORE = "work.jevlens"
RELEASED = "released"  # a file beside an upload that was cleared, but that a closed or sleeping tab may still hold
OPEN_STORES = 64


def id_of(*content: Any) -> str:
    """Return an id for this content, so that a call that is sent twice stores nothing twice."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class BrowserFolder:
    root: Path
    visitor: str = ""  # who is using it

    def folder(self, kind: str, entry: str) -> Path:
        """Return an entry's folder.

        Any other id than one of ours, such as that of a link's picture, is hashed into one.
        """
        return self.root / kind / (entry if ID.fullmatch(entry) else id_of(entry))

    @property
    def drafts(self) -> Path:
        """Where its uploads lie until they are whole."""
        return self.root / "drafts"

    def use(self, kind: str, entry: str) -> dict[str, Any] | None:
        """Return the entry's record, and restart the time for which it is kept."""
        with suppress(OSError):
            os.utime(self.folder(kind, entry))
        return read_record(self.folder(kind, entry))


class Storage:
    """Nothing is created before the first upload or result."""

    def __init__(self, options: ServerOptions) -> None:
        self._root, self._options, self._lock = options.data_folder / "browsers", options, threading.RLock()
        self._bytes: dict[Path, int] = defaultdict(int)  # by browser
        self._browsers: dict[str, set[Path]] = defaultdict(set)  # by visitor
        self._stores: LRUCache[Path, Store] = LRUCache(OPEN_STORES)

    def of_browser(self, key: str, visitor: str) -> BrowserFolder:
        return BrowserFolder(self._root / id_of(key), visitor)

    def all(self) -> list[BrowserFolder]:
        return list(map(BrowserFolder, self._root.glob("*")))

    def has_store(self, own: BrowserFolder) -> bool:
        return (own.root / STORE).exists() or (own.root / "jobs").is_dir()

    def store(self, own: BrowserFolder) -> Store:
        """Return the store of a browser's jobs, answers, labels and lessons."""
        with self._lock:
            if own.root not in self._stores or not (own.root / STORE).exists():
                own.root.mkdir(parents=True, exist_ok=True)
                store = Store.at(own.root / STORE)
                upgrade_browser_jobs(own.root, store)
                self._stores[own.root] = store
            return self._stores[own.root]

    def remove(self, own: BrowserFolder, folders: Iterable[Path]) -> None:
        """Delete these folders, except the uploads that a job has."""
        unwanted = set(folders)
        for job in jobs.job_ids(self.store(own).work) if unwanted and self.has_store(own) else ():
            spec = jobs.read_job(self.store(own).work, job, "spec") or {}
            named = (file for box in ("files", "labels", "video") for file in spec.get(box, ()))
            unwanted -= {own.folder("uploads", file["id"]) for file in named}
        for folder in unwanted:
            shutil.rmtree(folder, ignore_errors=True)

    def release(self, own: BrowserFolder, uploads: Iterable[str]) -> None:
        """Mark them to be removed as soon as this browser needs their room."""
        for upload in uploads:
            with suppress(OSError):
                (own.folder("uploads", upload) / RELEASED).touch()

    def check_room(self, own: BrowserFolder, nbytes: int) -> None:
        """Raise an InputError if the bytes do not fit.

        What was removed meanwhile is counted only when a limit seems reached.
        """
        with self._lock:
            self._browsers[own.visitor].add(own.root)
            if self._refusal(own, nbytes):
                self._count()
                if self._refusal(own, nbytes) and (released := list(own.root.glob(f"uploads/*/{RELEASED}"))):
                    self.remove(own, [mark.parent for mark in released])
                    self._count()
            if refusal := self._refusal(own, nbytes):
                raise refusal
            self._root.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._root.mkdir(0o700, exist_ok=True)
            if nbytes + SPARE_BYTES > shutil.disk_usage(self._root).free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def reserve(self, own: BrowserFolder, nbytes: int) -> None:
        """Call before writing."""
        with self._lock:
            self.check_room(own, nbytes)
            self._bytes[own.root] += nbytes

    def sweep(self) -> None:
        """Remove what has not been used for its time. Labels and lessons stay until their browser deletes them."""
        oldest = time.time() - self._options.keep_days * 24 * 3600
        sweep_drafts()
        for own in self.all():
            sweep_drafts(own.drafts)
            with suppress(OSError, InputError):  # what a newer release stored is left to it
                is_idle = all(path.stat().st_mtime < oldest for path in [*own.root.glob(STORE), *own.root.glob("*/*")])
                if is_idle and own.root.stat().st_mtime < oldest and not any(self.count_labels(own)):
                    shutil.rmtree(own.root)
                    continue
                for job in jobs.job_ids(self.store(own).work, oldest) if self.has_store(own) else ():
                    self.delete_job(own, job)
                entries = [folder for kind in ("results", "uploads") for folder in own.root.glob(f"{kind}/*")]
                self.remove(own, [folder for folder in entries if folder.stat().st_mtime < oldest])
        with self._lock:
            self._count()

    def count_labels(self, own: BrowserFolder) -> tuple[int, int]:
        """Return how many labels and how many lessons the browser has."""
        return labels.count_work(self.store(own).work) if self.has_store(own) else (0, 0)

    def delete_job(self, own: BrowserFolder, job: str) -> None:
        store = self.store(own).work
        with store.transaction():
            jobs.delete_job(store, job)
            pictures.forget_unused(store)
        (own.root / "locks" / job).unlink(missing_ok=True)

    def _refusal(self, own: BrowserFolder, nbytes: int) -> InputError | None:
        """Return the error for a limit that the bytes would pass.

        Anyone can make more browsers' keys, so an address has a share too.
        """
        most, browsers = self._options.max_work_mb, self._browsers[own.visitor]
        if sum(self._bytes.values()) + nbytes > most * 2**20:
            return InputError(
                "This server's uploads and jobs would pass their limit of {limit:,} MB. "
                "Press Clear twice, delete a job, or serve with a larger --max-work-mb.",
                most,
            )
        of_address = sum(map(self._bytes.__getitem__, browsers))
        shares = (self._bytes[own.root], limits.BROWSERS_DISK_SHARE), (of_address, limits.ADDRESSES_DISK_SHARE)
        for used, share in shares if self._options.is_reached_by_others else ():
            if used + nbytes > share * most * 2**20:
                return InputError(
                    "Your uploads and jobs would pass {limit:,g} MB, which is one visitor's share of this server. "
                    "Press Clear twice, or delete a job.",
                    share * most,
                )
        return None

    def _count(self) -> None:
        self._bytes.clear()
        for own in self.all():
            for folder, _, names in os.walk(own.root):
                with suppress(FileNotFoundError):
                    self._bytes[own.root] += sum(Path(folder, name).stat().st_size for name in names)
