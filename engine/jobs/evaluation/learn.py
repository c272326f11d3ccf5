"""`learn`: fit a lesson for each question of a label file."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ...learning.teaching import Example, Teaching, teach
from ...media.pictures import path_and_page
from ...model import Model
from ...protocol import Failure, InputError, Message, Request, Result, quote
from ...render.words import one_of_each
from ...sheets.rows import StoredTable
from ...store.lessons import NO_FEATURES, Lessons
from ..job import Job, Progress
from .case import Case
from .cases import LabelSet
from .report import Grading


class Learned(NamedTuple):
    outcomes: Sequence[Teaching]
    lessons: Lessons  # those that were kept
    warnings: Sequence[str]


def learn(model: Model, label_set: LabelSet, tiles: bool = True) -> "Learning":
    """Return a job that teaches from the labels. What a batch's store has of their pictures is not asked again."""
    model = model.pinned()
    if not model.abilities.features:
        raise InputError(NO_FEATURES)
    return Learning(model, label_set, tiles)


class Learning(Job[Learned]):
    def __init__(self, model: Model, label_set: LabelSet, tiles: bool) -> None:
        self._model = model
        self._label_set = label_set
        table = label_set.table
        self._identity = table.spec.model if table else {}
        self._outcomes: dict[int, Result | Failure] = {}  # by the cases' places
        if table and (tiles or not table.spec.tiles):
            stored = (_stored_result(table, case) for case in label_set.cases)
            self._outcomes = {number: result for number, result in enumerate(stored) if result is not None}

    def steps(self) -> Generator[Progress]:
        cases = self._label_set.cases
        if len(self._outcomes) == len(cases) and not self._model.may_differ(self._identity):
            return
        identity = self._model.identity()
        if not self._identity or not self._identity.items() <= identity.items():
            self._identity = identity
            self._outcomes = {}
        yield Progress(len(self._outcomes), len(cases))
        requests = [
            (number, partial(_with_features, case)) for number, case in enumerate(cases) if number not in self._outcomes
        ]
        with closing(self._model.answer_each(requests)) as outcomes:
            for number, outcome in outcomes:
                self._outcomes[number] = outcome
                yield Progress(len(self._outcomes), len(cases))

    def result(self) -> Learned:
        grading = Grading(self._label_set)
        examples = []
        warnings = list(self._label_set.warnings)
        for number, outcome in sorted(self._outcomes.items()):
            case = self._label_set.cases[number]
            grading.add(case, outcome)
            if isinstance(outcome, Exception) or outcome.features is None:
                cause = outcome if isinstance(outcome, Exception) else Message("A lesson is about one picture.")
                warnings.append(Message("The labels of {name} were left out. {error}", quote(case.picture), cause))
                continue
            for (name, answer), label in zip(outcome.answers.items(), case.labels, strict=True):
                target = label.given(answer)
                examples.append(Example.of(outcome, name, target.index(max(target))))
        if not examples:
            raise InputError("No label could be used. {error}", warnings[-1])
        warnings = [*grading.doubts(), *warnings]
        outcomes = teach(examples)
        kept = Lessons.for_model(self._identity, [one.lesson for one in outcomes if one.lesson])
        return Learned(outcomes, kept, one_of_each(warnings))


def _with_features(case: Case) -> Request:
    return case.build().with_options(with_features=True)


def _stored_result(table: StoredTable, case: Case) -> Result | None:
    """Return a case's answers and features from the table's store, if that has them whole."""
    if not case.digest or case.task != table.spec.task:
        return None
    setup = table.setup._replace(region=case.region)
    _, page = path_and_page(case.picture, table.base)
    (facts,) = table.store.read(setup, [(case.digest, page or 0)], with_features=True)
    stored = [facts.answers.get(setup.question_key(label.question)) for label in case.labels]
    whole = {str(i): one.as_answer(case.labels[i].question) for i, one in enumerate(stored) if one and one.is_whole}
    if not (facts.features and facts.reply and len(whole) == len(stored)):
        return None
    details = facts.reply.details
    return Result(
        **{**details, "answers": whole, "jevlens": details["jevlens"] | {"warnings": ()}}, features=facts.features
    )
