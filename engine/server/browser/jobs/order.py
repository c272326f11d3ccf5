"""What a job's tab holds when Run is pressed, and what every kind of job does with that."""

from collections.abc import Iterator
from typing import Literal, Protocol

from pydantic import BaseModel

from ....jobs.asking import Build
from ....protocol import View
from ..form import File

Kind = Literal["batch", "timeline", "evaluate"]


class Order(BaseModel):
    kind: Kind
    files: list[File] = []
    labels: list[File] = []  # one at most, as is the video
    video: list[File] = []
    task: str = ""
    questions: str = ""
    region: str = ""
    every: str = ""  # the numbers are as typed
    target: str = ""
    fit: bool = False
    export: bool = False

    @property
    def uploads(self) -> list[File]:
        return [*self.labels, *self.video, *self.files]

    @property
    def view(self) -> View:
        return View.of(self.region)


class Work(Protocol):
    """Making one checks the order."""

    total: int
    survives_failures: bool  # whether a request that fails is a step like any other

    def requests(self, start: int) -> Iterator[Build]: ...

    def thumbnail(self, number: int) -> str | None: ...


def number_in(typed: str) -> float:
    """A number field gives a number or nothing."""
    try:
        return float(typed)
    except ValueError:
        return 0.0
