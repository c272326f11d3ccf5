"""A batch's rows as a CSV or as JSON Lines, and the id by which a row of a CSV finds its way back."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..protocol import Message, limits
from ..protocol.options import option_names
from ..protocol.result import PLACES
from ..render.language import ENGLISH, translate
from ..render.sheet import BOM, CHECKED, CONFIDENCE, LEVEL, ROW_ID, batch_columns, csv_line, csv_lines, number_cell
from ..store.facts import Column
from .cells import PARTLY
from .rows import Entry, StoredTable

COPY_DIFFERS = Message("A copy of this picture has another label, which is the one that teaching uses.")
CONFIRM_AGAIN = Message(
    'Some answers came after you checked this row. To confirm them too, type x under "checked" again.'
)
ID_FORM = re.compile(r"j([0-9a-fn]{32})-([0-9a-f]{12})([pt])[0-9a-f]{10}-([0-9a-f]+)(?:-([0-9a-f]+))?", re.IGNORECASE)


class RowId(NamedTuple):
    """What an id says even without its store. It also has a digest of the row's cells, which names its export."""

    digest: str  # of the picture
    setup: int
    is_plain: bool  # no lesson has changed its answers
    verdicts: int  # a 1, and then a digit for each question by heading: 0, or the model's option from 1
    confirmed_bits: int = (
        0  # of a row that is partly checked: a bit for each question by heading, set if it has a label
    )

    @classmethod
    def parse(cls, text: str) -> "RowId | None":
        found = ID_FORM.fullmatch(text.lower())
        return found and cls(found[1], int(found[2], 16), found[3] == "p", int(found[4], 16), int(found[5] or "0", 16))

    def confirmed(self, columns: Mapping[str, Column]) -> list[str]:
        """Return the headings of a partly checked row's labels."""
        return [heading for place, heading in enumerate(sorted(columns)) if self.confirmed_bits >> place & 1]

    def options(self, columns: Mapping[str, Column]) -> dict[str, int]:
        """Return the model's options by heading, or none if these are not the questions that it was written for."""
        number, found = self.verdicts, {}
        for heading in sorted(columns, reverse=True):
            number, digit = divmod(number, len(columns[heading].question.options) + 1)
            if digit:
                found[heading] = digit - 1
        return found if number == 1 else {}


class CsvExport:
    def __init__(self, table: StoredTable, language: str = ENGLISH) -> None:
        things, advice = Message("or more different questions"), Message("Write it as .jsonl.")
        limits.check_count(len(table.by_heading), limits.QUESTIONS, Message("The batch"), things, advice)
        self._table, self._language, spec = table, language, table.spec
        questions = {heading: column.question for heading, column in table.by_heading.items()}
        self._names = {heading: option_names(question) for heading, question in questions.items()}
        self._radixes = [(heading, len(self._names[heading]) + 1) for heading in sorted(questions)]
        self.ours = batch_columns(questions, spec.task, spec.region)
        self.columns = [*self.ours, *(own for own in spec.own_columns if own not in self.ours), ROW_ID]
        self.header = encoded(BOM + csv_line(self.columns))

    def cells(self, entry: Entry) -> list[str]:
        """Return a row's cells in the order of the columns."""
        spec, row = self._table.spec, entry.row
        cells = {"task": spec.task, "region": spec.region} if row.kind != "own" else {}
        is_partly_checked = bool(entry.unconfirmed)
        mark = PARTLY if is_partly_checked else entry.mark
        answers = entry.answers
        verdicts = {}
        for column in entry.columns:
            heading, kind = column.heading, column.question.type
            answer = answers.get(column.name)
            label = entry.labels.get(column.name)
            names = self._names.get(heading) or option_names(column.question)
            if answer:
                verdicts[heading] = answer.option + 1
                cells[heading] = names[answer.option] if kind == "choice" else number_cell(answer.value)
                cells[heading + CONFIDENCE] = f"{answer.confidence:.{PLACES}f}"
            if label and (label.text or is_partly_checked or not (mark and answer and answer.option == label.option)):
                cells[heading] = label.text or names[label.option]
            if kind == "score" and (shown := label or answer):
                cells[heading + LEVEL] = names[shown.option]

        error = entry.error
        cells["error"] = translate(error, self._language) if error else ""
        cells |= row.own | {"file": row.name, CHECKED: mark or row.own.get(CHECKED, "")}
        cells["warnings"] = self._warnings(entry, is_partly_checked)
        listed = [cells.get(column, "") for column in self.columns[:-1]]
        return [*listed, self._id(entry, listed, verdicts, is_partly_checked)]

    def _warnings(self, entry: Entry, is_partly_checked: bool) -> str:
        row = entry.row
        warnings = [row.own["warnings"]] if "warnings" in row.own else self._table.warnings(entry)
        warnings += [row.note, COPY_DIFFERS if entry.is_contested else "", CONFIRM_AGAIN if is_partly_checked else ""]
        return " ".join(translate(warning, self._language) for warning in warnings if warning)

    def _id(self, entry: Entry, cells: Sequence[str], verdicts: Mapping[str, int], is_partly_checked: bool) -> str:
        """Return a row's id, which is the same in every export. No spreadsheet takes it for a number or a date."""
        number = 1
        for heading, radix in self._radixes:
            number = number * radix + verdicts.get(heading, 0)
        version = hashlib.sha256(self.header + encoded("\0".join(cells))).hexdigest()[:10]
        kind = "t" if entry.taught or any(answer.origin for answer in entry.plain.values()) else "p"
        row_id = f"j{entry.row.digest}-{self._table.spec.setup:012x}{kind}{version}-{number:x}"
        if not is_partly_checked:
            return row_id
        labelled = {column.heading for column in entry.columns if column.name in entry.labels}
        return (
            f"{row_id}-{sum(1 << place for place, (heading, _) in enumerate(self._radixes) if heading in labelled):x}"
        )


def is_shown(entry: Entry) -> bool:
    """Whether a row is exported. One that waits for its first answers is not."""
    return bool(entry.plain or entry.reply or entry.labels or entry.row.own or entry.row.note)


def exported_csv(table: StoredTable, language: str) -> Iterator[bytes]:
    export = CsvExport(table, language)
    yield export.header
    for some in table.all_entries():
        yield encoded(csv_lines(export.cells(entry) for entry in some if is_shown(entry)))


def exported_json(table: StoredTable) -> Iterator[bytes]:
    for some in table.all_entries():
        rows = (json_row(table, entry) for entry in some if is_shown(entry))
        yield encoded("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def json_row(table: StoredTable, entry: Entry) -> dict[str, Any]:
    """Return the whole result, with its file, any labels, and the keys that a person added."""
    row: dict[str, Any] = {"file": entry.row.name}
    questions, own = {column.name: column.question for column in entry.columns}, dict(entry.row.own)
    details = entry.reply.details if entry.reply else {}
    if entry.plain or "answers" in details:  # which an earlier release wrote, to a request's own questions
        answers = {name: answer.as_answer(questions[name]) for name, answer in entry.answers.items()}
        sent = {name: answer.model_dump() for name, answer in answers.items()} or details["answers"]
        more: dict[str, Any] = {"warnings": list(map(str, filter(None, [*table.warnings(entry), entry.row.note])))}
        more |= details.get("jevlens", {})
        more["order_shift"] = {
            name: round(one.order_shift, PLACES) for name, one in answers.items() if one.order_shift is not None
        }
        more["taught"] = {name: _taught(table, entry, name) for name in entry.taught}
        row |= {
            "model": details.get("model", table.spec.model.get("model")),
            "answers": sent | own.pop("answers", {}),
            "usage": details.get("usage", {}),
            "jevlens": {key: value for key, value in more.items() if value not in (None, {})},
        }
    if entry.error:
        row["error"] = str(entry.error)
    if entry.labels:
        row["labels"] = {name: option_names(questions[name])[label.option] for name, label in entry.labels.items()}
    return row | own


def _taught(table: StoredTable, entry: Entry, name: str) -> dict[str, Any]:
    lesson = next(table.lessons[column.key] for column in entry.columns if column.name == name)
    features = entry.facts.features
    before = [round(p, PLACES) for p in entry.plain[name].distribution]
    return {"before": before, "fitted_on": bool(features and features.digest in lesson.pictures)}


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
