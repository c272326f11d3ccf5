"""`table`: ask the model whatever its rows are missing, and store each answer as it comes."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from ...media.pictures import Picture
from ...model import Model
from ...protocol import Asked, Failure, InputError, Request, Result
from ...read_ahead import BuildRequest
from ...render.words import WarningTally
from ...store.store import Store
from ..job import Job, Progress

PASSES = 3  # over files that keep changing while they are asked about
QUICK_SECONDS, HOLD_SECONDS = 0.01, 0.5  # outcomes that come quicker than the disk takes them are stored together


class Rows(ABC):
    """The rows of a table: a spreadsheet's, a folder's on the page, or those that Python was given."""

    store: Store
    total = 0
    left = 0  # that wait for the model

    @abstractmethod
    def read(self, model: Model) -> Iterator[Progress]:
        """Find what each row's picture is, and which answers are missing."""

    @abstractmethod
    def requests(self) -> Iterator[tuple[Any, BuildRequest]]:
        """Yield a request for each picture with missing answers, and a tag by which its outcome is saved."""

    @abstractmethod
    def is_current(self, tag: Any, outcome: Result | Failure) -> bool:
        """Whether the outcome is about the picture that was meant, whose file may have changed meanwhile."""

    @abstractmethod
    def save(self, tag: Any, outcome: Result | Failure) -> int:
        """Keep an outcome, and return how many rows it completes."""

    def read_again(self) -> Generator[Progress, None, bool]:
        """Follow the files that changed during a pass. Returns whether there were any."""
        yield from ()
        return False

    def checkpoint(self) -> None:
        """Show the answers so far to whoever reads the rows from outside. It is called after each save."""

    def finish(self) -> Iterator[Progress]:
        """Write out all that was saved, also after a failure."""
        return iter(())


@dataclass
class TableSummary:
    """What one run did, in rows."""

    answered: int = 0
    failed: int = 0
    first_error: Failure | None = None
    dtype: str = ""  # of the first new answer
    warnings: WarningTally = field(default_factory=WarningTally)


def request_about(picture: Picture, asked: Asked) -> Request:
    """Return a row's request. It asks for the picture's features too, so that teaching needs no second look."""
    return asked.about(picture.open()).with_options(with_features=True)


def table(model: Model, rows: Rows) -> "TableRun":
    """Return a job that answers every question about every row. Copies of a picture are asked about once."""
    return TableRun(model.pinned(), rows)


class TableRun(Job[TableSummary]):
    def __init__(self, model: Model, rows: Rows) -> None:
        self._model = model
        self._rows = rows
        self._summary = TableSummary()
        self._done = 0

    def steps(self) -> Generator[Progress]:
        rows = self._rows
        yield from rows.read(self._model)
        try:
            for _ in range(PASSES):
                self._done = rows.total - rows.left
                yield Progress(self._done, rows.total)
                if rows.left:
                    yield from self._one_pass()
                if not (yield from rows.read_again()):
                    break
        except BaseException:
            with suppress(InputError):
                deque(rows.finish(), maxlen=0)
            raise
        yield from rows.finish()

    def result(self) -> TableSummary:
        return self._summary

    def _one_pass(self) -> Iterator[Progress]:
        held: list[tuple[Any, Result | Failure]] = []
        saved_at = last = -HOLD_SECONDS
        try:
            with closing(self._model.answer_each(self._rows.requests())) as outcomes:
                for tag, outcome in outcomes:
                    if self._rows.is_current(tag, outcome):
                        held.append((tag, outcome))
                    if time.monotonic() > min(last + QUICK_SECONDS, saved_at + HOLD_SECONDS):
                        yield from self._report(self._save(held))
                        saved_at = time.monotonic()
                    last = time.monotonic()
        finally:
            saved = self._save(held)
        yield from self._report(saved)

    def _save(self, held: list[tuple[Any, Result | Failure]]) -> list[int]:
        """Store the held outcomes in one transaction, and empty the list. Returns how many rows each completed."""
        outcomes = list(held)
        held.clear()
        with self._rows.store.cache.transaction():
            counts = [self._rows.save(tag, outcome) for tag, outcome in outcomes]
        summary = self._summary
        for (_, outcome), rows in zip(outcomes, counts, strict=True):
            if isinstance(outcome, Result):
                summary.answered += rows
                summary.dtype = summary.dtype or outcome.jevlens.dtype
                summary.warnings.add(outcome.warnings)
            else:
                summary.failed += rows
                summary.first_error = summary.first_error or outcome
        return counts

    def _report(self, counts: Sequence[int]) -> Iterator[Progress]:
        for rows in counts:
            self._done += rows
            self._rows.checkpoint()
            yield Progress(self._done, self._rows.total)
