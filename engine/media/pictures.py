"""`Picture`: a file, a page or something in memory, known by its content."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from stat import S_ISREG
from typing import Any, NamedTuple

from ..protocol import InputError, MediaItem, View, quote
from ..protocol.attachments import as_on_disk
from ..protocol.files import unescaped_name
from ..protocol.views import NAMED_PAGE, with_page
from .images import is_document, page_count, read_picture
from .signs import TIFF_SIGNS
from .sources import Given, head_of, media_item

Content = tuple[str, int]  # a digest, and a page or 0
# A file that is written again within one tick of its disk's clock keeps its times. FAT's tick is the coarse one.
FINE_TICK, COARSE_TICK = 0.02, 2.0
SAMPLED_FILES = 20


class Picture(NamedTuple):
    name: str  # as a table or a list of matches shows it
    path: str = ""  # of its file, from `base`
    page: int | None = None
    digest: str | None = None  # None if it cannot be read, or has not been
    stamp: str | None = None  # of the file when it had that digest
    base: Path = Path()
    in_memory: Callable[[], Given] | None = None  # gives one that has no file

    @classmethod
    def from_memory(cls, name: str, read: Callable[[], Given]) -> "Picture":
        """Return a picture for anything but a path that `ask` takes. It is read again when needed, and not held."""
        picture = cls(name, in_memory=read)
        with suppress(InputError):  # opening it will say why
            item = picture.open()
            if isinstance(item.source, bytes):
                return picture._replace(digest=hashlib.sha256(item.source).hexdigest()[:32])
            pixels = read_picture(item, None).digest
            return picture._replace(digest=_digest_of_its_file(item, pixels) or pixels.hex()[:32])
        return picture

    @property
    def content(self) -> Content:
        return self.digest or "", self.page or 0

    @property
    def short_name(self) -> str:
        """Its name without its folders, quoted for a message."""
        return quote(PurePath(self.name).name)

    @property
    def location(self) -> str:
        """Its path and page, spelled as the disk has them. One that has no file gives its name."""
        return with_page(self.path, self.page) if self.path else self.name

    def open(self, region: Any = None, name: str | None = None) -> MediaItem:
        """Return it as a request's item. `name` is for messages, in place of its own."""
        name = name or self.short_name
        given = self.in_memory() if self.in_memory else Path(on_disk(self.base, self.path))
        item = media_item(given, name)
        return replace(item, name=name, view=View.of(region, self.page or item.view.page))

    def is_unchanged(self) -> bool:
        """Whether its file still has its digest. The file is read only if it no longer has its stamp."""
        if self.in_memory:
            return True
        path = on_disk(self.base, self.path)
        return (self.stamp is not None and stamp_of(path) == self.stamp) or read_facts(path).digest == self.digest


class FileFacts(NamedTuple):
    stamp: str | None  # its size, times and inode: while they stay, so does the rest
    digest: str | None = None
    pages: int = 0
    is_document: bool = False


def on_disk(base: Path, path: str) -> str:
    """Return the whole path, with its accents spelled as the disk has them."""
    whole = os.path.join(base, path)  # noqa: PTH118 (a Path is slow)
    return whole if whole.isascii() else str(as_on_disk(Path(whole)))


def path_and_page(name: str, base: Path) -> tuple[str, int | None]:
    """Return the path and the page that a table's row names."""
    named = NAMED_PAGE.fullmatch(name)
    path, page = (named[1], int(named[2])) if named else (name, None)
    return path if os.path.lexists(base / path) else unescaped_name(path), page


def read_facts(path: str) -> FileFacts:
    """Read a file's digest and pages. One that changes meanwhile no longer has the stamp that is returned."""
    stamp = stamp_of(path, wait_for_tick=True)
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


def stamp_of(path: str, wait_for_tick: bool = False) -> str | None:
    """Return a file's size, times and inode as one string, or None if it is no regular file."""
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


def mostly_in(folder: Path, files: Sequence[tuple[str, str]]) -> bool:
    """Whether most of these paths lead from `folder` to a file with that digest. Only a sample is read."""
    sample = files[:: 1 + len(files) // SAMPLED_FILES]
    return 2 * sum(read_facts(on_disk(folder, path)).digest == digest for path, digest in sample) > len(sample)


def names_apart(names: Sequence[str]) -> list[str]:
    """Return the names with a second 1.jpg as "1 (2).jpg", as a browser would save it."""
    given = set(names)
    taken: dict[str, None] = {}
    for name in names:
        path, number = PurePosixPath(name), 1
        while name in taken or (number > 1 and name in given):
            number += 1
            name = str(path.parent / f"{path.stem} ({number}){path.suffix}")
        taken[name] = None
    return list(taken)


def check_can_be_read(picture: Picture, name: str | None = None) -> None:
    """Raise the InputError that says why a picture has no digest, if it still cannot be read."""
    item = picture.open(name=name)
    if picture.in_memory and item.kind == "image":
        read_picture(item, None)


def _digest_of_its_file(item: MediaItem, pixels: bytes) -> str | None:
    """Return the digest of the file that a PIL image was opened from, if it still has that file's pixels."""
    path = os.fsdecode(getattr(item.source, "filename", ""))
    with suppress(InputError):
        if path and read_picture(media_item(Path(path)), None).digest == pixels:
            return read_facts(path).digest
    return None
