"""Searching the answers that a table has already. It needs no model."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...media.pictures import FileFacts, Picture, path_and_page
from ...protocol import InputError, Message, as_entry, quote
from ...protocol.attachments import as_on_disk
from ...protocol.files import unescaped_name
from ...protocol.options import folded
from ...protocol.syntax import as_line, parse_line
from ...protocol.views import split_page, with_page
from ...render.words import one_of_each
from ...sheets.answers import SheetAnswers
from ...sheets.rows import StoredTable
from ...sheets.sheet import Sheet
from ...store.answers import Reading
from ...store.files import FileIndex
from ...store.pictures import NO_CONTENT
from ..conditions import Condition, Filter
from ..findings import Findings, Match


def find_in_table(
    path: Path, sheet: Sheet | None, conditions: Sequence[Condition], limit: int | None = None
) -> Findings:
    """Return the rows that meet every condition, with paths that hold from the current folder.

    `sheet` is None for a file that has no store and no ids."""
    answers = SheetAnswers.of_sheet(sheet) if sheet else SheetAnswers.of_file(path)
    if not answers.questions:
        raise InputError("{name} is not the result of a batch, or its .jevlens file is missing.", quote(path.name))
    wanted = [_heading_of(str(condition.question), answers) for condition in conditions]
    filters = [one.filter_for(answers.questions[heading]) for one, heading in zip(conditions, wanted, strict=True)]

    files: list[str] = []
    readings: list[list[Any]] = []
    failures = []
    for file, cells in (row for row in answers.rows(wanted) if row[0]):
        files.append(file)
        readings.append([cell if isinstance(cell, Reading) else None for cell in cells])
        for text in {cell for cell in cells if isinstance(cell, str)}:
            failures.append(Message("{name} is left out, since {cell} is no answer.", quote(file, 200), quote(text)))

    places = _best_first(filters, readings)
    changed, facts, warnings = (
        _present_state({files[place] for place in places}, sheet.table) if sheet else (set(), {}, [])
    )
    overruled = [file for file, row in zip(files, readings, strict=True) if _is_overruled(filters, row)]
    base = sheet.table.base if sheet and sheet.table.base != Path.cwd().resolve() else None
    matches = [
        Match(
            _picture(files[place], base, facts.get(files[place])),
            tuple(map(Filter.probability, filters, readings[place])),
        )
        for place in places
        if files[place] not in changed
    ]
    summary = Message("{count:,} of {total:,} match.", len(matches), len(files))
    doubts = [] if places else [_no_match(filters, files, readings)]
    return Findings(
        matches[:limit],
        len(files),
        summary,
        doubts=doubts,
        failures=[*failures, *warnings],
        overruled=[_picture(file, base, facts.get(file)) for file in overruled if file not in changed],
        beyond_limit=matches[limit or len(matches) :],
    )


def _is_overruled(filters: Sequence[Filter], readings: Sequence[Reading | None]) -> bool:
    """Whether a row fails a condition for certain, as it does by a label."""
    pairs = zip(filters, readings, strict=True)
    return any(reading and reading.confidence == 1 and not chosen.holds(reading) for chosen, reading in pairs)


def _no_match(filters: Sequence[Filter], files: Sequence[str], readings: Sequence[Sequence[Any]]) -> Message:
    place = filters[0].nearest([first for first, *_ in readings]) if len(filters) == 1 else None
    if place is None:
        return Message("No file matches.")
    return Message(
        "No file matches. The nearest is {name}, at {value:.3f}.", quote(files[place], 200), readings[place][0].value
    )


def _picture(listed: str, base: Path | None, facts: FileFacts | None) -> Picture:
    name = _spelled_as_on_disk(os.path.normpath(base / listed) if base else listed)
    path, page = (name, None) if os.path.lexists(name) else path_and_page(name, Path())
    return Picture(name, path, page, facts and facts.digest, facts and facts.stamp)


def _best_first(filters: Sequence[Filter], readings: Sequence[Sequence[Any]]) -> list[int]:
    """Return the places of the rows that pass every filter. With several, a row is as good as its weakest answer."""
    passing = [chosen.best_first([row[number] for row in readings]) for number, chosen in enumerate(filters)]
    if len(filters) == 1:
        return passing[0]
    places = sorted(set.intersection(*map(set, passing)))
    return sorted(places, key=lambda place: -min(map(Filter.logit, filters, readings[place])))


def _present_state(names: set[str], table: StoredTable) -> tuple[set[str], dict[str, FileFacts], list[str]]:
    """Return the names that are now another picture, what each file holds, and warnings.

    A file that is gone has not changed, since its disk may only be unplugged."""
    files = FileIndex(table.store, table.base)
    changed, facts, warnings = set(), {}, []
    for row in (row for row in table.rows() if row.name in names and not row.digest.startswith(NO_CONTENT)):
        facts[row.name] = files.facts(row.path)
        digest = facts[row.name].digest
        if digest is None:
            warnings.append(Message("{name} is gone.", quote(row.name, 200)))
        elif digest != row.digest:
            changed.add(row.name)
            warnings.append(Message("{name} has changed, and is left out. Run the batch again.", quote(row.name, 200)))
    return changed, facts, one_of_each(warnings)


def _spelled_as_on_disk(name: str) -> str:
    """Return the name as the disk spells it. One that no file has, in any spelling, stays as it is."""
    for spelling in (name, unescaped_name(name)):
        with suppress(ValueError):  # a request's id may be any text
            file, page = split_page(spelling)
            if os.path.lexists(file):
                return spelling
            if os.path.lexists(found := as_on_disk(Path(file))):
                return with_page(str(found), page)
    return name


def _heading_of(wanted: str, answers: SheetAnswers) -> str:
    """Find a question by its whole line, by its words before the options, or by its name, such as q1."""
    questions = answers.questions
    line = answers.headings.get(wanted, wanted)
    if line in questions:
        return line
    line = folded(line)
    with suppress(InputError):
        line = folded(as_line(parse_line(line, 1)))
    for spelling in (
        lambda name: name,
        lambda name: as_line(questions[name]),
        lambda name: as_entry(questions[name].instructions),
    ):
        found = [name for name in questions if folded(spelling(name)).rstrip("?？.。") == line.rstrip("?？.。")]
        if len(found) == 1:
            return found[0]
    there = "".join(f"\n  {as_line(question)}" for question in questions.values())
    raise InputError(
        Message(
            "There is no question {wanted}. Add it with a batch, or search the folder. These are there:{questions}",
            quote(wanted),
            there,
        )
    )
