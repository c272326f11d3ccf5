"""A table in its store: rows that point at pictures, and the cells that a person wrote beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from ..protocol import Failure, Message, Question, Result, parse_question, quote
from ..render.sheet import CHECKED, headings
from ..store import answers, jobs, pictures
from ..store.database import key_of
from ..store.facts import Column, Facts, Known, Setup, renamed
from ..store.jobs import Row
from ..store.labels import Label
from ..store.lessons import TAUGHT, Lessons
from ..store.packing import unpack_message
from ..store.store import Store
from .cells import NotALabel, is_marked, option_in
from .spec import TableSpec

REPLACED = Message("The file was replaced, so this row was asked again. Its labels stay with the earlier picture.")
GONE = Message("The file is gone, or was both renamed and changed. This row is kept for what you wrote in it.")


@dataclass(slots=True)
class Entry(Known):
    """A row with all that is known of its picture."""

    row: Row

    @property
    def error(self) -> str | None:
        return self.reply and self.reply.error and renamed(self.reply.error, self.reply.name, short_name(self.row))

    @property
    def mark(self) -> str:
        """What a person put under "checked" when they looked at this row, or nothing."""
        if not (self.labels or self.row.own):
            return ""
        marks = [label.mark for label in self.labels.values() if label.mark]
        return next(filter(is_marked, [*marks, self.row.own.get(CHECKED, "")]), "")

    @property
    def unconfirmed(self) -> list[Column]:
        """The columns that were answered only after the row was checked."""
        return [
            column
            for column in (self.columns if self.mark else ())
            if column.name in self.plain and column.name not in self.labels and column.heading not in self.row.own
        ]

    @property
    def is_contested(self) -> bool:
        """Whether one of its labels stays on the row, because a copy of its picture has another."""
        return bool(self.row.own) and any(
            one.heading in self.row.own for one in self.columns if one.name in self.labels
        )

    @property
    def is_checked(self) -> bool:
        return bool(self.plain) and self.plain.keys() <= self.labels.keys()


class StoredTable:
    """The rows of one job, with the spec and the lessons as they were when this object was made."""

    def __init__(self, store: Store, job: str, base: Path, spec: TableSpec, given: Lessons | None = None) -> None:
        """The rows' paths start from `base`. `given` are the lessons that the model was started with."""
        self.store = store
        self.db = store.work
        self.job = job
        self.base = base
        self.spec = spec
        self.setup = Setup(spec.model, spec.task, spec.region, spec.setup)
        self._given = given
        headed = headings(spec.questions)
        self.columns = [self._column(name, headed[name], question) for name, question in spec.questions.items()]
        self.by_heading = {column.heading: column for column in self.columns}
        for heading, question in spec.own_questions.items():
            self.by_heading.setdefault(heading, self._column(heading, heading, question))
        self.lessons = {column.key: column.lesson for column in self.by_heading.values() if column.lesson}
        self.doubts = list(map(unpack_message, spec.doubts.values()))
        self.questions_key = key_of(sorted(column.key for column in self.columns))

    @classmethod
    def read(cls, store: Store, job: str, folder: Path, given: Lessons | None = None) -> "StoredTable":
        """Read a job's table. `folder` is the one that its spec's `home` starts from."""
        spec = TableSpec(**jobs.read_job(store.work, job, "batch") or {})
        return cls(store, job, (folder / spec.home).resolve(), spec, given)

    def with_spec(self, spec: TableSpec) -> "StoredTable":
        """Save `spec`, and return a table that uses it."""
        table = StoredTable(self.store, self.job, self.base, spec, self._given)
        content = spec.model_dump(mode="json")
        if content != jobs.read_job(self.db, self.job, "batch"):
            with self.db.transaction():
                if self._is_same_model_in_more_detail(spec):
                    answers.move_answers(self.store.cache, "setup", self.spec.setup, spec.setup)
                if self.spec.region != spec.region:  # its rows point at other pictures
                    jobs.delete_rows(self.db, self.job)
                for column in table.by_heading.values():
                    self.db.keep_key(spec.task, column.question.to_dict())
                jobs.keep_job(self.db, self.job, "batch", content)
                self.db.count_up("revisions")
        return table

    def with_lessons(self, lessons: Lessons, in_place_of_all: bool = False) -> "StoredTable":
        """Save the lessons that are for its questions, and return a table that uses them."""
        for column in self.by_heading.values():
            lesson = lessons.lesson_for(column.question)
            if lesson != column.lesson and (lesson or in_place_of_all):
                self.store.keep_lesson(self.setup, column.question, lesson, None)
        return StoredTable(self.store, self.job, self.base, self.spec)

    @property
    def first_dtype(self) -> str:
        """The dtype of its earliest answer, or nothing if none says."""
        return self.spec.dtype or answers.first_dtype(self.store.cache, self.spec.setup)

    def picture_id(self, digest: str, page: int | None) -> int:
        return pictures.picture_id(self.db, digest, page, self.spec.region)

    def rows(self, unlisted_too: bool = False) -> Iterator[Row]:
        return jobs.all_rows(self.db, self.job, unlisted_too)

    def all_entries(self) -> Iterator[list[Entry]]:
        """Yield the entries in order, some at a time."""
        return map(self.entries, jobs.rows_in_order(self.db, self.job))

    def entries_by_id(self, ids: Sequence[int], with_features: bool = False) -> Iterator[Entry]:
        for start in range(0, len(ids), jobs.AT_ONCE):
            yield from self.entries(jobs.read_rows(self.db, self.job, ids[start : start + jobs.AT_ONCE]), with_features)

    def entries(self, rows: Sequence[Row], with_features: bool = False) -> list[Entry]:
        contents = [row.content for row in rows]
        facts = self.store.read(
            self.setup, contents, with_features or bool(self.lessons), [row.picture for row in rows]
        )
        return list(map(self._entry, rows, facts))

    def missing(self, entry: Entry, to_teach: bool = False) -> list[Column] | None:
        """Return the columns to ask about, or None if the row needs no request.

        The list is empty for a request that brings its own questions and has not been asked."""
        if entry.row.kind == "own" or (entry.reply and entry.reply.final_for == self.questions_key):
            return None
        columns = entry.missing_for_teaching() if to_teach else entry.missing()
        is_unasked = not (entry.columns or to_teach) and entry.row.kind != "file"
        return columns if columns or (is_unasked and not (entry.reply and "answers" in entry.reply.details)) else None

    def warnings(self, entry: Entry) -> list[str]:
        """Return the model's warnings, as if this row had just been asked under its present name."""
        if not entry.reply:
            return []
        found = [renamed(warning, entry.reply.name, short_name(entry.row)) for warning in entry.reply.warnings]
        if entry.plain and entry.row.kind == "file":
            found += self.doubts
        if entry.taught or any(answer.origin and answer.was_taught for answer in entry.plain.values()):
            found.append(TAUGHT)
        return list(dict.fromkeys(found))

    def save(self, row: Row, outcome: Result | Failure, is_final: bool = False) -> None:
        """Keep a row's answers, or its error. An error that `is_final` would come again, and is not retried."""
        picture = row.as_picture(self.base)
        if not isinstance(outcome, Result):
            self.store.save_error(self.setup, picture, outcome, self.questions_key if is_final else None)
        elif row.kind == "request with questions":
            questions = {name: answer.question.to_dict() for name, answer in outcome.answers.items()}
            self.store.save(self.setup, picture, self._own_columns(questions), outcome, questions=questions)
        else:
            self.store.save(self.setup, picture, self.columns, outcome)

    def _entry(self, row: Row, facts: Facts) -> Entry:
        columns = self.columns
        if row.kind == "request with questions":
            columns = self._own_columns(facts.reply.details.get("questions", {}) if facts.reply else {})
        return Entry.of(facts, columns, _labels_on_row(row, facts, columns) if row.own else None, row=row)

    def _own_columns(self, sent: Mapping[str, Any]) -> list[Column]:
        """Return the columns of a request that brings its own questions."""
        questions = {name: parse_question(question, name) for name, question in sent.items()}
        columns = []
        for name, heading in headings(questions).items():
            known = self.by_heading.get(heading) or self._column(name, heading, questions[name])
            columns.append(replace(known, name=name, question=questions[name]))
        return columns

    def _column(self, name: str, heading: str, question: Question) -> Column:
        return replace(self.store.column(self.setup, name, question, self._given), heading=heading)

    def _is_same_model_in_more_detail(self, spec: TableSpec) -> bool:
        """Whether `spec` only says more of the model that gave this table's answers, as a later release may."""
        are_answers_its_models = self.spec.with_model(self.spec.model).setup == self.spec.setup
        return self.spec.setup != spec.setup and self.spec.model.items() < spec.model.items() and are_answers_its_models


def _labels_on_row(row: Row, facts: Facts, columns: Sequence[Column]) -> dict[str, Label]:
    """Return a row's labels. A cell on the row itself wins, since two copies of a picture may be labelled apart."""
    labels = {}
    for column in columns:
        stored = facts.labels.get(column.key)
        if column.heading in row.own:
            option = option_in(row.own[column.heading], column.question)
            if not isinstance(option, NotALabel):
                labels[column.name] = Label(option, row.own[column.heading], stored.mark if stored else "")
        elif stored:
            labels[column.name] = stored
    return labels


def short_name(row: Row) -> str:
    """Return the name of a row's file as messages have it."""
    return quote(PurePath(row.name).name)
