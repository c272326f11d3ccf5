"""A batch's `marks/record.json`: the labels that a person gave on the page, and the lessons learned from them."""

import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ....protocol.syntax import as_line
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

    def take_labels(self, jobs: Iterable[Path], pictures: Collection[str]) -> None:
        """A new job starts with the labels that this browser's others have for its pictures."""
        with LOCK:
            if self._folder.exists():
                return
            labels: Labels = {}
            for marked in _oldest_first(jobs):
                for picture, given in marked.labels.items():
                    if picture in pictures:
                        labels[picture] = labels.get(picture, {}) | given
            if labels:
                self._update(labels=labels)

    def take_lessons(self, jobs: Iterable[Path], lines: Collection[str]) -> None:
        """An untaught job gets what was last taught in these jobs, as far as it is about its questions."""
        taught = [marked for marked in _oldest_first(jobs) if marked.lessons]
        if taught and taught[-1].lessons and not self.read().lessons:
            kept = [lesson for lesson in taught[-1].lessons.lessons if as_line(lesson.question) in lines]
            verdicts = [(line, verdict) for line, verdict in taught[-1].verdicts if line in lines]
            if kept:
                self.keep_lessons(taught[-1].lessons.model_copy(update={"lessons": kept}), verdicts)

    def _before(self) -> Labels:
        return (read_record(self._folder) or {}).get("before", {})

    def _update(self, **changes: object) -> None:
        write_record(self._folder, **(read_record(self._folder) or {}) | changes)


def _oldest_first(jobs: Iterable[Path]) -> list[Marked]:
    marked = [job for job in jobs if (job / "marks").exists()]
    return [Marks(job).read() for job in sorted(marked, key=lambda job: (job / "marks").stat().st_mtime)]
