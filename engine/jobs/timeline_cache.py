"""Where the command keeps a timeline's answers, so that it goes on after a kill: the cache folder's store."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..protocol import InputError
from ..runtime.download import fingerprint
from ..store import jobs
from ..store.database import Database, key_of
from ..store.vectors import cache_store
from .batch.spec import json_sorted
from .timeline import Timeline
from .timeline_answers import TimelineAnswers

KEEP_SECONDS = 30 * 86_400

log = logging.getLogger("jevlens")


@contextmanager
def cached_answers(timeline: Timeline, identity: dict[str, Any]) -> Iterator[TimelineAnswers]:
    job = _job_id(timeline, identity)
    try:
        store = _store_with(job)
    except InputError as error:
        log.warning("Warning: %s If this timeline is stopped, it will start again.", error)
        store = Database()
        jobs.keep_job(store, job, "spec", {})
    with closing(store):
        yield TimelineAnswers(store, job, timeline.seconds)


def _store_with(job: str) -> Database:
    store = cache_store()
    jobs.keep_job(store, job, "spec", {})
    for old in jobs.job_ids(store, time.time() - KEEP_SECONDS):
        jobs.delete_job(store, old)
    return store


def _job_id(timeline: Timeline, identity: dict[str, Any]) -> str:
    """A recording may be many gigabytes, so it is known by its size, its time and samples of its bytes."""
    source, asked = timeline.movie.source, timeline.asked
    if isinstance(source, Path):
        video = f"{source.stat().st_size} {source.stat().st_mtime_ns} {fingerprint([source])}"
    else:
        video = hashlib.sha256(source).hexdigest()
    questions = {name: question.to_dict() for name, question in asked.questions.items()}
    asking = asked.task, questions, asked.debias, str(asked.view.region), asked.view.tiles
    moments = timeline.seconds[0], timeline.every, timeline.end, timeline.asks_all
    return f"timeline {key_of(video, timeline.movie.name, json_sorted(identity), asking, moments)}"
