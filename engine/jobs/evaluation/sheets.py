"""Labels in a spreadsheet: a `file` column, and a column for each question, headed as the question is typed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...media.sources import media_item
from ...protocol import InputError, LineError, Message, Question, Request, View, as_entry, plural, quote
from ...protocol.compose import compose
from ...protocol.syntax import as_line, parse_line
from ...render.sheet import CHECKED, CONFIDENCE, LEVEL, OWN_COLUMNS, headings, unseen_note
from ..batch.journal import Journal
from ..sheets.cells import NotALabel, counts_levels, is_marked, number_in, option_in, option_names, with_whole_labels
from ..sheets.grid import Grid, folded, read_grid
from .labels import UNTOUCHED, Case, Find, Label, Labels

NUMBERS = ("id", "#", "no.", "index", "unnamed: 0", "序号")
NOTES = ("note", "notes", "comment", "comments", "remarks", "备注")
NOT_QUESTIONS = (*OWN_COLUMNS, *NUMBERS, *NOTES)


def read_sheet(path: Path, find: Find, task: str, given: Mapping[str, Question]) -> Labels:
    """`task` replaces the sheet's own. If questions are `given`, only their columns are read."""
    grid, name = read_grid(path), quote(path.name)
    words = list(map(folded, grid.headings))
    is_batch = any(word.endswith(CONFIDENCE) for word in words)
    columns, warnings = _given_columns(words, given, name) if given else _own_columns(grid, name, is_batch)
    for column, question in columns.items():
        for (_, cells), cell in zip(grid.rows, _cells_under(grid, column, question), strict=True):
            cells[column] = cell
    marked = _marked_rows(grid, words.index(CHECKED), name) if is_batch and CHECKED in words else []
    written = {row.file: row.cells for row in Journal(path).read()} if is_batch else {}
    chosen: dict[tuple[str, str, str], dict[int, Label]] = {}  # by file, task and region, and then by column
    tally: Counter[str] = Counter()
    for number, cells in marked or grid.rows:
        file, where = cells[grid.file_column], Message("Row {number} of {name}", number, name)
        by_word = dict(zip(reversed(words), reversed(cells), strict=True))
        state = file, task or by_word.get("task", ""), by_word.get("region", "") if is_batch else ""
        for column, question in columns.items():
            cell, confidence = cells[column], by_word.get(words[column] + CONFIDENCE)
            level, ours = by_word.get(words[column] + LEVEL, ""), written.get(file, {})
            if marked and unseen_note(grid.headings[column]) in by_word.get("warnings", ""):
                is_choice = question.type == "choice"
                if cell == ours.get(grid.headings[column], cell) if is_choice else number_in(cell) is not None:
                    tally["unseen"] += 1
                    continue
            is_new_level = level != ours.get(grid.headings[column] + LEVEL, level)
            if number_in(cell) is not None and level and (marked or is_new_level):
                cell = level
            label = _confirmed(cell, question) if marked else None
            label = label or _label(cell, confidence, question, where, tally)
            if label is None:
                continue
            if question.type == "choice" and confidence is not None and not marked:
                tally["unchecked"] += 1
                tally["known as the model's"] += cell == ours.get(grid.headings[column])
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
    cases = [
        Case(state[0], list(labels.values()), partial(_request, *state, list(labels.values()), find))
        for state, labels in chosen.items()
    ]
    if marked and len(marked) < len(grid.rows):
        warnings.append(
            Message(
                "Only the {count:,} checked rows of {total:,} count. "
                "If they were not picked at random, their accuracy is not the folder's.",
                len(marked),
                len(grid.rows),
            )
        )
    return Labels(cases, [*warnings, *_remarks(tally)], is_unmarked_batch=is_batch and not marked)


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
        return Label.of(question, int(value < 0.5))
    return replace(Label.of(question, min(round(value), len(question.options) - 1)), origin="whichever level")


def _label(cell: str, confidence: str | None, question: Question, where: str, tally: Counter[str]) -> Label | None:
    """`confidence` is the cell that a batch wrote beside this one. `tally` counts what the user should hear of."""
    option = option_in(cell, question)
    if option is NotALabel.UNKNOWN:
        heading, allowed = quote(as_line(question)), quote(", ".join(option_names(question)), 200)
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
            question = parse_line(" ".join(heading.splitlines()), 1)
        except LineError as error:
            raise InputError(
                "The heading {heading} of {name} is not a question: {cause}", quote(heading), name, error.cause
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


def _request(file: str, task: str, region: str, labels: Sequence[Label], find: Find) -> Request:
    return compose(
        [media_item(find(file), view=View.of(region))], task, {str(i): label.question for i, label in enumerate(labels)}
    )
