"""The rows of a stored table, which follow their files from run to run."""

import os
import random
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial

from ...model import Model
from ...protocol import Failure, InputError, Result, quote
from ...read_ahead import BuildRequest
from ...sheets.rows import StoredTable
from ...store.jobs import Row
from ...store.pictures import NO_CONTENT
from ..inputs import Inputs
from ..job import Progress
from .changes import Changes, follow
from .request_lists import RequestLists
from .run import Rows, request_about


class StoredRows(Rows):
    def __init__(
        self,
        table: StoredTable,
        inputs: Inputs,
        gather_again: Callable[[], Inputs] | None = None,
        sample: int | None = None,
        to_teach: bool = False,
    ) -> None:
        """`sample` asks about only so many files. `to_teach` asks only what labelled rows lack for a lesson."""
        self.table = table
        self.store = table.store
        self.inputs = inputs
        self.lists = RequestLists.read(inputs.lists)
        self.changes = Changes()
        self.present: set[int] = set()  # the rows of this run's inputs
        self.done_before = 0
        self.failed_before: list[str] = []  # the errors among those, which would only come again
        self.sampled = 0  # this and the next are of the files that have answers missing
        self.passed_over = 0
        self.newly_unconfirmed = 0  # checked rows that are about to get new answers
        self._files = inputs.index
        self._gather_again = gather_again
        self._sample = sample
        self._to_teach = to_teach
        self._chosen: set[str] | None = None  # the sample's files and requests
        self._asked: set[int] = set()  # pictures, in this run
        self._waiting: dict[int, list[int]] = {}  # rows, by picture
        self._paths: set[str] = set()

    def read(self, model: Model) -> Iterator[Progress]:
        if self._sample:
            self._choose(self._sample)
        yield from self._follow()

    def read_again(self) -> Generator[Progress, None, bool]:
        if not self._gather_again or not self._waiting or all(map(self._files.is_unchanged, self._paths)):
            return False
        before = self.inputs
        self.inputs = self._gather_again()
        self._files = self.inputs.index
        for folder in before.folders:
            start = os.path.join(self._files.whole(folder), "")  # noqa: PTH118
            had = any(self._files.whole(file).startswith(start) for file in before.files)
            if had and not any(self._files.whole(file).startswith(start) for file in self.inputs.files):
                raise InputError(
                    "The files in {folder} went away during the run. "
                    "The rows so far are kept: run this again to go on.",
                    quote(folder, 200),
                )
        done_before = self.done_before
        yield from self._follow()
        self.done_before = done_before
        return True

    def requests(self) -> Iterator[tuple[Row, BuildRequest]]:
        asked = self.table.spec.asked
        lines = {}
        for entry in self.table.entries_by_id([rows[0] for rows in self._waiting.values()], self._to_teach):
            columns = self.table.missing(entry, self._to_teach)
            if columns is None:
                continue
            missing = replace(asked, questions={column.name: column.question for column in columns} or asked.questions)
            if entry.row.kind == "file":
                yield entry.row, partial(request_about, entry.row.as_picture(self.table.base), missing)
            else:
                lines[entry.row.name] = entry.row, missing
        for name, build in self.lists.requests() if lines else ():
            if name in lines:
                yield lines[name][0], partial(build, lines[name][1])

    def is_current(self, row: Row, outcome: Result | Failure) -> bool:
        if row.kind != "file":
            return True
        if not self._files.is_unchanged(row.path):
            return False
        is_failure = not isinstance(outcome, Result)  # which may be the disk's, though the file looks the same
        digest = self._files.digest(row.path, read_again=is_failure)
        return digest == row.digest or (is_failure and digest is None)

    def save(self, row: Row, outcome: Result | Failure) -> int:
        is_final = isinstance(outcome, InputError)
        if is_final and row.kind == "file":  # a file that could not be read may be readable next time
            is_final = bool(self._files.digest(row.path)) and not row.digest.startswith(NO_CONTENT)
        self.table.save(row, outcome, is_final)
        self._asked.add(row.picture)
        return len(self._waiting[row.picture])

    def has_only_errors(self) -> bool:
        return all(entry.error for entry in self.table.entries_by_id(self.changes.present))

    def _choose(self, size: int) -> None:
        """Pick the sample among the files and requests that have answers missing."""
        files = self._files
        rows = list(self.table.rows())
        entries = self.table.entries_by_id([row.id for row in rows])
        missing = {entry.row.id for entry in entries if self.table.missing(entry) is not None}
        done = {files.key(row.path) for row in rows if row.kind == "file" and files.is_unchanged(row.path)}
        done -= {files.key(row.path) for row in rows if row.id in missing}
        answered_ids = {row.name for row in rows if row.id not in missing}
        waiting = [files.key(file) for file in self.inputs.files if files.key(file) not in done]
        waiting += [name for name in self.lists.ids if name not in answered_ids]
        self._chosen = set(random.sample(waiting, min(size, len(waiting))))
        self.sampled = len(self._chosen)
        self.passed_over = len(waiting) - len(self._chosen)

    def _follow(self) -> Iterator[Progress]:
        """Bring the rows in step with the files, and count what is left to ask."""
        inputs, files = self.inputs, self._files
        # Outside a sample no new file is read, unless one of them may be a known file under a new name.
        if self._chosen is not None and all(
            files.is_unchanged(row.path) for row in self.table.rows() if row.kind == "file"
        ):
            wanted = [file for file in inputs.files if files.key(file) in self._chosen or files.is_known(file)]
            inputs = replace(inputs, files=wanted)
        found = yield from inputs.read()
        self._paths = {picture.path for picture in found}
        self.changes = follow(self.table, self.inputs, found, self.lists.ids)
        del found
        self.present.clear()
        self.present.update(self.changes.present)
        self._count_left()

    def _count_left(self) -> None:
        self._waiting = {}
        self.failed_before = []
        self.newly_unconfirmed = left_out = 0
        for entry in self.table.entries_by_id(self.changes.present, self._to_teach):
            row = entry.row
            missing = self.table.missing(entry, self._to_teach)
            if missing is None:
                if entry.error and row.picture not in self._asked:
                    self.failed_before.append(entry.error)
                continue
            if self._chosen is not None and self._chosen.isdisjoint([row.name, self._files.key(row.path)]):
                left_out += 1
            elif row.picture not in self._asked:
                self._waiting.setdefault(row.picture, []).append(row.id)
                self.newly_unconfirmed += bool(entry.mark) and any(one.name not in entry.labels for one in missing)
        self.left = sum(map(len, self._waiting.values()))
        self.total = len(self.changes.present) - left_out
        self.done_before = self.total - self.left
