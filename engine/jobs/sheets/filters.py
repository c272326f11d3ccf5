"""Which answers match a search, best first: for the command and the page alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...protocol import InputError, Question, quote
from .cells import NotALabel, option_in, option_names


class Reading(NamedTuple):
    """As much of an answer as a CSV holds."""

    option: int
    confidence: float
    value: float  # P(yes), or the expected level

    @classmethod
    def of_label(cls, option: int, question: Question) -> "Reading":
        return cls(option, 1, 1 - option if question.type == "noul" else option)


@dataclass(frozen=True)
class Filter:
    """With no condition, a statement's rows are those in which it is likelier than not."""

    question: Question
    above: float | None = None
    below: float | None = None
    option: int | None = None
    is_turned: bool = False  # so that those match which fail the condition

    @classmethod
    def of(cls, question: Question, above: float | None, below: float | None, option: str | None) -> "Filter":
        options = quote(", ".join(option_names(question)), 200)
        if sum(given is not None for given in (above, below, option)) > 1:
            raise InputError("Give one of --above, --below and --is.")
        if option is not None:
            number = option_in(option, question)
            if isinstance(number, NotALabel):
                raise InputError("There is no option {option}. Choose from {options}.", quote(option), options)
            return cls(question, option=number)
        if question.type == "choice":
            raise InputError("This question is a choice. Say which option with --is: {options}.", options)
        top = len(question.options) - 1
        for bound in (above, below):
            if bound is not None and not 0 <= bound <= top:
                raise InputError(
                    "This question's answers run from 0 to {top}, so {bound:g} is out of range.", top, bound
                )
        if above is None and below is None:
            above = 0.5 if question.type == "noul" else -1
        return cls(question, above, below)

    @classmethod
    def typed(cls, question: Question, test: str, bound: float) -> "Filter":
        """On the page: `test` is "above", "below" or an option's number."""
        if test.isdecimal() or question.type == "choice":
            return cls(question, option=int(test) if test.isdecimal() else 0)
        return cls.of(question, bound if test == "above" else None, bound if test == "below" else None, None)

    @property
    def wants_more(self) -> bool:
        """Whether, with a bound, a higher value is the better match."""
        return (self.above is not None) != self.is_turned

    def merits(self, options: np.ndarray, confidences: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The better a match, the higher. NaN for the rest, and where there is no answer."""
        if self.option is not None:
            passes, merits = options == self.option, confidences
        else:
            passes = values > self.above if self.above is not None else values < (self.below or 0)
            merits = values if self.wants_more else -values
        return np.where((passes != self.is_turned) & ~np.isnan(options), merits, np.nan)

    def holds(self, reading: Reading) -> bool:
        return not np.isnan(self.merits(*map(np.float64, reading)))  # type: ignore[arg-type]

    def best_first(self, readings: Sequence[Reading | None]) -> list[int]:
        """The places of those that match."""
        merits = self.merits(*np.reshape([reading or (math.nan,) * 3 for reading in readings], (-1, 3)).T)
        return np.argsort(-merits, kind="stable")[: np.count_nonzero(~np.isnan(merits))].tolist()

    def nearest(self, readings: Sequence[Reading | None]) -> int | None:
        """The place of the one that comes closest to the bound, if there is a bound."""
        loose = Filter(self.question, above=-1) if self.wants_more else Filter(self.question, below=math.inf)
        return next(iter(loose.best_first(readings)), None) if self.option is None else None
