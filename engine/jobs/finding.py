"""The rows of a batch that match, best first."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..media.sources import open_source
from ..protocol import InputError, Message, Question, as_entry, quote
from ..protocol.attachments import as_on_disk
from ..protocol.files import unescaped_name
from ..protocol.syntax import as_line, parse_heading, parse_line
from ..protocol.views import split_page, with_page
from ..render.sheet import CHECKED, CONFIDENCE, LEVEL, has_unseen_note, headings
from ..render.words import one_of_each
from ..store import jobs
from ..store.pictures import NO_CONTENT, FileFacts
from .batch.batch import Batch
from .batch.files import Files, Found, path_and_page
from .batch.sheet import is_json, read_sheet
from .batch.table import copy_of
from .search.conditions import Wanted, logit, probability
from .search.run import Match
from .sheets.cells import NotALabel, is_marked, number_in, option_at, option_in
from .sheets.filters import Filter, Reading
from .sheets.grid import folded

log = logging.getLogger("jevlens")


def find(results: Path, wanted: Sequence[Wanted]) -> tuple[list[Match], int]:
    """With paths that hold from the current folder; and how many files the table has."""
    table, questions = copy_of(results), {}
    if table:
        grid = table.grid()
        rows = (dict(zip(grid.headings, cells, strict=True)) for _, cells in grid.rows)
        questions = {
            one.heading: one.question for one in table.batch.by_heading.values() if one.heading in grid.headings
        }
    elif not is_json(results) or not results.exists():  # an earlier release's page says what was asked in its headings
        open_source(results, quote(results, 200)).close()
        titles, rows, _ = read_sheet(results)  # type: ignore[assignment]
        questions = {title: parse_heading(title) for title in titles if title + CONFIDENCE in titles}
    if not questions:
        raise InputError("{name} is not the result of a batch, or its .jevlens file is missing.", quote(results.name))
    names = [_named(one.question, questions, table.batch.spec.questions if table else {}) for one in wanted]
    filters = [one.applied_to(questions[name]) for one, name in zip(wanted, names, strict=True)]
    files, readings = [], []
    for row in (row for row in rows if row["file"]):
        files.append(row["file"])
        readings.append([_reading(row, name, questions[name]) for name in names])
        for cell in {row[name] for name, reading in zip(names, readings[-1], strict=True) if reading is None} - {""}:
            log.warning("Warning: %s is left out, since %s is no answer.", quote(row["file"], 200), quote(cell))
    found = [(files[place], readings[place]) for place in _best_first(filters, readings)]
    if not found:
        log.warning("No file matches.")
        place = filters[0].nearest([first for first, *_ in readings]) if len(filters) == 1 else None
        if place is not None and (nearest := readings[place][0]):
            log.warning("The nearest is %s, at %.3f.", quote(files[place], 200), nearest.value)
    changed, facts = _present_state({name for name, _ in found}, table.batch) if table else (set(), {})
    base = table.batch.base if table and table.batch.base != Path.cwd().resolve() else None
    matches = []
    for listed, own in (pair for pair in found if pair[0] not in changed):
        name = _spelled_as_on_disk(os.path.normpath(base / listed) if base else listed)
        path, page = path_and_page(name, Path()) if not os.path.lexists(name) else (name, None)
        known = facts.get(listed, FileFacts(None))
        each = tuple(map(probability, filters, own))  # type: ignore[arg-type]
        matches.append(Match(Found(name, path, page, known.digest, known.stamp), each))
    return matches, len(files)


def _best_first(filters: Sequence[Filter], readings: Sequence[Sequence[Any]]) -> list[int]:
    """The places of the rows that pass them all. With several, a row is as good as its weakest answer."""
    passing = [chosen.best_first([row[number] for row in readings]) for number, chosen in enumerate(filters)]
    if len(filters) == 1:
        return passing[0]
    places = sorted(set.intersection(*map(set, passing)))
    return sorted(places, key=lambda place: -min(map(logit, filters, readings[place])))


def _present_state(wanted: set[str], batch: Batch) -> tuple[set[str], dict[str, FileFacts]]:
    """The names that are now another picture, and what each file holds.

    One that is gone has not changed, since its disk may only be unplugged."""
    files, changed, warnings, facts = Files(batch.store, batch.base), set(), [], {}
    rows = (row for some in jobs.rows_in_order(batch.store, batch.job) for row in some if row.name in wanted)
    for row in (row for row in rows if not row.digest.startswith(NO_CONTENT)):
        facts[row.name] = files.facts(row.path)
        digest = facts[row.name].digest
        if digest is None:
            warnings.append(f"{quote(row.name, 200)} is gone.")
        elif digest != row.digest:
            changed.add(row.name)
            warnings.append(f"{quote(row.name, 200)} has changed, and is left out. Run the batch again.")
    for warning in one_of_each(warnings):
        log.warning("Warning: %s", warning)
    return changed, facts


def _spelled_as_on_disk(name: str) -> str:
    """A name that no file has, in any spelling, stays as the table has it."""
    for spelling in (name, unescaped_name(name)):
        with suppress(ValueError):  # a request's id may be any text
            file, page = split_page(spelling)
            if os.path.lexists(file):
                return spelling
            if os.path.lexists(found := as_on_disk(Path(file))):
                return with_page(str(found), page)
    return name


def _named(wanted: str, questions: Mapping[str, Question], recorded: Mapping[str, Question]) -> str:
    """By the whole line, by its words before the options, or by its name, such as q1."""
    line = headings(recorded).get(wanted, wanted)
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


def _reading(row: Mapping, name: str, question: Question) -> Reading | None:
    """A label that a person typed counts as certain, and so does an answer that they confirmed."""
    reading = _as_written(row, name, question)
    is_confirmed = is_marked(str(row.get(CHECKED, ""))) and not has_unseen_note(row.get("warnings", ""), name)
    return Reading.of_label(reading.option, question) if reading and is_confirmed else reading


def _as_written(row: Mapping, name: str, question: Question) -> Reading | None:
    option, value, confidence = (
        option_in(row[name], question),
        number_in(row[name]),
        number_in(row.get(name + CONFIDENCE, "")),
    )
    if not isinstance(option, NotALabel):
        return Reading(option, confidence or 1, 0) if question.type == "choice" else Reading.of_label(option, question)
    if value is None or question.type == "choice" or value > len(question.options) - 1:  # such as a row of totals
        return None
    if question.type == "noul":
        return Reading(option_at(value, question), max(value, 1 - value), value)
    level = option_in(row.get(name + LEVEL, ""), question)
    return Reading(option_at(value, question) if isinstance(level, NotALabel) else level, confidence or 0, value)
