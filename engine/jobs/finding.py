"""The rows of a batch that match, best first."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..media.sources import open_source
from ..protocol import InputError, Message, Question, as_entry, quote
from ..protocol.attachments import as_on_disk
from ..protocol.files import unescaped_name
from ..protocol.syntax import as_line, parse_line
from ..protocol.views import split_page, with_page
from ..render.sheet import CHECKED, CONFIDENCE, LEVEL, has_unseen_note, headings
from ..render.words import one_of_each
from ..store import jobs
from ..store.pictures import NO_CONTENT
from .batch.batch import Batch
from .batch.files import Files
from .batch.sheet import is_json, read_sheet
from .batch.table import copy_of
from .sheets.cells import NotALabel, is_marked, number_in, option_at, option_in
from .sheets.filters import Filter, Reading
from .sheets.grid import folded

log = logging.getLogger("jevlens")


def find(results: Path, wanted: str, above: float | None, below: float | None, option: str | None) -> list[str]:
    """Paths that hold from the current folder."""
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
        questions = {title: parse_line(title, 1) for title in titles if title + CONFIDENCE in titles}
    if not questions:
        raise InputError("{name} is not the result of a batch, or its .jevlens file is missing.", quote(results.name))
    name = _named(wanted, questions, table.batch.spec.questions if table else {})
    chosen, files, readings = Filter.of(questions[name], above, below, option), [], []
    for row in (row for row in rows if row["file"]):
        files.append(row["file"])
        readings.append(_reading(row, name, questions[name]))
        if readings[-1] is None and row[name]:
            log.warning("Warning: %s is left out, since %s is no answer.", quote(row["file"], 200), quote(row[name]))
    found = [files[place] for place in chosen.best_first(readings)]
    if not found:
        log.warning("No file matches.")
        place = chosen.nearest(readings)
        if place is not None and (nearest := readings[place]):
            log.warning("The nearest is %s, at %.3f.", quote(files[place], 200), nearest.value)
    found = _still_there(found, table.batch) if table else found
    if table and table.batch.base != Path.cwd().resolve():
        found = [os.path.normpath(table.batch.base / file) for file in found]
    return list(map(_spelled_as_on_disk, found))


def _still_there(names: list[str], batch: Batch) -> list[str]:
    """Without those that are now another picture. One that is gone stays, since its disk may only be unplugged."""
    files, wanted, changed, warnings = Files(batch.store, batch.base), set(names), set(), []
    rows = (row for some in jobs.rows_in_order(batch.store, batch.job) for row in some if row.name in wanted)
    for row in (row for row in rows if not row.digest.startswith(NO_CONTENT)):
        digest = files.digest(row.path)
        if digest is None:
            warnings.append(f"{quote(row.name, 200)} is gone.")
        elif digest != row.digest:
            changed.add(row.name)
            warnings.append(f"{quote(row.name, 200)} has changed, and is left out. Run the batch again.")
    for warning in one_of_each(warnings):
        log.warning("Warning: %s", warning)
    return [name for name in names if name not in changed]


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
    line = folded(headings(recorded).get(wanted, wanted))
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
    raise InputError(Message("There is no question {wanted}. These are there:{questions}", quote(wanted), there))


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
