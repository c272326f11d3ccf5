"""A batch in its store: each row with its picture's answers, labels and lessons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ...protocol import Answer, Message, Question, Result, message_of, parse_question, quote
from ...protocol.doubts import doubts_about
from ...protocol.result import PictureFeatures
from ...render.sheet import CHECKED, headings
from ...runtime.lessons import TAUGHT, Lesson, Lessons, head_inputs, plain_answer
from ...store import answers, jobs, labels, pictures
from ...store.answers import PROVISIONAL, TYPED_OVER, Reply, StoredAnswer
from ...store.database import Database, key_of
from ...store.jobs import Row
from ...store.labels import Label
from ...store.packing import unpack_message
from ..asking import Failure
from ..sheets.cells import NotALabel, is_marked, option_in
from .spec import BatchSpec


class Column(NamedTuple):
    name: str
    heading: str
    question: Question
    key: int  # of the task and the question


@dataclass(slots=True)
class Entry:
    """A row as it is shown. Its answers and labels are by the questions' names."""

    row: Row
    columns: Sequence[Column]
    plain: dict[str, StoredAnswer]
    taught: dict[str, StoredAnswer]  # those that a lesson changes; none that has a label
    labels: dict[str, Label]
    reply: Reply | None
    features: PictureFeatures | None  # read only where there is a lesson

    @property
    def answers(self) -> dict[str, StoredAnswer]:
        return self.plain | self.taught

    def answer(self, name: str) -> Answer | None:
        stored = self.taught.get(name) or self.plain.get(name)
        return stored and stored.as_answer(next(column.question for column in self.columns if column.name == name))

    @property
    def error(self) -> str | None:
        return self.reply and _renamed(self.reply.error, self.reply.name, short_name(self.row))

    @property
    def mark(self) -> str:
        """What stands under "checked", if a person has looked at this row."""
        marks = [label.mark for label in self.labels.values() if label.mark]
        return next(filter(is_marked, [*marks, self.row.own.get(CHECKED, "")]), "")

    @property
    def is_checked(self) -> bool:
        return bool(self.plain) and self.plain.keys() <= self.labels.keys()


def lesson_subject(model: Mapping[str, Any], task: str, region: str, question: Question) -> int:
    return key_of(model.get("checkpoint"), model.get("image budget"), task, region, question.to_dict())


class Batch:
    """It holds the spec and the lessons as they were when it was made. `given` lessons stand in for the store's."""

    def __init__(self, store: Database, job: str, base: Path, spec: BatchSpec, given: Lessons | None = None) -> None:
        self.store, self.job, self.base, self.spec, self._given = store, job, base, spec, given
        headed = headings(spec.questions)
        self.columns = [self._column(name, headed[name], question) for name, question in spec.questions.items()]
        own = {heading: self._column(heading, heading, question) for heading, question in spec.own_questions.items()}
        self.by_heading = {column.heading: column for column in self.columns}
        self.by_heading |= {heading: column for heading, column in own.items() if heading not in self.by_heading}
        self.doubts = list(map(unpack_message, spec.doubts.values()))
        self.questions_key = key_of(sorted(column.key for column in self.columns))

    @classmethod
    def read(cls, store: Database, job: str, folder: Path, given: Lessons | None = None) -> "Batch":
        """`folder` is the one that the spec's `home` starts from."""
        spec = BatchSpec(**jobs.read_job(store, job, "batch") or {})
        return cls(store, job, (folder / spec.home).resolve(), spec, given)

    def with_spec(self, spec: BatchSpec) -> "Batch":
        """Which is stored."""
        batch = Batch(self.store, self.job, self.base, spec, self._given)
        content = spec.model_dump(mode="json")
        if content != jobs.read_job(self.store, self.job, "batch"):
            with self.store.transaction():
                if self.spec.setup != spec.setup and self.spec.model.items() < spec.model.items() and self._is_ours:
                    answers.move_answers(self.store, "setup", self.spec.setup, spec.setup)
                if self.spec.region != spec.region:  # its rows point at other pictures
                    self.store.query("DELETE FROM exports WHERE row IN (SELECT id FROM rows WHERE job = ?)", self.job)
                    self.store.query("DELETE FROM rows WHERE job = ?", self.job)
                for column in batch.by_heading.values():
                    self.store.keep_key(spec.task, column.question.to_dict())
                jobs.keep_job(self.store, self.job, "batch", content)
                self.store.count_up("revisions")
        return batch

    @property
    def _is_ours(self) -> bool:
        """Whether its answers are of the model that it names, however little that says."""
        return self.spec.with_model(self.spec.model).setup == self.spec.setup

    @property
    def first_dtype(self) -> str:
        """Empty if there is no answer that says."""
        return self.spec.dtype or answers.first_dtype(self.store, self.spec.setup)

    def subject(self, question: Question) -> int:
        return lesson_subject(self.spec.model, self.spec.task, self.spec.region, question)

    @cached_property
    def lessons(self) -> dict[int, Lesson]:
        """By the question's key."""
        found = {}
        for column in self.by_heading.values():
            stored, _ = labels.read_lesson(self.store, self.subject(column.question))
            lesson = Lesson(**stored) if stored else self._given and self._given.lesson_for(column.question)
            if lesson:
                found[column.key] = lesson
        return found

    def add_lessons(self, lessons: Lessons, in_place_of_all: bool = False) -> "Batch":
        """They are stored. Returns the batch with them."""
        for column in self.by_heading.values():
            lesson = lessons.lesson_for(column.question)
            if lesson != self.lessons.get(column.key) and (lesson or in_place_of_all):
                labels.keep_lesson(self.store, self.subject(column.question), lesson and lesson.model_dump(), None)
        return Batch(self.store, self.job, self.base, self.spec)

    def picture(self, digest: str, page: int | None) -> int:
        return pictures.picture_id(self.store, digest, page, self.spec.region)

    def all_entries(self) -> Iterator[list[Entry]]:
        """In order, some at a time."""
        return map(self.entries, jobs.rows_in_order(self.store, self.job))

    def entries(self, rows: Sequence[Row]) -> list[Entry]:
        about = self.store, self.spec.setup, [row.picture for row in rows]
        known, replies = answers.read_answers(*about), answers.read_replies(*about)
        features = answers.read_features(*about) if self.lessons else {}
        given = labels.read_labels(self.store, [row.picture for row in rows])
        pairs = ((row, row.picture) for row in rows)
        return [self._entry(row, known[one], given[one], replies.get(one), features.get(one)) for row, one in pairs]

    def _entry(
        self,
        row: Row,
        known: Mapping[int, StoredAnswer],
        given: Mapping[int, Label],
        reply: Reply | None,
        features: PictureFeatures | None,
    ) -> Entry:
        columns = self._columns_of(row, reply.details.get("questions", {}) if reply else {})
        plain = {column.name: known[column.key] for column in columns if column.key in known}
        entry = Entry(row, columns, plain, {}, {}, reply, features)
        for name, heading, question, key in columns if given or row.own or features else ():
            if heading in row.own:  # a copy of the picture may have another label, which stays on its row
                option = option_in(row.own[heading], question)
                if not isinstance(option, NotALabel):
                    entry.labels[name] = Label(option, row.own[heading], given.get(key, Label(0)).mark)
            elif key in given:
                entry.labels[name] = given[key]
            answer = plain.get(name)
            if features and key in self.lessons and answer and answer.is_whole and name not in entry.labels:
                odds = self.lessons[key].probabilities(head_inputs(features, answer), answer)
                entry.taught[name] = StoredAnswer.of_odds(question, odds.tolist(), answer.temperature)
        return entry

    def warnings(self, entry: Entry) -> list[str]:
        """The model's, as if this row had just been asked under its present name."""
        if not entry.reply:
            return []
        found = [_renamed(warning, entry.reply.name, short_name(entry.row)) for warning in entry.reply.warnings]
        if entry.plain and entry.row.kind == "file":
            found += self.doubts
        if entry.taught or any(answer.was_taught for answer in entry.plain.values()):
            found.append(TAUGHT)
        return list(dict.fromkeys(found))

    def keep(self, row: Row, outcome: Result | Failure, name: str, is_final: bool = False) -> None:
        """`name` is the file's in the outcome's messages. An error that `is_final` would come again."""
        about = self.store, self.spec.setup, row.picture
        earlier = answers.read_replies(self.store, self.spec.setup, [row.picture]).get(row.picture, Reply(name))
        warnings = [_renamed(warning, earlier.name, name) for warning in earlier.warnings]
        if isinstance(outcome, Result):
            asked = {name: answer.question for name, answer in outcome.answers.items()}
            details = outcome.model_dump(exclude={"answers": True, "jevlens": {"warnings", "order_shift", "taught"}})
            if row.kind == "request with questions":
                details["questions"] = {name: question.to_dict() for name, question in asked.items()}
            keys = {column.name: column.key for column in self._columns_of(row, details.get("questions", {}))}
            plain = {keys[name]: StoredAnswer.of(plain_answer(outcome, name)) for name in asked}
            said_on_reading = {TAUGHT, *doubts_about(asked), *self.doubts}
            warnings += [one for one in outcome.warnings if one not in said_on_reading or row.kind != "file"]
            answers.keep_answers(*about, plain, Reply(name, details, list(dict.fromkeys(warnings))))
            answers.keep_features(*about, outcome.features)
        else:
            final_for = self.questions_key if is_final else None
            answers.keep_answers(*about, {}, Reply(name, earlier.details, warnings, message_of(outcome), final_for))
        pictures.touch(self.store, [row.picture])

    def missing(self, entries: Sequence[Entry], to_teach: bool = False) -> dict[int, dict[str, Question]]:
        """By row: the questions to ask. An answer is asked again if a lesson needs more of it than was kept."""
        tried: Any = ()
        if self.lessons or to_teach:
            tried = answers.read_features(self.store, self.spec.setup, [entry.row.picture for entry in entries])
        found = {}
        for entry in entries:
            if entry.row.kind == "own" or (entry.reply and entry.reply.final_for == self.questions_key):
                continue
            wanted = {
                column.name: column.question
                for column in entry.columns
                if self._is_wanted(entry, column, entry.row.picture in tried, to_teach)
            }
            is_unasked = not (entry.columns or to_teach) and entry.row.kind != "file"  # it may bring its own
            if wanted or (is_unasked and not (entry.reply and "answers" in entry.reply.details)):
                found[entry.row.id] = wanted
        return found

    def _is_wanted(self, entry: Entry, column: Column, has_features: bool, to_teach: bool) -> bool:
        answer, is_labelled = entry.plain.get(column.name), column.name in entry.labels
        if to_teach:
            return is_labelled and not (answer and answer.is_whole and has_features)
        if answer is None or answer.origin == PROVISIONAL:
            return True
        if answer.origin == TYPED_OVER:
            return not (is_labelled and entry.labels[column.name].text)
        if column.key not in self.lessons or is_labelled or (answer.is_whole and has_features):
            return False
        return answer.origin != self.lessons[column.key].digest

    def _columns_of(self, row: Row, own: Mapping[str, Any]) -> Sequence[Column]:
        if row.kind != "request with questions":
            return self.columns
        questions = {name: parse_question(question, name) for name, question in own.items()}
        columns = [self._column(name, heading, questions[name]) for name, heading in headings(questions).items()]
        return [one._replace(key=self.by_heading.get(one.heading, one).key) for one in columns]

    def _column(self, name: str, heading: str, question: Question) -> Column:
        return Column(name, heading, question, key_of(self.spec.task, question.to_dict()))


def short_name(row: Row) -> str:
    """As messages name its file."""
    return quote(PurePath(row.name).name)


def _renamed(text: Any, old: str, new: str) -> Any:
    if old == new or not old or not isinstance(text, str):
        return text
    if isinstance(text, Message):
        return Message(text.template, *(_renamed(value, old, new) for value in text.values.values()))
    return text.replace(old, new)
