"""The rows that Python was given. Only their answers and labels are stored, by picture and question."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from ...learning.teaching import Example, Teaching, examples_in, stored_examples, teach
from ...media.pictures import Content, Picture, check_can_be_read
from ...model import Model
from ...protocol import Asked, Failure, InputError, Message, Result, attempt, message_of
from ...protocol.doubts import doubts_about
from ...protocol.options import chosen_option, option_named
from ...read_ahead import BuildRequest
from ...store.facts import Column, Known, Setup, renamed
from ...store.jobs import AT_ONCE
from ...store.lessons import NO_FEATURES, Lessons
from ...store.store import Store
from ..inputs import Inputs
from ..job import READING, Progress
from .filling import Template
from .run import Rows, request_about, table

ROWS_TOGETHER = 16  # that share a picture and differ in their questions, in one request
CHANGED = Message("The file changed while it was being asked about. Ask again.")


class Asking(NamedTuple):
    """One request, and the rows that wait for it."""

    rows: Sequence[int]
    picture: Picture
    setup: Setup
    columns: Sequence[Column]


class GivenRows(Rows):
    """A row is known by its position. An error is kept only in memory, so the next call tries that row again."""

    def __init__(self, store: Store, inputs: Inputs, template: Template) -> None:
        template.asked.check()
        self.store = store
        self.template = template
        self.pictures: list[Picture] = []
        self.errors: dict[int, str] = {}
        self._inputs = inputs
        self._setup: Setup | None = None  # this and the next are of the questions before they are filled in
        self._columns: list[Column] = []
        self._lessons: Lessons | None = None
        self._to_teach = False
        self._waiting: dict[tuple[Content, int], list[int]] = {}  # by picture and setup

    # Running

    def read(self, model: Model) -> Iterator[Progress]:
        if self._setup is None:
            yield from self._read_pictures(model)
        questions = self.template.asked.questions.items()
        self._columns = [self.store.column(self._base, *named, self._lessons) for named in questions]
        self._waiting = defaultdict(list)
        for row, setup, known in self._known(range(len(self.pictures))):
            if row not in self.errors and self._missing(known):
                self._waiting[self.pictures[row].content, setup.key].append(row)
        self.total = len(self.pictures)
        self.left = sum(map(len, self._waiting.values()))

    def requests(self) -> Iterator[tuple[Asking, BuildRequest]]:
        for copies in self._waiting.values():
            step = ROWS_TOGETHER if self.template.varying else len(copies)
            for start in range(0, len(copies), step):
                rows = copies[start : start + step]
                found = list(self._known(rows if self.template.varying else rows[:1]))
                setup = found[0][1]
                missing = {column.key: column for _, _, known in found for column in self._missing(known)}
                if missing:
                    asking = Asking(rows, self.pictures[rows[0]], setup, _named_apart(list(missing.values())))
                    questions = {column.name: column.question for column in asking.columns}
                    asked = replace(self.template.asked, task=setup.task, questions=questions)
                    yield asking, partial(request_about, asking.picture, asked)

    def is_current(self, asking: Asking, outcome: Result | Failure) -> bool:
        if self._inputs.index.is_current(asking.picture):
            return True
        self.errors |= dict.fromkeys(asking.rows, CHANGED)
        return False

    def save(self, asking: Asking, outcome: Result | Failure) -> int:
        if isinstance(outcome, Result):
            self.store.save(asking.setup, asking.picture, asking.columns, outcome)
        else:
            for row in asking.rows:
                self.errors[row] = renamed(
                    message_of(outcome), asking.picture.short_name, self.pictures[row].short_name
                )
        return len(asking.rows)

    # Reading, labelling and teaching

    def known(self, rows: Sequence[int]) -> Iterator[Known | None]:
        """Yield what the store has now for each row, or None for one that could not be asked."""
        for start in range(0, len(rows), AT_ONCE):
            some = rows[start : start + AT_ONCE]
            found = {row: known for row, _, known in self._known(some)}
            yield from map(found.get, some)

    def label(self, row: int, name: str, answer: object) -> None:
        """Keep a row's answer to the question of that name. None takes its label back."""
        asked = self._asked(row)
        if asked is None:
            raise InputError("Row {row} cannot be labelled. {error}", row, self.errors[row])
        question = asked.questions[name]
        option = None if answer is None else chosen_option(answer, question)
        self.store.label(self.pictures[row], asked.task, self._base.region, question, option)

    def ask_for_teaching(self, model: Model) -> None:
        """Ask only for what the labelled rows lack for a lesson."""
        self._to_teach = True
        try:
            table(model, self).run()
        finally:
            self._to_teach = False

    def teach(self, model: Model) -> dict[str, Teaching]:
        """Fit a lesson for each question that has labels, and return the outcomes by the questions' names."""
        if not model.abilities.features:
            raise InputError(NO_FEATURES)
        self.ask_for_teaching(model)
        outcomes = {}
        for column in self._columns:
            if examples := list(self._examples(column)):
                (taught,) = teach(examples)
                outcomes[column.name] = self._keep(column, taught)
            elif self._had_labels(column):
                taken_back = Teaching(column.question, Message("No lesson: its labels were taken back."))
                outcomes[column.name] = self._keep(column, taken_back)
        if not outcomes:
            raise InputError("There are no labels yet. Label some rows first.")
        return outcomes

    def was_label(self, row: int, name: str, answer: object) -> bool:
        """Whether this answer is the row's label for the question of that name, or has been."""
        asked = self._asked(row)
        return asked is not None and option_named(str(answer), asked.questions[name]) in self._ever_given(row, name)

    def _ever_given(self, row: int, name: str) -> set[int]:
        asked = self._asked(row)
        if asked is None:
            return set()
        return self.store.options_ever_given(self.pictures[row], asked.task, self._base.region, asked.questions[name])

    def _had_labels(self, column: Column) -> bool:
        """Whether a question was taught, and some row has had a label for it."""
        return bool(column.lesson) and any(self._ever_given(row, column.name) for row in range(self.total))

    def _keep(self, column: Column, outcome: Teaching) -> Teaching:
        """Store what teaching gave. A lesson is never dropped for lack of labels that other rows hold."""
        is_weaker = not (outcome.lesson and column.lesson) or len(outcome.lesson.pictures) < len(column.lesson.pictures)
        if is_weaker and self._was_taught_on_other_rows(column):
            stays = Message("The earlier lesson stays, since it came from rows that are not in this table.")
            return Teaching(column.question, stays, column.lesson)
        self.store.keep_lesson(self._base, column.question, outcome.lesson, outcome.verdict)
        return outcome

    def _was_taught_on_other_rows(self, column: Column) -> bool:
        if not (column.lesson and self._varies(column)):
            return False
        labelled = [row for row in range(self.total) if self._ever_given(row, column.name)]
        here = {known.facts.features.digest for _, _, known in self._known(labelled) if known.facts.features}
        return not here.issuperset(column.lesson.pictures)

    def _varies(self, column: Column) -> bool:
        return column.name in self.template.varying or self.template.task_varies

    @property
    def _base(self) -> Setup:
        assert self._setup
        return self._setup

    def _read_pictures(self, model: Model) -> Iterator[Progress]:
        questions = self.template.asked.questions
        identity = model.identity()
        self._lessons = model.lessons()
        slips = [*doubts_about(questions), *model.doubts_about(questions.values())]
        yield Progress(0, len(self._inputs.files), READING, warnings=slips)
        self.pictures = yield from self._inputs.read()
        self._setup = Setup.of(self.template.asked, identity)

    def _asked(self, row: int) -> Asked | None:
        """Return what is asked about a row. If its picture or one of its cells is unusable, note its error instead."""
        picture = self.pictures[row]
        if picture.digest is None:
            if row not in self.errors:
                error = attempt(partial(check_can_be_read, picture))
                self.errors[row] = message_of(error) if error else CHANGED
            return None
        try:
            return self.template.for_row(row)
        except InputError as error:
            self.errors[row] = message_of(error)
            return None

    def _known(self, rows: Sequence[int]) -> Iterator[tuple[int, Setup, Known]]:
        """Yield each row that can be asked about, with its setup and its facts."""
        with_features = self._to_teach or any(column.lesson for column in self._columns)
        for start in range(0, len(rows), AT_ONCE):
            usable = [(row, asked) for row in rows[start : start + AT_ONCE] if (asked := self._asked(row))]
            for task, run in groupby(usable, lambda pair: pair[1].task):
                alike = list(run)
                setup = self._base if task == self._base.task else Setup.of(alike[0][1], self._base.model)
                facts = self.store.read(setup, [self.pictures[row].content for row, _ in alike], with_features)
                for (row, asked), own in zip(alike, facts, strict=True):
                    yield row, setup, Known.of(own, self._columns_of(asked, setup))

    def _columns_of(self, asked: Asked, setup: Setup) -> Sequence[Column]:
        """Return a row's columns. Each has the key of its own wording, and the lesson that all rows share."""
        if asked is self.template.asked:
            return self._columns
        return [
            replace(column, question=question, key=setup.question_key(question))
            for column, question in zip(self._columns, asked.questions.values(), strict=True)
        ]

    def _missing(self, known: Known) -> list[Column]:
        return known.missing_for_teaching() if self._to_teach else known.missing()

    def _examples(self, column: Column) -> Iterator[Example]:
        """Yield a question's labels: all that the store has for it, or for one that is filled in, those of the rows."""
        if not self._varies(column):
            yield from stored_examples(self.store, self._base, column)
            return
        labelled = [row for row, _, known in self._known(range(self.total)) if column.name in known.labels]
        for row, setup, known in self._known(labelled):
            (own,) = (one for one in known.columns if one.name == column.name)
            (facts,) = self.store.read(setup, [self.pictures[row].content], with_features=True)
            yield from examples_in([Known.of(facts, [own])], column)


def _named_apart(columns: Sequence[Column]) -> Sequence[Column]:
    """Return the columns of one request. Rows that share a picture may fill one question in differently."""
    if len({column.name for column in columns}) == len(columns):
        return columns
    return [replace(column, name=f"{column.name} {number}") for number, column in enumerate(columns, 1)]
