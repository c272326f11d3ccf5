"""A batch's table on the disk: an export of `OUT.jevlens`, which a person may edit and save at any time."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path

from filelock import FileLock, Timeout

from ...protocol import InputError, Message, message_of, quote
from ...protocol.files import writing_to
from ...render.sheet import CONFIDENCE, LEVEL, ROW_ID, csv_line
from ...render.words import one_of_each
from ...store import exports, jobs
from ...store.database import Database
from ...store.exports import Exported
from ..asking import Asked
from ..sheets.grid import Grid
from .batch import Batch
from .edits import Taken, take_edits, take_json_edits
from .export import CsvExport, encoded, is_shown, json_lines
from .foreign import spec_in
from .released import ReleasedTable
from .sheet import UNNAMED, Sheet, is_json, read_sheet
from .spec import BatchSpec, Mismatch
from .swapping import swap_in

JOB = "table"  # the one job in its store
PAUSE_SECONDS, PAUSE_FACTOR = 1, 20  # between exports during a run: at least so long, and so many times what one takes
LOCK_SECONDS = 3  # for which the page may hold it while it exports
SETTLE_SECONDS = 0.2  # for a save that is under way
TRIES = 5

log = logging.getLogger("jevlens")


class Locked(InputError):
    """Another process is writing the table."""


@contextmanager
def locked(path: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """The lock's file stays. Were it removed, two batches could each lock a file of that name."""
    with writing_to(path):
        try:
            held = FileLock(path.with_name(f".{path.name}.lock")).acquire(seconds)
        except Timeout:
            raise Locked("Another batch is writing {name}.", quote(path.name)) from None
    with held:
        yield


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except Mismatch as cause:
        raise InputError(
            "Cannot resume {name}: {cause}. Nothing was overwritten. "
            "Name another output, or delete this one to start again.",
            quote(path.name),
            message_of(cause),
        ) from None


class Table:
    """Making one takes in the table's edits. A new store is temporary until the first export.

    With `as_copy` the store always is, so that nothing on the disk changes.
    """

    def __init__(self, path: Path, as_copy: bool = False) -> None:
        self.path, self._target = path, path.resolve()
        self._store_path = path.with_name(f"{path.name}.jevlens")
        self._draft, self._aside = (self._target.with_name(f".{path.name[:100]}.{end}") for end in ("draft", "aside"))
        self._released, self._due = ReleasedTable(path), 0.0
        self.taken, self._is_copy = Taken([]), as_copy
        self.present: Container[int] = ()  # the rows of a run's files, which no sheet that is saved meanwhile removes
        if self._aside.exists() and not as_copy and not self._target.exists():  # a kill came in the midst of a swap
            self._aside.rename(self._target)
        self.is_new = not (path.exists() and path.stat().st_size)
        is_stored = self._store_path.exists()
        self.store = Database(self._store_path if is_stored and not as_copy else None)
        if is_stored and as_copy:
            self.store.copy_from(self._store_path)
        self._seen = jobs.read_job(self.store, JOB, "exported")  # the digest of the file whose edits are in
        if self._needs_migration():
            self._migrate()
        elif jobs.read_job(self.store, JOB, "batch") is None and not self.is_new:
            self._take_over()
        else:
            self.batch = Batch.read(self.store, JOB, path.resolve().parent)
            if _digest_of(self._aside) not in (None, self._seen):
                self._take(self._aside)
            self.take_edits()

    def spec_for(self, asked: Asked) -> BatchSpec:
        """With no table there, it starts again from what is asked now. The labels in its store stay."""
        spec = self.batch.spec
        if self.is_new and (asked.questions or not spec.questions):
            return BatchSpec.of(asked, home=_way_to(Path.cwd(), self._target.parent), own_columns=spec.own_columns)
        deleted = {one for one in self.batch.by_heading if {one, one + CONFIDENCE} <= self.taken.deleted}
        return spec.extended(asked, deleted)

    def adopt(self, spec: BatchSpec) -> None:
        if self.is_new:  # each row comes back with its file
            self.store.query("UPDATE rows SET is_listed = 0")
        else:
            spec = spec.changed(dtype=self.batch.first_dtype)
        kept = Batch(self.store, JOB, (self._target.parent / spec.home).resolve(), self.batch.spec).with_spec(spec)
        for heading in self.batch.by_heading.keys() - kept.by_heading.keys() if not self.is_new else ():
            log.info("%s is asked no more, since its columns were deleted.", quote(heading))
        self.batch, self.is_new = kept, False
        if not self.store.path:
            self.store.move_to(self._store_path)

    def close(self) -> None:
        self.store.close()

    def read_again(self) -> None:
        """After another process may have run the batch."""
        self.batch = Batch.read(self.store, JOB, self._target.parent)
        self._seen = jobs.read_job(self.store, JOB, "exported")

    def take_edits(self) -> bool:
        """Returns whether it has been saved since they were last taken."""
        digest = _digest_of(self._target)
        is_saved = digest not in (None, self._seen)
        if is_saved:
            self._take(self.path)
        self._seen = digest
        return is_saved

    def export_now_and_then(self) -> None:
        """A table that cannot be read or written just now does not stop a run. Its last export says so."""
        if time.monotonic() > self._due:
            with suppress(InputError):
                self.export()

    def export(self) -> None:
        start = time.monotonic()
        try:
            with writing_to(self.path):
                self._export()
        finally:
            self._due = time.monotonic() + max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - start))

    def _export(self) -> None:
        for _ in range(TRIES):
            self.take_edits()
            afresh = exports.edited_ids(self.store)
            try:
                written = self._write_draft(afresh)
                if written == self._seen or self._swap(written):
                    self._aside.unlink(missing_ok=True)
                    with self.store.transaction():
                        exports.forget_edits(self.store, afresh)
                        if written != jobs.read_job(self.store, JOB, "exported"):
                            jobs.keep_job(self.store, JOB, "exported", written)
                    self._seen = written
                    return self._released.remove()
            finally:
                self._draft.unlink(missing_ok=True)
        raise InputError("{name} is saved again and again, so it was not brought up to date.", quote(self.path.name))

    def _write_draft(self, edited: set[str]) -> str | None:
        """Leaves in `edited` only the ids that it wrote. Returns the draft's digest."""
        with self._draft.open("wb") as file:
            file.writelines(json_lines(self.batch) if is_json(self.path) else self._csv_lines(edited))
            file.flush()
            os.fsync(file.fileno())
        return _digest_of(self._draft)

    def _csv_lines(self, edited: set[str]) -> Iterator[bytes]:
        export, store, number = CsvExport(self.batch), self.store, self.store.counter("exports") + 1
        layout, not_written = store.keep_key(export.columns), set(edited)
        yield export.header
        for some in self.batch.all_entries():
            rows = [(entry.row, export.cells(entry)) for entry in some if is_shown(entry)]
            known = exports.rows_of(store, [cells[-1] for _, cells in rows])
            new = [(row, cells) for row, cells in rows if known.get(cells[-1]) != row.id]
            if new:
                with store.transaction():
                    kept = [
                        Exported(cells[-1], number, row.id, row.picture, layout, cells[:-1], {}) for row, cells in new
                    ]
                    exports.keep_exported(store, kept)
                    store.query("REPLACE INTO counters VALUES ('exports', ?)", number)
            not_written -= {cells[-1] for _, cells in rows}
            yield encoded("".join(csv_line(cells) for _, cells in rows))
        edited -= not_written

    def _swap(self, written: str | None) -> bool:
        """What the draft replaces is looked at afterwards, so that a save at any moment is kept."""
        with suppress(FileNotFoundError):
            shutil.copymode(self._target, self._draft)
        is_placed = swap_in(self._draft, self._target, self._aside)
        if _digest_of(self._aside) in (None, self._seen):
            return is_placed
        time.sleep(SETTLE_SECONDS)
        try:
            self._take(self._aside)
        except InputError:
            if is_placed:
                self._aside.replace(self._target)
            raise
        self._aside.unlink()
        self._seen = written if is_placed else None
        return False

    def _take(self, path: Path, sheet: Sheet | None = None) -> None:
        as_json, name = is_json(self.path), quote(self.path.name)
        with self.store.transaction():
            sheet = sheet or read_sheet(path, () if as_json else CsvExport(self.batch).columns, as_json)
            self.taken = (take_json_edits if as_json else take_edits)(self.batch, sheet, name, self.present)
            self.batch = self.batch.with_spec(self.batch.spec.changed(own_columns=self.taken.own_columns))
        rounded = (
            Message("The answers under {heading} were saved rounded to whole numbers, and are no labels.", quote(one))
            for one in self.taken.rounded
        )
        for warning in one_of_each([*self.taken.warnings, *rounded]) if not self._is_copy else ():
            log.warning("Warning: %s", warning)

    def _needs_migration(self) -> bool:
        """Also if one was killed, and an earlier release or a person has changed the table since."""
        if self.is_new or not self._released.exists() or self._seen == _digest_of(self._target):
            return False
        return self._seen is None or ROW_ID not in read_sheet(self.path, as_json=is_json(self.path)).columns

    def _migrate(self) -> None:
        as_json, self._seen = is_json(self.path), _digest_of(self._target)
        spec = self._released.spec([])
        known = () if as_json else CsvExport(Batch(self.store, JOB, Path(), spec)).columns
        sheet = read_sheet(self.path, known, as_json)
        with self.store.transaction():
            jobs.delete_job(self.store, JOB)  # of a migration that was killed
            self._begin(self._released.spec(sheet.columns))
            rows = list(self._released.take_rows(self.batch, sheet, as_json))
            self._take(self.path, sheet._replace(rows=rows))
            jobs.keep_job(self.store, JOB, "exported", self._seen)

    def _take_over(self) -> None:
        """A CSV from the page, or one that was copied without its store."""
        spec = None
        with suppress(InputError):
            spec = None if is_json(self.path) else spec_in(read_sheet(self.path))
        if spec is None:
            raise Mismatch(
                "there is no {name} to say what was asked; a copy of a table needs that file copied too",
                quote(self._store_path.name),
            )
        self._begin(spec.changed(home=_way_to(Path.cwd(), self._target.parent)))
        self.take_edits()

    def _begin(self, spec: BatchSpec) -> None:
        self.batch = Batch(self.store, JOB, (self._target.parent / spec.home).resolve(), spec).with_spec(spec)

    def grid(self) -> Grid:
        """As it would be exported now, but without the columns that a person has deleted."""
        export = CsvExport(self.batch)
        gone = {
            one + end for one in self.batch.by_heading.keys() & self.taken.deleted for end in ("", CONFIDENCE, LEVEL)
        }
        is_kept = [column not in gone for column in export.columns]
        entries = (entry for some in self.batch.all_entries() for entry in some if is_shown(entry))
        rows = (
            (self.taken.numbers.get(entry.row.id) or number, list(compress(export.cells(entry), is_kept)))
            for number, entry in enumerate(entries, 2)
        )
        return Grid([UNNAMED.sub("", column) for column in compress(export.columns, is_kept)], 0, rows)


def copy_of(path: Path) -> Table | None:
    """The table with its edits and all that its store knows, or None if it is no batch's that we can follow."""
    with suppress(Mismatch, OSError):
        return Table(path, as_copy=True) if path.is_file() and path.stat().st_size else None
    return None


def _digest_of(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _way_to(folder: Path, start: Path) -> str:
    try:
        return os.path.relpath(folder.resolve(), start)
    except ValueError:  # on another of Windows's drives
        return str(folder)
