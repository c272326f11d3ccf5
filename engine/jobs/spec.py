"""What a job's tab holds when Run is pressed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, TypeVar

from pydantic import BaseModel

from ..protocol import View

Kind = Literal["batch", "timeline", "evaluate"]


class File(BaseModel):
    """An upload as the browser remembers it. The name is for saying that it is gone."""

    id: str
    name: str
    region: tuple[int, int, int, int] | None = None
    page: int | None = None

    @property
    def view(self) -> View:
        return View.of(self.region, self.page)


@dataclass(frozen=True)
class NamedFile:
    name: str  # with its folders, if a folder was dropped
    path: Path


Named = TypeVar("Named", bound=NamedFile)


class JobSpec(BaseModel):
    kind: Kind
    files: list[File] = []
    labels: list[File] = []  # one at most, as is the video
    video: list[File] = []
    task: str = ""
    questions: str = ""
    region: str = ""
    every: str = ""  # the numbers are as typed
    start: str = ""
    end: str = ""
    target: str = ""
    fit: bool = False
    export: bool = False

    @property
    def uploads(self) -> list[File]:
        return [*self.labels, *self.video, *self.files]

    @property
    def view(self) -> View:
        return View.of(self.region)


def number_in(typed: str) -> float:
    """A number field gives a number or nothing."""
    try:
        return float(typed)
    except ValueError:
        return 0.0


def named_apart(uploads: Sequence[Named]) -> list[Named]:
    """A second 1.jpg becomes "1 (2).jpg", as a browser would save it."""
    given, taken, named = {upload.name for upload in uploads}, set(), []
    for upload in uploads:
        name, path, count = upload.name, PurePosixPath(upload.name), 1
        while name in taken or (count > 1 and name in given):
            count += 1
            name = str(path.parent / f"{path.stem} ({count}){path.suffix}")
        taken.add(name)
        named.append(replace(upload, name=name))
    return named
