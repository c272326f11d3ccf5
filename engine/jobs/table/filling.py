"""Questions and tasks in which `{title}` stands for a cell of each row."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...protocol import Asked, InputError, Question, limits, parse_question, quote
from ...protocol.questions import named_question
from ...protocol.states import substituted

FIELD = re.compile(r"\{\{[^{}]+\}\}|\{[^{}]+\}")  # doubled braces keep a column's name as plain text


def fields_in(asked: Asked) -> dict[str, str]:
    """Return all that stands in braces in the task and the questions, by what is between them."""
    fields: dict[str, str] = {}
    texts = [asked.task, *(question.texts() for question in asked.questions.values())]
    substituted(texts, FIELD, lambda field: fields.setdefault(field[1:-1], field))
    return fields


def columns_cited(asked: Asked, columns: Collection[str]) -> list[str]:
    """Return the columns that the task and the questions cite. A word in braces that is no column is a slip."""
    fields = fields_in(asked)
    for name, field in fields.items():
        if name not in columns and re.split("[:!]", name)[0] in columns:
            raise InputError("A cell cannot be formatted, as in {field}. Make a column with the text.", quote(field))
        if name not in columns and name.strip().isidentifier():
            raise InputError(
                "There is no column for {field}. The columns are {columns}. To keep the braces as text, double them.",
                quote(field),
                quote(", ".join(columns), 300),
            )
    return [name for name in fields if name in columns]


class Template:
    """What a table asks, for each of its rows."""

    def __init__(self, asked: Asked, cells: Mapping[str, Sequence[str | None]] | None = None) -> None:
        """`cells` has each cited column's text by row, with None for an empty cell. Without it, braces are text."""
        self.asked = asked
        self.cells = cells or {}
        self.varying = {
            name for name, question in asked.questions.items() if cells is not None and _has_fields(question.texts())
        }
        self.task_varies = cells is not None and _has_fields(asked.task)

    def for_row(self, row: int) -> Asked:
        """Return the task and the questions with this row's cells in them. A cell is never read as syntax."""
        if not (self.varying or self.task_varies):
            return self.asked

        def fill(field: str) -> str:
            name = field[1:-1]
            if name.startswith("{"):
                return name
            cell = self.cells[name][row] if name in self.cells else field
            if cell is None:
                raise InputError("This row has nothing under {column}.", quote(name))
            limits.check_text({quote(name): cell})
            return cell

        questions = {
            name: _filled(question, name, fill) if name in self.varying else question
            for name, question in self.asked.questions.items()
        }
        return replace(self.asked, task=substituted(self.asked.task, FIELD, fill).strip(), questions=questions)


def _has_fields(texts: Any) -> bool:
    return substituted(texts, FIELD, lambda _: "") != substituted(texts, FIELD, lambda field: field)


def _filled(question: Question, name: str, fill: Callable[[str], str]) -> Question:
    filled = parse_question(substituted(question.to_dict(), FIELD, fill), name)
    if len(filled.options) < len(question.options):
        raise InputError("{question} has the same option twice in this row.", named_question(name))
    return filled
