"""A batch's answers together with its labels and lessons."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....jobs.asking import Failure
from ....jobs.evaluation.metrics import TWO_SIDED, wilson
from ....jobs.finding import Reading
from ....jobs.teaching import Example
from ....protocol import Answer, Result
from ....runtime.lessons import plain_answer
from ..uploads import Upload

RANDOM_EVERY = 3  # of the pictures that are offered for labelling


@dataclass(frozen=True)
class Entry:
    number: int
    upload: Upload
    outcome: Result | Failure  # after any lesson, but for the answers that have a label
    thumbnail: str | None
    labels: Mapping[str, int]  # by question's name; some may be from another job

    @property
    def answers(self) -> Mapping[str, Answer]:
        return self.outcome.answers if isinstance(self.outcome, Result) else {}

    @property
    def error(self) -> Failure | None:
        return None if isinstance(self.outcome, Result) else self.outcome

    @property
    def is_checked(self) -> bool:
        return bool(self.answers) and len(self.labels) == len(self.answers)

    @property
    def sureness(self) -> float:
        return min(max(answer.probabilities) for answer in self.answers.values())

    def reading(self, name: str) -> Reading | None:
        """What Find and sorting go by. A label counts as certain."""
        if name in self.labels:
            return Reading.of_label(self.labels[name], self.answers[name].question)
        return Reading.of(self.answers[name]) if self.answers else None

    def examples(self) -> list[Example]:
        if not isinstance(self.outcome, Result) or self.outcome.features is None:
            return []
        return [
            Example(self.outcome.features, plain_answer(self.outcome, name), label)
            for name, label in self.labels.items()
        ]


class Score(NamedTuple):
    rows: int
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Score | None":
        right = [entry.answers[name].likeliest == label for entry in entries for name, label in entry.labels.items()]
        return cls(len(entries), sum(right) / len(right), *wilson(sum(right), len(right), TWO_SIDED)) if right else None


@dataclass(frozen=True)
class Sheet:
    entries: Sequence[Entry]

    @property
    def checked(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_checked]

    def next_to_label(self) -> Entry | None:
        """The least certain, but now and then the next of a random order."""
        left = [entry for entry in self._shuffled() if not entry.is_checked]
        if left and len(self.checked) % RANDOM_EVERY == RANDOM_EVERY - 1:
            return left[0]
        return min(left, key=lambda entry: (entry.sureness, entry.number), default=None)

    def random_sample(self) -> list[Entry]:
        """The start of the random order, as far as it is checked, for whatever reason each was offered."""
        shuffled = self._shuffled()
        return shuffled[: next((i for i, entry in enumerate(shuffled) if not entry.is_checked), len(shuffled))]

    def _shuffled(self) -> list[Entry]:
        return sorted(
            (entry for entry in self.entries if entry.answers), key=lambda entry: random.Random(entry.number).random()
        )
