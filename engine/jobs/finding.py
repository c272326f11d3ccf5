"""The rows of a batch that match, best first."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..protocol import Answer, InputError, Message, Question, as_entry, quote
from ..protocol.attachments import as_on_disk
from ..protocol.files import JSON_LINES, system_reason, unescaped_name
from ..protocol.syntax import as_line, parse_line
from ..protocol.views import split_page, with_page
from ..render.sheet import CHECKED, CONFIDENCE, LEVEL, headings, unseen_note
from .batch.journal import Cells
from .batch.record import Record
from .batch.rows import ANSWER, JsonRows, read_table
from .sheets.cells import NotALabel, is_marked, number_in, option_in, option_names
from .sheets.grid import folded

log = logging.getLogger("jevlens")


class Reading(NamedTuple):
    """As much of an answer as a CSV holds."""

    option: int
    confidence: float
    value: float  # P(yes), or the expected level

    @classmethod
    def of(cls, answer: Answer) -> "Reading":
        value = answer.probabilities[0] if answer.question.type == "noul" else answer.expected_level
        return cls(answer.likeliest, max(answer.probabilities), value)

    @classmethod
    def of_label(cls, option: int, question: Question) -> "Reading":
        return cls(option, 1, 1 - option if question.type == "noul" else option)


@dataclass(frozen=True)
class Filter:
    """With no condition, a statement's rows are those in which it is likelier than not."""

    question: Question
    above: float | None = None
    below: float | None = None
    option: int | None = None

    @classmethod
    def of(cls, question: Question, above: float | None, below: float | None, option: str | None) -> "Filter":
        options = quote(", ".join(option_names(question)), 200)
        if sum(given is not None for given in (above, below, option)) > 1:
            raise InputError("Give one of --above, --below and --is.")
        if option is not None:
            number = option_in(option, question)
            if isinstance(number, NotALabel):
                raise InputError("There is no option {option}. Choose from {options}.", quote(option), options)
            return cls(question, option=number)
        if question.type == "choice":
            raise InputError("This question is a choice. Say which option with --is: {options}.", options)
        top = len(question.options) - 1
        for bound in (above, below):
            if bound is not None and not 0 <= bound <= top:
                raise InputError(
                    "This question's answers run from 0 to {top}, so {bound:g} is out of range.", top, bound
                )
        if above is None and below is None:
            above = 0.5 if question.type == "noul" else -1
        return cls(question, above, below)

    def best_first(self, readings: Sequence[Reading | None]) -> list[int]:
        """The places of those that match."""
        merits = {}
        for place, reading in enumerate(readings):
            if reading is None:
                continue
            if reading.option == self.option:
                merits[place] = reading.confidence
            elif self.above is not None and reading.value > self.above:
                merits[place] = reading.value
            elif self.below is not None and reading.value < self.below:
                merits[place] = -reading.value
        return sorted(merits, key=lambda place: -merits[place])

    def nearest(self, readings: Sequence[Reading | None]) -> int | None:
        """The place of the one that comes closest to the bound, if there is a bound."""
        loose = Filter(self.question, above=-1) if self.above is not None else Filter(self.question, below=math.inf)
        return next(iter(loose.best_first(readings)), None) if self.option is None else None


def find(results: Path, wanted: str, above: float | None, below: float | None, option: str | None) -> list[str]:
    """Paths that hold from the current folder."""
    record = None
    with suppress(InputError):  # a CSV from the page has none, and says what was asked in its headings
        record = Record(results)
    try:
        if results.name.lower().endswith(JSON_LINES):
            rows, questions = JsonRows().read(results), record.questions if record else {}
        else:
            titles, rows = _with_our_endings(*read_table(results))
            questions = {title: parse_line(title, 1) for title in titles if title + CONFIDENCE in titles}
    except OSError as error:
        raise InputError("Cannot read {name}: {cause}.", quote(results, 200), system_reason(error)) from None
    except InputError:
        raise
    except (ValueError, AttributeError):
        questions = {}
    if not questions:
        raise InputError("{name} is not the result of a batch, or its .job.json is missing.", quote(results.name))
    name = _named(wanted, questions, record.questions if record else {})
    rows = [row for row in rows if row.get("file")]
    chosen = Filter.of(questions[name], above, below, option)
    readings = [_reading(row, name, questions[name]) for row in rows]
    files = [rows[place]["file"] for place in chosen.best_first(readings)]
    for row, reading in zip(rows, readings, strict=True):
        if reading is None and row.get(name):
            log.warning("Warning: %s is left out, since %s is no answer.", quote(row["file"], 200), quote(row[name]))
    if not files:
        log.warning("No file matches.")
        place = chosen.nearest(readings)
        if place is not None and (nearest := readings[place]):
            log.warning("The nearest is %s, at %.3f.", quote(rows[place]["file"], 200), nearest.value)
    if record is not None and record.base != Path.cwd().resolve():
        files = [os.path.normpath(record.base / file) for file in files]
    return list(map(_spelled_as_on_disk, files))


def _with_our_endings(titles: list[str], rows: list[Cells]) -> tuple[list[str], list[Cells]]:
    """Each "(confidence)" and "(level)" as we spell it, after a person has changed the headings' case or brackets."""
    endings = {
        folded(title + ending).replace(" ", ""): title + ending for title in titles for ending in (CONFIDENCE, LEVEL)
    }
    ours = {title: endings.get(folded(title).replace(" ", ""), title) for title in titles}
    if len(set(ours.values())) < len(titles):  # questions that differ only in case keep their own columns
        return titles, rows
    return list(ours.values()), [{ours[title]: cell for title, cell in row.items()} for row in rows]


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
    is_confirmed = is_marked(str(row.get(CHECKED, ""))) and unseen_note(name) not in row.get("warnings", "")
    return Reading.of_label(reading.option, question) if reading and is_confirmed else reading


def _as_written(row: Mapping, name: str, question: Question) -> Reading | None:
    if name not in row:
        sent = row.get(ANSWER + name)
        if not sent:
            return None
        odds = [sent["noul"], 1 - sent["noul"]] if question.type == "noul" else sent["probabilities"].values()
        return Reading.of(Answer.of(question, odds))
    option, value, confidence = option_in(row[name], question), number_in(row[name]), number_in(row[name + CONFIDENCE])
    if not isinstance(option, NotALabel):
        return Reading(option, confidence or 1, 0) if question.type == "choice" else Reading.of_label(option, question)
    if value is None or question.type == "choice" or value > len(question.options) - 1:  # such as a row of totals
        return None
    if question.type == "noul":
        return Reading(int(value <= 0.5), max(value, 1 - value), value)
    level = option_in(row.get(name + LEVEL, ""), question)
    return Reading(round(value) if isinstance(level, NotALabel) else level, confidence or 0, value)
