"""`timeline`: ask about a video's frames, and keep the answers so that a repeat asks nothing."""

import hashlib
import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from ...model import Model
from ...protocol import InputError, Message
from ...render.timeline import TimelineView
from ...runtime.download import fingerprint
from ...store import jobs
from ...store.database import Database, key_of
from ...store.facts import Setup, json_sorted
from ...store.files import digest_of_file
from ...store.vectors import open_cache
from ..job import Job, Progress
from .log import TimelineLog
from .moments import Timeline

KEEP_SECONDS = 30 * 86_400


class TimelineResult(NamedTuple):
    view: TimelineView
    asked: int  # frames that this run gave the model


def timeline(
    model: Model, plan: Timeline, own_log: TimelineLog | None = None, uses_cache: bool = True
) -> "TimelineRun":
    """Return a job that finds the spans in which each answer holds.

    The answers go into the user's cache, unless it is a visitor's job, and into `own_log` if there is one."""
    return TimelineRun(model.pinned(), plan, own_log, uses_cache)


class TimelineRun(Job[TimelineResult]):
    def __init__(self, model: Model, plan: Timeline, own_log: TimelineLog | None, uses_cache: bool) -> None:
        self._model = model
        self._plan = plan
        self._own_log = own_log
        self._uses_cache = uses_cache
        self._result = TimelineResult(TimelineView([], plan.seconds[0], plan.end), 0)

    def steps(self) -> Generator[Progress]:
        plan, total = self._plan, len(self._plan.seconds)
        identity = self._model.identity()
        with ExitStack() as stack:
            warnings = []
            cached = None
            if self._uses_cache:
                try:
                    cached = _cached_log(stack.enter_context(closing(open_cache())), plan, identity)
                except InputError as error:
                    warnings.append(Message("{error} If this timeline is stopped, it will start again.", error))
            log = self._own_log or cached or _temporary_log(stack.enter_context(closing(Database())), plan)
            if cached and log is not cached:
                log.take_from(cached)
                stack.callback(cached.take_from, log)
            asked = 0
            try:
                known = sum(moment.is_row for moment in plan.view(log).moments)
                yield Progress(min(known, total - 1), total, warnings=warnings)  # edges may be left
                for step in plan.ask(self._model, log):
                    asked += 1
                    yield step
            finally:
                self._result = TimelineResult(plan.view(log), asked)
        yield Progress(total, total)

    def result(self) -> TimelineResult:
        return self._result


def _temporary_log(db: Database, plan: Timeline) -> TimelineLog:
    jobs.keep_job(db, "timeline", "spec", {})
    return TimelineLog(db, "timeline", plan.seconds)


def _cached_log(db: Database, plan: Timeline, identity: Mapping[str, Any]) -> TimelineLog:
    """Return this timeline's log in the cache, and drop the logs that have not been used for long."""
    source = plan.movie.source
    if isinstance(source, Path):
        job = _job_id(digest_of_file(db, source), plan, identity)
        as_released = f"{source.stat().st_size} {source.stat().st_mtime_ns} {fingerprint([source])}"
    else:
        as_released = hashlib.sha256(source).hexdigest()
        job = _job_id(as_released[:32], plan, identity)
    jobs.rename_job(db, _released_job_id(as_released, plan, identity), job)
    jobs.keep_job(db, job, "spec", {})
    for old in jobs.job_ids(db, time.time() - KEEP_SECONDS):
        jobs.delete_job(db, old)
    return TimelineLog(db, job, plan.seconds, plan.movie.name, list(plan.asked.questions))


def _job_id(digest: str | None, plan: Timeline, identity: Mapping[str, Any]) -> str:
    """Return an id that depends on the video's content and the questions' words, and on neither's name."""
    questions = [question.to_dict() for question in plan.asked.questions.values()]
    setup = Setup.of(plan.asked, identity)
    moments = plan.seconds[0], plan.every, plan.end, plan.asks_all
    return f"timeline {key_of(digest, setup.key, setup.region, json_sorted(identity), questions, moments)}"


def _released_job_id(video: str, plan: Timeline, identity: Mapping[str, Any]) -> str:
    """Return the id that an earlier release gave this timeline."""
    asked = plan.asked
    questions = {name: question.to_dict() for name, question in asked.questions.items()}
    asking = asked.task, questions, asked.debias, str(asked.view.region), asked.view.tiles
    moments = plan.seconds[0], plan.every, plan.end, plan.asks_all
    return f"timeline {key_of(video, plan.movie.name, json_sorted(identity), asking, moments)}"
