"""The table or folder that `jevlens open` was given, as a batch behind the page."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...protocol import InputError, message_of, quote
from ...protocol.files import JSON_LINES
from ...protocol.syntax import as_line
from ...protocol.views import with_page
from ...runtime.lessons import Lessons
from ...store import jobs
from ...store.jobs import Row
from ..spec import JobSpec
from .files import Files, Found
from .folder_stores import store_of
from .inputs import Inputs
from .job import BatchJob, asked_in
from .run import BatchRun
from .spec import BatchSpec
from .table import JOB, Locked, Table, locked, refusing

QUIET_SECONDS, ROWS_A_SECOND = 0.5, 5000  # after the last mark, before a table is exported

log = logging.getLogger("jevlens")


class OpenedBatch(BatchJob):
    """Its files are read where they lie. A folder has no table, and its store is in the server's data folder."""

    def __init__(self, path: Path, data_folder: Path) -> None:
        self.name, self.trouble = path.resolve().name, ""
        self.given_lessons: Lessons | None = None
        self._table: Table | None = None
        self._changed_at: float | None = None
        self._stamp: Any = None
        self._present: Sequence[int] = ()  # the rows whose files were there at the last look
        if path.is_dir():
            store = store_of(path.resolve(), data_folder)
            log.info("The answers and labels of %s are kept in %s", quote(self.name), store.path)
        elif path.is_file() and path.name.lower().endswith((".csv", *JSON_LINES)):
            with refusing(path):
                self._table = Table(path)
            store = self._table.store
        else:
            raise InputError("{path} is neither a folder nor a batch's .csv or .jsonl.", quote(path, 200))
        super().__init__(store, JOB, path.resolve() if path.is_dir() else path.resolve().parent, (), None)

    def begin(self, identity: dict[str, Any], lessons: Lessons | None, debias: int) -> None:
        """Once the model has loaded, and before the page is served."""
        self._identity, self.given_lessons = identity, lessons
        spec = self.view.batch.spec
        self._adopt(spec if self._table else spec.changed(model={}, debias=debias, folders=["."]))
        if spec.questions:
            with self._running():
                self._run()
                self.note_change()
        self._batch()

    def ask(self, spec: JobSpec) -> int:
        """A table gains the questions that are new. A folder is asked whatever the fields say.

        Returns how many rows it has so far.
        """
        before = self._batch().spec
        typed, known = asked_in(spec, before.debias), {as_line(one): one for one in before.questions.values()}
        questions = {name: known.get(as_line(one), one) for name, one in typed.questions.items()}
        asked = replace(typed, questions=questions, view=replace(typed.view, tiles=before.tiles))
        with refusing(Path(self.name)):
            self._adopt(before.extended(asked) if self._table else BatchSpec.of(asked, folders=["."]))
        with self.current() as view:
            return view.counts()["total"]

    def fields(self) -> JobSpec:
        spec = self.view.batch.spec
        questions = "\n".join(map(as_line, spec.questions.values()))
        return JobSpec(kind="batch", task=spec.task, questions=questions, region=spec.region)

    def scan(self) -> tuple[Files, Iterator[Found], int]:
        """Its files as they are now, whatever rows it has, and how many more are only in the cloud."""
        files = Files(self.store, self.view.batch.base)
        inputs = self._gather(files)
        return files, files.scan(inputs, inputs.files), inputs.undownloaded

    def note_change(self) -> None:
        self._changed_at = time.monotonic()

    def keep_in_step(self, stopping: threading.Event) -> None:
        while not stopping.wait(QUIET_SECONDS):
            self.sync(quiet_for=QUIET_SECONDS + len(self._present) / ROWS_A_SECOND)

    def sync(self, quiet_for: float = float("inf")) -> None:
        """Takes in a table that was saved, and exports one whose labels have not changed for so many seconds."""
        table, changed_at = self._table, self._changed_at
        is_due = changed_at is not None and time.monotonic() >= changed_at + quiet_for
        if table is None or not (is_due or self._stamp != self._stamp_now()):
            return
        try:
            with locked(table.path, 0 if quiet_for else 60):
                self._sync(table, is_due)
        except Locked:  # a run has it, here or in a command, and exports for us
            return
        except InputError as error:
            self.trouble = message_of(error)
            self._changed_at = changed_at and time.monotonic()

    def _sync(self, table: Table, with_export: bool) -> None:
        self._stamp, changed_at = self._stamp_now(), self._changed_at
        table.read_again()
        is_saved = table.take_edits()
        if with_export or (is_saved and table.taken.is_stale):
            table.export()
            self._changed_at = None if changed_at == self._changed_at else self._changed_at
        self.trouble = ""

    def _stamp_now(self) -> Any:
        with suppress(OSError):
            status = self._table and self._table.path.stat()
            return status and (status.st_mtime_ns, status.st_size, status.st_ino)
        return None

    def _adopt(self, spec: BatchSpec) -> None:
        with refusing(Path(self.name)):
            spec = spec.with_model(self._identity)
        if self._table:
            with locked(self._table.path):
                self._table.read_again()
                self._table.adopt(spec.changed(own_columns=self._table.batch.spec.own_columns))
        batch = self._table.batch if self._table else self.view.batch.with_spec(spec)
        if self.given_lessons:
            batch.add_lessons(self.given_lessons)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with locked(self._table.path, 60) if self._table else nullcontext():
            if self._table:
                self._sync(self._table, with_export=False)
            try:
                yield
            finally:
                if self._table:
                    self._sync(self._table, with_export=True)

    def _run(self, to_teach: bool = False) -> BatchRun:
        self._files = Files(self.store, self.view.batch.base)
        run = BatchRun(self._batch(), self._files, self._gather(self._files), self._gather, to_teach=to_teach)
        self._present = run.changes.present
        if self._table:
            self._table.present = run
        return run

    def _gather(self, files: Files) -> Inputs:
        """What lies inside the folders that its batch was given, and its rows' other files."""
        batch = self.view.batch
        folders = [folder for folder in batch.spec.folders if Path(files.whole(folder)).is_dir()]
        found = Inputs.gather(
            folders, batch.base, batch.spec.pages, lambda path: self._is_inside(path) and files.is_media(path)
        )
        rows = [row for some in jobs.rows_in_order(self.store, self.id) for row in some if row.kind == "file"]
        keys = set(map(files.key, found.files))
        others = [row for row in rows if files.key(row.path) not in keys and self.may_read(row)]
        named = [with_page(row.path, row.page) for row in others if Path(files.on_disk(row.path)).is_file()]
        return replace(found, files=[*found.files, *named])

    def may_read(self, row: Row) -> bool:
        """A row that was typed into a table could name any file on this machine."""
        is_a_batchs = self._table is not None and self._files.is_known(row.path)
        return is_a_batchs or self._is_inside(Path(self._files.on_disk(row.path)))

    def _is_inside(self, path: Path) -> bool:
        batch = self.view.batch
        home = self._table.path.parent if self._table else batch.base
        folders = [batch.base / folder for folder in batch.spec.folders] or [home]
        real = path.resolve()
        return any(real.is_relative_to(folder.resolve()) for folder in folders)
