"""Labels in a spreadsheet: a `file` column, and a column for each question, headed as the question is typed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ...media.sources import media_item
from ...protocol import InputError, LineError, Message, Question, Request, as_entry, plural, quote
from ...protocol.compose import compose
from ...protocol.syntax import as_line, parse_line
from ...render.sheet import CONFIDENCE, OWN_COLUMNS, headings
from .cells import NotALabel, counts_levels, option_in, option_names
from .grid import Grid, folded, read_grid
from .labels import Case, Find, Label, Labels

NUMBERS = ("id", "#", "no.", "index", "unnamed: 0", "序号")
NOTES = ("note", "notes", "comment", "comments", "remarks", "备注")
NOT_QUESTIONS = (*OWN_COLUMNS, *NUMBERS, *NOTES)


def read_sheet(path: Path, find: Find, task: str, given: Mapping[str, Question]) -> Labels:
    """`task` replaces the sheet's own. If questions are `given`, only their columns are read."""
    grid, name = read_grid(path), quote(path.name)
    words = list(map(folded, grid.headings))
    columns, warnings = _given_columns(words, given, name) if given else _own_columns(grid, name)
    chosen: dict[tuple[str, str], dict[int, Label]] = {}  # by file and task, and then by column
    tally: Counter[str] = Counter()
    for number, cells in grid.rows:
        file, where = cells[grid.file_column], Message("Row {number} of {name}", number, name)
        row_task = task or (cells[words.index("task")] if "task" in words else "")
        for column, question in columns.items():
            beside = words[column] + CONFIDENCE
            confidence = cells[words.index(beside)] if beside in words else None
            label = _label(cells[column], confidence, question, where, tally)
            if label is None:
                continue
            if not file:
                raise InputError("{where} has a label but no file.", where)
            if chosen.setdefault((file, row_task), {}).setdefault(column, label) != label:
                heading = quote(grid.headings[column])
                raise InputError(
                    "{where} and an earlier row give {file} different labels under {heading}.",
                    where,
                    quote(file),
                    heading,
                )
    cases = [
        Case(file, list(labels.values()), partial(_request, file, row_task, list(labels.values()), find))
        for (file, row_task), labels in chosen.items()
    ]
    return Labels(cases, [*warnings, *_remarks(tally)])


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
    if question.type == "choice":
        tally["unchecked"] += confidence is not None
    elif cell.isdecimal() and confidence in ("0", "1"):
        raise InputError("{where} was saved with its numbers rounded, so the model's answers look like labels.", where)
    tally["counted"] += counts_levels(cell, question)
    return Label(question, tuple(float(i == option) for i in range(len(question.options))))


def _remarks(tally: Counter[str]) -> Iterator[Message]:
    cells = {kind: plural("{count:,} cell", "{count:,} cells", count) for kind, count in (+tally).items()}
    if "probability" in cells:
        yield Message(
            "Skipped {cells} with a probability or an expected level, which is no label. Write yes, no or an option.",
            cells["probability"],
        )
    if "unchecked" in cells:
        yield Message(
            "Took {cells} with a choice as checked. In a batch result, empty those that nobody has checked.",
            cells["unchecked"],
        )
    if "counted" in cells:
        yield Message("Read {cells} with a number as a level counted from 0.", cells["counted"])


def _own_columns(grid: Grid, name: str) -> tuple[dict[int, Question], list[Message]]:
    columns: dict[int, Question] = {}
    warnings = []
    for column, heading in enumerate(grid.headings):
        cells = [row[column] for _, row in grid.rows]
        if column == grid.file_column or folded(heading) in NOT_QUESTIONS or folded(heading).endswith(CONFIDENCE):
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
        found = {option_in(cell, question) for cell in cells} - {NotALabel.EMPTY}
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


def _request(file: str, task: str, labels: Sequence[Label], find: Find) -> Request:
    return compose([media_item(find(file))], task, {str(i): label.question for i, label in enumerate(labels)})
