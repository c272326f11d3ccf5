"""What each of a batch's files holds. One whose size, times and inode are as they were is not read again."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple
from unicodedata import normalize

from ...media.images import is_document, page_count
from ...media.signs import TIFF_SIGNS
from ...media.sources import head_of, is_media, is_named_as_media, media_item
from ...protocol import InputError, Pages
from ...protocol.attachments import as_on_disk
from ...protocol.files import unescaped_name
from ...protocol.views import NAMED_PAGE, split_page, with_page
from ...store import pictures
from ...store.database import Database
from ...store.pictures import FileFacts
from .inputs import Inputs

NOT_MEDIA = -1  # in place of a number of pages
# A file that is written again within one tick of its disk's clock keeps its times. FAT's tick is the coarse one.
FINE_TICK, COARSE_TICK = 0.02, 2.0
KEEP_SECONDS = 5  # how much reading a kill may waste


class Found(NamedTuple):
    """A file, or a page of one."""

    name: str
    path: str
    page: int | None
    digest: str | None  # None if it cannot be read
    stamp: str | None = None  # of the file when it had that digest


class Files:
    def __init__(self, store: Database, base: Path, keys_are_whole: bool = False) -> None:
        """`keys_are_whole` is for a store that serves many bases."""
        self._store, self._base = store, base
        self._prefix = "" if keys_are_whole else _spelled(os.path.join(base, ""))  # noqa: PTH118
        self._facts = pictures.read_files(store)
        self._new: dict[str, FileFacts] = {}

    def key(self, path: str) -> str:
        """The same for every spelling of a path, and wherever the base is moved to."""
        return _spelled(self.whole(path)).removeprefix(self._prefix)

    def whole(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._base, path))  # noqa: PTH118 (a Path is slow)

    def on_disk(self, path: str) -> str:
        whole = os.path.join(self._base, path)  # noqa: PTH118
        return whole if whole.isascii() else str(as_on_disk(Path(whole)))

    def is_known(self, path: str) -> bool:
        return self.key(path) in self._facts

    def is_media(self, path: Path) -> bool:
        if is_named_as_media(path):
            return True
        key, stamp = self.key(str(path.absolute())), _stamp(str(path))
        known = self._facts.get(key)
        if known and known.stamp == stamp:
            return known.pages != NOT_MEDIA
        if is_media(path):
            return True
        self._facts[key] = self._new[key] = FileFacts(stamp, pages=NOT_MEDIA)
        return False

    def is_unchanged(self, path: str) -> bool:
        """Since it was last read."""
        known = self._facts.get(self.key(path))
        return known is not None and known.stamp == _stamp(self.on_disk(path))

    def digest(self, path: str, read_again: bool = False) -> str | None:
        return self.facts(path, read_again).digest

    def scan(self, inputs: Inputs, files: Iterable[str]) -> Iterator[Found]:
        """A PDF gives all its pages, and a TIFF one row, unless the inputs choose pages."""
        chosen, kept_at = Pages.parse("all" if inputs.pages is None else inputs.pages), time.monotonic()
        for file in files:
            path, page = split_page(self.on_disk(file)) if "#page=" in file else (file, None)
            path = file.removesuffix(with_page("", page)) if page else file
            facts = self.facts(path)
            has_pages = facts.pages > 1 if inputs.pages is not None and not facts.is_document else facts.is_document
            name = inputs.titles.get(file, path).encode(errors="backslashreplace").decode()
            for number in chosen.among(facts.pages) if has_pages and not page else [page]:  # type: ignore[list-item]
                yield Found(with_page(name, number), path, number, facts.digest, facts.stamp)
            if time.monotonic() > kept_at + KEEP_SECONDS:
                self.keep()
                kept_at = time.monotonic()
        self.keep()

    def keep(self) -> None:
        if self._new:
            pictures.keep_files(self._store, self._new)
            self._new = {}

    def facts(self, path: str, read_again: bool = False) -> FileFacts:
        key = self.key(path)
        if read_again or not self.is_unchanged(path) or not self._facts[key].digest:
            self._facts[key] = self._new[key] = read_facts(self.on_disk(path))
        return self._facts[key]


def path_and_page(name: str, base: Path) -> tuple[str, int | None]:
    """Of the file that a table's row names."""
    named = NAMED_PAGE.fullmatch(name)
    path, page = (named[1], int(named[2])) if named else (name, None)
    return path if os.path.lexists(base / path) else unescaped_name(path), page


def read_facts(path: str) -> FileFacts:
    """A file that changes while it is read no longer has the stamp that is returned."""
    stamp = _stamp(path, wait_for_tick=True)
    if stamp is None:
        return FileFacts(None)
    try:
        with Path(path).open("rb") as file:
            head = head_of(file)
            facts = FileFacts(stamp, hashlib.file_digest(file, "sha256").hexdigest()[:32])
    except OSError:
        return FileFacts(stamp)
    if b"%PDF-" in head or head.startswith(TIFF_SIGNS):
        with suppress(InputError):  # its one row will say so
            item = media_item(path)
            return facts._replace(pages=page_count(item), is_document=is_document(item))
    return facts


def has_content(path: str, digest: str | None, stamp: str | None) -> bool:
    """Whether the file still has this digest. It is read only if it no longer has the stamp that it had then."""
    return (stamp is not None and _stamp(path) == stamp) or read_facts(path).digest == digest


def _stamp(path: str, wait_for_tick: bool = False) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if wait_for_tick:
        tick = FINE_TICK if status.st_ctime_ns % 10**9 else COARSE_TICK
        age = time.time() - max(status.st_mtime, status.st_ctime)
        time.sleep(tick - age if 0 <= age < tick else 0)
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return stamp if S_ISREG(status.st_mode) else None


def _spelled(path: str) -> str:
    return os.path.normcase(normalize("NFC", path))
