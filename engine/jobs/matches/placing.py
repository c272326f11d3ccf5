"""Copies of files, or links to them, in one folder. Nothing that is there is overwritten."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from ...protocol.files import writing_to


class Destination:
    """Placing the same files again adds nothing, so a run that was stopped can be repeated."""

    def __init__(self, folder: Path, as_links: bool) -> None:
        self._folder, self._as_links = folder, as_links
        self._taken: set[Path] = set()
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)

    def place(self, file: Path) -> None:
        with writing_to(self._folder / file.name):
            for target in self._names(file):
                if target not in self._taken and (self._holds(target, file) or self._create(target, file)):
                    return self._taken.add(target)

    def _names(self, file: Path) -> Iterator[Path]:
        """A second 1.jpg becomes "1 (2).jpg"."""
        yield self._folder / file.name
        yield from (self._folder / f"{file.stem} ({number}){file.suffix}" for number in count(2))

    def _holds(self, target: Path, file: Path) -> bool:
        if not target.is_file():
            return False
        if self._as_links:
            return target.samefile(file)
        return not target.is_symlink() and filecmp.cmp(target, file, shallow=False)

    def _create(self, target: Path, file: Path) -> bool:
        """False if the name is taken."""
        if os.path.lexists(target):
            return False
        with suppress(FileExistsError):
            if self._as_links:
                target.symlink_to(file.resolve())
            else:
                self._copy(file, target)
            return True
        return False

    def _copy(self, file: Path, target: Path) -> None:
        """Through a draft, so that a kill leaves no half picture."""
        draft = self._folder / f".{os.getpid()}.draft"
        try:
            shutil.copy2(file, draft)
            target.touch(exist_ok=False)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
