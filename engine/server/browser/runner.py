"""Running jobs in threads of their own, so that no connection and no restart ends one."""

import threading
import time
from collections.abc import Collection
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from ...jobs.search.job import JOB as SEARCH
from ...jobs.search.job import statement_filters
from ...jobs.spec import JobSpec, Kind
from ...protocol import Cancelled, InputError, Message, ModelError, limits, message_of
from ...runtime.gpu_calls import GpuRefused
from ...store import jobs
from ...store.packing import pack_message, unpack_message
from ..admission import Ticket
from ..failures import LogLine, Refusal
from ..quota import PaidModel, Payer
from ..service import Service, VisitorsModel
from .browser import Browser
from .calls import not_stored
from .making import STEP_BYTES, Job, JobMaker, Place
from .storage import BrowserFolder, Storage, id_of

State = Literal["running", "finished", "cancelled", "stopped", "paused", "waiting"]
HANDOVER_SECONDS = 10  # for a server that is stopping; one that holds a job for longer is running it
NO_JOB = Message("This job is no longer on the server.")
NO_PAYER = Message("The server has restarted, and needs your open page to know whose GPU time to use.")
OTHER_MODEL = Message("The server now has another model or other settings. Going on starts this job afresh.")


class Summary(NamedTuple):
    id: str
    spec: JobSpec
    state: State
    done: int
    total: int
    started: float
    error: str | None
    left: timedelta | None


@dataclass
class Run:
    """A job while this process has it. Its progress stays here afterwards if the disk would not take it."""

    progress: dict[str, Any]
    ticket: Ticket
    paid: PaidModel | None = None  # where GPU time is the visitor's
    left: timedelta | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class Runner:
    def __init__(self, service: Service, storage: Storage) -> None:
        self._service, self._storage, self._opened = service, storage, service.opened
        self._maker = JobMaker(service, storage)
        self._runs: dict[Place, Run] = {}
        self._lock, self._searching = threading.RLock(), threading.Lock()

    def run(self, browser: Browser, spec: JobSpec) -> str:
        """The same spec is the same job, which goes on from where it stopped."""
        progress = self._no_progress()
        if self._opened and spec.kind == "batch":
            place = Place(None, self._opened.id)
            if place in self._going():
                self._runs[place].ticket.has_left |= spec.questions.strip() != self._runs[place].progress["questions"]
        else:
            place, progress["total"] = self._maker.create(browser, spec, progress)
        earlier = self._runs.get(place)
        if earlier and (earlier.ticket.has_left or earlier.progress["state"] != "running"):
            earlier.ended.wait()
        with self._lock:
            if place in self._going():
                self._runs[place].progress["started"] = time.time()
                return place.id
            if not self._has_room(place):
                raise InputError("Too many jobs are running. Wait for one to finish, or stop one.")
            if self._opened and not place.root:
                progress |= {"total": self._opened.ask(spec), "questions": spec.questions.strip()}
            else:
                progress |= self._progress(place) or {}
            self._start(place, progress | {"started": time.time()}, browser.own.visitor, browser.payer)
        return place.id

    def search(self, browser: Browser, statement: str, asks_all: bool) -> str:
        """It takes the place of the search before it."""
        if not self._maker.search:
            raise InputError(NO_JOB)
        statement_filters(statement)  # a slip does not end that one
        place = Place(None, SEARCH)
        with self._searching:
            if earlier := self._runs.get(place):
                earlier.ticket.has_left = True
                earlier.ended.wait()
            self._maker.search.ask(statement, asks_all)
            progress = self._no_progress() | {"total": 0, "started": time.time()}
            self._start(place, progress, browser.own.visitor, browser.payer)
        return place.id

    def resume_all(self) -> None:
        """Those that were running when a server stopped."""
        for own in self._storage.all():
            with suppress(InputError, OSError):
                for place in self._places(own):
                    progress = self._progress(place)
                    if progress and progress["state"] == "running":
                        self._start(place, progress, own.root.name, None)

    def heard_from(self, browser: Browser) -> None:
        """Its running jobs use this call's token from now on, and its paused ones go on if their time has come."""
        with self._lock:
            for place in self._places(browser.own) if self._service.engine.is_hired_by_the_call else ():
                run, progress = self._going().get(place), self._progress(place)
                if run and run.paid:
                    run.paid.payer = browser.payer
                elif not run and progress and _may_go_on(progress, browser.payer) and self._has_room(place):
                    self._start(place, progress, browser.own.visitor, browser.payer)

    def cancel(self, own: BrowserFolder, job_id: str) -> None:
        place = self._place(own, job_id)
        with self._lock:
            run, progress = self._runs.get(place), self._progress(place)
            if run:
                run.ticket.has_left = True
            if progress and progress["state"] == "paused":
                progress |= {"state": "cancelled", "error": None}
                self._keep(place, progress)

    def delete(self, own: BrowserFolder, job_id: str, in_use: Collection[str]) -> None:
        place = Place(own.root, job_id)
        summary, run = self._summary(place), self._runs.get(place)
        if run:
            run.ticket.has_left = True
            run.ended.wait()
        if summary:
            with self._lock:
                self._runs.pop(place, None)
                self._maker.forget()
                self._storage.delete_job(own, job_id)
            unused = {file.id for file in summary.spec.uploads} - set(in_use)
            self._storage.remove(own, [own.folder("uploads", upload) for upload in unused])

    def listed(self, own: BrowserFolder, kind: Kind) -> list[Summary]:
        places = self._opened_places() if self._opened and kind == "batch" else self._places(own)
        found = filter(None, map(self._summary, places))
        return sorted((job for job in found if job.spec.kind == kind), key=lambda job: -job.started)

    def summary(self, own: BrowserFolder, job_id: str) -> Summary:
        summary = self._summary(self._place(own, job_id))
        if summary is None:
            raise InputError(NO_JOB)
        return summary

    def job(self, own: BrowserFolder, job_id: str) -> Job:
        place = self._place(own, job_id)
        if place.root:
            if not self._progress(place):
                raise InputError(NO_JOB)
            jobs.note_use(self._maker.store(place), job_id, time.time())
        return self._maker.job(place, self._progress(place))

    def _place(self, own: BrowserFolder, job_id: str) -> Place:
        return Place(None if Place(None, job_id) in self._opened_places() else own.root, job_id)

    def _opened_places(self) -> list[Place]:
        searches = [Place(None, SEARCH)] if Place(None, SEARCH) in self._runs else []
        return [Place(None, self._opened.id), *searches] if self._opened else []

    def _no_progress(self) -> dict[str, Any]:
        return {"model": self._service.engine.identity(), "debias": self._service.options.debias, "done": 0}

    def _places(self, own: BrowserFolder) -> list[Place]:
        ids = jobs.job_ids(self._storage.store(own)) if self._storage.has_store(own) else []
        return [Place(own.root, job) for job in ids]

    def _progress(self, place: Place) -> dict[str, Any] | None:
        if place in self._runs:
            return self._runs[place].progress
        has_store = place.root and self._storage.has_store(BrowserFolder(place.root))
        return jobs.read_job(self._maker.store(place), place.id, "progress") if has_store else None

    def _keep(self, place: Place, progress: dict[str, Any]) -> None:
        if place.root:
            jobs.keep_job(self._maker.store(place), place.id, "progress", progress)

    def _summary(self, place: Place) -> Summary | None:
        progress, run = self._progress(place), self._runs.get(place)
        if self._opened and place == (None, self._opened.id):
            with self._opened.current() as view:
                counts = view.counts()
            progress = progress or {"started": 0, "error": None, "state": "finished"}
            if progress["state"] != "running":
                is_waiting = progress["state"] == "finished" and not 0 < counts["total"] == counts["done"]
                progress = progress | counts | ({"state": "waiting"} if is_waiting else {})
        if not progress:
            return None
        spec = self._maker.spec(place)
        facts = {name: progress[name] for name in ("state", "done", "total", "started")}
        return Summary(place.id, spec, error=unpack_message(progress["error"]), left=run.left if run else None, **facts)

    def _going(self) -> dict[Place, Run]:
        return {place: run for place, run in list(self._runs.items()) if not run.ended.is_set()}

    def _has_room(self, place: Place) -> bool:
        going = self._going()
        return len(going) < limits.JOBS and sum(other.root == place.root for other in going) < limits.JOBS_EACH

    def _start(self, place: Place, progress: dict[str, Any], visitor: str, payer: Payer | None) -> None:
        run = Run(progress | {"state": "running", "error": None}, Ticket(visitor))
        self._keep(place, run.progress)
        if payer and self._service.engine.is_hired_by_the_call:
            run.paid = PaidModel(VisitorsModel(self._service, run.ticket), payer)
        self._runs[place] = run
        threading.Thread(target=self._run_to_end, args=(place, run), daemon=True).start()

    def _run_to_end(self, place: Place, run: Run) -> None:
        lock = FileLock(place.root / "locks" / place.id, timeout=HANDOVER_SECONDS) if place.root else nullcontext()
        try:
            with suppress(Timeout), lock:
                state, error = self._ending(place, run)
                ended = run.progress | {"state": state, "error": error and pack_message(error)}
                self._keep(place, ended)
                run.progress = ended
            if place.root:
                self._runs.pop(place, None)
        except (OSError, InputError) as fault:
            cause = not_stored(fault) if isinstance(fault, OSError) else message_of(fault)
            run.progress |= {"state": "stopped", "error": pack_message(cause)}
        finally:
            run.ended.set()

    def _ending(self, place: Place, run: Run) -> tuple[State, str | None]:
        engine, progress = self._service.engine, run.progress
        if (progress["model"], progress["debias"]) != (engine.identity(), self._service.options.debias):
            return "stopped", OTHER_MODEL
        if engine.is_hired_by_the_call and not run.paid:
            progress |= {"go_on_at": 0, "refused_token": None}
            return "paused", NO_PAYER
        try:
            with LogLine().around("job"):
                self._take_steps(place, run)
        except (Cancelled, InputError, ModelError, Refusal) as error:
            if run.ticket.has_left:
                return "cancelled", None
            if isinstance(error, GpuRefused) and run.paid and run.paid.last_used:
                refused = id_of(run.paid.last_used.token) if error.wait is None else None
                progress |= {"go_on_at": time.time() + (error.wait or 0), "refused_token": refused}
                return "paused", message_of(error)
            return ("running", None) if self._service.stopping.is_set() else ("stopped", message_of(error))
        return "finished", None

    def _take_steps(self, place: Place, run: Run) -> None:
        job = self._maker.job(place, run.progress)
        with closing(job.steps(run.paid or VisitorsModel(self._service, run.ticket))) as steps:
            start, total = next(steps)
            run.progress |= {"done": start, "total": total}
            began = time.monotonic()
            for done, total in steps:
                run.progress |= {"done": done, "total": total}
                if place.id == SEARCH:  # whose index would go on without asking the model
                    VisitorsModel(self._service, run.ticket).check_is_there()
                run.left = timedelta(seconds=round((time.monotonic() - began) / max(1, done - start) * (total - done)))
                try:
                    if place.root:
                        self._storage.reserve(BrowserFolder(place.root, run.ticket.visitor), STEP_BYTES)
                except OSError as error:
                    raise InputError(not_stored(error)) from error


def _may_go_on(progress: dict[str, Any], payer: Payer) -> bool:
    is_due = progress["state"] == "paused" and progress.get("go_on_at", 0) <= time.time()
    return is_due and progress.get("refused_token") != id_of(payer.token)
