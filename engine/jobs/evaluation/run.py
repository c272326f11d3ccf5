"""`evaluate`: ask about every labelled picture, and grade the answers."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ...model import Model
from ...protocol import Failure, InputError, ModelError, Request, Result
from ...store import jobs
from ...store.database import Database
from ...store.lessons import Lesson, Lessons, plain_answer
from ...store.packing import pack_outcome, unpack_outcome
from ..job import Job, Progress
from .case import Case
from .cases import LabelSet
from .report import Grading

LessonsFor = Callable[[Case], Sequence[Lesson]]


class OutcomeLog:
    """The outcome of each case so far. With a store's job it outlasts the process."""

    def __init__(self, db: Database | None = None, job: str = "") -> None:
        self._db = db
        self._job = job
        self._lock = threading.Lock()
        self._outcomes: list[Result | Failure] = []
        self._last = 0

    def read(self) -> list[Result | Failure]:
        """Return the outcomes in the order of the cases. Only those that are new since the last call are parsed."""
        with self._lock:
            for last, number, packed in jobs.outcomes_after(self._db, self._job, self._last) if self._db else ():
                self._outcomes[number : number + 1] = [unpack_outcome(packed)]
                self._last = last
            return list(self._outcomes)

    def keep(self, number: int, outcome: Result | Failure) -> None:
        if self._db:
            jobs.keep_outcome(self._db, self._job, number, pack_outcome(outcome))
        else:
            self._outcomes[number : number + 1] = [outcome]


class Evaluated(NamedTuple):
    report: dict[str, Any]
    grading: Grading


def evaluate(
    model: Model,
    label_set: LabelSet,
    target: float = 0.95,
    fit: bool = False,
    log: OutcomeLog | None = None,
    lessons_for: LessonsFor = lambda _: (),
) -> "Evaluation":
    """Return a job that measures the model against labels, and finds a threshold that gives the `target` accuracy.

    It goes on from the outcomes in `log`. `lessons_for` gives the lessons that replace the model's own."""
    if not 0 < target < 1:
        raise InputError("The target accuracy lies between 0 and 1, such as 0.95, and is not {target:g}.", target)
    return Evaluation(model.pinned(), label_set, target, fit, log or OutcomeLog(), lessons_for)


@dataclass(eq=False)
class Evaluation(Job[Evaluated]):
    model: Model
    label_set: LabelSet
    target: float
    fit: bool
    log: OutcomeLog
    lessons_for: LessonsFor

    def steps(self) -> Generator[Progress]:
        cases, known = self.label_set.cases, self.log.read()
        self.model.identity()
        yield Progress(len(known), len(cases))
        to_retry = [number for number, outcome in enumerate(known) if isinstance(outcome, ModelError)]
        requests = (
            (number, partial(self._request, cases[number])) for number in [*to_retry, *range(len(known), len(cases))]
        )
        with closing(self.model.answer_each(requests)) as outcomes:
            for number, outcome in outcomes:
                self.log.keep(number, self._taught(cases[number], outcome) if isinstance(outcome, Result) else outcome)
                yield Progress(max(len(known), number + 1), len(cases))

    def result(self) -> Evaluated:
        grading = Grading.of(self.label_set, self.log.read())
        return Evaluated(grading.report(self.model.identity(), self.target, self.fit), grading)

    def _request(self, case: Case) -> Request:
        return case.build().with_options(with_features=bool(self.lessons_for(case)))

    def _taught(self, case: Case, result: Result) -> Result:
        if not result.features:
            return result
        lessons = Lessons.for_model(self.model.identity(), list(self.lessons_for(case)))
        plain = {
            name: plain_answer(result, name) for name, one in result.answers.items() if lessons.lesson_for(one.question)
        }
        result = result.model_copy(update={"answers": result.answers | plain})
        return lessons.applied(result, dict.fromkeys(plain, result.features))
