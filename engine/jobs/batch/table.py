"""A batch's output on the disk, which a person may edit at any time, and its journal."""

import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ...protocol import InputError, quote
from ...protocol.files import replacing, writing_to
from ...render.sheet import CHECKED, CONFIDENCE
from .journal import Cells, Journal, Row
from .rows import CsvRows, JsonRows

PAUSE_SECONDS, PAUSE_FACTOR = 2, 20  # between rewritings: at least so long, and so many times what one takes


class Table:
    """A new row is appended at once. A changed one goes to the journal at once, and to the output a little later."""

    def __init__(self, path: Path, form: CsvRows | JsonRows, base: Path) -> None:
        self.rows: dict[str, Row] = {}  # by key, in the output's order
        self._path, self._form, self._base, self._journal = path, form, base, Journal(path)
        self._stamp: tuple[int, int] | None = None  # of the output, as we last saw it
        self._due = 0.0

    def key(self, name: str) -> str:
        return os.path.normcase(normalize("NFC", os.path.normpath(os.path.join(self._base, name))))  # noqa: PTH118 (a Path is slow)

    def load(self, dropped_columns: Collection[str]) -> None:
        """A row that a person has deleted is forgotten, and so is asked again."""
        known = {self.key(row.file): row for row in self._journal.read()}
        for row in known.values():
            row.cells = {column: cell for column, cell in row.cells.items() if column not in dropped_columns}
        self.rows = self._read(known, is_running=False)

    def add(self, row: Row) -> None:
        is_new = self.key(row.file) not in self.rows
        self.rows[self.key(row.file)] = row
        if is_new:
            row.was = {}
        self._journal.append(row)
        if is_new and self._stamp == self._stamp_now():
            with writing_to(self._path), self._path.open("ab") as file:
                file.write(self._form.line(row.shown))
            self._stamp = self._stamp_now()
        elif is_new or time.monotonic() > self._due:
            self.save()

    def save(self) -> None:
        """In an order that leaves the two files in agreement, wherever a kill comes."""
        start = time.monotonic()
        if self._stamp_now() not in (None, self._stamp):
            edited = self._read(self.rows, is_running=True)
            self.rows = {key: row for key, row in self.rows.items() if row.file} | edited
        lines = [self._form.header, *(self._form.line(row.shown) for row in self.rows.values())]
        if self._stamp_now() is None or self._path.read_bytes() != b"".join(lines):
            self._journal.write([*self._journal.read(), *self.rows.values()])
            with replacing(self._path) as file:
                file.writelines(lines)
        for row in self.rows.values():
            row.was = {}
        self._journal.write(self.rows.values())
        self._stamp = self._stamp_now()
        self._due = time.monotonic() + max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - start))

    def _read(self, known: dict[str, Row], is_running: bool) -> dict[str, Row]:
        self._stamp = self._stamp_now()
        rows: dict[str, Row] = {}
        with writing_to(self._path):
            found = self._form.read(self._path, [self._form.line(row.shown) for row in known.values()])
        for number, cells in enumerate(found):
            name = cells.pop("file")
            key = self.key(name) if name else f"a row of one's own {number}"
            row = known.get(key) if name else None
            row = row or Row(name, cells=self._form.models_own(cells) if name else {}, is_request=not name)
            cells = self._brought_up_to_date(row, cells)
            edits = {column: cell for column, cell in cells.items() if self._is_edit(row, column, cell, is_running)}
            if key in rows and any(rows[key].edits.get(column, cell) != cell for column, cell in edits.items()):
                raise InputError(
                    "{name} has two different rows for {file}. Delete one.", quote(self._path.name), quote(name)
                )
            row.edits = (rows[key].edits if key in rows else {}) | edits
            rows[key] = row
        return rows

    def _brought_up_to_date(self, row: Row, cells: Cells) -> Cells:
        """Nobody types a confidence. So if an earlier one is back, a sheet that was open has saved its old answers.

        In a checked row they stay, since they are the answers that the person confirmed.
        """
        old = {column for column, cell in row.earlier.items() if self._form.is_same(cells.get(column, ""), cell)}
        confidences = [column for column in old if column.endswith(CONFIDENCE)]
        if cells.get(CHECKED) or all(self._form.is_same(cells[one], row.cells.get(one, "")) for one in confidences):
            return cells
        old |= {"warnings"} if cells.get("warnings") == "" else set()
        return cells | {column: row.cells.get(column, "") for column in old - row.edits.keys()}

    def _is_edit(self, row: Row, column: str, cell: Any, is_running: bool) -> bool:
        """While the batch runs, a spreadsheet may save empty cells that have been answered since it was opened."""
        if column in row.edits and self._form.is_same(cell, row.edits[column]):
            return True
        ours = [row.cells.get(column, ""), *([row.was[column]] if column in row.was else []), *[""] * is_running]
        return not any(self._form.is_same(cell, written) for written in ours)

    def _stamp_now(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return (status.st_mtime_ns, status.st_size)
