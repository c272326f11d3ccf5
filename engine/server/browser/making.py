"""A job from its spec and its browser's uploads. `runner.py` runs it."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from ...jobs.batch.job import BatchJob
from ...jobs.evaluation.job import EvaluationJob
from ...jobs.outcomes import Outcomes
from ...jobs.search.job import SearchJob
from ...jobs.spec import JobSpec, NamedFile, named_apart
from ...jobs.timeline_job import TimelineJob
from ...protocol import InputError, Message, limits
from ...store import jobs
from ...store.database import Database
from ..service import Service
from .browser import Browser
from .storage import BrowserFolder, Storage, id_of
from .uploads import find_upload

Job = BatchJob | TimelineJob | EvaluationJob
STEP_BYTES = 16 * 1024  # about what a file's answers and features take


class Place(NamedTuple):
    """Of a job. The table or folder that the server was opened on belongs to no browser, and nor does its search."""

    root: Path | None
    id: str


class JobMaker:
    """Each `progress` says for which model, and with how many rotations, the job was made."""

    def __init__(self, service: Service, storage: Storage) -> None:
        self._service, self._storage, self._opened = service, storage, service.opened
        self.search = SearchJob(self._opened, lambda: service.engine.index_model()) if self._opened else None
        self._made: LRUCache[Place, Job] = LRUCache(2 * limits.JOBS)
        self._lock = threading.Lock()

    def create(self, browser: Browser, spec: JobSpec, progress: Mapping[str, Any]) -> tuple[Place, int]:
        """Making a job checks its spec. Returns how many steps it has."""
        advice, own = Message("Use the command for more."), browser.own
        limits.check_count(len(spec.files), limits.PAGE_FILES, Message("The job"), Message("files"), advice)
        browser.uploads(spec.uploads)
        self._storage.reserve(own, STEP_BYTES + 2 * len(spec.model_dump_json()))
        place = Place(own.root, id_of(spec.model_dump(), progress["model"], progress["debias"]))
        store = self._storage.store(own)
        with store.transaction():
            job = self._make(place, spec, progress)
            if isinstance(job, EvaluationJob) and job.lesson_digests():  # other lessons give other figures
                place = place._replace(id=id_of(place.id, job.lesson_digests()))
            jobs.keep_job(store, place.id, "spec", spec.model_dump())
            if isinstance(job, BatchJob):
                return place, job.create(spec, progress["model"], progress["debias"])
            return place, job.total

    def job(self, place: Place, progress: Any) -> Job:
        if self._opened and self.search and not place.root:
            return self.search if place.id == self.search.id else self._opened
        with self._lock:
            job = self._made.get(place)
        if job is None:
            job = self._make(place, self.spec(place), progress)
            with self._lock:
                job = self._made.setdefault(place, job)
        return job

    def spec(self, place: Place) -> JobSpec:
        if self._opened and not place.root:
            return self._opened.fields()
        return JobSpec(**jobs.read_job(self.store(place), place.id, "spec"))

    def store(self, place: Place) -> Database:
        assert place.root
        return self._storage.store(BrowserFolder(place.root))

    def forget(self) -> None:
        """Those that are in memory, since one's store is about to change under them."""
        with self._lock:
            self._made.clear()

    def _make(self, place: Place, spec: JobSpec, progress: Any) -> Job:
        assert place.root
        store, uploads = self.store(place), [find_upload(BrowserFolder(place.root), file.id) for file in spec.uploads]
        files = named_apart([NamedFile(upload.name, upload.path) for upload in uploads if upload])
        if len(files) < len(uploads) and spec.kind != "batch":
            raise InputError("This job's files are no longer on the server.")
        if spec.kind == "timeline":
            return TimelineJob(spec, files, progress["debias"], store, place.id)
        if spec.kind == "evaluate":
            taught_in = self._opened.store if self._opened else store
            return EvaluationJob(spec, files, progress["model"], Outcomes(store, place.id), taught_in)
        lessons = self._service.engine.lessons() if progress["model"] == self._service.engine.identity() else None
        return BatchJob(store, place.id, place.root, files, lessons)
