"""The rows of a table that is a file: its edits come in before a run, and it is exported around and during it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...model import Model
from ...protocol import Asked, InputError, Message, quote
from ...protocol.doubts import doubts_about
from ...protocol.views import split_page
from ...render.words import one_of_each
from ...sheets.export import CsvExport
from ...sheets.reading import is_json
from ...sheets.rows import StoredTable
from ...sheets.sheet import Sheet
from ...sheets.spec import Mismatch
from ...store.files import FileIndex
from ..inputs import Inputs
from ..job import READING, Progress
from .changes import Changes
from .stored_rows import StoredRows


class SheetRows(StoredRows):
    """Making one writes nothing. It raises a Mismatch if the run asks something else than the table holds."""

    def __init__(
        self, sheet: Sheet, given: Sequence[str], asked: Asked, pages: str | None = None, sample: int | None = None
    ) -> None:
        self._sheet = sheet
        self._slips = doubts_about(asked.questions)
        spec = sheet.spec_for(asked)
        index = FileIndex(sheet.store, (sheet.path.resolve().parent / spec.home).resolve())
        is_at_home = index.base == Path.cwd().resolve()
        names = list(given if is_at_home else map(os.path.abspath, given))  # not resolved, so links keep their names

        def gather_again() -> Inputs:
            return Inputs.gather(index, [name for name in names if os.path.lexists(split_page(name)[0])], pages)

        super().__init__(sheet.table, Inputs.gather(index, names, pages), gather_again, sample)
        if not self.inputs.files and not self.lists.ids:
            raise InputError("There are no pictures, videos or requests in {given}.", quote(", ".join(given), 200))
        if self.inputs.files:
            spec.asked.check()
        elif spec.task:
            raise InputError("Each request in a JSON Lines file has its own state, so leave out the task.")
        spec = spec.with_lists(self.lists.paths, self.lists.own_questions)
        self._spec = spec.changed(folders=list(self.inputs.folders), pages=pages)
        if not is_json(sheet.path):
            CsvExport(
                StoredTable(sheet.store, sheet.table.job, index.base, self._spec)
            )  # which refuses too many columns

    def read(self, model: Model) -> Iterator[Progress]:
        """Adopt the spec, follow the files and export.

        The model is loaded only if it may be another than the table's, or if something is left to ask.
        """
        sheet, spec = self._sheet, self._spec
        if not sheet.is_new:
            model.prefer_dtype(sheet.table.first_dtype)
        is_compared = model.may_differ(spec.model) or spec.questions != sheet.table.spec.questions
        if is_compared:
            spec = spec.with_model(model.identity())
        lessons = model.lessons()
        if lessons:
            lessons.check_fits(spec.model)
        sheet.adopt(spec)
        notes = []
        if lessons:
            sheet.table = sheet.table.with_lessons(lessons, in_place_of_all=True)
        elif sheet.table.lessons:
            notes.append(
                Message("{name} was taught, or answered with lessons, and keeps those lessons.", quote(sheet.path.name))
            )

        self.table = sheet.table
        yield from super().read(model)
        sheet.present = self.present
        if self.left and not is_compared and spec.with_model(model.identity()).setup != spec.setup:
            raise Mismatch("the {name} changed", "model")
        report = _report_of(self.changes)
        self._first_changes = self.changes
        self._has_work = bool(self.left)
        warnings = [*report.warnings, *_about_confirming(self.newly_unconfirmed), *self._slips]
        yield report._replace(notes=[*notes, *report.notes], warnings=warnings)
        sheet.export()

    def checkpoint(self) -> None:
        self._sheet.export_now_and_then()

    def finish(self) -> Iterator[Progress]:
        have_files_changed = self.changes is not self._first_changes
        if self._has_work or have_files_changed:
            self._sheet.export()
        if have_files_changed:
            yield _report_of(self.changes)


def _report_of(changes: Changes) -> Progress:
    """Return a step that says what has become of the files."""
    replaced = (
        Message(
            "{name} was replaced. Its labels stay with the earlier picture, and come back if that does.",
            quote(name, 200),
        )
        for name in changes.replaced_with_labels
    )
    gone = (
        Message(
            "{name} is gone, and its row is kept for its labels or notes. "
            "If it was renamed and also changed, write the new name in that row to move them.",
            quote(name, 200),
        )
        for name in changes.gone_with_edits
    )
    gone_count = len(changes.dropped)
    note = Message(
        "Files moved: {moved}, replaced: {replaced}, gone: {gone}", changes.moved, changes.replaced, gone_count
    )
    notes: list[str] = [note] if changes.moved or changes.replaced or gone_count else []
    notes += one_of_each(Message("{name} is gone, and so is its row.", quote(name, 200)) for name in changes.dropped)
    return Progress(0, 0, READING, notes, one_of_each([*replaced, *gone]))


def _about_confirming(rows: int) -> list[Message]:
    warning = Message(
        'Checked rows that get new answers: {count:,}. They say "partly" under "checked". '
        "The new answers are no labels until you type x there again.",
        rows,
    )
    return [warning] if rows else []
