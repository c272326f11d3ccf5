"""Rows that name no export of this store: from the page's CSV, a table without its store or its ids, or typed."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..media.pictures import path_and_page
from ..protocol import Asked, InputError, Message, quote
from ..protocol.options import option_names
from ..protocol.result import PLACES
from ..protocol.syntax import parse_heading
from ..render.language import CHINESE, ENGLISH, translate
from ..render.sheet import CONFIDENCE, LEVEL, ROW_ID
from ..store import answers
from ..store.answers import PROVISIONAL, TYPED_OVER, Reply, StoredAnswer
from ..store.exports import Exported
from ..store.facts import Column
from ..store.jobs import Row
from .cells import NotALabel, number_in, option_at, option_in, places_in
from .export import CONFIRM_AGAIN, RowId
from .reading import SavedCells
from .rows import StoredTable, short_name
from .spec import TableSpec

Cells = Mapping[str, str]


def spec_in(sheet: SavedCells) -> TableSpec | None:
    """Return what a table says that it asked, if it is one of ours with its ids."""
    rows = iter(sheet.rows)
    first = next((row for row in rows if RowId.parse(row.get(ROW_ID, ""))), None) if ROW_ID in sheet.columns else None
    lines = [title for title in sheet.columns if title + CONFIDENCE in sheet.columns]
    if first is None or not lines:
        return None
    repeated = [re.sub(r" \(q\d+\)$", "", line) for line in lines]
    questions = {f"q{number}": parse_heading(line) for number, line in enumerate(repeated, 1)}
    spec = TableSpec.of(Asked(first.get("task", ""), questions))
    return spec.changed(region=first.get("region", ""), setup=RowId.parse(first[ROW_ID]).setup)  # type: ignore[union-attr]


def models_cells(table: StoredTable, cells: Cells, verdicts: Mapping[str, int]) -> dict[str, str]:
    """Return the row as it probably was written.

    `verdicts` are the model's options, by heading, as far as they are known.
    """
    written = {column: cells[column] for column in ("file", "warnings", "error", "task", "region") if column in cells}
    for heading, column in table.by_heading.items():
        cell, confidence, option = cells.get(heading, ""), cells.get(heading + CONFIDENCE), verdicts.get(heading)
        if not confidence:
            continue
        question, sure = column.question, min(1, number_in(confidence) or 1)
        written[heading + CONFIDENCE] = confidence
        written[heading + LEVEL] = cells.get(heading + LEVEL, "") if option is None else option_names(question)[option]
        if question.type == "choice":
            written[heading] = cell if option is None else option_names(question)[option]
        elif isinstance(option_in(cell, question), NotALabel) and re.fullmatch(r"[\d.,% eE+-]+", cell):
            written[heading] = cell
        elif option is not None:  # it was typed over, or rounded
            written[heading] = f"{abs(option - sure) if question.type == 'noul' else option:.{PLACES}f}"
        elif cell.isdecimal() and confidence in ("0", "1"):
            written[heading] = f"{int(cell):.{PLACES}f}"
    return written


def answer_in(written: Cells, column: Column, option: int | None = None) -> StoredAnswer | None:
    """Return as much of an answer as its cells hold. One that they hold only roughly is provisional."""
    heading, question = column.heading, column.question
    cell, confidence = written.get(heading, ""), written.get(heading + CONFIDENCE, "")
    value, sure, top = number_in(cell), number_in(confidence), len(question.options) - 1
    if option is None:
        named = option_in(cell if question.type == "choice" else written.get(heading + LEVEL, ""), question)
        option = named if isinstance(named, int) else value and option_at(value, question)  # type: ignore[assignment]
    if option is None or not confidence:
        return None
    origin = "" if (sure is not None and sure <= 1) or confidence == "1" else PROVISIONAL
    if question.type == "choice":
        value = option
    elif question.type == "score" and (value is None or value > top or value == option):
        value, origin = option, origin or TYPED_OVER
    elif value is None or value > top:
        value, origin = abs(option - 0.999999), PROVISIONAL
    return StoredAnswer(option, min(sure or 1, 1), value, origin=origin)


def take_answers(table: StoredTable, row: Row, written: Cells, row_id: RowId) -> None:
    """Store the answers in a row's cells.

    They are used only if the same model comes to ask the same, and are asked again unless they are exact.
    """
    if answers.read_replies(table.db, row_id.setup, [row.picture]):
        return
    verdicts, found = row_id.options(table.by_heading), {}
    numbers = [written.get(heading + CONFIDENCE, "") for heading in table.by_heading]
    is_exact = row_id.is_plain and any(number_in(one) and places_in(one) >= PLACES - 1 for one in numbers)
    for heading, column in table.by_heading.items():
        answer = answer_in(written, column, verdicts.get(heading))
        if answer:
            found[column.key] = answer if is_exact and heading in verdicts else answer._replace(origin=PROVISIONAL)
    warnings = [without_notes(written.get("warnings", ""), table)] if is_exact else []
    reply = Reply(short_name(row), {}, list(filter(None, warnings)), written.get("error") or None)
    answers.keep_answers(table.db, row_id.setup, row.picture, found, reply)


def without_notes(warnings: str, table: StoredTable, *others: Message | str | None) -> str:
    """Return a cell of warnings without the sentences that an export adds, in this release or an earlier one."""
    headings = table.by_heading if "“" in warnings else ()
    earlier = (Message("Answered after this row was checked: “{heading}”.", heading) for heading in headings)
    for note in chain(earlier, [CONFIRM_AGAIN], filter(None, others)) if warnings else ():
        for language in (ENGLISH, CHINESE):
            warnings = warnings.replace(translate(note, language), "")
    return warnings.strip()


class Origin(NamedTuple):
    exported: Exported | None  # None if it is like none, as a row that was typed is
    warning: Message | None = None


def origin_of(cells: Mapping[str, str], same_name: Sequence[Exported], edits: Mapping[str, set[str]]) -> Origin:
    """Return the export that a row most resembles, among those with its name, oldest first.

    `edits` has what differs, by id.
    """
    numbers = {column for column, cell in cells.items() if number_in(cell) is not None}
    if ROW_ID in cells and not numbers:
        return Origin(None)
    confidences = {column for column in numbers if column.endswith(CONFIDENCE)}
    fitting = [one for one in same_name if not edits[one.id] & confidences]
    fitting = [one for one in fitting if not edits[one.id] & numbers] or fitting
    if not fitting:
        return Origin(None)
    best, name = min(reversed(fitting), key=lambda one: len(edits[one.id])), quote(cells["file"])
    if edits[best.id] and len({one.picture for one in fitting}) > 1:
        raise InputError(
            'The row of {file} has no "jevlens id", and several pictures have had that name. '
            "Delete the row, run the batch, and write in it again.",
            name,
        )
    if best is fitting[-1]:
        return Origin(best)
    outdated = Message(
        'The row of {file} has no "jevlens id", and is as an earlier table had it, so what is newer stays. '
        "If you meant to change it, do that again in the new table.",
        name,
    )
    return Origin(best, outdated)


def pictures_named_in(cells: SavedCells, most: int = 500) -> list[tuple[str, str]]:
    """Return the path and the digest of a table's first pictures, as its rows' names and ids give them."""
    ids = ((row["file"], RowId.parse(row.get(ROW_ID, ""))) for row in islice(cells.rows, most))
    return [(path_and_page(name, Path())[0], row_id.digest) for name, row_id in ids if row_id]
