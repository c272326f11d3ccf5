"""The outcomes of a job that is a row of numbered requests, as far as its store has them."""

import threading

from ..protocol import Result
from ..store import jobs
from ..store.database import Database
from ..store.packing import pack_outcome, unpack_outcome
from .asking import Failure


class Outcomes:
    def __init__(self, store: Database, job: str) -> None:
        self._store, self._job, self._lock = store, job, threading.Lock()
        self._outcomes: list[Result | Failure] = []
        self._last = 0

    def read(self) -> list[Result | Failure]:
        """Only new ones are parsed."""
        with self._lock:
            for last, number, packed in jobs.outcomes_after(self._store, self._job, self._last):
                self._outcomes[number : number + 1], self._last = [unpack_outcome(packed)], last
            return list(self._outcomes)

    def keep(self, number: int, outcome: Result | Failure) -> None:
        jobs.keep_outcome(self._store, self._job, number, pack_outcome(outcome))
