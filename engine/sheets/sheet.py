"""`Sheet`: a table's file, which is an export of `OUT.jevlens` that a person may edit and save at any time."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..media.pictures import mostly_in
from ..protocol import Asked, InputError, Message, message_of, quote
from ..protocol.files import writing_to
from ..render.sheet import CONFIDENCE, csv_lines
from ..render.words import one_of_each
from ..store import exports, jobs
from ..store.exports import Exported
from ..store.facts import Column
from ..store.store import Store
from .edits import CHANGES_EXPORTED, Taken, take_edits, take_json_edits
from .export import CsvExport, encoded, exported_json, is_shown
from .foreign import pictures_named_in, spec_in
from .reading import SavedCells, is_json, read_cells
from .rows import Entry, StoredTable
from .spec import Mismatch, TableSpec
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
    """Hold the table's lock.

    The lock's file stays. Were it removed, two batches could each lock a file of that name.
    """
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


class Sheet:
    """Edits in, export out. `upgrades.tables.open_sheet` makes one, and takes in the file's edits."""

    def __init__(self, path: Path, as_copy: bool = False) -> None:
        """A new store is temporary until the first export. With `as_copy` it always is, so the disk stays as it was."""
        self.path = path
        self.table: StoredTable
        self.taken = Taken([])
        self.present: Collection[int] = ()  # the rows of a run's files, which no save in mid-run removes
        self.after_export: Callable[[], None] = lambda: None
        self._target = path.resolve()
        self._store_path = path.with_name(f"{path.name}.jevlens")
        self._draft, self._aside = (self._target.with_name(f".{path.name[:100]}.{end}") for end in ("draft", "aside"))
        self._is_copy = as_copy
        self._export_due = 0.0
        if self._aside.exists() and not as_copy and not self._target.exists():  # a kill came in the midst of a swap
            self._aside.rename(self._target)
        self.is_new = not (path.exists() and path.stat().st_size)
        is_stored = self._store_path.exists()
        self.store = Store.at(self._store_path if is_stored and not as_copy else None)
        self._db = self.store.work
        if is_stored and as_copy:
            self._db.copy_from(self._store_path)
        self.read_again()

    def load(self, homes: Callable[[], Iterable[Path]] = tuple) -> None:
        """Take in the file's edits. `homes` gives the folders that may hold the pictures of a table with no store."""
        if jobs.read_job(self._db, JOB, "batch") is None and not self.is_new:
            self._take_over(homes)
            return
        if _digest_of(self._aside) not in (None, self._seen):
            self.take(self._aside)
        self.take_edits()

    @property
    def has_changed(self) -> bool:
        """Whether the file differs from the one that was last exported or taken in."""
        return self._seen != _digest_of(self._target)

    @property
    def was_exported(self) -> bool:
        return self._seen is not None

    def note_taken_in(self) -> None:
        """Record that the store holds all that the file does, as after an upgrade."""
        self._seen = _digest_of(self._target)
        jobs.keep_job(self._db, JOB, "exported", self._seen)

    def spec_for(self, asked: Asked) -> TableSpec:
        """Return the spec for a run.

        With no table there, it starts again from what is asked now. The labels in its store stay.
        """
        spec = self.table.spec
        if self.is_new and (asked.questions or not spec.questions):
            return TableSpec.of(asked, home=_way_to(Path.cwd(), self._target.parent), own_columns=spec.own_columns)
        deleted = {one for one in self.table.by_heading if {one, one + CONFIDENCE} <= self.taken.deleted}
        return spec.extended(asked, deleted)

    def adopt(self, spec: TableSpec) -> None:
        if self.is_new:  # each row comes back with its file
            jobs.unlist_rows(self._db, JOB)
        else:
            spec = spec.changed(dtype=self.table.first_dtype)
        kept = StoredTable(self.store, JOB, (self._target.parent / spec.home).resolve(), self.table.spec).with_spec(
            spec
        )
        for heading in self.table.by_heading.keys() - kept.by_heading.keys() if not self.is_new else ():
            log.info("%s is asked no more, since its columns were deleted.", quote(heading))
        self.table, self.is_new = kept, False
        if not self._db.path:
            self._db.move_to(self._store_path)

    def live_columns(self) -> dict[str, Column]:
        """Return the questions' columns by heading, without those that a person has deleted from the file."""
        return {
            heading: column for heading, column in self.table.by_heading.items() if heading not in self.taken.deleted
        }

    def numbered_entries(self) -> Iterator[tuple[int, Entry]]:
        """Yield each row that an export would show, with its number in the file."""
        shown = (entry for some in self.table.all_entries() for entry in some if is_shown(entry))
        return ((self.taken.numbers.get(entry.row.id) or number, entry) for number, entry in enumerate(shown, 2))

    def close(self) -> None:
        self.store.close()

    def read_again(self) -> None:
        """Read the store again, since another process may have run the batch."""
        self.table = StoredTable.read(self.store, JOB, self._target.parent)
        self._seen = jobs.read_job(self._db, JOB, "exported")

    def take_edits(self) -> bool:
        """Returns whether it has been saved since they were last taken."""
        digest = _digest_of(self._target)
        is_saved = digest not in (None, self._seen)
        if is_saved:
            self.take(self.path)
        self._seen = digest
        return is_saved

    def export_now_and_then(self) -> None:
        """Export, if that is due.

        A table that cannot be read or written just now does not stop a run. Its last export says so.
        """
        if time.monotonic() > self._export_due:
            with suppress(InputError):
                self.export()

    def export(self) -> None:
        start = time.monotonic()
        try:
            with writing_to(self.path):
                self._export()
        finally:
            self._export_due = time.monotonic() + max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - start))

    def _export(self) -> None:
        for _ in range(TRIES):
            self.take_edits()
            afresh = exports.edited_ids(self._db)
            changes = self._db.counter("changes")
            try:
                written = self._write_draft(afresh)
                if written == self._seen or self._swap(written):
                    self._aside.unlink(missing_ok=True)
                    with self._db.transaction():
                        exports.forget_edits(self._db, afresh)
                        if written != jobs.read_job(self._db, JOB, "exported"):
                            jobs.keep_job(self._db, JOB, "exported", written)
                        if changes != self._db.counter(CHANGES_EXPORTED):
                            self._db.set_counter(CHANGES_EXPORTED, changes)
                    self._seen = written
                    return self.after_export()
            finally:
                self._draft.unlink(missing_ok=True)
        raise InputError("{name} is saved again and again, so it was not brought up to date.", quote(self.path.name))

    def _write_draft(self, edited: set[str]) -> str | None:
        """Write the draft and return its digest. Only the ids that it wrote stay in `edited`."""
        with self._draft.open("wb") as file:
            file.writelines(exported_json(self.table) if is_json(self.path) else self._csv_lines(edited))
            file.flush()
            os.fsync(file.fileno())
        return _digest_of(self._draft)

    def _csv_lines(self, edited: set[str]) -> Iterator[bytes]:
        """Yield the CSV, and record each row that is exported in this form for the first time."""
        export = CsvExport(self.table)
        number = self._db.counter("exports") + 1
        layout = self._db.keep_key(export.columns)
        not_written = set(edited)
        yield export.header
        for some in self.table.all_entries():
            rows = [(entry.row, export.cells(entry)) for entry in some if is_shown(entry)]
            known = exports.rows_of(self._db, [cells[-1] for _, cells in rows])
            new = [
                Exported(cells[-1], number, row.id, row.picture, layout, cells[:-1], {})
                for row, cells in rows
                if known.get(cells[-1]) != row.id
            ]
            if new:
                exports.keep_exported(self._db, new)
            not_written -= {cells[-1] for _, cells in rows}
            yield encoded(csv_lines(cells for _, cells in rows))
        edited -= not_written

    def _swap(self, written: str | None) -> bool:
        """Put the draft in place.

        What the draft replaces is looked at afterwards, so that a save at any moment is kept.
        """
        with suppress(FileNotFoundError):
            shutil.copymode(self._target, self._draft)
        is_placed = swap_in(self._draft, self._target, self._aside)
        if _digest_of(self._aside) in (None, self._seen):
            return is_placed
        time.sleep(SETTLE_SECONDS)
        try:
            self.take(self._aside)
        except InputError:
            if is_placed:
                self._aside.replace(self._target)
            raise
        self._aside.unlink()
        self._seen = written if is_placed else None
        return False

    def take(self, path: Path, cells: SavedCells | None = None) -> None:
        as_json, name = is_json(self.path), quote(self.path.name)
        with self._db.transaction():
            cells = cells or read_cells(path, () if as_json else CsvExport(self.table).columns, as_json)
            self.taken = (take_json_edits if as_json else take_edits)(self.table, cells, name, self.present)
            self.table = self.table.with_spec(self.table.spec.changed(own_columns=self.taken.own_columns))
        rounded = (
            Message("The answers under {heading} were saved rounded to whole numbers, and are no labels.", quote(one))
            for one in self.taken.rounded
        )
        for warning in one_of_each([*self.taken.warnings, *rounded]) if not self._is_copy else ():
            log.warning("Warning: %s", warning)

    def _take_over(self, homes: Callable[[], Iterable[Path]]) -> None:
        """Make a store for a CSV from the page, or for one that was copied without its own."""
        spec = None
        with suppress(InputError):
            spec = None if is_json(self.path) else spec_in(read_cells(self.path))
        if spec is None:
            raise Mismatch(
                "there is no {name} to say what was asked; a copy of a table needs that file copied too",
                quote(self._store_path.name),
            )
        named = pictures_named_in(read_cells(self.path))
        home = next((folder for folder in homes() if mostly_in(folder, named)), Path.cwd())
        self.begin(spec.changed(home=_way_to(home, self._target.parent)))
        self.take_edits()

    def begin(self, spec: TableSpec) -> None:
        self.table = StoredTable(self.store, JOB, (self._target.parent / spec.home).resolve(), spec).with_spec(spec)


def _digest_of(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _way_to(folder: Path, start: Path) -> str:
    try:
        return os.path.relpath(folder.resolve(), start)
    except ValueError:  # on another of Windows's drives
        return str(folder)
