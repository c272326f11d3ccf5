"""Labels in a spreadsheet: a `file` column, and a column for each question, headed as the question is typed."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...media.sources import media_item
from ...protocol import InputError, LineError, Message, Question, Request, View, as_entry, plural, quote
from ...protocol.compose import compose
from ...protocol.syntax import as_line, parse_heading, parse_line
from ...render.sheet import CHECKED, CONFIDENCE, LEVEL, OWN_COLUMNS, ROW_ID, has_unseen_note, headings
from ...store.pictures import NO_CONTENT
from ..batch.export import RowId
from ..batch.table import copy_of
from ..sheets.cells import (
    NotALabel,
    counts_levels,
    is_marked,
    number_in,
    option_at,
    option_in,
    option_names,
    with_whole_labels,
)
from ..sheets.grid import Grid, folded, read_grid
from ..sheets.mangling import looks_like_a_date
from .labels import UNTOUCHED, Case, Find, Label, Labels

NUMBERS = ("id", "#", "no.", "index", "unnamed: 0", "序号")
NOTES = ("note", "notes", "comment", "comments", "remarks", "备注")
NOT_QUESTIONS = (*OWN_COLUMNS, *NUMBERS, *NOTES)


class State(NamedTuple):
    file: str
    task: str
    region: str
    digest: str | None


def read_sheet(path: Path, find: Find, task: str, given: Mapping[str, Question]) -> Labels:
    """`task` replaces the sheet's own. If questions are `given`, only their columns are read."""
    table, name = copy_of(path), quote(path.name)
    if table and table.taken.rounded:
        raise InputError(
            "{name} was saved with its numbers rounded, so the model's answers under {heading} look like labels. "
            'If they are yours, put an x under "checked" in those rows.',
            name,
            quote(table.taken.rounded[0]),
        )
    grid = table.grid() if table else read_grid(path)
    grid, words = replace(grid, rows=list(grid.rows)), list(map(folded, grid.headings))
    is_batch, total = any(word.endswith(CONFIDENCE) for word in words), len(list(grid.rows))
    columns, warnings = _given_columns(words, given, name) if given else _own_columns(grid, name, is_batch)
    for column, question in columns.items():
        for (_, cells), cell in zip(grid.rows, _cells_under(grid, column, question), strict=True):
            cells[column] = cell
    marked = _marked_rows(grid, words.index(CHECKED), name) if is_batch and CHECKED in words else []
    chosen: dict[State, dict[int, Label]] = {}  # and then by column
    tally: Counter[str] = Counter()
    for number, cells in marked or grid.rows:
        file, where = cells[grid.file_column], Message("Row {number} of {name}", number, name)
        by_word = dict(zip(reversed(words), reversed(cells), strict=True))
        row_id = RowId.parse(by_word.get(ROW_ID, "")) if table else None
        verdicts = row_id.options(table.batch.by_heading) if table and row_id else {}
        digest = row_id.digest if row_id and not row_id.digest.startswith(NO_CONTENT) else None
        state = State(file, task or by_word.get("task", ""), by_word.get("region", "") if is_batch else "", digest)
        for column, question in columns.items():
            cell, confidence = cells[column], by_word.get(words[column] + CONFIDENCE)
            is_models = question.type == "choice" or number_in(cell) is not None
            if marked and is_models and has_unseen_note(by_word.get("warnings", ""), grid.headings[column]):
                tally["unseen"] += 1
                continue
            if marked and number_in(cell) is not None:
                cell = by_word.get(words[column] + LEVEL) or cell
            label = _confirmed(cell, question) if marked else None
            label = label or _label(cell, confidence, question, where, tally)
            if label is None:
                continue
            if question.type == "choice" and confidence is not None and not marked:
                tally["unchecked"] += 1
                tally["known as the model's"] += label.target.index(1) == verdicts.get(grid.headings[column])
                label = replace(label, origin="unmarked choice")
            if not file:
                raise InputError("{where} has a label but no file.", where)
            if chosen.setdefault(state, {}).setdefault(column, label) != label:
                raise InputError(
                    "{where} and an earlier row give {file} different labels under {heading}.",
                    where,
                    quote(file),
                    quote(grid.headings[column]),
                )
    if is_batch and not marked and sum(map(len, chosen.values())) <= tally["known as the model's"]:
        raise InputError(UNTOUCHED)
    locate = find.in_table(table.batch) if table else lambda file, _: find(file)
    cases: dict[Any, Case] = {}  # copies of a picture share their labels, which count once
    for state, by_column in chosen.items():
        labels = list(by_column.values())
        same = state._replace(file=state.file.partition("#page=")[2]) if state.digest else state
        case = Case(state.file, labels, partial(_request, state, labels, locate), *state[1:])
        cases.setdefault((same, *((column, label.target) for column, label in by_column.items())), case)
    warnings += table.taken.warnings if table else []
    if marked and len(marked) < total:
        warnings.append(
            Message(
                "Only the checked rows count, {count:,} of {total:,}, and not what is typed in the others. "
                "If they were not picked at random, their accuracy is not the folder's.",
                len(marked),
                total,
            )
        )
    return Labels(
        list(cases.values()), [*warnings, *_remarks(tally)], is_batch and not marked, table.batch if table else None
    )


def _cells_under(grid: Grid, column: int, question: Question) -> list[str]:
    words = list(map(folded, grid.headings))
    beside, confidences = words[column] + CONFIDENCE, None
    if beside in words:
        confidences = [cells[words.index(beside)] for _, cells in grid.rows]
    return with_whole_labels([cells[column] for _, cells in grid.rows], question, confidences)


def _marked_rows(grid: Grid, column: int, name: str) -> list[tuple[int, list[str]]]:
    for number, cells in grid.rows:
        if is_marked(cells[column]) is None:
            raise InputError(
                'Row {number} of {name} has {cell} under "checked". Write x or yes, or nothing.',
                number,
                name,
                quote(cells[column]),
            )
    return [(number, cells) for number, cells in grid.rows if is_marked(cells[column])]


def _confirmed(cell: str, question: Question) -> Label | None:
    """In a checked row, a number that was left alone confirms the model's answer."""
    value = number_in(cell)
    if value is None or question.type == "choice" or not isinstance(option_in(cell, question), NotALabel):
        return None
    if question.type == "noul":
        return Label.of(question, option_at(value, question))
    return replace(Label.of(question, option_at(value, question)), origin="whichever level")


def _label(cell: str, confidence: str | None, question: Question, where: str, tally: Counter[str]) -> Label | None:
    """`confidence` is the cell that a batch wrote beside this one. `tally` counts what the user should hear of."""
    option = option_in(cell, question)
    if option is NotALabel.UNKNOWN:
        heading, allowed = quote(as_line(question)), quote(", ".join(option_names(question)), 200)
        if looks_like_a_date(cell):
            raise InputError(
                "{where} has {cell} under {heading}. A spreadsheet may have made a date of one of {allowed}. "
                "Type it again, with an apostrophe before it.",
                where,
                quote(cell),
                heading,
                allowed,
            )
        raise InputError(
            "{where} has {cell} under {heading}. Write one of {allowed}, or nothing.",
            where,
            quote(cell),
            heading,
            allowed,
        )
    if isinstance(option, NotALabel):
        tally[option.value] += 1
        return None
    if question.type != "choice" and cell.isdecimal() and confidence in ("0", "1"):
        raise InputError("{where} was saved with its numbers rounded, so the model's answers look like labels.", where)
    tally["counted"] += counts_levels(cell, question)
    return Label.of(question, option)


def _remarks(tally: Counter[str]) -> Iterator[Message]:
    cells = {kind: plural("{count:,} cell", "{count:,} cells", count) for kind, count in (+tally).items()}
    if "probability" in cells:
        yield Message(
            "Skipped {cells} with a probability or an expected level, which is no label. Write yes, no or an option.",
            cells["probability"],
        )
    if "unchecked" in cells:
        yield Message(
            'Took {cells} with a choice as checked. Put an x under "checked" in the rows that you have looked at.',
            cells["unchecked"],
        )
    if "unseen" in cells:
        yield Message(
            'Skipped {cells} answered after the row was checked. To confirm those, empty the row\'s "warnings".',
            cells["unseen"],
        )
    if "counted" in cells:
        yield Message("Read {cells} with a number as a level counted from 0.", cells["counted"])


def _own_columns(grid: Grid, name: str, is_batch: bool) -> tuple[dict[int, Question], list[Message]]:
    columns: dict[int, Question] = {}
    warnings = []
    for column, heading in enumerate(grid.headings):
        cells = [row[column] for _, row in grid.rows]
        if column == grid.file_column or folded(heading) in NOT_QUESTIONS or folded(heading).endswith(CONFIDENCE):
            continue
        if is_batch and (folded(heading) in (CHECKED, "region") or folded(heading).endswith(LEVEL)):
            continue
        if not heading:
            if any(cells):
                warnings.append(Message("Column {number} has no heading, and was left out.", column + 1))
            continue
        try:
            line = " ".join(heading.splitlines())
            question = parse_heading(line) if is_batch else parse_line(line, 1)
        except InputError as error:
            cause = error.cause if isinstance(error, LineError) else error
            raise InputError(
                "The heading {heading} of {name} is not a question: {cause}", quote(heading), name, cause
            ) from None
        found = {option_in(cell, question) for cell in _cells_under(grid, column, question)} - {NotALabel.EMPTY}
        if question.type == "noul" and found == {NotALabel.UNKNOWN}:
            warnings.append(
                Message(
                    "The column {heading} has no yes or no, and was left out. A choice lists its options: [a | b].",
                    quote(heading),
                )
            )
        elif question in columns.values():
            raise InputError("{name} has two columns headed {heading}.", name, quote(heading))
        else:
            columns[column] = question
    return columns, warnings


def _given_columns(
    words: list[str], given: Mapping[str, Question], name: str
) -> tuple[dict[int, Question], list[Message]]:
    columns = {}
    for (key, question), heading in zip(given.items(), headings(given).values(), strict=True):
        spellings = map(folded, (heading, as_entry(question.instructions) or key, key))
        word = next((word for word in spellings if word in words), None)
        if word is None:
            raise InputError("{name} has no column for the question {question}.", name, quote(as_line(question)))
        if words.count(word) > 1 or words.index(word) in columns:
            raise InputError(
                "It is not clear which column of {name} is for the question {question}.", name, quote(as_line(question))
            )
        columns[words.index(word)] = question
    return columns, []


def _request(state: State, labels: Sequence[Label], locate: Callable[[str, str | None], Path]) -> Request:
    item = media_item(locate(state.file, state.digest), view=View.of(state.region))
    return compose([item], state.task, {str(i): label.question for i, label in enumerate(labels)})
