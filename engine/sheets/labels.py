"""The labels in a spreadsheet: one of a person's own, with a column for each question, or a batch's table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..learning.targets import UNTOUCHED, Target
from ..protocol import InputError, LineError, Message, Question, as_entry, plural, quote
from ..protocol.options import counts_levels, folded, option_names
from ..protocol.syntax import as_line, parse_heading, parse_line
from ..render.sheet import CHECKED, CONFIDENCE, LEVEL, OWN_COLUMNS, headings
from ..store.pictures import NO_CONTENT
from .cells import (
    PARTLY,
    NotALabel,
    is_marked,
    is_noted_as_unconfirmed,
    number_in,
    option_at,
    option_in,
    with_whole_labels,
)
from .grid import Grid, read_grid
from .mangling import looks_like_a_date
from .reading import UNNAMED
from .rows import Entry
from .sheet import Sheet

NUMBERS = ("id", "#", "no.", "index", "unnamed: 0", "序号")
NOTES = ("note", "notes", "comment", "comments", "remarks", "备注")
NOT_QUESTIONS = (*OWN_COLUMNS, *NUMBERS, *NOTES)


class LabelledPicture(NamedTuple):
    """What a row's labels are about."""

    file: str
    task: str
    region: str
    digest: str | None


class SheetLabels(NamedTuple):
    targets: dict[LabelledPicture, dict[str, Target]]  # and then by heading
    warnings: list[Message]
    is_unmarked_batch: bool


class _LabelRow(NamedTuple):
    number: int
    subject: LabelledPicture
    mark: str  # its cell under "checked", in a batch's result
    targets: Callable[[str, bool, Counter[str]], Iterator[tuple[str, Target | None]]]  # by heading


def labels_of_table(sheet: Sheet, task: str, given: Mapping[str, Question]) -> SheetLabels:
    """Read a batch's labels from its store, and those in the columns that a person added from their cells.

    `task` replaces the table's own. If questions are `given`, only their columns are read."""
    name, spec = quote(sheet.path.name), sheet.table.spec
    if sheet.taken.rounded:
        raise InputError(
            "{name} was saved with its numbers rounded, so the model's answers under {heading} look like labels. "
            'If they are yours, put an x under "checked" in those rows.',
            name,
            quote(sheet.taken.rounded[0]),
        )
    entries = list(sheet.numbered_entries())
    stored = sheet.live_columns()
    own = Grid(
        ["file", *(UNNAMED.sub("", heading) for heading in spec.own_columns)],
        0,
        [
            (number, [entry.row.name, *(entry.row.own.get(one, "") for one in spec.own_columns)])
            for number, entry in entries
        ],
    )
    warnings: list[Message] = []
    if given:
        titles = [*own.headings, *stored]
        chosen = _given_columns(list(map(folded, titles)), given, name)
        own_questions = {place: one for place, one in chosen.items() if place < len(own.headings)}
        questions = {titles[place]: one for place, one in chosen.items() if place not in own_questions}
    else:
        own_questions, warnings = _own_columns(own, name, is_batch=True)
        questions = {heading: column.question for heading, column in stored.items()}
    _spell_out_whole_numbers(own, own_questions)

    def targets(entry: Entry, cells: list[str], *context: Any) -> Iterator[tuple[str, Target | None]]:
        for heading, question in questions.items():
            yield heading, _in_entry(entry, heading, question, *context)
        for place, question in own_questions.items():
            yield own.headings[place], _in_cell(cells[place], None, question, *context)

    rows = []
    for (number, entry), (_, cells) in zip(entries, own.rows, strict=True):
        row = entry.row
        digest = None if row.digest.startswith(NO_CONTENT) else row.digest
        subject = LabelledPicture(
            row.name, task or row.own.get("task", spec.task), row.own.get("region", spec.region), digest
        )
        rows.append(_LabelRow(number, subject, entry.mark or row.own.get(CHECKED, ""), partial(targets, entry, cells)))
    return _collect(rows, name, True, [*warnings, *sheet.taken.warnings])


def labels_of_file(path: Path, task: str, given: Mapping[str, Question]) -> SheetLabels:
    """Read the labels of a spreadsheet that has no store and no ids. The arguments are as for `labels_of_table`."""
    name, grid = quote(path.name), read_grid(path)
    words = list(map(folded, grid.headings))
    is_batch = any(word.endswith(CONFIDENCE) for word in words)
    questions, warnings = (_given_columns(words, given, name), []) if given else _own_columns(grid, name, is_batch)
    _spell_out_whole_numbers(grid, questions)

    def targets(
        cells: list[str], by_word: Mapping[str, str], where: str, is_marked_row: bool, tally: Counter[str]
    ) -> Iterator[tuple[str, Target | None]]:
        for place, question in questions.items():
            heading, cell = grid.headings[place], cells[place]
            is_held_back = folded(by_word.get(CHECKED, "")) == PARTLY or is_noted_as_unconfirmed(
                by_word.get("warnings", ""), heading
            )
            if is_marked_row and is_held_back and (question.type == "choice" or number_in(cell) is not None):
                tally["unseen"] += 1
                continue
            if is_marked_row and number_in(cell) is not None:
                cell = by_word.get(words[place] + LEVEL) or cell
            yield heading, _in_cell(cell, by_word.get(words[place] + CONFIDENCE), question, where, is_marked_row, tally)

    rows = []
    for number, cells in grid.rows:
        by_word = dict(zip(reversed(words), reversed(cells), strict=True))
        ours = by_word if is_batch else {}
        subject = LabelledPicture(
            cells[grid.file_column], task or by_word.get("task", ""), ours.get("region", ""), None
        )
        rows.append(_LabelRow(number, subject, ours.get(CHECKED, ""), partial(targets, cells, by_word)))
    return _collect(rows, name, is_batch, warnings)


def _collect(rows: Sequence[_LabelRow], name: str, is_batch: bool, warnings: Sequence[Message]) -> SheetLabels:
    """Gather the rows' labels. If any row is checked, only those that are count."""
    marked = []
    for row in rows:
        if is_marked(row.mark) is None:
            raise InputError(
                'Row {number} of {name} has {cell} under "checked". Write x or yes, or nothing.',
                row.number,
                name,
                quote(row.mark),
            )
        marked += [row] if is_marked(row.mark) or folded(row.mark) == PARTLY else []

    chosen: dict[LabelledPicture, dict[str, Target]] = {}
    tally: Counter[str] = Counter()  # what the user should hear of
    for row in marked or rows:
        where = Message("Row {number} of {name}", row.number, name)
        for heading, target in row.targets(where, bool(marked), tally):
            if target is None:
                continue
            if not row.subject.file:
                raise InputError("{where} has a label but no file.", where)
            if chosen.setdefault(row.subject, {}).setdefault(heading, target) != target:
                raise InputError(
                    "{where} and an earlier row give {file} different labels under {heading}.",
                    where,
                    quote(row.subject.file),
                    quote(heading),
                )
    if is_batch and not marked and sum(map(len, chosen.values())) <= tally["known as the model's"]:
        raise InputError(UNTOUCHED)
    only_some = Message(
        "Only the checked rows count, {count:,} of {total:,}, and not what is typed in the others. "
        "If they were not picked at random, their accuracy is not the folder's.",
        len(marked),
        len(rows),
    )
    said = [*warnings, *([only_some] if 0 < len(marked) < len(rows) else []), *_remarks(tally)]
    return SheetLabels(chosen, said, is_batch and not marked)


def _in_entry(
    entry: Entry, heading: str, question: Question, where: str, is_marked_row: bool, tally: Counter[str]
) -> Target | None:
    """Return a stored row's label for one question. In a table without marks, the model's own choice counts too."""
    column = next((column for column in entry.columns if column.heading == heading), None)
    if column is None:
        return None
    label, answer = entry.labels.get(column.name), entry.answers.get(column.name)
    if label is None and heading in entry.row.own:
        return _in_cell(entry.row.own[heading], None, question, where, is_marked_row, tally)
    is_open_choice = question.type == "choice" and not is_marked_row and answer is not None
    if label:
        tally["counted"] += counts_levels(label.text, question)
        is_open_choice = is_open_choice and answer is not None and answer.option != label.option
    elif answer and is_open_choice:
        tally["known as the model's"] += 1
    else:
        tally["unseen" if is_marked_row else NotALabel.PROBABILITY.value] += answer is not None
        return None

    option = next(one.option for one in (label, answer) if one)
    if question == column.question:
        target: Target | None = Target.of(question, option)
    else:  # it was given with other options, so the label goes by its name
        target = _in_cell(option_names(column.question)[option], None, question, where, is_marked_row, tally)
    tally["unchecked"] += is_open_choice
    return replace(target, origin="unmarked choice") if target and is_open_choice else target


def _in_cell(
    cell: str, confidence: str | None, question: Question, where: str, is_marked_row: bool, tally: Counter[str]
) -> Target | None:
    """Return the label in a cell. `confidence` is the cell that a batch wrote beside it."""
    target = (_confirmed(cell, question) if is_marked_row else None) or _label(cell, confidence, question, where, tally)
    if target and question.type == "choice" and confidence is not None and not is_marked_row:
        tally["unchecked"] += 1
        return replace(target, origin="unmarked choice")
    return target


def _spell_out_whole_numbers(grid: Grid, questions: Mapping[int, Question]) -> None:
    """Rewrite 1.0 as 1 in the grid's cells, wherever that is a label."""
    for place, question in questions.items():
        for (_, cells), cell in zip(grid.rows, _cells_under(grid, place, question), strict=True):
            cells[place] = cell


def _cells_under(grid: Grid, column: int, question: Question) -> list[str]:
    words = list(map(folded, grid.headings))
    beside, confidences = words[column] + CONFIDENCE, None
    if beside in words:
        confidences = [cells[words.index(beside)] for _, cells in grid.rows]
    return with_whole_labels([cells[column] for _, cells in grid.rows], question, confidences)


def _confirmed(cell: str, question: Question) -> Target | None:
    """Return the model's answer as a label, for a number that was left alone in a checked row."""
    value = number_in(cell)
    if value is None or question.type == "choice" or not isinstance(option_in(cell, question), NotALabel):
        return None
    if question.type == "noul":
        return Target.of(question, option_at(value, question))
    return replace(Target.of(question, option_at(value, question)), origin="whichever level")


def _label(cell: str, confidence: str | None, question: Question, where: str, tally: Counter[str]) -> Target | None:
    """Return the label that a person typed, or None for a cell that holds none."""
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
    return Target.of(question, option)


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
            'Skipped {cells} answered after the row was checked. To confirm those, type x under "checked" again.',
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


def _given_columns(words: list[str], given: Mapping[str, Question], name: str) -> dict[int, Question]:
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
    return columns
