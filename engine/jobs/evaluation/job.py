"""An evaluation behind the page."""

import io
import zipfile
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

from ...protocol import InputError, Message, ModelError, Request, Result
from ...render.evaluation import EvaluationView
from ...render.html import render
from ...render.words import one_of_each
from ...runtime.lessons import TAUGHT, Lesson, Lessons, plain_answer
from ...store.database import Database
from ...store.drafts import draft_folder
from ...store.labels import read_lesson
from ..asking import Model, answer_each, attempt
from ..batch.batch import lesson_subject
from ..outcomes import Outcomes
from ..spec import JobSpec, NamedFile, number_in
from .labels import Case
from .matching import Matcher
from .reading import read_labels
from .report import Evaluation, calibration_json
from .training import export_training

WITH_LESSONS = Message("These figures are for the model with your lessons.")


class EvaluationJob:
    """The lessons in `taught_in` apply, as they do in a batch."""

    def __init__(
        self, spec: JobSpec, files: Sequence[NamedFile], model: dict[str, Any], outcomes: Outcomes, taught_in: Database
    ) -> None:
        if len(spec.labels) != 1:
            raise InputError("There are no labels. Choose a file of them first.")
        percent = number_in(spec.target)
        if not 1 <= percent < 100:
            raise InputError("The target accuracy is a percentage from 1 to under 100, such as 95.")
        self._spec, self._model, self._target = spec, model, percent / 100
        self._outcomes, self._taught_in = outcomes, taught_in
        self._read_lessons: dict[int, Lesson | None] = {}
        matcher = Matcher([(given.name, file.path) for given, file in zip(spec.uploads[1:], files[1:], strict=True)])
        self._labels = read_labels(files[0].path, matcher, "", {}, spec.view)
        for case in self._labels.cases:
            attempt(case.build)
        matcher.is_claiming = False
        built = [attempt(case.build) for case in self._labels.cases]
        if all(isinstance(one, Exception) for one in built):
            raise InputError("No label could be used. {error}", built[0])
        self.total = len(self._labels.cases)

    def lesson_digests(self) -> list[str]:
        return sorted({lesson.digest for case in self._labels.cases for lesson in self._lessons(case)})

    def steps(self, model: Model) -> Generator[tuple[int, int]]:
        """How many cases are done, and how many there are."""
        known, cases = self._outcomes.read(), self._labels.cases
        failed = [number for number, outcome in enumerate(known) if isinstance(outcome, ModelError)]
        yield len(known), self.total
        asked = (
            (number, partial(self._request, cases[number])) for number in [*failed, *range(len(known), self.total)]
        )
        for number, outcome in answer_each(model, asked):
            self._outcomes.keep(
                number, self._taught(cases[number], outcome) if isinstance(outcome, Result) else outcome
            )
            yield max(len(known), number + 1), self.total

    def view(self, has_ended: bool, language: str) -> tuple[str, list[str]]:
        """Its HTML, and the names of its files."""
        if not has_ended or not self._outcomes.read():
            return "", []
        view, names = self._report(), ["report.html"]
        if self._has_calibration(view):
            names.append("calibration.json")
        if self._spec.export:
            names.append("training.zip")
            view.report["warnings"].extend(self._training_zip()[1])
        return render("evaluation.report", language, view), names

    def file(self, name: str, language: str) -> bytes | None:
        if name == "training.zip":
            return self._training_zip()[0]
        view = self._report()
        if name == "calibration.json" and self._has_calibration(view):
            return calibration_json(dict(view.report)).encode()
        return render("document.evaluation", language, "JevLens", view).encode() if name == "report.html" else None

    def _lessons(self, case: Case) -> list[Lesson]:
        subjects = (lesson_subject(self._model, case.task, case.region, label.question) for label in case.labels)
        return [lesson for lesson in map(self._lesson, subjects) if lesson]

    def _lesson(self, subject: int) -> Lesson | None:
        if subject not in self._read_lessons:
            stored, _ = read_lesson(self._taught_in, subject)
            self._read_lessons[subject] = Lesson(**stored) if stored else None
        return self._read_lessons[subject]

    def _request(self, case: Case) -> Request:
        return case.build().with_options(with_features=bool(self._lessons(case)))

    def _taught(self, case: Case, result: Result) -> Result:
        lessons = Lessons.for_model(self._model, self._lessons(case))
        plain = {
            name: plain_answer(result, name) for name, one in result.answers.items() if lessons.lesson_for(one.question)
        }
        if not result.features:
            return result
        result = result.model_copy(update={"answers": result.answers | plain})
        return lessons.applied(result, dict.fromkeys(plain, result.features))

    def _has_calibration(self, view: EvaluationView) -> bool:
        """With too few labels, a fit leaves the model's temperatures as they are."""
        return self._spec.fit and view.report["fit"]["temperatures"] != self._model["calibration"]

    def _report(self) -> EvaluationView:
        evaluation, outcomes = Evaluation(self._labels), self._outcomes.read()
        for case, outcome in zip(self._labels.cases, outcomes, strict=False):
            evaluation.add(case, outcome)
        report = evaluation.report(self._model, self._target, self._spec.fit)
        if TAUGHT in evaluation.notes:
            report["warnings"].insert(0, WITH_LESSONS)
        if len(outcomes) < self.total:
            part = Message("This covers only the first {done} of {total} pictures.", len(outcomes), self.total)
            report["warnings"].insert(0, part)
        return EvaluationView(report, evaluation.thumbnails(report))

    def _training_zip(self) -> tuple[bytes, list[str]]:
        """And its warnings."""
        packed = io.BytesIO()
        with draft_folder() as folder, zipfile.ZipFile(packed, "w") as archive:
            warnings = one_of_each(export_training(self._labels, folder / "training.jsonl"))
            for path in sorted(folder.rglob("*.*")):
                archive.write(path, path.relative_to(folder))
        return packed.getvalue(), warnings
