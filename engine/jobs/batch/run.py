"""One run of a batch, for the command and the page alike: which answers are missing, and asking for them."""

import os
import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...media.sources import media_item
from ...protocol import InputError, Question, Request, Result, View, quote
from ...store import jobs
from ...store.jobs import AT_ONCE, Row
from ...store.pictures import NO_CONTENT
from ..asking import Asked, Build, Failure
from .batch import Batch, short_name
from .changes import Changes, follow
from .files import Files
from .inputs import Inputs

PASSES = 3  # over files that keep changing while they are asked about
QUICK_SECONDS, HOLD_SECONDS = 0.01, 0.5  # outcomes that come quicker than the disk takes them are stored together

AnswerEach = Callable[[Iterable[tuple[Any, Build]]], Iterator[tuple[Any, Result | Failure]]]
Gather = Callable[[Files], Inputs]


class BatchRun:
    """Making one brings the rows in step with the files. With `sample`, only so many files are asked about."""

    def __init__(
        self,
        batch: Batch,
        files: Files,
        inputs: Inputs,
        gather_again: Gather | None = None,
        sample: int | None = None,
        to_teach: bool = False,
        progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    ) -> None:
        self.batch, self._files, self._inputs, self._gather_again = batch, files, inputs, gather_again
        self._to_teach, self._progress = to_teach, progress
        self._asked: set[int] = set()  # pictures, in this run
        self._chosen: set[str] | None = None
        self.sampled = self.passed_over = 0  # of the files that have answers missing
        if sample:
            self._choose(sample)
        self.changes = self._follow()
        self.total, self.left = len(self.changes.present), self._count_left()
        self.done_before = self.total - self.left - self._left_out

    def __contains__(self, row: object) -> bool:
        return row in self._present

    def steps(self, answer_each: AnswerEach) -> Generator[tuple[Result | Failure, int]]:
        """Each outcome, once it is safe, with the number of rows that it is for: copies are asked about once."""
        for _ in range(PASSES):
            if self._waiting:
                yield from self._one_pass(answer_each)
            if not self._gather_again or all(map(self._files.is_unchanged, self._paths)):
                return
            self._look_again(self._gather_again)

    def has_only_errors(self) -> bool:
        return all(entry.error for some in self._entries(self.changes.present) for entry in some)

    def _choose(self, count: int) -> None:
        """Other new files are not even read, unless one of them may be a known file under a new name."""
        inputs, files = self._inputs, self._files
        rows = [row for some in jobs.rows_in_order(self.batch.store, self.batch.job) for row in some]
        missing = {row for some in self._entries([row.id for row in rows]) for row in self.batch.missing(some)}
        done = {files.key(row.path) for row in rows if row.kind == "file" and files.is_unchanged(row.path)}
        done -= {files.key(row.path) for row in rows if row.id in missing}
        answered_ids = {row.name for row in rows if row.id not in missing}
        waiting = [files.key(file) for file in inputs.files if files.key(file) not in done]
        waiting += [name for name in inputs.ids if name not in answered_ids]
        self._chosen = set(random.sample(waiting, min(count, len(waiting))))
        self.sampled, self.passed_over = len(self._chosen), len(waiting) - len(self._chosen)

    def _follow(self) -> Changes:
        inputs, files = self._inputs, self._files
        wanted = inputs.files
        if self._chosen is not None:
            rows = [row for some in jobs.rows_in_order(self.batch.store, self.batch.job) for row in some]
            if all(files.is_unchanged(row.path) for row in rows if row.kind == "file"):
                wanted = [file for file in wanted if files.key(file) in self._chosen or files.is_known(file)]
        found = list(files.scan(inputs, self._progress(wanted)))
        self._paths = {one.path for one in found}
        changes = follow(self.batch, files, inputs, found)
        self._present = set(changes.present)
        return changes

    def _count_left(self) -> int:
        self._waiting: dict[int, list[int]] = {}  # rows, by picture
        self._left_out = 0  # by a sample
        self.unseen = 0  # checked rows that are about to get new answers
        for some in self._entries(self.changes.present):
            missing = self.batch.missing(some, self._to_teach)
            for entry in some:
                row = entry.row
                is_chosen = self._chosen is None or not self._chosen.isdisjoint([row.name, self._files.key(row.path)])
                self._left_out += row.id in missing and not is_chosen
                if row.id in missing and row.picture not in self._asked and is_chosen:
                    self._waiting.setdefault(row.picture, []).append(row.id)
                    self.unseen += bool(entry.mark) and not missing[row.id].keys() <= entry.labels.keys()
        return sum(map(len, self._waiting.values()))

    def _look_again(self, gather: Gather) -> None:
        before, self._inputs = self._inputs, gather(self._files)
        for folder in before.folders:
            start = os.path.join(self._files.whole(folder), "")  # noqa: PTH118
            had = any(self._files.whole(file).startswith(start) for file in before.files)
            if had and not any(self._files.whole(file).startswith(start) for file in self._inputs.files):
                raise InputError(
                    "The files in {folder} went away during the run. "
                    "The rows so far are kept: run this again to go on.",
                    quote(folder, 200),
                )
        self.changes = self._follow()
        self._count_left()

    def _one_pass(self, answer_each: AnswerEach) -> Iterator[tuple[Result | Failure, int]]:
        held: list[tuple[Row, Result | Failure]] = []
        kept_at = last = -HOLD_SECONDS
        try:
            for row, outcome in answer_each(self._requests()):
                if self._is_about_its_picture(row, outcome):
                    held.append((row, outcome))
                if time.monotonic() > min(last + QUICK_SECONDS, kept_at + HOLD_SECONDS):
                    yield from self._keep(held)
                    kept_at = time.monotonic()
                last = time.monotonic()
        finally:
            kept = self._keep(held)
        yield from kept

    def _keep(self, held: list[tuple[Row, Result | Failure]]) -> list[tuple[Result | Failure, int]]:
        outcomes, held[:] = list(held), []
        with self.batch.store.transaction():
            for row, outcome in outcomes:
                is_unread = row.kind == "file" and (not self._files.digest(row.path) or row.digest[0] == NO_CONTENT)
                self.batch.keep(row, outcome, short_name(row), isinstance(outcome, InputError) and not is_unread)
                self._asked.add(row.picture)
        return [(outcome, len(self._waiting[row.picture])) for row, outcome in outcomes]

    def _is_about_its_picture(self, row: Row, outcome: Result | Failure) -> bool:
        """The file may have been swapped, replaced or unplugged since it was first read."""
        if row.kind != "file":
            return True
        if not self._files.is_unchanged(row.path):
            return False
        is_failure = not isinstance(outcome, Result)  # which may be the disk's, though the file looks the same
        digest = self._files.digest(row.path, read_again=is_failure)
        return digest == row.digest or (is_failure and digest is None)

    def _requests(self) -> Iterator[tuple[Row, Build]]:
        asked, lines = self.batch.spec.asked, {}
        for some in self._entries([rows[0] for rows in self._waiting.values()]):
            missing = self.batch.missing(some, self._to_teach)
            for row in (entry.row for entry in some if entry.row.id in missing):
                if row.kind == "file":
                    yield row, partial(self._about_file, row, asked, missing[row.id])
                else:
                    lines[row.name] = row, replace(asked, questions=missing[row.id] or asked.questions)
        for name, build in self._inputs.requests() if lines else ():
            if name in lines:
                yield lines[name][0], partial(_about_line, build, lines[name][1])

    def _about_file(self, row: Row, asked: Asked, questions: Mapping[str, Question]) -> Request:
        item = media_item(Path(self._files.on_disk(row.path)), view=View(page=row.page))
        request = replace(asked, questions=questions).about(replace(item, name=short_name(row)))
        return request.with_options(with_features=True)

    def _entries(self, ids: Sequence[int]) -> Iterator[list[Any]]:
        for start in range(0, len(ids), AT_ONCE):
            yield self.batch.entries(jobs.read_rows(self.batch.store, self.batch.job, ids[start : start + AT_ONCE]))


def _about_line(build: Callable[[Asked], Request], asked: Asked) -> Request:
    request = build(asked)
    return request.with_options(with_features=len(request.states) == 1)
