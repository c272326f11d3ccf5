"""One run of a batch: which questions are left to ask of which files, and where their answers go."""

import csv
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...protocol import InputError, Message, Question, Result, quote
from ...protocol.files import JSON_LINES, writing_to
from ...protocol.syntax import as_line
from ...render.sheet import CHECKED, CONFIDENCE, LEVEL, headings, unseen_note
from ...render.words import one_of_each
from ...runtime.lessons import TAUGHT
from ..asking import Asked, Build, Failure
from ..sheets.cells import is_marked
from .changes import digests_of, follow
from .inputs import Inputs
from .journal import Row
from .record import Record
from .rows import CsvRows, JsonRows, read_table
from .table import Table

REPLACED = "The file was replaced, so this row was asked again. Its edited cells are about the earlier file."

log = logging.getLogger("jevlens")


@contextmanager
def ledger(path: Path, inputs: Inputs) -> Iterator["Ledger"]:
    if not path.name.lower().endswith((".csv", *JSON_LINES)):
        raise InputError("The output {name} must end in .csv or .jsonl.", quote(path.name))
    # The lock's file stays. Were it removed, two batches could each lock a file of that name.
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    with writing_to(path):
        try:
            held = lock.acquire()
        except Timeout:
            raise InputError("Another batch is writing {name}.", quote(path.name)) from None
    with held:
        run = Ledger(path, inputs)
        try:
            yield run
        finally:
            run.finish()


class Ledger:
    """Making one changes nothing on the disk, and refuses an output that was made by asking something else."""

    def __init__(self, path: Path, inputs: Inputs) -> None:
        self._record = record = Record(path)
        self._dropped = _dropped_questions(path, record, inputs.asked)
        self._inputs = inputs = replace(inputs, asked=record.extended(inputs.asked, self._dropped))
        if inputs.files:
            inputs.asked.check()
        record.check_lists(inputs.lists)
        self._form = CsvRows(inputs.asked, inputs.own_questions) if path.suffix.lower() == ".csv" else JsonRows()
        self._table, self._has_begun = Table(path, self._form, record.base), False
        self._is_away = record.base != Path.cwd().resolve()
        if record.earlier:
            try:
                endings = ("", CONFIDENCE, LEVEL)
                self._table.load({heading + ending for heading in self._dropped.values() for ending in endings})
            except InputError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError, csv.Error):
                raise record.refusal(Message("a row is damaged, or a quote is never closed")) from None
        files = map(Row, map(self._name_of, inputs.files), digests_of(inputs.files))
        rows = [*files, *(Row(name, is_request=True) for name in inputs.ids)]
        self._present = {self._table.key(row.file): row for row in rows}
        self._wanted: dict[str, Mapping[str, Question]] = {}

    @property
    def total(self) -> int:
        return len(self._present)

    @property
    def left(self) -> int:
        return len(self._wanted)

    @property
    def all_failed(self) -> bool:
        return all("error" in self._table.rows.get(key, row).cells for key, row in self._present.items())

    def begin(self, model: Mapping[str, Any]) -> None:
        """Check the model, follow the files that have changed, and record the job."""
        self._record.check_model(model)
        self._follow_files()
        for heading in self._dropped.values():
            log.info("%s is asked no more, since its columns were deleted.", quote(heading))
        self._forget_what_lessons_change(
            self._record.earlier.get("model", {}).get("lessons", {}), model.get("lessons", {})
        )
        if self._record.earlier:
            self._table.save()  # before the record, which from then on vouches for the lessons
        self._record.write(self._inputs.asked, model, self._inputs.lists)
        self._table.save()
        self._has_begun = True
        wanted = {key: self._unanswered(self._table.rows.get(key, row)) for key, row in self._present.items()}
        self._wanted = {key: questions for key, questions in wanted.items() if questions is not None}
        unseen = sum(self._is_checked(self._table.rows[key]) for key in self._wanted.keys() & self._table.rows.keys())
        if unseen:
            log.warning(
                'Warning: %d checked rows get new answers. Those are no labels until you empty the row\'s "warnings".',
                unseen,
            )

    def waiting(self) -> Iterator[tuple[str, Build]]:
        return self._inputs.entries(self._name_of, lambda name: self._wanted.get(self._table.key(name)))

    def write(self, name: str, outcome: Result | Failure) -> None:
        key = self._table.key(name)
        row, cells = self._table.rows.get(key, self._present[key]), self._form.cells(outcome)
        if isinstance(self._form, CsvRows):
            is_late = self._is_checked(row) and isinstance(outcome, Result)
            unseen = [unseen_note(column) for column in cells if is_late and column + CONFIDENCE in cells]
            kept = _with_notes(row.cells.get("warnings", ""), [*getattr(outcome, "warnings", ()), *unseen])
            cells |= {"warnings": kept} if kept else {}
            if unseen and "warnings" in row.edits:
                row.edits["warnings"] = _with_notes(row.edits["warnings"], unseen)
        row.change({column: cell for column, cell in row.cells.items() if column != "error"} | cells)
        row.is_hopeless = isinstance(outcome, InputError) and (row.is_request or self._present[key].digest is not None)
        self._table.add(row)

    def finish(self) -> None:
        """This run's rows take the order of its inputs, among the places that they have."""
        if self._has_begun:
            rows = self._table.rows
            in_order = iter([key for key in self._present if key in rows])
            keys = [next(in_order) if key in self._present else key for key in rows]
            self._table.rows = {key: rows[key] for key in keys}
            self._table.save()

    def _follow_files(self) -> None:
        for key, row in self._table.rows.items():  # only a journal says which rows are requests
            had_lists = row.digest is None and self._record.earlier["lists"]
            row.is_request |= self._present[key].is_request if key in self._present else bool(had_lists)
        searched, unreadable = (
            [self._table.key(self._name_of(str(one))) for one in folders]
            for folders in (self._inputs.folders, self._inputs.unreadable)
        )
        changes = follow(self._table.rows, self._present, searched, unreadable)
        self._table.rows = changes.rows
        touched = [row for row in changes.replaced if row.edits or CHECKED in row.was]
        for row in touched:
            if isinstance(self._form, CsvRows):
                row.change(row.cells | {"warnings": REPLACED})
        for warning in one_of_each(
            f"{quote(row.file, 200)} was replaced. It keeps its edited cells, and is no longer checked."
            for row in touched
        ):
            log.warning("Warning: %s", warning)
        if changes.moved or changes.dropped or changes.replaced:
            log.info("Files moved: %d, replaced: %d, gone: %d", changes.moved, len(changes.replaced), changes.dropped)

    def _forget_what_lessons_change(self, before: Mapping[str, str], now: Mapping[str, str]) -> None:
        """But not in a checked row, whose cells are now labels."""
        questions = self._inputs.asked.questions
        changed = [name for name, one in questions.items() if before.get(as_line(one)) != now.get(as_line(one))]
        columns = {column for name in changed for column in self._form.columns_of(name)}
        is_still_taught = any(as_line(one) in now for one in questions.values())
        for row in self._table.rows.values():
            if columns and not self._is_checked(row):
                cells = {column: cell for column, cell in row.cells.items() if column not in columns}
                if "warnings" in cells and not is_still_taught:
                    cells["warnings"] = cells["warnings"].replace(TAUGHT, "").strip()
                row.change(cells)

    def _unanswered(self, row: Row) -> Mapping[str, Question] | None:
        questions = self._inputs.asked.questions
        if row.is_hopeless:
            return None
        if row.is_request and (self._inputs.ids.get(row.file) or not questions):
            return None if row.cells and "error" not in row.cells else {}
        return {name: one for name, one in questions.items() if self._form.columns_of(name)[0] not in row.cells} or None

    def _is_checked(self, row: Row) -> bool:
        return bool(is_marked(str(row.edits.get(CHECKED, ""))))

    def _name_of(self, file: str) -> str:
        name = os.path.abspath(file) if self._is_away else file  # noqa: PTH100 (links keep their names)
        return name.encode(errors="backslashreplace").decode()


def _dropped_questions(path: Path, record: Record, asked: Asked) -> dict[str, str]:
    """The headings, by name, of those that are not given now and whose columns a person has deleted."""
    headed = headings(record.questions)
    not_given = [name for name, question in record.questions.items() if question not in asked.questions.values()]
    titles: list[str] = []
    if not_given and path.suffix.lower() == ".csv":
        with suppress(ValueError, OSError, csv.Error):  # loading the table says what is wrong
            titles, _ = read_table(path)
    if not titles:
        return {}
    return {name: headed[name] for name in not_given if {headed[name], headed[name] + CONFIDENCE}.isdisjoint(titles)}


def _with_notes(cell: str, notes: Iterable[str]) -> str:
    return " ".join([cell, *(note for note in notes if note not in cell)]).strip()
