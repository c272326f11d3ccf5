"""What the model said of a picture. A `setup` stands for the model, the task, the rotations and the tiles."""

import json
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..media.pictures import Content
from ..protocol import Answer, Question
from ..protocol.result import PictureFeatures
from .database import AMONG, Database
from .packing import pack_message, unpack_message

PROVISIONAL = "provisional"  # read roughly from a table, and to be asked again
TYPED_OVER = "typed over"  # only its confidence is left, which is enough while the label stays


class Reading(NamedTuple):
    """As much of an answer or a label as a search goes by."""

    option: int
    confidence: float
    value: float  # P(yes), or the expected level

    @classmethod
    def of_label(cls, option: int, question: Question) -> "Reading":
        return cls(option, 1, 1 - option if question.type == "noul" else option)


class StoredAnswer(NamedTuple):
    """The first three are all that a CSV holds, and so all that is known of an answer that came from one."""

    option: int
    confidence: float
    value: float  # P(yes), or the expected level
    packed: bytes | None = None  # every option's probability
    temperature: float = 1
    order_shift: float | None = None
    origin: str = ""  # of one that is not the plain model's own: one of the two above, or a lesson's digest

    @classmethod
    def of(cls, answer: Answer) -> "StoredAnswer":
        return cls.of_distribution(answer.question, answer.distribution, answer.temperature, answer.order_shift)

    @classmethod
    def of_distribution(cls, question: Question, probabilities: Sequence[float], *more: Any) -> "StoredAnswer":
        value = probabilities[0] if question.type == "noul" else sum(level * p for level, p in enumerate(probabilities))
        return cls(
            probabilities.index(max(probabilities)),
            max(probabilities),
            value,
            array("d", probabilities).tobytes(),
            *more,
        )

    @property
    def is_whole(self) -> bool:
        """Whether a lesson can be fitted on it, or applied to it."""
        return self.packed is not None and not self.origin

    @property
    def was_taught(self) -> bool:
        return self.origin not in ("", PROVISIONAL, TYPED_OVER)

    @property
    def distribution(self) -> Sequence[float]:
        return array("d", self.packed or b"")

    def as_answer(self, question: Question) -> Answer:
        """Return it as an answer. Where only the likeliest option's probability is known, the others share the rest."""
        count = len(question.options)
        guessed = [self.confidence if i == self.option else (1 - self.confidence) / (count - 1) for i in range(count)]
        return Answer.of(question, tuple(self.distribution or guessed), self.order_shift, temperature=self.temperature)


class Reply(NamedTuple):
    """What came with a picture's answers, or in their place."""

    name: str  # as its warnings and its error spell the file
    details: Mapping[str, Any] = {}  # the other keys of the result's JSON
    warnings: Sequence[str] = ()
    error: str | None = None
    final_for: int | None = None  # the error would come again with these questions; any other is tried again


def keep_answers(store: Database, setup: int, picture: int, answers: Mapping[int, StoredAnswer], reply: Reply) -> None:
    rows = [(picture, setup, question, *answer) for question, answer in answers.items()]
    store.for_each("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    packed = reply.details, list(map(pack_message, reply.warnings)), reply.error and pack_message(reply.error)
    values = picture, setup, reply.name, *map(json.dumps, packed), reply.final_for
    store.query("REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", *values)


def keep_features(store: Database, setup: int, picture: int, features: PictureFeatures | None) -> None:
    """Store a picture's features. None says that the model gives none for it."""
    mean, pixels = (np.asarray(features.mean, "<f4").tobytes(), features.digest) if features else (None, None)
    store.query("REPLACE INTO features VALUES (?, ?, ?, ?)", picture, setup, mean, pixels)


def read_answers(store: Database, setup: int, pictures: Sequence[int]) -> dict[int, dict[int, StoredAnswer]]:
    """Return the answers by picture, and then by question."""
    found: dict[int, dict[int, StoredAnswer]] = defaultdict(dict)
    for row in _about(store, "answers", setup, pictures):
        found[row[0]][row[2]] = StoredAnswer._make(row[3:])
    return found


def read_replies(store: Database, setup: int, pictures: Sequence[int]) -> dict[int, Reply]:
    found = {}
    for picture, _, name, details, warnings, error, final_for in _about(store, "replies", setup, pictures):
        notes = list(map(unpack_message, json.loads(warnings)))
        found[picture] = Reply(name, json.loads(details), notes, unpack_message(json.loads(error)), final_for)
    return found


def read_features(store: Database, setup: int, pictures: Sequence[int]) -> dict[int, PictureFeatures | None]:
    return {
        picture: mean and PictureFeatures(np.frombuffer(mean, "<f4"), pixels)
        for picture, _, mean, pixels in _about(store, "features", setup, pictures)
    }


def answered_contents(store: Database, setup: int, questions: Sequence[int], region: str) -> list[Content]:
    """Return the pictures that have an answer to one of these questions."""
    answered = f"SELECT picture FROM answers WHERE setup = ? AND question {AMONG}"
    sql = f"SELECT digest, page FROM pictures WHERE id IN ({answered}) AND region = ?"
    return store.query(sql, setup, json.dumps(questions), region)


def retry_errors(store: Database, picture: int) -> None:
    """Let a picture be asked about again, though its error was taken for final."""
    store.query("UPDATE replies SET final_for = NULL WHERE picture = ?", picture)


def forget_passing_errors(store: Database, picture: int) -> None:
    store.query("DELETE FROM replies WHERE picture = ? AND final_for IS NULL AND error != 'null'", picture)


def forget_missing_features(store: Database, picture: int) -> None:
    """Forget that the model gave no features for a picture, so that teaching asks for them."""
    store.query("DELETE FROM features WHERE picture = ? AND mean IS NULL", picture)


def first_dtype(store: Database, setup: int) -> str:
    """Return the dtype of the earliest reply that has one, or nothing."""
    sql = "SELECT json_extract(details, '$.jevlens.dtype') AS dtype FROM replies WHERE setup = ? AND dtype != ''"
    return store.value(f"{sql} ORDER BY rowid LIMIT 1", setup) or ""


def move_answers(store: Database, column: str, old: int, new: int) -> None:
    """Move answers to another `setup` or `picture`, once it is known to be the same one."""
    for table in ("answers", "replies", "features"):
        store.query(f"UPDATE OR IGNORE {table} SET {column} = ? WHERE {column} = ?", new, old)


def _about(store: Database, table: str, setup: int, pictures: Sequence[int]) -> list[Any]:
    return store.query(f"SELECT * FROM {table} WHERE picture {AMONG} AND setup = ?", json.dumps(pictures), setup)
