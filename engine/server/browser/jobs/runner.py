"""Running jobs in threads of their own, so that no connection and no restart ends one."""

import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from ....protocol import Cancelled, InputError, Message, ModelError, limits, message_of
from ....runtime.gpu_calls import GpuRefused
from ...admission import Ticket, visitor_of
from ...failures import LogLine, Refusal
from ...quota import PaidModel, Payer
from ...service import Service, VisitorsModel
from ..browser import Browser
from ..calls import not_stored
from ..records import pack_message, read_record, unpack_message, write_record
from ..store import Shelf, Store, id_of
from ..uploads import Upload, find_upload, named_apart
from .batch import BatchWork
from .earlier import EarlierAnswers
from .evaluation import EvaluationWork
from .marks import Marks
from .order import Kind, Order
from .steps import Step, Steps
from .timeline import TimelineWork

Work = BatchWork | TimelineWork | EvaluationWork  # making one checks the order
State = Literal["running", "finished", "cancelled", "stopped", "paused"]
KINDS: dict[Kind, Callable[[Order, list[Upload], dict[str, Any], int], Work]] = {
    "batch": BatchWork,
    "timeline": TimelineWork,
    "evaluate": EvaluationWork,
}
HANDOVER_SECONDS = 10  # for a server that is stopping; one that holds a job for longer is running it
NO_JOB = Message("This job is no longer on the server.")
NO_PAYER = Message("The server has restarted, and needs your open page to know whose GPU time to use.")
OTHER_MODEL = Message("The server now has another model or other settings. Going on starts this job afresh.")


class Job(NamedTuple):
    work: Work
    steps: Steps
    marks: Marks


class Summary(NamedTuple):
    id: str
    order: Order
    state: State
    done: int
    total: int
    started: float
    error: str | None
    left: timedelta | None


@dataclass
class Run:
    """A job while this process has it. Its record stays here afterwards if the disk would not take it."""

    record: dict[str, Any]
    ticket: Ticket
    paid: PaidModel | None = None  # where GPU time is the visitor's
    left: timedelta | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class Runner:
    def __init__(self, service: Service, store: Store) -> None:
        self._service, self._store = service, store
        self._runs: dict[Path, Run] = {}
        self._lock = threading.Lock()
        self._opened = lru_cache(2 * limits.JOBS)(self._open)

    def run(self, browser: Browser, order: Order) -> str:
        advice = Message("Use the command for more.")
        limits.check_count(len(order.files), limits.PAGE_FILES, Message("The job"), Message("files"), advice)
        model, debias = self._service.engine.identity(), self._service.options.debias
        work = KINDS[order.kind](order, browser.uploads(order.uploads), model, debias)
        job_id = id_of(order.model_dump(), model, debias)
        folder = browser.shelf.folder("jobs", job_id)
        earlier = self._runs.get(folder)
        if earlier and (earlier.ticket.has_left or earlier.record["state"] != "running"):
            earlier.ended.wait()
        with self._lock:
            record = {"order": order.model_dump(), "model": model, "debias": debias, "total": work.total, "done": 0}
            record |= {"uploads": [file.id for file in order.uploads]} | (self._record(folder) or {})
            record |= {"state": "running", "error": None, "started": time.time()}
            going = self._going()
            if folder in going:
                going[folder].record["started"] = record["started"]
                return job_id
            if not self._has_room(folder):
                raise InputError("Too many jobs are running. Wait for one to finish, or stop one.")
            self._store.reserve(len(str(record)))
            write_record(folder, **record)
            if isinstance(work, BatchWork):
                Marks(folder).take_labels(browser.shelf.entries("jobs"), work.keys)
                Marks(folder).take_lessons(self._batches_alike(folder, record), work.lines.values())
            self._start(folder, record, Ticket(visitor_of(browser.address)), browser.payer)
        return job_id

    def resume_all(self) -> None:
        """Those that were running when a server stopped."""
        for shelf in self._store.shelves():
            for folder in shelf.entries("jobs"):
                with suppress(InputError, OSError):
                    record = read_record(folder)
                    if record and record["state"] == "running":
                        self._start(folder, record, Ticket(shelf.root.name), None)

    def heard_from(self, browser: Browser) -> None:
        """Its running jobs use this call's token from now on, and its paused ones go on if their time has come."""
        with self._lock:
            for folder in browser.shelf.entries("jobs"):
                run, record = self._going().get(folder), self._record(folder)
                if run and run.paid:
                    run.paid.payer = browser.payer
                elif not run and record and _may_go_on(record, browser.payer) and self._has_room(folder):
                    record |= {"state": "running", "error": None}
                    write_record(folder, **record)
                    self._start(folder, record, Ticket(visitor_of(browser.address)), browser.payer)

    def cancel(self, shelf: Shelf, job_id: str) -> None:
        folder = shelf.folder("jobs", job_id)
        with self._lock:
            run, record = self._runs.get(folder), self._record(folder)
            if run:
                run.ticket.has_left = True
            if record and record["state"] == "paused":
                record |= {"state": "cancelled", "error": None}
                write_record(folder, **record)

    def delete(self, shelf: Shelf, job_id: str, in_use: Collection[str]) -> None:
        folder = shelf.folder("jobs", job_id)
        record, run = self._record(folder), self._runs.get(folder)
        if run:
            run.ticket.has_left = True
            run.ended.wait()
            self._runs.pop(folder, None)
        shutil.rmtree(folder, ignore_errors=True)
        self._opened.cache_clear()
        unused = set(record["uploads"] if record else ()) - set(in_use)
        shelf.remove(shelf.folder("uploads", upload) for upload in unused)

    def listed(self, shelf: Shelf, kind: Kind) -> list[Summary]:
        jobs = filter(None, map(self._summary, shelf.entries("jobs")))
        return sorted((job for job in jobs if job.order.kind == kind), key=lambda job: -job.started)

    def summary(self, shelf: Shelf, job_id: str) -> Summary:
        summary = self._summary(shelf.folder("jobs", job_id))
        if summary is None:
            raise InputError(NO_JOB)
        return summary

    def job(self, shelf: Shelf, job_id: str) -> Job:
        if shelf.use("jobs", job_id) is None:
            raise InputError(NO_JOB)
        return self._job(shelf.folder("jobs", job_id))

    def _job(self, folder: Path) -> Job:
        return self._opened(folder, (self._record(folder) or {}).get("started"))

    def _open(self, folder: Path, started: float) -> Job:
        """`started` tells a job from an earlier one that had its folder."""
        record, shelf = self._record(folder), Shelf(folder.parents[1])
        uploads: list[Any] = [find_upload(shelf, upload) for upload in record["uploads"]] if record else []
        if record is None or None in uploads:
            raise InputError("This job's files are no longer on the server.")
        order = Order(**record["order"])
        return Job(
            KINDS[order.kind](order, named_apart(uploads), record["model"], record["debias"]),
            Steps(folder),
            Marks(folder),
        )

    def _record(self, folder: Path) -> dict[str, Any] | None:
        run = self._runs.get(folder)
        return run.record if run else read_record(folder)

    def _summary(self, folder: Path) -> Summary | None:
        record, run = self._record(folder), self._runs.get(folder)
        if record is None:
            return None
        facts = {name: record[name] for name in ("state", "done", "total", "started")}
        error, left = unpack_message(record["error"]), run.left if run else None
        return Summary(folder.name, Order(**record["order"]), error=error, left=left, **facts)

    def _going(self) -> dict[Path, Run]:
        return {place: run for place, run in self._runs.items() if not run.ended.is_set()}

    def _has_room(self, folder: Path) -> bool:
        going = self._going()
        return len(going) < limits.JOBS and sum(place.parent == folder.parent for place in going) < limits.JOBS_EACH

    def _start(self, folder: Path, record: dict[str, Any], ticket: Ticket, payer: Payer | None) -> None:
        self._runs[folder] = run = Run(record, ticket)
        if payer and self._service.engine.is_hired_by_the_call:
            run.paid = PaidModel(VisitorsModel(self._service, ticket), payer)
        threading.Thread(target=self._see_through, args=(folder, run), daemon=True).start()

    def _see_through(self, folder: Path, run: Run) -> None:
        try:
            with suppress(Timeout), FileLock(folder / "lock", timeout=HANDOVER_SECONDS):
                state, error = self._ending(folder, run)
                run.record |= {"state": state, "error": error and pack_message(error)}
                write_record(folder, **run.record)
            with self._lock:
                self._runs.pop(folder, None)
        except OSError as fault:
            run.record |= {"state": "stopped", "error": pack_message(not_stored(fault))}
        finally:
            run.ended.set()

    def _ending(self, folder: Path, run: Run) -> tuple[State, str | None]:
        if (run.record["model"], run.record["debias"]) != (
            self._service.engine.identity(),
            self._service.options.debias,
        ):
            return "stopped", OTHER_MODEL
        if self._service.engine.is_hired_by_the_call and not run.paid:
            run.record |= {"go_on_at": 0, "refused_token": None}
            return "paused", NO_PAYER
        try:
            with LogLine().around(run.record["order"]["kind"]):
                self._take_steps(folder, run)
        except (Cancelled, InputError, ModelError, Refusal) as error:
            if run.ticket.has_left:
                return "cancelled", None
            if isinstance(error, GpuRefused) and run.paid and run.paid.last_used:
                refused = id_of(run.paid.last_used.token) if error.wait is None else None
                run.record |= {"go_on_at": time.time() + (error.wait or 0), "refused_token": refused}
                return "paused", message_of(error)
            return ("running", None) if self._service.stopping.is_set() else ("stopped", message_of(error))
        return "finished", None

    def _take_steps(self, folder: Path, run: Run) -> None:
        (work, steps, _), began = self._job(folder), time.monotonic()
        start = run.record["done"] = len(steps.read())
        model = run.paid or VisitorsModel(self._service, run.ticket)
        failed = [number for number, step in enumerate(steps.read()) if isinstance(step.outcome, ModelError)]
        numbers = [*failed, *range(start, work.total)]
        if isinstance(work, BatchWork):
            taken = EarlierAnswers(work, self._answered_alike(folder, run.record)).completed(model, numbers)
        else:
            taken = work.steps(model, numbers)
        for number, step in taken:
            line = step.line(number)
            try:
                self._store.reserve(len(line))
                steps.append(line)
                run.record["done"] = done = max(start, number + 1)
                write_record(folder, **run.record)
            except OSError as error:
                raise InputError(not_stored(error)) from error
            run.left = timedelta(seconds=round((time.monotonic() - began) / max(1, done - start) * (work.total - done)))

    def _batches_alike(self, folder: Path, record: dict[str, Any]) -> list[Path]:
        """The browser's other batches that had some of these files, and the same model and task."""

        def settings(record: dict[str, Any]) -> tuple[Any, ...]:
            order = record["order"]
            return order["kind"], order["task"].strip(), order["region"], record["model"], record["debias"]

        others = {other: self._record(other) for other in Shelf(folder.parents[1]).entries("jobs") if other != folder}
        return [
            other
            for other, its in others.items()
            if its and settings(its) == settings(record) and not set(its["uploads"]).isdisjoint(record["uploads"])
        ]

    def _answered_alike(self, folder: Path, record: dict[str, Any]) -> Iterator[tuple[BatchWork, list[Step]]]:
        for other in self._batches_alike(folder, record):
            with suppress(InputError, OSError):  # it may be deleted meanwhile
                job = self._job(other)
                if isinstance(job.work, BatchWork):
                    yield job.work, job.steps.read()


def _may_go_on(record: dict[str, Any], payer: Payer) -> bool:
    is_due = record["state"] == "paused" and record["go_on_at"] <= time.time()
    return is_due and record["refused_token"] != id_of(payer.token)
