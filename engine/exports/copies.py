"""Copies of files, or links to them, in one folder, each with its sidecars. Nothing that is there is overwritten."""

import filecmp
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..media.pictures import read_facts
from ..protocol.files import writing_to
from .sidecars import ENDINGS, folder_lock

NAME_BYTES = 255


class Destination:
    """Content that is there already is not placed again, so a run that was stopped can be repeated."""

    def __init__(self, folder: Path, as_links: bool) -> None:
        self.created: set[Path] = set()  # by this object, sidecars included
        self._folder, self._as_links = folder, as_links
        self._suffixes: dict[str, set[str]] = defaultdict(set)  # of the files that are there, by their stem
        self._unread: dict[int, list[Path]] = defaultdict(list)  # by size. They are read only if a match has that size
        self._by_digest: dict[str | None, Path] = {}
        self._tries: Counter[str] = Counter()  # of each name, so that a thousand files of one name do not start over
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for path in sorted(folder.iterdir(), reverse=True):
                self._note(path)

    def place(self, file: Path, digest: str | None, sidecars: Sequence[Path]) -> Path:
        """Returns where it is now."""
        endings = [sidecar.name.removeprefix(file.stem) for sidecar in sidecars]
        with writing_to(self._folder / file.name):
            target = self.holding(file, digest) or self._add(file, digest, endings)
            for sidecar in sidecars:
                beside = sidecar_beside(target, file, sidecar)
                if not os.path.lexists(beside):
                    with self._draft_of(sidecar) as draft:
                        self._put(draft, beside)
        return target

    def _add(self, file: Path, digest: str | None, endings: Sequence[str]) -> Path:
        with self._draft_of(file) as draft, folder_lock(self._folder):
            while not self._is_free(target := self._next_name(file, endings), file, endings):
                if placed := self.holding(file, digest):  # by another search, just now
                    return placed
            self._put(draft, target)
        self._by_digest[digest] = target
        return target

    @contextmanager
    def _draft_of(self, file: Path) -> Iterator[Path]:
        """Yield a copy or a link under a hidden name, so that a kill leaves no half picture."""
        draft = self._folder / f".{os.getpid()}.draft"
        draft.unlink(missing_ok=True)
        try:
            if self._as_links:
                draft.symlink_to(_path_from(self._folder, file))
            else:
                shutil.copy2(file, draft)
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _put(self, draft: Path, target: Path) -> None:
        draft.rename(target)
        self.created.add(target)
        self._suffixes[target.stem.casefold()].add(target.suffix)

    def _next_name(self, file: Path, endings: Sequence[str]) -> Path:
        """Return a free name. A second 1.jpg becomes "1 (2).jpg". A long name is cut to make room for that."""
        self._tries[file.name] += 1
        number = self._tries[file.name]
        stem, mark = file.stem, f" ({number})" if number > 1 else ""
        while any(len(os.fsencode(stem + mark + ending)) > NAME_BYTES for ending in (file.suffix, *endings)) and stem:
            stem = stem[:-1]
        return self._folder / f"{stem}{mark}{file.suffix}"

    def _is_free(self, target: Path, file: Path, endings: Sequence[str]) -> bool:
        """Whether the name is unused, and pairs no photo with another's sidecar. Twins may share a stem."""
        if os.path.lexists(target):
            self._note(target)
            return False
        short = self._suffixes[target.stem.casefold()]
        long = {file.suffix + suffix for suffix in self._suffixes[target.name.casefold()]}
        brings_short = any(ending.lower() in ENDINGS for ending in endings)
        rivals = [one for one in (*short, *long) if brings_short or one.lower().endswith(ENDINGS)]
        return all(are_same(target.with_name(target.stem + one), file.with_name(file.stem + one)) for one in rivals)

    def _note(self, path: Path) -> None:
        if path.suffix not in self._suffixes[path.stem.casefold()]:
            self._suffixes[path.stem.casefold()].add(path.suffix)
            with suppress(OSError):
                if path.is_symlink() == self._as_links and not path.name.endswith(".draft"):
                    self._unread[path.stat().st_size].append(path)

    def holding(self, file: Path, digest: str | None) -> Path | None:
        """Return the copy or link that has this file's content, if there is one."""
        unread = self._unread[file.stat().st_size]
        while unread and digest not in self._by_digest:
            path = unread.pop()
            self._by_digest.setdefault(read_facts(str(path)).digest, path)
        return self._by_digest.get(digest)


def sidecar_beside(copy: Path, file: Path, sidecar: Path) -> Path:
    """Return where a file's sidecar belongs beside its copy, which may have another name."""
    start = copy.name if sidecar.stem == file.name else copy.stem
    return copy.with_name(start + sidecar.suffix)


def are_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other, shallow=False)
    return False


def _path_from(folder: Path, file: Path) -> str:
    """Return a link's target.

    It is relative, so that the link moves with the library, unless the two have no folder in common but the root.
    """
    start, end = folder.resolve(), file.parent.resolve() / file.name
    return os.path.relpath(end, start) if start.parts[:2] == end.parts[:2] else str(end)
