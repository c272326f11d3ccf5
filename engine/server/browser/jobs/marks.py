"""A batch's `marks/record.json`: the labels that a person gave on the page, and the lessons learned from them."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ....runtime.lessons import Lessons
from ..records import pack_message, read_record, unpack_message, write_record

Labels = dict[str, dict[str, int]]  # by picture, the latest last; then by question, the option's number

LOCK = threading.Lock()


class Marked(NamedTuple):
    labels: Labels
    lessons: Lessons | None = None
    verdicts: tuple[tuple[str, str], ...] = ()  # of the last teaching, by question


class Marks:
    def __init__(self, job: Path) -> None:
        self._folder = job / "marks"

    def read(self) -> Marked:
        record = read_record(self._folder) or {}
        lessons = Lessons.model_validate(record["lessons"]) if record.get("lessons") else None
        verdicts = tuple((line, unpack_message(verdict)) for line, verdict in record.get("verdicts", ()))
        return Marked(record.get("labels", {}), lessons, verdicts)

    def mark(self, picture: str, labels: dict[str, int]) -> None:
        with LOCK:
            others, before = self.read().labels, self._before()
            earlier = others.pop(picture, {})
            if earlier != labels:  # or the call has come twice
                before[picture] = earlier
            self._update(labels=others | {picture: labels}, before=before)

    def undo(self, picture: str) -> None:
        """Back to the labels that it had before its last mark. They go first, so the next undo is of another."""
        with LOCK:
            others = {key: given for key, given in self.read().labels.items() if key != picture}
            earlier = self._before().get(picture)
            self._update(labels=({picture: earlier} if earlier else {}) | others)

    def keep_lessons(self, lessons: Lessons, verdicts: Iterable[tuple[str, str]]) -> None:
        with LOCK:
            self._update(lessons=lessons.model_dump(), verdicts=[(line, pack_message(text)) for line, text in verdicts])

    def take_over(self, jobs: Iterable[Path], pictures: Collection[str]) -> None:
        """A new job starts with the labels that this browser's others have for its pictures."""
        with LOCK:
            if not pictures or self._folder.exists():
                return
            labels: Labels = {}
            earlier = [Marks(job) for job in jobs if (job / "marks").exists()]
            for marks in sorted(earlier, key=lambda marks: marks._folder.stat().st_mtime):
                for picture, given in marks.read().labels.items():
                    if picture in pictures:
                        labels[picture] = labels.get(picture, {}) | given
            if labels:
                self._update(labels=labels)

    def _before(self) -> Labels:
        return (read_record(self._folder) or {}).get("before", {})

    def _update(self, **changes: object) -> None:
        write_record(self._folder, **(read_record(self._folder) or {}) | changes)
