"""What a job is given to look at: files, the media in folders, and pictures in memory."""

import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..media.folders import cloud_note, media_in
from ..media.pictures import Picture
from ..media.sources import Given
from ..protocol import InputError, Message, Pages, joined, quote
from ..protocol.attachments import as_on_disk
from ..protocol.files import JSON_LINES
from ..protocol.views import split_page
from ..store.files import FileIndex
from .job import READING, Progress

STEP_SECONDS = 0.1  # between reports while files are read


def check_are_there(given: Sequence[str], start: Path = Path(), may_be_missing: bool = False) -> None:
    """Raise an InputError if a file or folder is missing, or with `may_be_missing`, if all of them are."""
    missing = (name for name in given if not os.path.lexists(as_on_disk(Path(split_page(str(start / name))[0]))))
    first = next(missing, None)
    if first is not None and not (may_be_missing and 1 + sum(1 for _ in missing) < len(given)):
        raise InputError("There is no file or folder {name}.", quote(first, 200))


@dataclass(frozen=True)
class Inputs:
    """Only names are held, each from the base of `index`. A file is opened when its turn comes."""

    index: FileIndex
    files: Sequence[str] = ()
    titles: Mapping[str, str] = field(default_factory=dict)  # of files that are shown under another name
    in_memory: Mapping[int, Callable[[], Given]] = field(default_factory=dict)  # by place: the `files` that are none
    pages: str | None = None
    one_each: bool = False  # a PDF is one picture, and not one for each page
    folders: Sequence[str] = ()  # that were searched
    unreadable: Sequence[str] = ()  # folders in those
    lists: Sequence[Path] = ()  # files of requests
    undownloaded: int = 0  # how many of the folders' files are only in the cloud

    @classmethod
    def gather(
        cls,
        index: FileIndex,
        given: Sequence[str],
        pages: str | None = None,
        is_wanted: Callable[[Path], bool] = lambda _: True,
        may_be_missing: bool = False,
    ) -> "Inputs":
        """List the files and folders that were given. `is_wanted` chooses among a folder's media.

        With `may_be_missing`, a file that is not there gets its own error later, unless none is there."""
        start = Path() if index.base == Path.cwd().resolve() else index.base  # so that messages name what was typed
        check_are_there(given, start, may_be_missing)
        files: list[str] = []
        folders: list[str] = []
        lists: list[Path] = []
        unreadable: list[Path] = []
        in_cloud: list[Path] = []
        for name in dict.fromkeys(given):
            path = start / name
            if path.is_dir():
                folders.append(name)
                found = media_in(str(path), unreadable, lambda file: is_wanted(file) and index.is_media(file), in_cloud)
                is_as_given = os.path.isabs(name) or start == Path()  # noqa: PTH117
                files += (str(file if is_as_given else file.relative_to(start)) for file in found)
            elif name.lower().endswith(JSON_LINES):
                lists += [] if path in lists else [path]
            else:
                files.append(name)
        closed = [str(one.absolute()) for one in unreadable]
        return cls(
            index, files, pages=pages, folders=folders, unreadable=closed, lists=lists, undownloaded=len(in_cloud)
        )

    @classmethod
    def of_uploads(cls, index: FileIndex, uploads: Sequence[Picture]) -> "Inputs":
        """Return inputs for files that lie under the base, and are shown by their own names."""
        titles = {str(Path(one.path).resolve().relative_to(index.base)): one.name for one in uploads}
        return cls(index, list(titles), titles)

    def check_has_pictures(self) -> None:
        if self.lists:
            raise InputError("A table is searched on its own, so give {name} alone.", quote(self.lists[0].name))
        if not self.files and self.folders:
            none = Message("There are no pictures in {given}.", quote(", ".join(self.folders), 200))
            raise InputError(joined([none, cloud_note(self.undownloaded) if self.undownloaded else ""]))

    def without_repeats(self) -> "Inputs":
        """Return the inputs with each file once, however often and in whatever spelling it was given."""
        if self.in_memory:
            return self
        return replace(self, files=list({self.index.key(file): file for file in self.files}.values()))

    def read(self) -> Generator[Progress, None, list[Picture]]:
        """Find what each file holds, and return the pictures in order."""
        pages = None if self.pages is None else Pages.parse(self.pages)
        found: list[Picture] = []
        due = time.monotonic() + STEP_SECONDS
        try:
            for place, file in enumerate(self.files):
                if place in self.in_memory:
                    found.append(Picture.from_memory(file, self.in_memory[place]))
                elif self.one_each:
                    found.append(self.index.picture(file))
                else:
                    found += self.index.pictures(file, pages, self.titles.get(file))
                if time.monotonic() > due:
                    yield Progress(place + 1, len(self.files), READING)
                    due = time.monotonic() + STEP_SECONDS
        finally:
            self.index.save()
        return found

    def read_all(self) -> list[Picture]:
        """Return what `read` does, for a caller who shows no progress."""
        steps = self.read()
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return end.value
