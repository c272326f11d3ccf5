"""What the model has said of a timeline's frames, as far as a store has it."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from ..protocol import Result
from ..store import jobs
from ..store.database import Database
from ..store.packing import pack_result, unpack_result

NO_MOMENT = -1  # the number of an outcome that is not of one of the timeline's moments


class Seen(NamedTuple):
    result: Result
    same_until: float  # the picture had not changed by this second, so an earlier answer holds that far
    is_for_an_edge: bool = False  # it was asked afterwards, between two answers that disagree


class TimelineAnswers:
    """By the second. `is_through` says that every moment has been looked at, though edges may be left to find."""

    def __init__(self, store: Database, job: str, moments: Sequence[float]) -> None:
        self._store, self._job, self._moments, self._lock = store, job, moments, threading.Lock()
        self._seen: dict[float, Seen] = {}
        self._last, self._is_through = 0, False

    def read(self) -> dict[float, Seen]:
        """In the order of time. Only new ones are parsed."""
        with self._lock:
            for last, number, packed in jobs.outcomes_after(self._store, self._job, self._last):
                self._last, self._is_through = last, self._is_through or "is_through" in packed
                if "result" in packed:  # one of an earlier release has only its moment's number
                    second = packed["second"] if "second" in packed else self._moments[number]
                    self._seen[second] = Seen(unpack_result(packed["result"]), *packed.get("why", [0]))
            return dict(sorted(self._seen.items()))

    @property
    def is_through(self) -> bool:
        return len(self.read().keys() & self._moments) == len(self._moments) or self._is_through

    def keep(self, second: float, seen: Seen) -> None:
        packed = {"result": pack_result(seen.result), "second": second, "why": seen[1:]}
        jobs.keep_outcome(self._store, self._job, NO_MOMENT, packed)

    def note_through(self) -> None:
        jobs.keep_outcome(self._store, self._job, NO_MOMENT, {"is_through": True})
