"""What one cell of a spreadsheet says about one question."""

import re
from enum import Enum

from ...protocol import Question, as_entry
from .grid import folded

# Spreadsheets save TRUE and FALSE in their own language.
YES = {"yes", "y", "true", "t", "1", "是", "是的", "对", "有", "真", "✓", "✔", "wahr", "vrai", "verdadero", "vero"}
NO = {"no", "n", "false", "f", "0", "否", "不是", "错", "没有", "无", "假", "✗", "✘", "falsch", "faux", "falso"}
EMPTY = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"}
FRACTION = re.compile(r"\d*[.,]\d+(e[-+]?\d+)?( ?%)?|\d+e[-+]?\d+|\d+ ?%")


class NotALabel(Enum):
    EMPTY = "empty"
    PROBABILITY = "probability"
    UNKNOWN = "unknown"


def option_in(cell: str, question: Question) -> int | NotALabel:
    """An option's own name always wins, even if it is "none" or "2.5"."""
    word, names = folded(cell), option_names(question)
    folded_names = list(map(folded, names))
    if question.type == "noul":
        if word in YES or word in NO:
            return int(word in NO)
    elif cell in names:
        return names.index(cell)
    elif folded_names.count(word) == 1:
        return folded_names.index(word)
    elif counts_levels(cell, question):
        return int(word)
    if word in EMPTY:
        return NotALabel.EMPTY
    return NotALabel.PROBABILITY if FRACTION.fullmatch(word) else NotALabel.UNKNOWN


def option_names(question: Question) -> list[str]:
    if question.type == "score":
        return [as_entry(option.description) or option.name for option in question.options]
    return [option.name for option in question.options]


def counts_levels(cell: str, question: Question) -> bool:
    """Whether this is a level by its place from 0, as a batch writes it. Levels named by numbers go by name alone."""
    if question.type != "score" or any(name.isdecimal() for name in option_names(question)):
        return False
    return folded(cell) in [option.name for option in question.options]
