"""The pictures of a search, numbered by content, so that copies are indexed and asked about once."""

from collections.abc import Iterable
from functools import partial

from ...media.pictures import Content, Picture, check_can_be_read
from ...protocol import Message, attempt, message_of, quote
from ...store.files import FileIndex

THE_FILE = Message("the file")
CHANGED = Message("It is gone, or changed during the search.")


class Candidates:
    def __init__(self, files: FileIndex, found: Iterable[Picture]) -> None:
        self._files = files
        self.numbers: dict[Content, int] = {}
        self.copies: list[list[Picture]] = []
        self.left_out: set[int] = set()
        self.failures: list[str] = []  # one for each file or page that is left out
        self.count = 0  # of files and pages, copies and failures included
        for picture in found:
            self.count += 1
            if picture.digest is None:
                error = attempt(partial(check_can_be_read, picture, THE_FILE))
                self.failures.append(_left_out(picture, message_of(error) if error else CHANGED))
                continue
            number = self.numbers.setdefault(picture.content, len(self.copies))
            if number == len(self.copies):
                self.copies.append([])
            self.copies[number].append(picture)
        self.contents = list(self.numbers)

    def __len__(self) -> int:
        return len(self.copies)

    def first(self, number: int) -> Picture:
        """Return the copy that stands for all of them."""
        return self.copies[number][0]

    def is_still_there(self, number: int, read_again: bool = False) -> bool:
        """Whether what was just read from its file was this picture. If not, its next copy takes that file's place."""
        if self._files.is_current(self.first(number), read_again):
            return True
        self._drop(number, self.first(number))
        return False

    def drop_changed(self, number: int) -> None:
        """Leave out each of its files that is gone, or is now another picture."""
        for picture in list(self.copies[number]):
            if not picture.is_unchanged():
                self._drop(number, picture)

    def leave_out(self, number: int, cause: str) -> None:
        if number not in self.left_out:
            self.left_out.add(number)
            self.failures += [_left_out(picture, cause) for picture in self.copies[number]]

    def _drop(self, number: int, picture: Picture) -> None:
        if len(self.copies[number]) == 1:
            self.leave_out(number, CHANGED)
        else:
            self.copies[number].remove(picture)
            self.failures.append(_left_out(picture, CHANGED))


def _left_out(picture: Picture, cause: str) -> Message:
    return Message("{name} is left out. {cause}", quote(picture.name, 200), cause)
