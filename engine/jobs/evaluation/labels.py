"""Labels, whichever file they came from, and finding the pictures that they name."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...protocol import Answer, InputError, Message, Question
from ...protocol.attachments import local_file
from ...protocol.files import unescaped_name
from ...protocol.views import split_page, with_page
from ..asking import Build
from ..batch.record import Record

# In a batch's result, a choice may be nobody's but the model's, and a mark may confirm a level that has no name there.
Origin = Literal["typed", "unmarked choice", "whichever level"]
Find = Callable[[str], Path]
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


@dataclass(frozen=True)
class Labels:
    cases: Sequence[Case]
    warnings: Sequence[Message] = ()
    is_unmarked_batch: bool = False


def finder_for(labels: Path, root: Path | None) -> Find:
    """Without a root: from where a batch was first run, then beside the labels, and then here."""
    if root:
        return finder(root)
    with suppress(InputError, OSError):
        return finder(Record(labels).base, labels.parent, Path())
    return finder(labels.parent, Path())


def finder(*folders: Path) -> Find:
    """Looks in each folder in turn, also for a path that was written on Windows, or is not UTF-8."""

    def find(name: str) -> Path:
        file, page = split_page(name)
        spellings = [(name, None), (file, page), (file.replace("\\", "/"), page), (unescaped_name(file), page)]
        places = [(local_file(spelling, folder), number) for folder in folders for spelling, number in spellings]
        path, page = next((place for place in places if os.path.exists(place[0])), places[1])  # noqa: PTH110
        return Path(with_page(str(path), page))

    return find
