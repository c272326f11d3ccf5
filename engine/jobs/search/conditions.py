"""What a match must satisfy: one condition for each -q and --not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...protocol import InputError, Question, as_entry, quote
from ...protocol.compose import read_questions
from ..sheets.cells import option_names
from ..sheets.filters import Filter, Reading

SURE = 1e-6  # a label's distance from 0 or 1, so that its logit is a number
UNWANTED_WEIGHT = -0.3  # in the index's query. An embedding knows far better what is there than what is not


@dataclass(frozen=True)
class Wanted:
    """As it was typed."""

    question: str
    is_not: bool = False
    above: float | None = None
    below: float | None = None
    option: str | None = None

    def applied_to(self, question: Question) -> Filter:
        chosen = Filter.of(question, self.above, self.below, self.option)
        if not self.is_not:
            return chosen
        if question.type != "noul" and (self.above, self.below, self.option) == (None, None, None):
            raise InputError("--not takes a statement, or a question with --is, --above or --below.")
        return replace(chosen, is_turned=True)


def filters_for(wanted: Sequence[Wanted]) -> list[Filter]:
    """For a search that asks its own questions."""
    filters = []
    for one in wanted:
        questions = list(read_questions(one.question).values())
        if len(questions) != 1:
            raise InputError("Give one statement or question at a time, not {found}.", quote(one.question))
        filters.append(one.applied_to(questions[0]))
    return filters


def probability(chosen: Filter, reading: Reading) -> float:
    """Of yes for a statement, or of no if that is what is wanted. Of the likeliest option for any other question."""
    if chosen.question.type != "noul":
        return reading.confidence
    wants_no = (chosen.option == 1) != chosen.is_turned
    return 1 - reading.value if wants_no else reading.value


def logit(chosen: Filter, reading: Reading) -> float:
    """How strongly a matching answer matches."""
    if chosen.option is not None:
        share = reading.confidence
    else:
        share = reading.value / (len(chosen.question.options) - 1)
        share = share if chosen.wants_more else 1 - share
    share = min(max(share, SURE), 1 - SURE)
    return math.log(share / (1 - share))


def sentences_for(filters: Sequence[Filter]) -> dict[str, float]:
    """What to tell the index, with a weight for each."""
    sentences = {}
    for chosen in filters:
        text, is_wanted = as_entry(chosen.question.instructions), chosen.wants_more
        if chosen.question.type == "noul" and chosen.option is not None:
            is_wanted = (chosen.option == 0) != chosen.is_turned
        elif chosen.question.type != "noul":
            text = f"{text} {option_names(chosen.question)[-1 if chosen.option is None else chosen.option]}"
            is_wanted = is_wanted if chosen.option is None else not chosen.is_turned
        sentences[text] = 1.0 if is_wanted else UNWANTED_WEIGHT
    return sentences
