"""What a store knows of one picture, and which of its answers are still missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from ..protocol import Answer, Asked, Message, Question
from ..protocol.result import PictureFeatures
from .answers import PROVISIONAL, TYPED_OVER, Reading, Reply, StoredAnswer
from .database import key_of
from .labels import Label
from .lessons import Lesson, head_inputs


class Setup(NamedTuple):
    """All that decides an answer, besides the picture and the question."""

    model: Mapping[str, Any]  # its identity, without its lessons
    task: str
    region: str
    key: int  # of the model, the task, the rotations and the tiles

    @classmethod
    def of(cls, asked: Asked, identity: Mapping[str, Any]) -> "Setup":
        model = {name: value for name, value in identity.items() if name != "lessons"}
        key = key_of(json_sorted(model), asked.task, asked.debias, asked.view.tiles)
        return cls(model, asked.task, str(asked.view.region or ""), key)

    def question_key(self, question: Question) -> int:
        """Return the key of a question's answers and labels. It does not depend on the model."""
        return key_of(self.task, question.to_dict())

    def lesson_key(self, question: Question) -> int:
        model = self.model
        return key_of(model.get("checkpoint"), model.get("image budget"), self.task, self.region, question.to_dict())


@dataclass(frozen=True, slots=True)
class Column:
    """A question as the store knows it."""

    name: str
    question: Question
    key: int
    lesson: Lesson | None = None
    heading: str = ""  # in a spreadsheet


class Facts(NamedTuple):
    """All that is stored of a picture under one setup. Answers and labels are by their questions' keys."""

    answers: Mapping[int, StoredAnswer]
    labels: Mapping[int, Label]
    reply: Reply | None
    features: PictureFeatures | None
    were_features_asked: bool  # so that a model that gives none is not asked again


@dataclass(slots=True)
class Known:
    """A picture's facts for some questions, by the questions' names."""

    columns: Sequence[Column]
    facts: Facts
    plain: dict[str, StoredAnswer]  # the model's own
    labels: dict[str, Label]
    taught: dict[str, StoredAnswer]  # those that a lesson changes; none that has a label

    @classmethod
    def of(cls, facts: Facts, columns: Sequence[Column], labels: dict[str, Label] | None = None, **more: Any) -> Self:
        """Pick the facts for these columns, and apply their lessons. `labels` stand in for the stored ones."""
        stored = facts.answers
        plain = {column.name: stored[column.key] for column in columns if column.key in stored}
        if labels is None:
            given = facts.labels
            labels = {column.name: given[column.key] for column in columns if column.key in given} if given else {}
        taught = {}
        for column in columns if facts.features else ():
            answer = plain.get(column.name)
            if facts.features and column.lesson and answer and answer.is_whole and column.name not in labels:
                corrected = column.lesson.apply(head_inputs(facts.features, answer), answer).tolist()
                taught[column.name] = StoredAnswer.of_distribution(column.question, corrected, answer.temperature)
        return cls(columns, facts, plain, labels, taught, **more)

    @property
    def reply(self) -> Reply | None:
        return self.facts.reply

    @property
    def answers(self) -> dict[str, StoredAnswer]:
        return self.plain | self.taught

    @property
    def verdicts(self) -> dict[str, int]:
        """The option of each question that has a label or else an answer."""
        known: dict[str, StoredAnswer | Label] = {**self.answers, **self.labels}
        return {column.name: known[column.name].option for column in self.columns if column.name in known}

    def question(self, name: str) -> Question:
        return next(column.question for column in self.columns if column.name == name)

    def answer(self, name: str) -> Answer | None:
        stored = self.taught.get(name) or self.plain.get(name)
        return stored and stored.as_answer(self.question(name))

    def reading(self, column: Column) -> Reading | None:
        """Return the label, which counts as certain, or else the answer."""
        if label := self.labels.get(column.name):
            return Reading.of_label(label.option, column.question)
        stored = self.taught.get(column.name) or self.plain.get(column.name)
        return stored and Reading(stored.option, stored.confidence, stored.value)

    def missing(self) -> list[Column]:
        """Return the columns to ask the model about."""
        return [column for column in self.columns if self._is_missing(column)]

    def missing_for_teaching(self) -> list[Column]:
        """Return the labelled columns that lack what a lesson is fitted on."""
        return [column for column in self.columns if column.name in self.labels and not self._suits_lessons(column)]

    def _suits_lessons(self, column: Column) -> bool:
        answer = self.plain.get(column.name)
        return bool(answer and answer.is_whole and self.facts.were_features_asked)

    def _is_missing(self, column: Column) -> bool:
        """Whether there is no answer, or less of one than its lesson needs."""
        answer = self.plain.get(column.name)
        if answer is None or answer.origin == PROVISIONAL:
            return True
        label = self.labels.get(column.name)
        if answer.origin == TYPED_OVER:
            return not (label and label.text)
        if column.lesson is None or label or self._suits_lessons(column):
            return False
        return answer.origin != column.lesson.digest


def json_sorted(value: Any) -> Any:
    """Return JSON data in one spelling, whether it came from a local model, a server or a file."""
    if isinstance(value, Mapping):
        return {name: json_sorted(value[name]) for name in sorted(value)}
    return float(value) if isinstance(value, int) else value


def renamed(text: Any, old: str, new: str) -> Any:
    """Return a stored message with a file's old name replaced by its new one."""
    if old == new or not old or not isinstance(text, str):
        return text
    if isinstance(text, Message):
        return Message(text.template, *(renamed(value, old, new) for value in text.values.values()))
    return text.replace(old, new)
