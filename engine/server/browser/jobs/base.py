"""`PageJob`: what the runner and the routes need of a job of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from ....jobs.job import Progress
from ....model import Model
from ....protocol import InputError, Message
from ....protocol.questions import Doubt
from ....store.store import Store
from ..form import doubts_in
from .spec import JobSpec

FileContent = bytes | Iterator[bytes]  # a large file comes in pieces
NO_JOB = Message("This job is no longer on the server.")


class RowQuery(BaseModel):
    """Which of a table's rows the page shows, and how."""

    question: str = ""  # its name, or nothing for every row
    name: str = Field(default="", max_length=500)  # a part of the file's
    test: str = Field(default="above", pattern=r"^(above|below|\d{1,3})$")  # or an option's number
    bound: float = 0.5
    gallery: bool = False
    column: int | None = Field(default=None, ge=0)  # to sort by: the name, the least certain, and then the questions
    sign: int = 1
    start: int = Field(default=0, ge=0)
    part: Literal["matches", "unsure", "others"] = "matches"  # of a search


class StoredJob(NamedTuple):
    """A browser's job as it is stored."""

    store: Store
    id: str
    root: Path  # the browser's folder
    spec: JobSpec
    identity: dict[str, Any]  # this and the rotations are those of the server that made the job
    debias: int


class Drawn(NamedTuple):
    results: str  # HTML
    tools: str = ""  # the HTML of the controls above them
    file_names: Sequence[str] = ()


class PageJob(ABC):
    @abstractmethod
    def steps(self, model: Model) -> Generator[Progress]:
        """Run the job's function with this visitor's share of the model."""

    @abstractmethod
    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        """Return the results so far, from the store."""

    @abstractmethod
    def file(self, name: str, language: str, query: RowQuery) -> FileContent | None:
        """Return a download, or None if there is none of that name."""

    def prepare(self, model: Model) -> int:
        """Store what a new job needs before it runs, and return how many steps it has."""
        return 0

    def lesson_digests(self) -> list[str]:
        """Return the lessons that its stored results depend on. With others, it is another job."""
        return []

    def frame(self, second: float, step: int, language: str) -> str:
        """Return the HTML of a video's frame with its answers, if it has a video."""
        return ""

    def with_rows(self) -> "PageJob":
        """Return this job if it has rows that can be labelled, and raise an InputError if not."""
        raise InputError(NO_JOB)

    def typed_doubts(self, spec: JobSpec) -> list[Doubt]:
        return doubts_in(spec.questions)
