"""Running jobs in threads of their own, so that no connection and no restart ends one."""

import threading
import time
from collections.abc import Collection
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple, cast

from filelock import FileLock, Timeout

from ....jobs.job import ASKING, REFINING, Progress
from ....protocol import Cancelled, InputError, Message, ModelError, limits, message_of
from ....protocol.errors import GpuRefused
from ....store import jobs
from ....store.packing import pack_message, unpack_message
from ...admission import Ticket
from ...failures import LogLine, Refusal
from ...service import Payer, Service, VisitorModel
from ..browser import Browser
from ..calls import not_stored
from ..storage import BrowserFolder, Storage, id_of
from .base import NO_JOB, PageJob
from .factory import STEP_BYTES, JobFactory, JobKey
from .opened import Opened
from .search import SEARCH, SearchJob, statement_in
from .spec import JobSpec, Kind
from .table import TableJob

JobState = Literal["running", "finished", "cancelled", "stopped", "paused", "waiting"]
HANDOVER_SECONDS = 10  # for a server that is stopping; one that holds a job for longer is running it
NO_PAYER = Message("The server has restarted, and needs your open page to know whose GPU time to use.")
OTHER_MODEL = Message("The server now has another model or other settings. Going on starts this job afresh.")


class JobSummary(NamedTuple):
    id: str
    spec: JobSpec
    state: JobState
    done: int
    total: int
    started: float
    error: str | None
    left: timedelta | None
    stage: str

    @property
    def is_refining(self) -> bool:
        return self.stage == REFINING


@dataclass
class RunningJob:
    """A job while this process has it. Its progress stays here afterwards if the disk would not take it."""

    progress: dict[str, Any]
    model: VisitorModel
    stage: str = ASKING
    left: timedelta | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def ticket(self) -> Ticket:
        return self.model.ticket


class Runner:
    def __init__(self, service: Service, storage: Storage, opened: Opened | None) -> None:
        self.opened = opened
        self._service = service
        self._storage = storage
        self._factory = JobFactory(service, storage, opened)
        self._runs: dict[JobKey, RunningJob] = {}
        self._lock = threading.RLock()
        self._searching = threading.Lock()

    def run(self, browser: Browser, spec: JobSpec) -> str:
        """Start a form's job, and return its id. The same form is the same job, which resumes where it stopped."""
        progress = self._no_progress()
        if self.opened and spec.kind == "batch":
            key = JobKey(None, self.opened.id)
            if key in self._running():
                self._runs[key].ticket.has_left |= spec.questions.strip() != self._runs[key].progress["questions"]
        else:
            key, progress["total"] = self._factory.create(browser, spec, progress)
        earlier = self._runs.get(key)
        if earlier and (earlier.ticket.has_left or earlier.progress["state"] != "running"):
            earlier.ended.wait()
        with self._lock:
            if key in self._running():
                self._runs[key].progress["started"] = time.time()
                return key.id
            if not self._has_room(key):
                raise InputError("Too many jobs are running. Wait for one to finish, or stop one.")
            if self.opened and not key.root:
                progress |= {"total": self.opened.ask(spec), "questions": spec.questions.strip()}
            else:
                progress |= self._progress(key) or {}
            self._start(key, progress | {"started": time.time()}, browser.own.visitor, browser.payer)
        return key.id

    def search_job(self) -> SearchJob:
        if not self._factory.search:
            raise InputError(NO_JOB)
        return self._factory.search

    def search(self, browser: Browser, statement: str, asks_all: bool, is_bare: bool) -> str:
        """Start a search in place of the one before it, and return its id."""
        job = self.search_job()
        statement_in(statement)  # a slip does not end that one
        key = JobKey(None, SEARCH)
        with self._searching:
            if earlier := self._runs.get(key):
                earlier.ticket.has_left = True
                earlier.ended.wait()
            job.ask(statement, asks_all, is_bare)
            progress = self._no_progress() | {"total": 0, "started": time.time()}
            self._start(key, progress, browser.own.visitor, browser.payer)
        return key.id

    def resume_all(self) -> None:
        """Start the jobs that were running when the server stopped."""
        for own in self._storage.all():
            with suppress(InputError, OSError):
                for key in self._keys(own):
                    progress = self._progress(key)
                    if progress and progress["state"] == "running":
                        self._start(key, progress, own.root.name, None)

    def renew_token(self, browser: Browser) -> None:
        """Let a browser's running jobs use this call's ZeroGPU token, and resume its paused ones if they are due."""
        with self._lock:
            for key in self._keys(browser.own) if self._service.model.abilities.on_zero_gpu else ():
                run, progress = self._running().get(key), self._progress(key)
                if run and run.model.payer:
                    run.model.payer = browser.payer
                elif not run and progress and _may_resume(progress, browser.payer) and self._has_room(key):
                    self._start(key, progress, browser.own.visitor, browser.payer)

    def cancel(self, own: BrowserFolder, job_id: str) -> None:
        key = self._key(own, job_id)
        with self._lock:
            run, progress = self._runs.get(key), self._progress(key)
            if run:
                run.ticket.has_left = True
            if progress and progress["state"] == "paused":
                progress |= {"state": "cancelled", "error": None}
                self._keep(key, progress)

    def delete(self, own: BrowserFolder, job_id: str, in_use: Collection[str]) -> None:
        key = JobKey(own.root, job_id)
        summary, run = self._summary(key), self._runs.get(key)
        if run:
            run.ticket.has_left = True
            run.ended.wait()
        if summary:
            with self._lock:
                self._runs.pop(key, None)
                self._factory.forget()
                self._storage.delete_job(own, job_id)
            unused = {file.id for file in summary.spec.uploads} - set(in_use)
            self._storage.remove(own, [own.folder("uploads", upload) for upload in unused])

    def listed(self, own: BrowserFolder, kind: Kind) -> list[JobSummary]:
        keys = self._opened_keys() if self.opened and kind == "batch" else self._keys(own)
        found = filter(None, map(self._summary, keys))
        return sorted((job for job in found if job.spec.kind == kind), key=lambda job: -job.started)

    def summary(self, own: BrowserFolder, job_id: str) -> JobSummary:
        summary = self._summary(self._key(own, job_id))
        if summary is None:
            raise InputError(NO_JOB)
        return summary

    def job(self, own: BrowserFolder, job_id: str) -> PageJob:
        key = self._key(own, job_id)
        if key.root:
            if not self._progress(key):
                raise InputError(NO_JOB)
            jobs.note_use(self._factory.database(key), job_id, time.time())
        return self._factory.job(key, self._progress(key))

    def table(self, own: BrowserFolder, job_id: str) -> TableJob:
        """Return a job that has rows to label."""
        return cast(TableJob, self.job(own, job_id).with_rows())

    def _key(self, own: BrowserFolder, job_id: str) -> JobKey:
        return JobKey(None if JobKey(None, job_id) in self._opened_keys() else own.root, job_id)

    def _opened_keys(self) -> list[JobKey]:
        searches = [JobKey(None, SEARCH)] if JobKey(None, SEARCH) in self._runs else []
        return [JobKey(None, self.opened.id), *searches] if self.opened else []

    def _no_progress(self) -> dict[str, Any]:
        return {"model": self._service.model.identity(), "debias": self._service.options.debias, "done": 0}

    def _keys(self, own: BrowserFolder) -> list[JobKey]:
        ids = jobs.job_ids(self._storage.store(own).work) if self._storage.has_store(own) else []
        return [JobKey(own.root, job) for job in ids]

    def _progress(self, key: JobKey) -> dict[str, Any] | None:
        if key in self._runs:
            return self._runs[key].progress
        has_store = key.root and self._storage.has_store(BrowserFolder(key.root))
        return jobs.read_job(self._factory.database(key), key.id, "progress") if has_store else None

    def _keep(self, key: JobKey, progress: dict[str, Any]) -> None:
        if key.root:
            jobs.keep_job(self._factory.database(key), key.id, "progress", progress)

    def _summary(self, key: JobKey) -> JobSummary | None:
        progress, run = self._progress(key), self._runs.get(key)
        if self.opened and key == (None, self.opened.id):
            with self.opened.current() as view:
                counts = view.counts()
            progress = progress or {"started": 0, "error": None, "state": "finished"}
            if progress["state"] != "running":
                is_waiting = progress["state"] == "finished" and not 0 < counts["total"] == counts["done"]
                progress = progress | counts | ({"state": "waiting"} if is_waiting else {})
        if not progress:
            return None
        spec = self._factory.spec(key)
        facts = {name: progress[name] for name in ("state", "done", "total", "started")}
        return JobSummary(
            key.id,
            spec,
            error=unpack_message(progress["error"]),
            left=run.left if run else None,
            stage=run.stage if run else ASKING,
            **facts,
        )

    def count_running(self) -> int:
        return len(self._running())

    def _running(self) -> dict[JobKey, RunningJob]:
        return {key: run for key, run in list(self._runs.items()) if not run.ended.is_set()}

    def _has_room(self, key: JobKey) -> bool:
        going = self._running()
        return len(going) < limits.JOBS and sum(other.root == key.root for other in going) < limits.JOBS_EACH

    def _start(self, key: JobKey, progress: dict[str, Any], visitor: str, payer: Payer | None) -> None:
        run = RunningJob(
            progress | {"state": "running", "error": None}, VisitorModel(self._service, Ticket(visitor), payer)
        )
        self._keep(key, run.progress)
        self._runs[key] = run
        threading.Thread(target=self._run_to_end, args=(key, run), daemon=True).start()

    def _run_to_end(self, key: JobKey, run: RunningJob) -> None:
        lock = FileLock(key.root / "locks" / key.id, timeout=HANDOVER_SECONDS) if key.root else nullcontext()
        try:
            with suppress(Timeout), lock:
                state, error = self._run_steps(key, run)
                ended = run.progress | {"state": state, "error": error and pack_message(error)}
                self._keep(key, ended)
                run.progress = ended
            if key.root:
                self._runs.pop(key, None)
        except (OSError, InputError) as fault:
            cause = not_stored(fault) if isinstance(fault, OSError) else message_of(fault)
            run.progress |= {"state": "stopped", "error": pack_message(cause)}
        finally:
            run.ended.set()

    def _run_steps(self, key: JobKey, run: RunningJob) -> tuple[JobState, str | None]:
        """Run a job until it ends or stops, and return its state and its error."""
        model, progress = self._service.model, run.progress
        if (progress["model"], progress["debias"]) != (model.identity(), self._service.options.debias):
            return "stopped", OTHER_MODEL
        if model.abilities.on_zero_gpu and not run.model.payer:
            progress |= {"go_on_at": 0, "refused_token": None}
            return "paused", NO_PAYER
        try:
            with LogLine().around("job"):
                self._take_steps(key, run)
        except (Cancelled, InputError, ModelError, Refusal) as error:
            if run.ticket.has_left:
                return "cancelled", None
            if isinstance(error, GpuRefused) and run.model.last_payer:
                refused = id_of(run.model.last_payer.token) if error.wait is None else None
                progress |= {"go_on_at": time.time() + (error.wait or 0), "refused_token": refused}
                return "paused", message_of(error)
            return ("running", None) if self._service.stopping.is_set() else ("stopped", message_of(error))
        return "finished", None

    def _take_steps(self, key: JobKey, run: RunningJob) -> None:
        first: Progress | None = None  # of the present stage
        began = 0.0
        with closing(self._factory.job(key, run.progress).steps(run.model)) as steps:
            for step in steps:
                run.progress |= {"done": step.done, "total": step.total}
                run.stage = step.stage
                if first is None or first.stage != step.stage:
                    first, began = step, time.monotonic()
                    continue
                if step.stage != ASKING:  # which would go on without ever asking the model
                    run.model.check_is_there()
                seconds_each = (time.monotonic() - began) / max(1, step.done - first.done)
                run.left = timedelta(seconds=round(seconds_each * (step.total - step.done)))
                try:
                    if key.root:
                        self._storage.reserve(BrowserFolder(key.root, run.ticket.visitor), STEP_BYTES)
                except OSError as error:
                    raise InputError(not_stored(error)) from error


def _may_resume(progress: dict[str, Any], payer: Payer) -> bool:
    is_due = progress["state"] == "paused" and progress.get("go_on_at", 0) <= time.time()
    return is_due and progress.get("refused_token") != id_of(payer.token)
