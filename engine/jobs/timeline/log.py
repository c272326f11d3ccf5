"""What the model has said of a timeline's frames, as far as a store has it."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...protocol import Result
from ...store import jobs
from ...store.database import Database
from ...store.facts import renamed
from ...store.packing import pack_result, unpack_result

NO_MOMENT = -1  # the number of an outcome that is not of one of the timeline's moments


class SeenFrame(NamedTuple):
    result: Result
    same_until: float  # the picture had not changed by this second, so an earlier answer holds that far
    is_for_an_edge: bool = False  # it was asked afterwards, between two answers that disagree


class TimelineLog:
    """A timeline's answers by the second."""

    def __init__(
        self, db: Database, job: str, moments: Sequence[float], video: str = "", names: Sequence[str] = ()
    ) -> None:
        """`video` and `names` are what this run calls the file and the questions, which an earlier one may not have."""
        self._video = video
        self._names = names
        self._db = db
        self._job = job
        self._moments = moments
        self._lock = threading.Lock()
        self._seen: dict[float, SeenFrame] = {}
        self._last = 0
        self._is_through = False

    def read(self) -> dict[float, SeenFrame]:
        """Return the answers in the order of time. Only those that are new since the last call are parsed."""
        with self._lock:
            for last, number, packed in jobs.outcomes_after(self._db, self._job, self._last):
                self._last, self._is_through = last, self._is_through or "is_through" in packed
                if "result" in packed:  # one of an earlier release has only its moment's number
                    second = packed["second"] if "second" in packed else self._moments[number]
                    self._seen[second] = SeenFrame(self._as_named_now(packed), *packed.get("why", [0]))
            return dict(sorted(self._seen.items()))

    @property
    def is_through(self) -> bool:
        """Whether every moment has been looked at, though edges may be left to find."""
        return len(self.read().keys() & self._moments) == len(self._moments) or self._is_through

    def keep(self, second: float, seen: SeenFrame) -> None:
        packed = {"result": pack_result(seen.result), "second": second, "why": seen[1:], "video": self._video}
        jobs.keep_outcome(self._db, self._job, NO_MOMENT, packed)

    def note_through(self) -> None:
        jobs.keep_outcome(self._db, self._job, NO_MOMENT, {"is_through": True})

    def take_from(self, other: "TimelineLog") -> None:
        """Add what another log of the same timeline has, and this one lacks."""
        own, theirs = self.read(), other.read()
        is_through = other.is_through and not self.is_through
        with self._db.transaction():
            for second in theirs.keys() - own.keys():
                self.keep(second, theirs[second])
            if is_through:
                self.note_through()

    def _as_named_now(self, packed: Mapping[str, Any]) -> Result:
        result = unpack_result(packed["result"])
        if not self._names:
            return result
        warnings = tuple(renamed(warning, packed.get("video", ""), self._video) for warning in result.warnings)
        answers = dict(zip(self._names, result.answers.values(), strict=True))
        return result.model_copy(
            update={"answers": answers, "jevlens": result.jevlens.model_copy(update={"warnings": warnings})}
        )
