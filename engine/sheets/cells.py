"""What one cell of a spreadsheet says about one question."""

import re
from collections.abc import Sequence
from enum import Enum

from ..protocol import Question
from ..protocol.options import NO, YES, folded, option_named, option_names
from ..protocol.result import PLACES
from .mangling import is_reformatted

EMPTY = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"}
FRACTION = re.compile(r"\d*[.,]\d+(e[-+]?\d+)?( ?%)?|\d+e[-+]?\d+|\d+ ?%")
# pandas writes 1 as 1.0 in any column that has an empty cell, and numpy as 1.000e+00.
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,](0+)(e[-+]?0+)?")
PARTLY = "partly"  # under `checked`, while a checked row has answers that came after its mark
MARKS = {"x", "×", "✗", "✘", "√", "☑", "✅", "ok", "done", "checked", "ja", "oui", "sí", "si", "да", *YES}


class NotALabel(Enum):
    EMPTY = "empty"
    PROBABILITY = "probability"
    UNKNOWN = "unknown"


def option_in(cell: str, question: Question) -> int | NotALabel:
    """Return the number of the option that a cell names, however a spreadsheet has saved it, or why it is none."""
    option = option_named(cell, question)
    if option is not None:
        return option
    word, names = folded(cell), option_names(question)
    if word in EMPTY:
        return NotALabel.EMPTY
    mangled = [number for number, name in enumerate(names) if question.type != "noul" and is_reformatted(cell, name)]
    if len(mangled) == 1:
        return mangled[0]
    return NotALabel.PROBABILITY if FRACTION.fullmatch(word) else NotALabel.UNKNOWN


def with_whole_labels(column: Sequence[str], question: Question, confidences: Sequence[str] | None) -> list[str]:
    """Return a question's cells, with 1.0 as 1 where that is a label and cannot be a probability that was rounded.

    `confidences` are the cells beside them, if a batch wrote this column.
    """
    others = [cell for cell in column if folded(cell) not in EMPTY and not WHOLE_NUMBER.fullmatch(folded(cell))]
    fractions = [number for number in map(number_in, others) if number is not None]
    if confidences is None:
        are_labels = not fractions
    elif fractions:  # a batch writes no whole number, so one is a person's if the others have not been rounded
        are_labels = any(round(number, PLACES - 1) != number for number in fractions)
    else:  # rounding empties no cell, so a column with an answer missing was written anew
        are_labels = any(confidence and not cell for cell, confidence in zip(column, confidences, strict=True))
    has_words = not all(cell.isdecimal() for cell in others)

    def plain(cell: str) -> str:
        whole = WHOLE_NUMBER.fullmatch(folded(cell))
        if not whole or not isinstance(option_in(cell, question), NotALabel):
            return cell
        is_left_over = has_words and len(whole[2]) > 1  # such as 1.00, among answers that a person typed over the rest
        return cell if is_left_over else whole[1]

    return list(map(plain, column)) if are_labels else list(column)


def _without_zeros(word: str) -> str:
    whole = WHOLE_NUMBER.fullmatch(word)
    return whole[1] if whole else word


def is_marked(cell: str) -> bool | None:
    """Whether a cell under `checked` is a mark, or None if that is unclear."""
    word = _without_zeros(folded(cell))
    if word in MARKS:
        return True
    return False if word in NO or word in EMPTY or word == PARTLY else None


def number_in(cell: str) -> float | None:
    """Return a cell's number if it has a fraction, as the model's do, however a spreadsheet writes it."""
    word = folded(cell)
    if not FRACTION.fullmatch(word):
        return None
    return float(word.rstrip(" %").replace(",", ".")) / (100 if word.endswith("%") else 1)


def option_at(value: float, question: Question) -> int:
    """Return the option that a P(yes) or an expected level stands for, when a mark confirms it."""
    return int(value < 0.5) if question.type == "noul" else min(round(value), len(question.options) - 1)


def places_in(cell: str) -> int:
    """Return how many decimal places a number shows."""
    digits, _, exponent = folded(cell).rstrip(" %").replace(",", ".").partition("e")
    return max(0, len(digits.partition(".")[2]) - int(exponent or 0) + 2 * cell.endswith("%"))


def is_rounded(cell: str, written: str, places: int | None = None) -> bool:
    """Whether it is that number at so many places, by default its own."""
    number, before = float(cell) if cell.isdecimal() else number_in(cell), number_in(written)
    if number is None or before is None:
        return False
    return abs(number - before) <= 0.5001 * 10.0 ** -(places_in(cell) if places is None else places)


def is_noted_as_unconfirmed(warnings: str, heading: str) -> bool:
    """Whether a table of an earlier release says that this answer came after its row's mark.

    Those tables had no `PARTLY`, and said so in a sentence under "warnings", in any language."""
    return f"“{heading}”" in warnings
