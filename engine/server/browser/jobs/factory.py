"""Making a browser's job from its form and its uploads. `runner.py` runs it."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from ....media.pictures import Picture, names_apart
from ....protocol import InputError, Message, limits
from ....store import jobs
from ....store.database import Database
from ...service import Service
from ..browser import Browser
from ..storage import BrowserFolder, Storage, id_of
from ..uploads import find_upload
from .base import PageJob, StoredJob
from .evaluation import EvaluationJob
from .opened import Opened
from .search import SearchJob
from .spec import JobSpec
from .table import UploadedTable
from .timeline import TimelineJob

STEP_BYTES = 16 * 1024  # about what a file's answers and features take


class JobKey(NamedTuple):
    root: Path | None  # its browser's folder. What the server was opened on, and its search, belong to no browser
    id: str


class JobFactory:
    """Each `progress` is a job's stored progress, which says for which model and rotations it was made."""

    def __init__(self, service: Service, storage: Storage, opened: Opened | None) -> None:
        self._service = service
        self._storage = storage
        self._opened = opened
        self.search = SearchJob(opened) if opened else None
        self._made: LRUCache[JobKey, PageJob] = LRUCache(2 * limits.JOBS)
        self._lock = threading.Lock()

    def create(self, browser: Browser, spec: JobSpec, progress: Mapping[str, Any]) -> tuple[JobKey, int]:
        """Check a form and store its job. Returns the job's key, and how many steps it has."""
        own = browser.own
        advice = Message("Use the command for more.")
        limits.check_count(len(spec.files), limits.PAGE_FILES, Message("The job"), Message("files"), advice)
        browser.uploads(spec.uploads)
        self._storage.reserve(own, STEP_BYTES + 2 * len(spec.model_dump_json()))
        key = JobKey(own.root, id_of(spec.model_dump(), progress["model"], progress["debias"]))
        with self.database(key).transaction():
            job = self._make(key, spec, progress)
            if lessons := job.lesson_digests():
                key = key._replace(id=id_of(key.id, lessons))
            jobs.keep_job(self.database(key), key.id, "spec", spec.model_dump())
            return key, job.prepare(self._service.model)

    def job(self, key: JobKey, progress: Any) -> PageJob:
        if self._opened and self.search and not key.root:
            return self.search if key.id == self.search.id else self._opened
        with self._lock:
            job = self._made.get(key)
        if job is None:
            job = self._make(key, self.spec(key), progress)
            with self._lock:
                job = self._made.setdefault(key, job)
        return job

    def spec(self, key: JobKey) -> JobSpec:
        if self._opened and not key.root:
            return self._opened.fields()
        return JobSpec(**jobs.read_job(self.database(key), key.id, "spec"))

    def database(self, key: JobKey) -> Database:
        assert key.root
        return self._storage.store(BrowserFolder(key.root)).work

    def forget(self) -> None:
        """Drop the jobs that are in memory, since a store is about to change under them."""
        with self._lock:
            self._made.clear()

    def _make(self, key: JobKey, spec: JobSpec, progress: Any) -> PageJob:
        assert key.root
        own = BrowserFolder(key.root)
        uploads = [upload for upload in (find_upload(own, file.id) for file in spec.uploads) if upload]
        if len(uploads) < len(spec.uploads) and spec.kind != "batch":
            raise InputError("This job's files are no longer on the server.")
        names = names_apart([upload.name for upload in uploads])
        files = [Picture(name, str(upload.path)) for name, upload in zip(names, uploads, strict=True)]
        stored = StoredJob(self._storage.store(own), key.id, key.root, spec, progress["model"], progress["debias"])
        if spec.kind == "timeline":
            return TimelineJob(stored, files, is_users_own=self._opened is not None)
        if spec.kind == "evaluate":
            return EvaluationJob(stored, files, self._opened.store if self._opened else stored.store)
        model = self._service.model
        job = UploadedTable(stored, files, model.lessons() if stored.identity == model.identity() else None)
        job.can_teach = model.abilities.features
        return job
