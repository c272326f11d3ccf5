"""Rows that this store did not export: those of the page's CSV, of a table without its store, or typed by hand."""

import re
from collections.abc import Mapping
from itertools import chain

from ...protocol import Message
from ...protocol.result import PLACES
from ...protocol.syntax import parse_heading
from ...render.language import CHINESE, ENGLISH, translate
from ...render.sheet import CONFIDENCE, LEVEL, ROW_ID, unseen_note
from ...store import answers
from ...store.answers import PROVISIONAL, TYPED_OVER, Reply, StoredAnswer
from ...store.jobs import Row
from ..asking import Asked
from ..sheets.cells import NotALabel, number_in, option_at, option_in, option_names, places_in
from .batch import Batch, Column, short_name
from .export import RowId
from .sheet import Sheet
from .spec import BatchSpec

Cells = Mapping[str, str]


def spec_in(sheet: Sheet) -> BatchSpec | None:
    """What a table says that it asked, if it is one of ours with its ids."""
    rows = iter(sheet.rows)
    first = next((row for row in rows if RowId.parse(row.get(ROW_ID, ""))), None) if ROW_ID in sheet.columns else None
    lines = [title for title in sheet.columns if title + CONFIDENCE in sheet.columns]
    if first is None or not lines:
        return None
    repeated = [re.sub(r" \(q\d+\)$", "", line) for line in lines]
    questions = {f"q{number}": parse_heading(line) for number, line in enumerate(repeated, 1)}
    spec = BatchSpec.of(Asked(first.get("task", ""), questions))
    return spec.changed(region=first.get("region", ""), setup=RowId.parse(first[ROW_ID]).setup)  # type: ignore[union-attr]


def models_cells(batch: Batch, cells: Cells, verdicts: Mapping[str, int]) -> dict[str, str]:
    """The row as it probably was written. `verdicts` are the model's options, by heading, as far as they are known."""
    written = {column: cells[column] for column in ("file", "warnings", "error", "task", "region") if column in cells}
    for heading, column in batch.by_heading.items():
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
    """As much as its cells hold. One that they hold only roughly is provisional."""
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


def take_answers(batch: Batch, row: Row, written: Cells, row_id: RowId) -> None:
    """They are used only if the same model comes to ask the same, and are asked again unless they are exact."""
    if answers.read_replies(batch.store, row_id.setup, [row.picture]):
        return
    verdicts, found = row_id.options(batch.by_heading), {}
    numbers = [written.get(heading + CONFIDENCE, "") for heading in batch.by_heading]
    is_exact = row_id.is_plain and any(number_in(one) and places_in(one) >= PLACES - 1 for one in numbers)
    for heading, column in batch.by_heading.items():
        answer = answer_in(written, column, verdicts.get(heading))
        if answer:
            found[column.key] = answer if is_exact and heading in verdicts else answer._replace(origin=PROVISIONAL)
    warnings = [without_notes(written.get("warnings", ""), batch)] if is_exact else []
    reply = Reply(short_name(row), {}, list(filter(None, warnings)), written.get("error") or None)
    answers.keep_answers(batch.store, row_id.setup, row.picture, found, reply)


def without_notes(warnings: str, batch: Batch, *others: Message | str | None) -> str:
    """Without what an export adds to a row's warnings."""
    for note in chain(map(unseen_note, batch.by_heading if "“" in warnings else ()), filter(None, others)):
        for language in (ENGLISH, CHINESE):
            warnings = warnings.replace(translate(note, language), "") if warnings else ""
    return warnings.strip()
