"""The folder or the table that `jevlens open` was given. Its files are read where they lie."""

import logging
import math
import os
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....jobs.inputs import Inputs
from ....jobs.table.folders import job_id_of, note_opened, take_over_questions
from ....jobs.table.stored_rows import StoredRows
from ....media.pictures import read_facts
from ....model import Model
from ....protocol import Asked, InputError, message_of, quote
from ....protocol.files import JSON_LINES
from ....protocol.syntax import as_line
from ....protocol.views import with_page
from ....sheets.rows import StoredTable
from ....sheets.sheet import JOB as SHEET_JOB
from ....sheets.sheet import Locked, locked, refusing
from ....sheets.spec import TableSpec
from ....store.files import FileIndex
from ....store.jobs import Row
from ....store.store import Store, open_users_work
from ....upgrades.folders import homes_for, open_user_store
from ....upgrades.tables import open_sheet
from .spec import JobSpec
from .table import TableJob

OPENED = "table"  # its id on the page
QUIET_SECONDS, ROWS_A_SECOND = 0.5, 5000  # after the last mark, before a table is exported

log = logging.getLogger("jevlens")


def open_for_page(path: Path, data_folder: Path) -> "Opened":
    if path.is_dir():
        return OpenedFolder(path.resolve(), data_folder)
    if path.is_file() and path.name.lower().endswith((".csv", *JSON_LINES)):
        return OpenedSheet(path, data_folder)
    raise InputError("{path} is neither a folder nor a batch's .csv or .jsonl.", quote(path, 200))


class Opened(TableJob):
    def __init__(self, name: str, store: Store, job: str, folder: Path) -> None:
        self._identity: dict[str, Any] = {}
        super().__init__(store, job, folder, (), None)
        self.id = OPENED
        self.name = name
        self.trouble = ""  # why its table cannot be read or written just now

    def begin(self, model: Model, debias: int) -> None:
        """Bring the rows in step with the files. Call it once the model has loaded, before the page is served."""
        self._identity = model.identity()
        self.given_lessons = model.lessons()
        self.can_teach = model.abilities.features
        self._adopt(self._first_spec(self.view.table.spec, debias))
        self.view.table = self._read_table()
        if self.view.table.spec.questions:
            with self._running():
                deque(self._rows().read(model), maxlen=0)
                self.note_change()
        self._table()  # so that the first visitor does not wait for the rows to be read

    def ask(self, typed: JobSpec) -> int:
        """Take the form's questions for the next run, and return how many rows there are so far."""
        before = self._table().spec
        asked = typed.asked(before.debias)
        known = {as_line(one): one for one in before.questions.values()}  # a line cannot say all that a question may
        questions = {name: known.get(as_line(one), one) for name, one in asked.questions.items()}
        asked = replace(asked, questions=questions, view=replace(asked.view, tiles=before.tiles))
        with refusing(Path(self.name)):
            self._adopt(self._next_spec(before, asked))
        with self.current() as view:
            return view.counts()["total"]

    def fields(self) -> JobSpec:
        """Return what the tab's form shows at first."""
        spec = self.view.table.spec
        questions = "\n".join(map(as_line, spec.questions.values()))
        return JobSpec(kind="batch", task=spec.task, questions=questions, region=spec.region)

    def inputs(self) -> Inputs:
        """List the files as they are now: those inside its folders, and its rows' others."""
        stored = self.view.table
        files = FileIndex(self.store, stored.base)
        folders = [folder for folder in stored.spec.folders if Path(files.whole(folder)).is_dir()]
        found = Inputs.gather(files, folders, stored.spec.pages, self._inside())
        keys = set(map(files.key, found.files))
        others = [
            row
            for row in stored.rows()
            if row.kind == "file" and files.key(row.path) not in keys and self.may_read(row)
        ]
        named = [with_page(row.path, row.page) for row in others if Path(files.on_disk(row.path)).is_file()]
        return replace(found, files=[*found.files, *named])

    def may_read(self, row: Row) -> bool:
        return self._inside()(Path(self._files.on_disk(row.path)))

    def sync(self, quiet_for: float = math.inf) -> None:
        """Take in a table that was saved, and export one whose labels have not changed for so many seconds."""

    def keep_in_step(self, stopping: threading.Event) -> None:
        """Call `sync` now and then until the server stops."""

    @abstractmethod
    def _first_spec(self, stored: TableSpec, debias: int) -> TableSpec: ...

    @abstractmethod
    def _next_spec(self, before: TableSpec, asked: Asked) -> TableSpec: ...

    @abstractmethod
    def _adopt(self, spec: TableSpec) -> None: ...

    def _rows(self, to_teach: bool = False) -> StoredRows:
        stored = self._read_table()
        inputs = self.inputs()
        self._files = inputs.index
        return StoredRows(stored, inputs, self.inputs, to_teach=to_teach)

    def homes(self) -> list[Path]:
        return [self.view.table.base / folder for folder in self.view.table.spec.folders]

    def _inside(self) -> Callable[[Path], bool]:
        """Return a test of whether a file really lies in its folders, wherever links lead."""
        homes = tuple(os.path.join(os.path.normcase(home.resolve()), "") for home in self.homes())  # noqa: PTH118
        return lambda path: os.path.normcase(os.path.realpath(path)).startswith(homes)


class OpenedFolder(Opened):
    """Its answers and labels are in the user's store, and it is asked whatever the form says."""

    def __init__(self, folder: Path, data_folder: Path) -> None:
        store = open_user_store(data_folder)
        if earlier := take_over_questions(store.work, folder):
            log.info("This folder has the pictures of %s, and takes its questions.", earlier)
        note_opened(store.work, folder)
        log.info("Your labels are kept in %s", store.work.path)
        super().__init__(folder.name, store, job_id_of(folder), folder)

    def _read_table(self) -> StoredTable:
        """Return the table with this page's model, though another page on the same folder may have stored its own."""
        table = super()._read_table()
        if not self._identity:
            return table
        spec = table.spec.changed(model={}).with_model(self._identity)
        return StoredTable(self.store, table.job, table.base, spec, self.given_lessons)

    def _first_spec(self, stored: TableSpec, debias: int) -> TableSpec:
        return stored.changed(model={}, debias=debias, folders=["."])

    def _next_spec(self, before: TableSpec, asked: Asked) -> TableSpec:
        return TableSpec.of(asked, folders=["."])

    def _adopt(self, spec: TableSpec) -> None:
        self.view.table.with_spec(spec.with_model(self._identity))


class OpenedSheet(Opened):
    """It gains the form's new questions, and its file is kept in step with the page."""

    def __init__(self, path: Path, data_folder: Path) -> None:
        with refusing(path):
            self._sheet = open_sheet(path, homes=homes_for(path, data_folder))
        super().__init__(path.resolve().name, self._sheet.store, SHEET_JOB, path.resolve().parent)
        self._changed_at: float | None = None
        self._stamp: Any = None
        if not self._sheet.store.work.path:
            self._trust_rows_by_content()
        with (
            suppress(InputError),
            closing(open_users_work(data_folder)) as work,
        ):  # so that its downloads find their files
            note_opened(work, self.view.table.base)

    def may_read(self, row: Row) -> bool:
        """Whether a batch was given this file. A row that was typed into the table could name any on this machine."""
        return self._files.is_known(row.path) or super().may_read(row)

    def note_change(self) -> None:
        self._changed_at = time.monotonic()

    def keep_in_step(self, stopping: threading.Event) -> None:
        while not stopping.wait(QUIET_SECONDS):
            self.sync(quiet_for=QUIET_SECONDS + len(self._sheet.present) / ROWS_A_SECOND)

    def sync(self, quiet_for: float = math.inf) -> None:
        changed_at = self._changed_at
        is_due = changed_at is not None and time.monotonic() >= changed_at + quiet_for
        if not is_due and self._stamp == self._stamp_now():
            return
        try:
            with locked(self._sheet.path, 0 if quiet_for else 60):
                self._sync(is_due)
        except Locked:  # a run has it, here or in a command, and exports for us
            return
        except InputError as error:
            self.trouble = message_of(error)
            self._changed_at = changed_at and time.monotonic()

    def _first_spec(self, stored: TableSpec, debias: int) -> TableSpec:
        return stored

    def _next_spec(self, before: TableSpec, asked: Asked) -> TableSpec:
        return before.extended(asked)

    def _adopt(self, spec: TableSpec) -> None:
        sheet = self._sheet
        with refusing(Path(self.name)):
            spec = spec.with_model(self._identity)
        with locked(sheet.path):
            sheet.read_again()
            sheet.adopt(spec.changed(own_columns=sheet.table.spec.own_columns))
        if self.given_lessons:
            StoredTable.read(self.store, SHEET_JOB, sheet.table.base).with_lessons(self.given_lessons)

    def _rows(self, to_teach: bool = False) -> StoredRows:
        rows = super()._rows(to_teach)
        self._sheet.present = rows.present
        return rows

    def homes(self) -> list[Path]:
        return super().homes() or [self._sheet.path.parent]

    @contextmanager
    def _running(self) -> Iterator[None]:
        with locked(self._sheet.path, 60):
            self._sync(with_export=False)
            try:
                yield
            finally:
                self._sync(with_export=True)

    def _sync(self, with_export: bool) -> None:
        sheet, changed_at = self._sheet, self._changed_at
        self._stamp = self._stamp_now()
        sheet.read_again()
        is_saved = sheet.take_edits()
        if with_export or (is_saved and sheet.taken.is_stale):
            sheet.export()
            self._changed_at = None if changed_at == self._changed_at else self._changed_at
        self.trouble = ""

    def _stamp_now(self) -> Any:
        with suppress(OSError):
            status = self._sheet.path.stat()
            return status.st_mtime_ns, status.st_size, status.st_ino
        return None

    def _trust_rows_by_content(self) -> None:
        """Let the page read each file that has the digest in its row's id, for a table that came without its store."""
        for row in self.view.table.rows():
            if row.kind == "file" and read_facts(self._files.on_disk(row.path)).digest == row.digest:
                self._files.facts(row.path)
        self._files.save()
