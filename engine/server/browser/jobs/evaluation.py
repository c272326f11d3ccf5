"""The model's answers beside a file of labels."""

import io
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....jobs.asking import Model, answer_each, attempt
from ....jobs.evaluation.reading import read_labels
from ....jobs.evaluation.report import Evaluation, calibration_json
from ....jobs.evaluation.training import export_training
from ....protocol import InputError, Message
from ....render.evaluation import EvaluationView
from ....render.html import render
from ....render.words import one_of_each
from ..uploads import Upload
from .matching import Matcher
from .order import Order, number_in
from .steps import Step


class EvaluationWork:
    def __init__(self, order: Order, uploads: list[Upload], model: dict[str, Any], debias: int) -> None:
        if len(order.labels) != 1:
            raise InputError("There are no labels. Choose a file of them first.")
        percent = number_in(order.target)
        if not 1 <= percent < 100:
            raise InputError("The target accuracy is a percentage from 1 to under 100, such as 95.")
        self._order, self._model, self._target = order, model, percent / 100
        matcher = Matcher([(file.name, upload) for file, upload in zip(order.uploads[1:], uploads[1:], strict=True)])
        self._labels = read_labels(uploads[0].path, matcher.find, "", {}, order.view)
        for case in self._labels.cases:
            attempt(case.build)
        matcher.is_claiming = False
        built = [attempt(case.build) for case in self._labels.cases]
        if all(isinstance(one, Exception) for one in built):
            raise InputError("No label could be used. {error}", built[0])
        self.total = len(self._labels.cases)

    def steps(self, model: Model, numbers: Sequence[int]) -> Iterator[tuple[int, Step]]:
        for number, outcome in answer_each(model, ((number, self._labels.cases[number].build) for number in numbers)):
            yield number, Step(outcome)

    def view(self, steps: Sequence[Step], has_ended: bool, language: str) -> tuple[str, list[str]]:
        if not has_ended:
            return "", []
        view, names = self._report(steps), ["report.html"]
        if self._has_calibration(view):
            names.append("calibration.json")
        if self._order.export:
            names.append("training.zip")
            view.report["warnings"].extend(self._training_zip()[1])
        return render("evaluation.report", language, view), names

    def file(self, name: str, steps: Sequence[Step], language: str) -> bytes | None:
        if name == "training.zip":
            return self._training_zip()[0]
        view = self._report(steps)
        if name == "calibration.json" and self._has_calibration(view):
            return calibration_json(dict(view.report)).encode()
        return render("document.evaluation", language, "JevLens", view).encode() if name == "report.html" else None

    def _has_calibration(self, view: EvaluationView) -> bool:
        """With too few labels, a fit leaves the model's temperatures as they are."""
        return self._order.fit and view.report["fit"]["temperatures"] != self._model["calibration"]

    def _report(self, steps: Sequence[Step]) -> EvaluationView:
        evaluation = Evaluation(self._labels)
        for case, step in zip(self._labels.cases, steps, strict=False):
            evaluation.add(case, step.outcome)
        report = evaluation.report(self._model, self._target, self._order.fit)
        if len(steps) < self.total:
            part = Message("This covers only the first {done} of {total} pictures.", len(steps), self.total)
            report["warnings"].insert(0, part)
        return EvaluationView(report, evaluation.thumbnails(report))

    def _training_zip(self) -> tuple[bytes, list[str]]:
        """And its warnings."""
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            warnings = one_of_each(export_training(self._labels, Path(folder, "training.jsonl")))
            for path in sorted(Path(folder).rglob("*.*")):
                archive.write(path, path.relative_to(folder))
        return packed.getvalue(), warnings
