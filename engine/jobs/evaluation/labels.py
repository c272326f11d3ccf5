"""Labels, whichever file they came from, and finding the pictures that they name."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, Protocol

from ...media.folders import media_in
from ...media.sources import is_media
from ...protocol import Answer, InputError, Message, Question, quote
from ...protocol.attachments import local_file
from ...protocol.files import unescaped_name
from ...protocol.views import split_page, with_page
from ..asking import Build
from ..batch.batch import Batch
from ..batch.files import Files

# In a batch's result, a choice may be nobody's but the model's, and a mark may confirm a level that has no name there.
Origin = Literal["typed", "unmarked choice", "whichever level"]
UNTOUCHED = Message(
    "Nobody has labelled this batch result, so it would grade the model by its own answers. Put an x under "
    '"checked" in each row that you have looked at, and write the right answer over any that is wrong.'
)


@dataclass(frozen=True)
class Label:
    question: Question
    target: tuple[float, ...]  # for each option; they sum to one
    about: Mapping[str, Any] = field(default_factory=dict)  # a row's own id, source and the like
    origin: Origin = field(default="typed", compare=False)

    @classmethod
    def of(cls, question: Question, option: int) -> "Label":
        return cls(question, tuple(float(number == option) for number in range(len(question.options))))

    def target_given(self, answer: Answer) -> tuple[float, ...]:
        return Label.of(self.question, answer.likeliest).target if self.origin == "whichever level" else self.target


@dataclass(frozen=True)
class Case:
    """One state and its labels, which share a prefix. The request names its questions 0, 1, ... in their order."""

    picture: str  # all cases of one picture are held out together
    labels: Sequence[Label]
    build: Build
    task: str = ""
    region: str = ""
    digest: str | None = None  # of its file, where a table's id says


@dataclass(frozen=True)
class Labels:
    cases: Sequence[Case]
    warnings: Sequence[Message] = ()
    is_unmarked_batch: bool = False
    batch: Batch | None = None  # that they come from


class Find(Protocol):
    def __call__(self, name: str, /) -> Path: ...

    def in_table(self, batch: Batch) -> Callable[[str, str | None], Path]: ...


def not_the_picture(name: str) -> InputError:
    return InputError("The picture that was labelled as {name} is gone, or has been changed.", quote(name))


class Finder:
    """Looks in each folder in turn, also for a path that was written on Windows, or is not UTF-8."""

    def __init__(self, *folders: Path, is_root: bool = False) -> None:
        self._folders, self._is_root = folders, is_root

    @classmethod
    def for_labels(cls, labels: Path, root: Path | None) -> "Finder":
        return cls(root, is_root=True) if root else cls(labels.parent, Path())

    def __call__(self, name: str) -> Path:
        file, page = split_page(name)
        spellings = [(name, None), (file, page), (file.replace("\\", "/"), page), (unescaped_name(file), page)]
        places = [(local_file(spelling, folder), number) for folder in self._folders for spelling, number in spellings]
        path, page = next((place for place in places if os.path.exists(place[0])), places[1])  # noqa: PTH110
        return Path(with_page(str(path), page))

    def in_table(self, batch: Batch) -> Callable[[str, str | None], Path]:
        """Finds a file by its name, from where the batch was first run, and by its digest if that is another file."""
        by_name = self if self._is_root else Finder(batch.base, *self._folders)
        files, folders = Files(batch.store, batch.base), [batch.base / folder for folder in batch.spec.folders]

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
