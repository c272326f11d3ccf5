"""The Evaluate tab."""

import io
import zipfile
from collections.abc import Generator, Sequence
from pathlib import Path

from ....exports.training import export_training
from ....jobs.evaluation.case import Case
from ....jobs.evaluation.cases import read_label_set
from ....jobs.evaluation.finders import UploadFinder
from ....jobs.evaluation.report import Grading, calibration_json
from ....jobs.evaluation.run import OutcomeLog, evaluate
from ....jobs.job import Progress
from ....media.pictures import Picture
from ....model import Model
from ....protocol import InputError, Message, attempt
from ....render.evaluation import EvaluationView
from ....render.html import render
from ....render.words import one_of_each
from ....store.drafts import draft_folder
from ....store.facts import Setup
from ....store.lessons import TAUGHT, Lesson
from ....store.store import Store
from ....upgrades.tables import copy_of
from .base import Drawn, FileContent, PageJob, RowQuery, StoredJob
from .spec import typed_number

WITH_LESSONS = Message("These figures are for the model with your lessons.")


class EvaluationJob(PageJob):
    def __init__(self, stored: StoredJob, files: Sequence[Picture], taught_in: Store) -> None:
        """The first of the `files` has the labels. The lessons in `taught_in` apply, as they do in a table."""
        spec = stored.spec
        if len(spec.labels) != 1:
            raise InputError("There are no labels. Choose a file of them first.")
        percent = typed_number(spec.target)
        if not 1 <= percent < 100:
            raise InputError("The target accuracy is a percentage from 1 to under 100, such as 95.")
        self._spec = spec
        self._identity = stored.identity
        self._target = percent / 100
        self._log = OutcomeLog(stored.store.work, stored.id)
        self._taught_in = taught_in
        self._lessons: dict[int, Lesson | None] = {}  # as they were when each was first needed

        labels, *pictures = (Path(file.path) for file in files)
        finder = UploadFinder(list(zip((given.name for given in spec.uploads[1:]), pictures, strict=True)))
        self._label_set = read_label_set(labels, copy_of(labels), finder, view=spec.view)
        for case in self._label_set.cases:
            attempt(case.build)
        finder.is_claiming = False
        built = [attempt(case.build) for case in self._label_set.cases]
        if all(isinstance(one, Exception) for one in built):
            raise InputError("No label could be used. {error}", built[0])

    def prepare(self, model: Model) -> int:
        return len(self._label_set.cases)

    def lesson_digests(self) -> list[str]:
        return sorted({lesson.digest for case in self._label_set.cases for lesson in self._lessons_for(case)})

    def steps(self, model: Model) -> Generator[Progress]:
        return evaluate(model, self._label_set, self._target, self._spec.fit, self._log, self._lessons_for).steps()

    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        if not has_ended or not self._log.read():
            return Drawn("")
        view, names = self._report(), ["report.html"]
        if self._has_calibration(view):
            names.append("calibration.json")
        if self._spec.export:
            names.append("training.zip")
            view.report["warnings"].extend(self._training_zip()[1])
        return Drawn(render("evaluation.report", language, view), "", names)

    def file(self, name: str, language: str, query: RowQuery) -> FileContent | None:
        if name == "training.zip":
            return self._training_zip()[0]
        view = self._report()
        if name == "calibration.json" and self._has_calibration(view):
            return calibration_json(dict(view.report)).encode()
        return render("document.evaluation", language, "JevLens", view).encode() if name == "report.html" else None

    def _lessons_for(self, case: Case) -> list[Lesson]:
        setup = Setup(self._identity, case.task, case.region, 0)
        found = []
        for label in case.labels:
            key = setup.lesson_key(label.question)
            if key not in self._lessons:
                self._lessons[key] = self._taught_in.column(setup, "", label.question).lesson
            found.append(self._lessons[key])
        return [lesson for lesson in found if lesson]

    def _has_calibration(self, view: EvaluationView) -> bool:
        """Whether a fit changed the model's temperatures, which it does not with too few labels."""
        return self._spec.fit and view.report["fit"]["temperatures"] != self._identity["calibration"]

    def _report(self) -> EvaluationView:
        outcomes, total = self._log.read(), len(self._label_set.cases)
        grading = Grading.of(self._label_set, outcomes)
        report = grading.report(self._identity, self._target, self._spec.fit)
        if TAUGHT in grading.notes:
            report["warnings"].insert(0, WITH_LESSONS)
        if len(outcomes) < total:
            report["warnings"].insert(
                0, Message("This covers only the first {done} of {total} pictures.", len(outcomes), total)
            )
        return EvaluationView(report, grading.thumbnails(report))

    def _training_zip(self) -> tuple[bytes, list[str]]:
        """Return the rows for fine-tuning with their pictures as a ZIP, and its warnings."""
        packed = io.BytesIO()
        with draft_folder() as folder, zipfile.ZipFile(packed, "w") as archive:
            warnings = one_of_each(export_training(self._label_set, folder / "training.jsonl"))
            for path in sorted(folder.rglob("*.*")):
                archive.write(path, path.relative_to(folder))
        return packed.getvalue(), warnings
