"""Labels, whichever file they came from, and finding the pictures that they name."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...protocol import Message, Question
from ...protocol.attachments import local_file
from ...protocol.views import split_page, with_page
from ..asking import Build

Find = Callable[[str], Path]


@dataclass(frozen=True)
class Label:
    question: Question
    target: tuple[float, ...]  # for each option; they sum to one
    about: Mapping[str, Any] = field(default_factory=dict)  # a row's own id, source and the like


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


def finder(*folders: Path) -> Find:
    """Looks in each folder in turn, also for a path that was written on Windows."""

    def find(name: str) -> Path:
        file, page = split_page(name)
        spellings = [(name, None), (file, page), (file.replace("\\", "/"), page)]
        places = [(local_file(spelling, folder), number) for folder in folders for spelling, number in spellings]
        path, page = next((place for place in places if os.path.exists(place[0])), places[1])  # noqa: PTH110
        return Path(with_page(str(path), page))

    return find
