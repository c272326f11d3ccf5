"""A batch's rows as a CSV or as JSON Lines, and the id by which a row of a CSV finds its way back."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...protocol import Message, limits
from ...protocol.result import PLACES
from ...render.language import ENGLISH, translate
from ...render.sheet import BOM, CHECKED, CONFIDENCE, LEVEL, ROW_ID, batch_columns, csv_line, number_cell, unseen_note
from ..sheets.cells import option_names
from .batch import Batch, Column, Entry

COPY_DIFFERS = Message("A copy of this picture has another label, which is the one that teaching uses.")
ID_FORM = re.compile(r"j([0-9a-fn]{32})-([0-9a-f]{12})([pt])[0-9a-f]{10}-([0-9a-f]+)", re.IGNORECASE)


class RowId(NamedTuple):
    """What an id says even without its store. It also has a digest of the row's cells, which names its export."""

    digest: str  # of the picture
    setup: int
    is_plain: bool  # no lesson has changed its answers
    verdicts: int  # a 1, and then a digit for each question by heading: 0, or the model's option from 1

    @classmethod
    def parse(cls, text: str) -> "RowId | None":
        found = ID_FORM.fullmatch(text.lower())
        return found and cls(found[1], int(found[2], 16), found[3] == "p", int(found[4], 16))

    def options(self, columns: Mapping[str, Column]) -> dict[str, int]:
        """By heading. Empty if these are not the questions that it was written for."""
        number, found = self.verdicts, {}
        for heading in sorted(columns, reverse=True):
            number, digit = divmod(number, len(columns[heading].question.options) + 1)
            if digit:
                found[heading] = digit - 1
        return found if number == 1 else {}


class CsvExport:
    def __init__(self, batch: Batch, language: str = ENGLISH) -> None:
        things, advice = Message("or more different questions"), Message("Write it as .jsonl.")
        limits.check_count(len(batch.by_heading), limits.QUESTIONS, Message("The batch"), things, advice)
        self._batch, self._language, spec = batch, language, batch.spec
        questions = {heading: column.question for heading, column in batch.by_heading.items()}
        self._names = {heading: option_names(question) for heading, question in questions.items()}
        self._radixes = [(heading, len(self._names[heading]) + 1) for heading in sorted(questions)]
        self.ours = batch_columns(questions, spec.task, spec.region)
        self.columns = [*self.ours, *(own for own in spec.own_columns if own not in self.ours), ROW_ID]
        self.header = encoded(BOM + csv_line(self.columns))

    def cells(self, entry: Entry) -> list[str]:
        """In the order of the columns."""
        spec, row, mark, answers = self._batch.spec, entry.row, entry.mark, entry.answers
        cells = {"task": spec.task, "region": spec.region} if row.kind != "own" else {}
        unseen = [
            column.heading
            for column in (entry.columns if mark else ())
            if column.name in answers and column.name not in entry.labels and column.heading not in row.own
        ]
        verdicts = {}
        for name, heading, question, _ in entry.columns:
            answer, label = answers.get(name), entry.labels.get(name)
            names = self._names.get(heading) or option_names(question)
            if answer:
                verdicts[heading] = answer.option + 1
                cells[heading] = names[answer.option] if question.type == "choice" else number_cell(answer.value)
                cells[heading + CONFIDENCE] = f"{answer.confidence:.{PLACES}f}"
            if label and (label.text or unseen or not (mark and answer and answer.option == label.option)):
                cells[heading] = label.text or names[label.option]
            if question.type == "score" and (shown := label or answer):
                cells[heading + LEVEL] = names[shown.option]
        warnings = self._batch.warnings(entry) if "warnings" not in row.own else [row.own["warnings"]]
        is_contested = any(column.heading in row.own for column in entry.columns if column.name in entry.labels)
        warnings += [row.note, COPY_DIFFERS if is_contested else "", *map(unseen_note, unseen)]
        cells["error"] = translate(entry.error or "", self._language)
        cells |= row.own | {"file": row.name, CHECKED: mark or row.own.get(CHECKED, "")}
        cells["warnings"] = " ".join(translate(warning, self._language) for warning in warnings if warning)
        listed = [cells.get(column, "") for column in self.columns[:-1]]
        return [*listed, self._id(entry, listed, verdicts)]

    def _id(self, entry: Entry, cells: Sequence[str], verdicts: Mapping[str, int]) -> str:
        """The same row has the same id in every export. No spreadsheet takes it for a number or a date."""
        number = 1
        for heading, radix in self._radixes:
            number = number * radix + verdicts.get(heading, 0)
        version = hashlib.sha256(self.header + encoded("\0".join(cells))).hexdigest()[:10]
        kind = "t" if entry.taught or any(answer.origin for answer in entry.plain.values()) else "p"
        return f"j{entry.row.digest}-{self._batch.spec.setup:012x}{kind}{version}-{number:x}"


def is_shown(entry: Entry) -> bool:
    """A row that waits for its first answers is left out."""
    return bool(entry.plain or entry.reply or entry.labels or entry.row.own or entry.row.note)


def csv_lines(batch: Batch, language: str) -> Iterator[bytes]:
    export = CsvExport(batch, language)
    yield export.header
    for some in batch.all_entries():
        yield encoded("".join(csv_line(export.cells(entry)) for entry in some if is_shown(entry)))


def json_lines(batch: Batch) -> Iterator[bytes]:
    for some in batch.all_entries():
        rows = (json_row(batch, entry) for entry in some if is_shown(entry))
        yield encoded("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def json_row(batch: Batch, entry: Entry) -> dict[str, Any]:
    """The whole result, with its file, any labels, and the keys that a person added."""
    row: dict[str, Any] = {"file": entry.row.name}
    questions, own = {column.name: column.question for column in entry.columns}, dict(entry.row.own)
    details = entry.reply.details if entry.reply else {}
    if entry.plain or "answers" in details:  # which an earlier release wrote, to a request's own questions
        answers = {name: answer.as_answer(questions[name]) for name, answer in entry.answers.items()}
        sent = {name: answer.model_dump() for name, answer in answers.items()} or details["answers"]
        more: dict[str, Any] = {"warnings": list(map(str, filter(None, [*batch.warnings(entry), entry.row.note])))}
        more |= details.get("jevlens", {})
        more["order_shift"] = {
            name: round(one.order_shift, PLACES) for name, one in answers.items() if one.order_shift is not None
        }
        more["taught"] = {name: _taught(batch, entry, name) for name in entry.taught}
        row |= {
            "model": details.get("model", batch.spec.model.get("model")),
            "answers": sent | own.pop("answers", {}),
            "usage": details.get("usage", {}),
            "jevlens": {key: value for key, value in more.items() if value not in (None, {})},
        }
    if entry.error:
        row["error"] = str(entry.error)
    if entry.labels:
        row["labels"] = {name: option_names(questions[name])[label.option] for name, label in entry.labels.items()}
    return row | own


def _taught(batch: Batch, entry: Entry, name: str) -> dict[str, Any]:
    lesson = next(batch.lessons[column.key] for column in entry.columns if column.name == name)
    before = [round(p, PLACES) for p in entry.plain[name].probabilities]
    return {"before": before, "fitted_on": bool(entry.features and entry.features.digest in lesson.pictures)}


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
