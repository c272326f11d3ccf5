"""Finding the picture that a label names: on the disk, or among a browser's uploads."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Protocol
from unicodedata import normalize

from ...media.folders import media_in
from ...media.pictures import read_facts
from ...media.sources import is_media
from ...protocol import InputError, quote
from ...protocol.attachments import local_file
from ...protocol.files import unescaped_name
from ...protocol.views import split_page, with_page
from ...sheets.rows import StoredTable
from ...store.files import FileIndex


class Finder(Protocol):
    def __call__(self, name: str, /) -> Path: ...

    def in_table(self, table: StoredTable) -> Callable[[str, str | None], Path]: ...


def not_the_picture(name: str) -> InputError:
    return InputError("The picture that was labelled as {name} is gone, or has been changed.", quote(name))


class DiskFinder:
    """Looks in each folder in turn, also for a path that was written on Windows, or is not UTF-8."""

    def __init__(self, *folders: Path, is_root: bool = False) -> None:
        self._folders, self._is_root = folders, is_root

    @classmethod
    def for_labels(cls, labels: Path, root: Path | None) -> "DiskFinder":
        return cls(root, is_root=True) if root else cls(labels.parent, Path())

    def __call__(self, name: str) -> Path:
        file, page = split_page(name)
        spellings = [(name, None), (file, page), (file.replace("\\", "/"), page), (unescaped_name(file), page)]
        places = [(local_file(spelling, folder), number) for folder in self._folders for spelling, number in spellings]
        path, page = next((place for place in places if os.path.exists(place[0])), places[1])  # noqa: PTH110
        return Path(with_page(str(path), page))

    def in_table(self, table: StoredTable) -> Callable[[str, str | None], Path]:
        """Return what finds a table's file: by its name from the table's base, or else by its digest."""
        by_name = self if self._is_root else DiskFinder(table.base, *self._folders)
        files, folders = FileIndex(table.store, table.base), [table.base / folder for folder in table.spec.folders]

        @cache
        def by_digest(folder: Path, is_deep: bool) -> dict[str | None, Path]:
            with suppress(InputError, OSError):
                found = media_in(str(folder)) if is_deep else filter(is_media, folder.iterdir())
                return {files.digest(str(path.absolute())): path for path in found}
            return {}

        def find(name: str, digest: str | None) -> Path:
            path, page = split_page(str(by_name(name)))
            if digest in (None, files.digest(str(Path(path).absolute()))):
                return Path(with_page(path, page))
            for folder in (Path(path).parent, *(self._folders if self._is_root else folders)):
                if digest in (found := by_digest(folder, folder in folders or self._is_root)):
                    return Path(with_page(str(found[digest]), page))
            raise not_the_picture(name)

        return find


Parts = tuple[str, ...]


class UploadFinder:
    """Finds the upload that a path means, and never reads anything else on the server.

    A browser sends folders only when a folder is dropped, so paths are compared from their ends. Each path is claimed
    first, and an upload that two different paths claim is given to neither.
    """

    def __init__(self, uploads: Sequence[tuple[str, Path]]) -> None:
        self._by_name: dict[Parts, list[tuple[Parts, Path]]] = defaultdict(list)
        for name, upload in uploads:
            self._by_name[_parts(name)[-1:]].append((_parts(name), upload))
        self._claims: dict[Path, dict[Parts, int]] = defaultdict(dict)
        self.is_claiming = True

    def __call__(self, named: str) -> Path:
        named, page = split_page(named)
        wanted = _parts(named)
        scored = [(_shared_end(wanted, parts), upload) for parts, upload in self._by_name[wanted[-1:]]]
        if not scored:
            raise InputError("{name} is not among the pictures that you chose.", quote(named))
        best = max(score for score, _ in scored)
        upload, *rivals = [upload for score, upload in scored if score == best]
        claims = self._claims[upload]
        claims[wanted] = best
        is_contested = any(score >= best for other, score in claims.items() if other != wanted)
        if not self.is_claiming and (rivals or is_contested):
            raise InputError(
                "Several pictures are named {name}. Drop the folder that holds them, so that their paths come too.",
                quote(wanted[-1]),
            )
        return Path(with_page(str(upload), page))

    def in_table(self, table: StoredTable) -> Callable[[str, str | None], Path]:
        """Return what finds a table's file by its digest, whatever the upload is called."""
        by_digest = {read_facts(str(path)).digest: path for named in self._by_name.values() for _, path in named}

        def find(name: str, digest: str | None) -> Path:
            if digest is None:
                return self(name)
            if digest not in by_digest:
                self(name)  # which says if no upload has that name
                raise not_the_picture(name)
            return Path(with_page(str(by_digest[digest]), split_page(name)[1]))

        return find


def _parts(path: str) -> Parts:
    return PureWindowsPath(normalize("NFC", path)).parts  # which knows both separators


def _shared_end(one: Parts, other: Parts) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
