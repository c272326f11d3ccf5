"""Which of a table's rows to label next, and what a random sample of labels says of all of them."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ...learning.shares import FEWEST_SAMPLED, Share, estimate_share, sampling_lot
from ...protocol import InputError
from ...protocol.options import chosen_option
from ...store.facts import Column, Known
from .given_rows import GivenRows


class Answered(NamedTuple):
    """A row that has an answer to one question."""

    row: int
    lot: float
    known: Known
    column: Column

    @property
    def has_label(self) -> bool:
        return self.column.name in self.known.labels

    @property
    def confidence(self) -> float:
        return self.known.answers[self.column.name].confidence


def to_label(rows: GivenRows, name: str, count: int, at_random: bool) -> list[int]:
    """Return rows that have no label for this question: the least certain, or the next in the random order."""
    unlabelled = [one for one in _answered(rows, name) if not one.has_label]
    return [
        one.row for one in (unlabelled if at_random else sorted(unlabelled, key=lambda one: one.confidence))[:count]
    ]


def share(rows: GivenRows, name: str, answer: object) -> Share:
    """The sample is the random order as far as it is labelled without a gap. Other labels were chosen for a reason."""
    option = chosen_option(answer, rows.template.asked.questions[name])
    answered = _answered(rows, name)
    sample = list(takewhile(lambda one: one.has_label, answered))
    if len(sample) < max(1, min(FEWEST_SAMPLED, len(answered))):
        raise InputError(
            "A share needs labels on rows that were picked at random, and there are {count}. "
            "Label each row that to_label(name, 30, random=True) gives.",
            len(sample),
        )
    predicted = [one.known.plain[name].as_answer(one.column.question).distribution[option] for one in answered]
    truths = [one.known.labels[name].option == option for one in sample]
    return estimate_share(np.array(predicted), np.arange(len(sample)), np.array(truths, float))


def _answered(rows: GivenRows, name: str) -> list[Answered]:
    """Return the rows that have an answer, in the random order. Of copies, which share a label, only the first."""
    distinct: dict[object, Answered] = {}
    for row, (picture, known) in enumerate(zip(rows.pictures, rows.known(range(len(rows.pictures))), strict=True)):
        if known and name in known.plain:
            (column,) = (column for column in known.columns if column.name == name)
            lot = sampling_lot(*picture.content)
            distinct.setdefault((picture.content, column.key), Answered(row, lot, known, column))
    return sorted(distinct.values(), key=lambda one: one.lot)
