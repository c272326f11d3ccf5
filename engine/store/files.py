"""What each file holds. One whose size, times and inode are as they were is not read again."""

import os
import time
from pathlib import Path
from unicodedata import normalize

from ..media.pictures import FileFacts, Picture, on_disk, read_facts, stamp_of
from ..media.sources import is_media, is_named_as_media
from ..protocol import Pages
from ..protocol.views import split_page, with_page
from . import pictures
from .database import Database
from .store import Store

NOT_MEDIA = -1  # in place of a number of pages
ALL_PAGES = Pages.parse("all")
SAVE_SECONDS = 5  # how much reading a kill may waste


class FileIndex:
    def __init__(self, store: Store, base: Path) -> None:
        """Paths start from `base`. A table's own store keeps them relative, so that it can move with its files."""
        self.base = base
        self._db = store.cache
        self._prefix = "" if store.is_users else _spelled(os.path.join(base, ""))  # noqa: PTH118
        self._facts = pictures.read_files(store.cache)
        self._new: dict[str, FileFacts] = {}
        self._saved_at = time.monotonic()

    def key(self, path: str) -> str:
        """Return a key that is the same for every spelling of a path."""
        return _spelled(self.whole(path)).removeprefix(self._prefix)

    def whole(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.base, path))  # noqa: PTH118 (a Path is slow)

    def on_disk(self, path: str) -> str:
        return on_disk(self.base, path)

    def is_known(self, path: str) -> bool:
        return self.key(path) in self._facts

    def is_media(self, path: Path) -> bool:
        if is_named_as_media(path):
            return True
        key, stamp = self.key(str(path.absolute())), stamp_of(str(path))
        known = self._facts.get(key)
        if known and known.stamp == stamp:
            return known.pages != NOT_MEDIA
        if is_media(path):
            return True
        self._facts[key] = self._new[key] = FileFacts(stamp, pages=NOT_MEDIA)
        return False

    def is_unchanged(self, path: str) -> bool:
        """Whether the file has the size, times and inode that it had when it was last read."""
        known = self._facts.get(self.key(path))
        return known is not None and known.stamp == stamp_of(self.on_disk(path))

    def digest(self, path: str, read_again: bool = False) -> str | None:
        return self.facts(path, read_again).digest

    def pictures(self, file: str, pages: Pages | None, title: str | None = None) -> list[Picture]:
        """Return the pictures in a file: every page of a PDF, or the chosen `pages` of a PDF or a TIFF."""
        picture, facts = self._read(file, title)
        has_pages = facts.is_document or (pages is not None and facts.pages > 1)
        if picture.page or not has_pages:
            return [picture]
        numbers = (pages or ALL_PAGES).among(facts.pages)
        return [picture._replace(name=with_page(picture.name, page), page=page) for page in numbers]

    def picture(self, file: str) -> Picture:
        """Return the file as one picture, or the page that it names."""
        return self._read(file, None)[0]

    def _read(self, file: str, title: str | None) -> tuple[Picture, FileFacts]:
        page = split_page(self.on_disk(file))[1] if "#page=" in file else None
        path = file.removesuffix(with_page("", page))
        facts = self.facts(path)
        if self._new and time.monotonic() > self._saved_at + SAVE_SECONDS:
            self.save()
        name = title or path
        if not name.isascii():
            name = name.encode(errors="backslashreplace").decode()
        return Picture(with_page(name, page), path, page, facts.digest, facts.stamp, self.base), facts

    def save(self) -> None:
        if self._new:
            pictures.keep_files(self._db, self._new)
        self._new = {}
        self._saved_at = time.monotonic()

    def facts(self, path: str, read_again: bool = False) -> FileFacts:
        key = self.key(path)
        known = self._facts.get(key)
        if read_again or not known or not known.digest or known.stamp != stamp_of(self.on_disk(path)):
            known = self._facts[key] = self._new[key] = read_facts(self.on_disk(path))
        return known

    def is_current(self, picture: Picture, read_again: bool = False) -> bool:
        """Whether the picture's file has stayed as it was, so that what was just read from it was this picture."""
        if picture.in_memory:
            return True
        return self.is_unchanged(picture.path) and self.digest(picture.path, read_again) == picture.digest


def _spelled(path: str) -> str:
    return os.path.normcase(normalize("NFC", path))


def digest_of_file(user_cache: Database, path: Path) -> str | None:
    """Return one file's digest, without loading what the cache knows of all the others."""
    key = whole_key(path)
    known = pictures.read_file(user_cache, key)
    if not known or not known.digest or known.stamp != stamp_of(str(path)):
        known = read_facts(str(path))
        pictures.keep_files(user_cache, {key: known})
    return known.digest


def whole_key(path: Path) -> str:
    """Return a file's key in the user's cache."""
    return _spelled(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
