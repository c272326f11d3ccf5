"""A batch's rows in either format: as cells, as lines, and read back."""

import csv
import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...protocol import Message, Question, Result, limits
from ...render.sheet import BOM, CONFIDENCE, LEVEL, answer_cells, as_written, batch_columns, csv_row, csv_text, headings
from ..asking import Asked, Failure
from ..sheets.cells import is_unchanged, number_in
from ..sheets.grid import read_grid
from .journal import Cells

ANSWER = "answers/"  # and a question's name: a cell of a JSON row
OUR_HEADER = re.compile(rf"{BOM}file,(?! )[^\r\n]*\r?(\n|\Z)".encode())  # a table that nothing else has saved


class CsvRows:
    def __init__(self, asked: Asked, own_questions: Mapping[str, Question] | None = None) -> None:
        """`own_questions` are those of a list's lines, by heading."""
        self._asked, self._headed = asked, headings(asked.questions)
        self._questions = {self._headed[name]: one for name, one in asked.questions.items()} | dict(own_questions or {})
        things, advice = Message("or more different questions"), Message("Write it as .jsonl.")
        limits.check_count(len(self._questions), limits.QUESTIONS, Message("The batch"), things, advice)
        self._constant = {"task": asked.task, "region": str(asked.view.region or "")}
        self.columns = batch_columns(self._questions, **self._constant)
        self._own = set(self.columns)

    @property
    def header(self) -> bytes:
        return _encoded(csv_text(self.columns))

    def cells(self, outcome: Result | Failure) -> Cells:
        cells = dict(self._constant)
        if isinstance(outcome, Result):
            are_ours = all(self._asked.questions.get(name) == one.question for name, one in outcome.answers.items())
            cells |= answer_cells(outcome.answers, self._headed if are_ours else None)
            cells["warnings"] = " ".join(outcome.warnings)
        else:
            cells["error"] = str(outcome)
        return {column: _encoded(cell).decode() for column, cell in cells.items() if cell}

    def line(self, cells: Cells) -> bytes:
        return _encoded(csv_row(self.columns, cells))

    def columns_of(self, name: str) -> list[str]:
        """The first is there whenever the model has answered this question."""
        return [self._headed[name] + ending for ending in (CONFIDENCE, "", LEVEL)]

    def is_same(self, cell: str, written: str) -> bool:
        return cell == written or is_unchanged(cell, written)

    def models_own(self, cells: Cells) -> Cells:
        """Of a row that the journal lacks: the cells that only the model would write, and its choices."""

        def is_models(column: str) -> bool:
            if column not in self._questions:
                return column in self._own - {"file", "checked"}
            is_choice = self._questions[column].type == "choice"
            return bool(cells.get(column + CONFIDENCE)) if is_choice else number_in(cells[column]) is not None

        return {column: cell for column, cell in cells.items() if cell and is_models(column)}

    def read(self, path: Path, whole_lines: Collection[bytes]) -> list[Cells]:
        """Columns that a person has added become part of `columns`."""
        titles, rows = read_table(path, whole_lines)
        self.columns += [
            title
            for title in titles
            if title not in self.columns and (title[0] != "(" or any(row[title] for row in rows))
        ]
        return rows


def read_table(path: Path, whole_lines: Collection[bytes] = ()) -> tuple[list[str], list[Cells]]:
    """The headings and the rows, without a last row that a kill cut short: the start of one of the `whole_lines`."""
    data = path.read_bytes()
    if not OUR_HEADER.match(data):
        if f"{BOM}file,".encode().startswith(data):
            return [], []
        grid = read_grid(path)
        grid.headings[grid.file_column] = "file"
        return _by_heading(grid.headings, [cells for _, cells in grid.rows])
    end = quotes = place = 0
    for line in data.splitlines(keepends=True):  # a cell may hold line breaks, so a row ends where its quotes are even
        place, quotes = place + len(line), quotes + line.count(b'"')
        if quotes % 2 == 0 and line.endswith(b"\n"):
            end = place
    tail = data[end:]
    if not end or any(line.startswith(tail) for line in whole_lines):
        data = data[:end]
    elif quotes % 2:
        if tail.count(b"\r\n") > 1:
            raise ValueError("a quote is never closed")
        data = data[:end]
    table = [
        list(map(as_written, row)) for row in csv.reader(io.StringIO(data.decode("utf-8-sig", "replace"), newline=""))
    ]
    if len(data) > end and len(table[-1]) < len(table[0]):
        table.pop()
    return _by_heading(table[0], table[1:]) if table else ([], [])


def _by_heading(given: Sequence[str], rows: Sequence[Sequence[str]]) -> tuple[list[str], list[Cells]]:
    """A column with no heading, or with another's, is named by its place."""
    width = max(map(len, [given, *rows]))
    titles = [
        title if title and title not in given[:i] else f"({i + 1}) {title}".strip()
        for i, title in enumerate([*given, *[""] * (width - len(given))])
    ]
    return titles, [dict(zip(titles, [*row, *[""] * width], strict=False)) for row in rows if any(row)]


class JsonRows:
    header = b""

    def cells(self, outcome: Result | Failure) -> Cells:
        return _flat(outcome.to_dict() if isinstance(outcome, Result) else {"error": str(outcome)})

    def line(self, cells: Cells) -> bytes:
        content: dict[str, Any] = {}
        for key, value in cells.items():
            if key.startswith(ANSWER):
                content.setdefault("answers", {})[key.removeprefix(ANSWER)] = value
            else:
                content[key] = value
        return _encoded(json.dumps(content, ensure_ascii=False) + "\n")

    def columns_of(self, name: str) -> list[str]:
        return [ANSWER + name]

    def is_same(self, cell: Any, written: Any) -> bool:
        return cell == written

    def models_own(self, cells: Cells) -> Cells:
        return {
            key: value
            for key, value in cells.items()
            if key.startswith(ANSWER) or key in ("model", "usage", "jevlens", "error")
        }

    def read(self, path: Path, whole_lines: Collection[bytes] = ()) -> list[Cells]:
        rows = []
        with path.open("rb") as file:
            for line in filter(bytes.strip, file):
                try:
                    rows.append(_flat(json.loads(line)))
                except ValueError:
                    if line.endswith(b"\n"):
                        raise
        return rows


def _flat(content: dict[str, Any]) -> Cells:
    cells: Cells = {}
    for key, value in content.items():
        cells |= {ANSWER + name: answer for name, answer in value.items()} if key == "answers" else {key: value}
    return cells


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
