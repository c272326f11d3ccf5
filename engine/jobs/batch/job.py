"""A batch behind the page."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...media.sources import media_item
from ...protocol import InputError, MediaItem, Message, View, limits
from ...protocol.compose import read_questions
from ...runtime.lessons import NO_FEATURES, Lessons
from ...store import answers, jobs, labels
from ...store.database import Database
from ...store.jobs import Row
from ...store.pictures import NO_CONTENT
from ..asking import Asked, Model, answer_each
from ..spec import JobSpec, NamedFile
from ..teaching import Example, teach
from .batch import Batch, short_name
from .export import csv_lines, json_lines
from .files import Files
from .inputs import Inputs
from .run import BatchRun
from .spec import BatchSpec
from .view import BatchView


def asked_in(spec: JobSpec, debias: int) -> Asked:
    asked = Asked(spec.task.strip(), read_questions(spec.questions), debias, spec.view)
    asked.check()
    return asked


class BatchJob:
    def __init__(
        self, store: Database, job: str, folder: Path, files: Sequence[NamedFile], given: Lessons | None
    ) -> None:
        """`files` lie under `folder`. The `given` lessons apply where the store has none."""
        self.store, self.id, self._uploads = store, job, files
        self.view = BatchView(partial(Batch.read, store, job, folder, given))
        self._files = Files(store, self.view.batch.base)

    def create(self, spec: JobSpec, identity: dict[str, Any], debias: int) -> int:
        """Returns how many rows it has."""
        if not self._uploads:
            raise InputError("There are no files. Choose some first.")
        batch = self.view.batch.with_spec(BatchSpec.of(asked_in(spec, debias)).with_model(identity))
        total = BatchRun(batch, self._files, self._gather(self._files)).total
        limits.check_count(
            total, limits.PAGE_ROWS, Message("The job"), Message("pages"), Message("Use the command for more.")
        )
        return total

    @contextmanager
    def current(self) -> Iterator[BatchView]:
        with self.view.lock:
            self.view.refresh()
            yield self.view

    def steps(self, model: Model) -> Generator[tuple[int, int]]:
        """How many rows are done, and how many there are: at the start, and after each."""
        with self._running():
            run = self._run()
            done = run.total - run.left
            yield done, run.total
            for _, rows in run.steps(partial(answer_each, model)):
                done = min(run.total, done + rows)
                self.note_change()
                yield done, run.total

    def teach(self, model: Model, identity: dict[str, Any]) -> None:
        """From all the labels of these questions in the store. The model sees only pictures that lack features."""
        batch = self._batch()
        pictures = labels.labelled_pictures(self.store, [column.key for column in batch.columns], batch.spec.region)
        rows = [row for row in jobs.rows_of_pictures(self.store, self.id, pictures) if row.is_listed]
        if batch.missing(batch.entries(rows), to_teach=True) and batch.spec.model.items() <= identity.items():
            self._ask_for_teaching(model)
        about = self.store, batch.spec.setup, pictures
        known, features = answers.read_answers(*about), answers.read_features(*about)
        given = labels.read_labels(self.store, pictures)
        if not any(given.values()):
            raise InputError("There are no labels yet. Press Label first.")
        outcomes = teach(
            Example(seen, known[picture][key].as_answer(question), given[picture][key].option)
            for picture, seen in features.items()
            for _, _, question, key in batch.columns
            if seen and key in given[picture] and key in known[picture] and known[picture][key].is_whole
        )
        if not outcomes:
            raise InputError(NO_FEATURES)
        for one in outcomes:
            labels.keep_lesson(
                self.store, batch.subject(one.question), one.lesson and one.lesson.model_dump(), one.verdict
            )
        self.note_change()

    def verdicts(self) -> dict[str, str]:
        """Of the last teaching, by question."""
        batch = self.view.batch
        found = {one.name: labels.read_lesson(self.store, batch.subject(one.question))[1] for one in batch.columns}
        return {name: verdict for name, verdict in found.items() if verdict}

    def item(self, row: Row) -> MediaItem:
        """Only if the file still is the picture that the row is about."""
        files, region = self._files, self.view.batch.spec.region
        if (
            row.kind != "file"
            or not self.may_read(row)
            or (files.digest(row.path) != row.digest and row.digest[0] != NO_CONTENT)
        ):
            raise InputError(
                "{name} is gone, or has changed. Run or search again to bring the rows up to date.", short_name(row)
            )
        return replace(media_item(Path(files.on_disk(row.path)), view=View.of(region, row.page)), name=short_name(row))

    def file_names(self) -> list[str]:
        return ["batch.csv", "batch.jsonl", *(["lessons.json"] if self.view.batch.lessons else [])]

    def file(self, name: str, language: str) -> bytes | None:
        batch = self._batch()
        if name == "lessons.json":
            return Lessons.for_model(batch.spec.model, list(batch.lessons.values())).to_json().encode()
        lines = {"batch.csv": csv_lines(batch, language), "batch.jsonl": json_lines(batch)}.get(name)
        return None if lines is None else b"".join(lines)

    def note_change(self) -> None:
        """To its answers, labels or lessons."""

    def _batch(self) -> Batch:
        with self.current() as view:
            return view.batch

    def _ask_for_teaching(self, model: Model) -> None:
        with self._running():
            for _ in self._run(to_teach=True).steps(partial(answer_each, model)):
                pass

    def _running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _run(self, to_teach: bool = False) -> BatchRun:
        return BatchRun(self._batch(), self._files, self._gather(self._files), to_teach=to_teach)

    def _gather(self, files: Files) -> Inputs:
        return Inputs.of_uploads(self.view.batch.base, self._uploads)

    def may_read(self, row: Row) -> bool:
        return True
