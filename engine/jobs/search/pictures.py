"""The pictures of a search, numbered by content, so that copies are indexed and asked about once."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePath

from ...media.sources import media_item, open_source
from ...protocol import InputError, MediaItem, Message, View, message_of, quote
from ...store.vectors import Content
from ..batch.files import Files, Found

THE_FILE = Message("the file")
GONE = Message("It is gone, or changed during the search.")


class Pictures:
    def __init__(self, files: Files, found: Iterable[Found], undownloaded: int = 0) -> None:
        self._files = files
        self.undownloaded = undownloaded  # how many more files are only in the cloud
        self.numbers: dict[Content, int] = {}
        self.copies: list[list[Found]] = []
        self.left_out: set[int] = set()
        self.failures: list[str] = []  # one for each file or page that is left out
        self.count = 0  # of files and pages, copies and failures included
        for one in found:
            self.count += 1
            if one.digest is None:
                self.failures.append(self._why_unread(one))
                continue
            number = self.numbers.setdefault((one.digest, one.page or 0), len(self.copies))
            if number == len(self.copies):
                self.copies.append([])
            self.copies[number].append(one)
        self.contents = list(self.numbers)

    def __len__(self) -> int:
        return len(self.copies)

    def name(self, number: int) -> str:
        """As messages name it."""
        return quote(PurePath(self.copies[number][0].name).name)

    def item(self, number: int, name: str | None = None) -> MediaItem:
        one = self.copies[number][0]
        item = media_item(Path(self._files.on_disk(one.path)), view=View(page=one.page))
        return replace(item, name=name or self.name(number))

    def is_still_there(self, number: int, read_again: bool = False) -> bool:
        """Whether what was just read from its file was this picture. If not, its next copy takes that file's place."""
        one = self.copies[number][0]
        if self._files.is_unchanged(one.path) and self._files.digest(one.path, read_again) == one.digest:
            return True
        self._drop(number, one)
        return False

    def drop_changed(self, number: int) -> None:
        """Leave out each of its files that is gone, or is now another picture."""
        for one in list(self.copies[number]):
            if self._files.digest(one.path) != one.digest:
                self._drop(number, one)

    def leave_out(self, number: int, cause: str) -> None:
        if number not in self.left_out:
            self.left_out.add(number)
            self.failures += [_left_out(one, cause) for one in self.copies[number]]

    def _drop(self, number: int, one: Found) -> None:
        if len(self.copies[number]) == 1:
            self.leave_out(number, GONE)
        else:
            self.copies[number].remove(one)
            self.failures.append(_left_out(one, GONE))

    def _why_unread(self, one: Found) -> str:
        try:
            open_source(Path(self._files.on_disk(one.path)), THE_FILE).close()
        except InputError as error:
            return _left_out(one, message_of(error))
        return _left_out(one, GONE)


def _left_out(one: Found, cause: str) -> Message:
    return Message("{name} is left out. {cause}", quote(one.name, 200), cause)
