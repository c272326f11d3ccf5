"""A table's answers and labels as numbers to search by."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..media.sources import open_source
from ..protocol import Question, quote
from ..protocol.syntax import parse_heading
from ..render.sheet import CHECKED, CONFIDENCE, LEVEL
from ..store.answers import Reading
from .cells import NotALabel, is_marked, is_noted_as_unconfirmed, number_in, option_at, option_in
from .reading import SavedCells, is_json, read_cells
from .rows import Entry
from .sheet import Sheet

Cell = Reading | str | None  # text is what a person wrote that is neither an answer nor a label


class SheetAnswers(NamedTuple):
    questions: Mapping[str, Question]  # by heading
    headings: Mapping[str, str]  # by the questions' names, such as q1
    rows: Callable[[Sequence[str]], Iterator[tuple[str, list[Cell]]]]  # each file, with its cells under these headings

    @classmethod
    def of_sheet(cls, sheet: Sheet) -> "SheetAnswers":
        """Read them from the table's store."""
        columns = sheet.live_columns()

        def rows(wanted: Sequence[str]) -> Iterator[tuple[str, list[Cell]]]:
            for _, entry in sheet.numbered_entries():
                yield entry.row.name, [_in_entry(entry, heading) for heading in wanted]

        questions = {heading: column.question for heading, column in columns.items()}
        return cls(questions, {column.name: column.heading for column in sheet.table.columns}, rows)

    @classmethod
    def of_file(cls, path: Path) -> "SheetAnswers":
        """Read them from the cells of a CSV that has neither a store nor ids. Its headings say what was asked."""
        open_source(path, quote(path, 200)).close()
        saved = SavedCells([], []) if is_json(path) else read_cells(path)
        questions = {title: parse_heading(title) for title in saved.columns if title + CONFIDENCE in saved.columns}

        def rows(wanted: Sequence[str]) -> Iterator[tuple[str, list[Cell]]]:
            for row in saved.rows:
                yield row["file"], [_in_cells(row, heading, questions[heading]) for heading in wanted]

        return cls(questions, {}, rows)


def _in_entry(entry: Entry, heading: str) -> Cell:
    column = next((column for column in entry.columns if column.heading == heading), None)
    if column is None:
        return None
    if heading in entry.row.own and column.name not in entry.labels:
        return _in_cells({heading: entry.row.own[heading], CHECKED: entry.mark}, heading, column.question)
    return entry.reading(column)


def _in_cells(row: Mapping[str, str], heading: str, question: Question) -> Cell:
    """Return what a row's cells say. A typed label counts as certain, and so does an answer that a mark confirms."""
    reading = _as_written(row, heading, question)
    if reading is None:
        return row[heading] or None
    is_confirmed = is_marked(row.get(CHECKED, "")) and not is_noted_as_unconfirmed(row.get("warnings", ""), heading)
    return Reading.of_label(reading.option, question) if is_confirmed else reading


def _as_written(row: Mapping[str, str], heading: str, question: Question) -> Reading | None:
    option = option_in(row[heading], question)
    value = number_in(row[heading])
    confidence = number_in(row.get(heading + CONFIDENCE, ""))
    if not isinstance(option, NotALabel):
        return Reading(option, confidence or 1, 0) if question.type == "choice" else Reading.of_label(option, question)
    if value is None or question.type == "choice" or value > len(question.options) - 1:  # such as a row of totals
        return None
    if question.type == "noul":
        return Reading(option_at(value, question), max(value, 1 - value), value)
    level = option_in(row.get(heading + LEVEL, ""), question)
    return Reading(option_at(value, question) if isinstance(level, NotALabel) else level, confidence or 0, value)
