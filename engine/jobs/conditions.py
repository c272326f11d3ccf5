"""What a match must satisfy, and how well an answer does. Searches and tables share these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..protocol import InputError, Question, quote
from ..protocol.compose import read_questions
from ..protocol.options import chosen_option, option_names
from ..store.answers import Reading

SURE = 1e-6  # a label's distance from 0 or 1, so that its logit is a number


class NeedsOption(InputError):
    """A question with options was given no condition. Each door says how to give one."""


@dataclass(frozen=True)
class Filter:
    """A question with the test that its answer must pass. By default, a statement must be likelier than not."""

    question: Question
    above: float | None = None
    below: float | None = None
    option: int | None = None
    is_turned: bool = False  # so that those match which fail the condition
    is_plain: bool = False  # a statement for which no condition was typed

    @classmethod
    def of(cls, question: Question, above: float | None, below: float | None, option: str | None) -> "Filter":
        if sum(given is not None for given in (above, below, option)) > 1:
            raise InputError("Give a question one condition: above, below or an option.")
        if option is not None:
            return cls(question, option=chosen_option(option, question))
        if question.type == "choice":
            raise NeedsOption(
                "This question is a choice. Say which option: {options}.", quote(", ".join(option_names(question)), 200)
            )
        top = len(question.options) - 1
        for bound in (above, below):
            if bound is not None and not 0 <= bound <= top:
                raise InputError(
                    "This question's answers run from 0 to {top}, so {bound:g} is out of range.", top, bound
                )
        if above is None and below is None:
            return cls(question, 0.5, is_plain=True) if question.type == "noul" else cls(question, -1)
        return cls(question, above, below)

    @classmethod
    def typed(cls, question: Question, test: str, bound: float) -> "Filter":
        """Return the filter that the page's controls name. `test` is "above", "below" or an option's number."""
        if test.isdecimal() or question.type == "choice":
            return cls(question, option=int(test) if test.isdecimal() else 0)
        return cls.of(question, bound if test == "above" else None, bound if test == "below" else None, None)

    @property
    def wants_more(self) -> bool:
        """Whether, with a bound, a higher value is the better match."""
        return (self.above is not None) != self.is_turned

    def merits(self, options: np.ndarray, confidences: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a number for each match, higher for a better one, and NaN for the rest and for missing answers."""
        merits = confidences if self.option is not None else values if self.wants_more else -values
        return np.where(self.passes(options, values) & ~np.isnan(options), merits, np.nan)

    def holds(self, reading: Reading) -> bool:
        return bool(self.passes(reading.option, reading.value))

    def probability(self, reading: Reading) -> float:
        """Return P(yes) for a statement, or P(no) if that is wanted. Otherwise, that of the likeliest option."""
        if self.question.type != "noul":
            return reading.confidence
        wants_no = (self.option == 1) != self.is_turned
        return 1 - reading.value if wants_no else reading.value

    def logit(self, reading: Reading) -> Any:
        """Return how strongly a matching answer matches. The reading may hold arrays."""
        if self.option is not None:
            share = reading.confidence
        else:
            share = reading.value / (len(self.question.options) - 1)
            share = share if self.wants_more else 1 - share
        return logit_of(share)

    def best_first(self, readings: Sequence[Reading | None]) -> list[int]:
        """Return the places of the readings that match, best first."""
        merits = self.merits(*np.reshape([reading or (math.nan,) * 3 for reading in readings], (-1, 3)).T)
        return np.argsort(-merits, kind="stable")[: np.count_nonzero(~np.isnan(merits))].tolist()

    def nearest(self, readings: Sequence[Reading | None]) -> int | None:
        """Return the place of the reading that comes closest to the bound, if there is a bound."""
        loose = Filter(self.question, above=-1) if self.wants_more else Filter(self.question, below=math.inf)
        return next(iter(loose.best_first(readings)), None) if self.option is None else None

    def passes(self, option: Any, value: Any) -> Any:
        """Test one answer, or arrays of them."""
        if self.option is not None:
            return (option == self.option) != self.is_turned
        return (value > self.above if self.above is not None else value < (self.below or 0)) != self.is_turned


@dataclass(frozen=True)
class Condition:
    """One thing to look for, as it was typed."""

    question: str | Question  # a line, unless its door has parsed it already
    is_not: bool = False
    above: float | None = None
    below: float | None = None
    option: str | None = None

    def filter_for(self, question: Question) -> Filter:
        if self.is_not and question.type != "noul" and (self.above, self.below, self.option) == (None, None, None):
            raise NeedsOption("What must not hold is a statement, or a question with a condition.")
        return replace(Filter.of(question, self.above, self.below, self.option), is_turned=self.is_not)

    def parsed(self) -> Filter:
        return self.filter_for(self.only_question())

    def only_question(self) -> Question:
        if isinstance(self.question, Question):
            return self.question
        questions = list(read_questions(self.question).values())
        if len(questions) != 1:
            raise InputError("Give one statement or question at a time, not {found}.", quote(self.question))
        return questions[0]


def logit_of(probability: Any) -> Any:
    probability = np.clip(probability, SURE, 1 - SURE)
    return np.log(probability / (1 - probability))


def check_has_conditions(conditions: Sequence[Condition]) -> None:
    if not conditions:
        raise InputError("Type what to look for, such as: A dog is on a sofa")
