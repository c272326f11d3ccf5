"""A question's options by name, as tables show them and as people type them."""

import unicodedata

from .errors import InputError
from .messages import quote
from .questions import Question, as_entry

# Spreadsheets save TRUE and FALSE in their own language.
YES = {"yes", "y", "true", "t", "1", "是", "是的", "对", "有", "真", "✓", "✔", "wahr", "vrai", "verdadero", "vero"}
NO = {"no", "n", "false", "f", "0", "否", "不是", "错", "没有", "无", "假", "✗", "✘", "falsch", "faux", "falso"}


def folded(text: str) -> str:
    """Without the differences of case, width and spacing that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def option_names(question: Question) -> list[str]:
    if question.type == "score":
        return [as_entry(option.description) or option.name for option in question.options]
    return [option.name for option in question.options]


def counts_levels(cell: str, question: Question) -> bool:
    """Whether this is a level by its place from 0, as a batch writes it. Levels named by numbers go by name alone."""
    if question.type != "score" or any(name.isdecimal() for name in option_names(question)):
        return False
    return folded(cell) in [option.name for option in question.options]


def option_named(text: str, question: Question) -> int | None:
    """Return the number of the option that `text` names, or None. An exact name wins, even "none" or "2.5"."""
    word, names = folded(text), option_names(question)
    if question.type == "noul":
        return int(word in NO) if word in YES or word in NO else None
    if text in names:
        return names.index(text)
    folded_names = list(map(folded, names))
    if folded_names.count(word) == 1:
        return folded_names.index(word)
    return int(word) if counts_levels(text, question) else None


def chosen_option(answer: object, question: Question) -> int:
    """Return the number of the option that a person gave by name, or as a bool. Anything else is an error."""
    option = option_named(str(answer), question)
    if option is None and isinstance(answer, float) and answer.is_integer():  # as pandas makes of a column with a gap
        option = option_named(str(int(answer)), question)
    if option is None:
        options = quote(", ".join(option_names(question)), 200)
        raise InputError("There is no option {option}. Choose from {options}.", quote(answer), options)
    return option
