"""The Evaluate tab."""

import io
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

import gradio as gr

from ...jobs.asking import Model
from ...jobs.evaluation.reading import read_labels
from ...jobs.evaluation.report import Evaluation, calibration_json, check_target
from ...jobs.evaluation.training import export_training
from ...protocol import InputError, Message, quote
from ...render.evaluation import EvaluationView
from ...render.html import render
from ...render.language import ENGLISH
from ...render.words import one_of_each
from ...runtime.engine import Engine
from ...server.service import Service
from .. import uploads
from ..gradio_internals import upload_name
from ..language import label
from ..parts import downloads_html, html
from .runner import Runner


def evaluation_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row():
        labels = gr.File(label=label("Labels"), height=200, elem_id="evaluate-labels")
        files = gr.File(label=label("Pictures and videos"), file_count="multiple", height=200, elem_id="evaluate-files")
        with gr.Column(min_width=320):
            target = gr.Number(95, label=label("Target accuracy, %"), elem_id="evaluate-target")
            fit = gr.Checkbox(label=label("Fit a calibration"))
            export = gr.Checkbox(label=label("Export rows for fine-tuning"))
            runner = Runner(page, service, "evaluate")
    report = html(render("page.labels_hint", ENGLISH), elem_id="evaluate-report")
    runner.runs(partial(EvaluationJob, service.engine), [labels, files, target, fit, export], [report])


class EvaluationJob:
    def __init__(
        self, engine: Engine, labels: str | None, files: list[str] | None, target: float | None, fit: bool, export: bool
    ) -> None:
        if not labels:
            raise InputError("There are no labels. Choose a file of them first.")
        self._engine, self._target, self._fit, self._export = engine, (target or 0) / 100, fit, export
        check_target(self._target)
        self._paths = list(map(Path, files or ()))
        uploads.check_job_size(files or ())
        self._job = Evaluation(read_labels(uploads.still_there(Path(labels)), self._find, "", {}))
        self.total, self._done = len(self._job.labels.cases), 0
        names = Counter(_upload_name(picture) for picture in {case.picture for case in self._job.labels.cases})
        names |= Counter(path.name for path in set(self._paths))
        self._unclear = {name for name, count in names.items() if count > 1}

    def steps(self, model: Model) -> Iterator[None]:
        for _ in self._job.steps(model):
            uploads.keep(self._paths)
            self._done += 1
            yield

    def view(self, ended: bool, language: str) -> tuple[str]:
        if not ended:
            return ("",)
        report = self._job.report(self._engine.identity(), self._target, self._fit)
        if self._done < self.total:
            part = Message("This covers only the first {done} of {total} pictures.", self._done, self.total)
            report["warnings"].insert(0, part)
        files = {"calibration.json": calibration_json(report).encode()} if self._fit else {}
        if self._export:
            files["training.zip"] = self._training_zip(report["warnings"])
        view = EvaluationView(report, self._job.thumbnails(report))
        files = {"report.html": render("document.evaluation", language, "JevLens", view).encode(), **files}
        return (downloads_html(files) + render("evaluation.report", language, view),)

    def _find(self, named: str) -> Path:
        """Only among the uploads, and by name alone, since a browser sends no folders."""
        name = _upload_name(named)
        if name in self._unclear:
            raise InputError("Several pictures are named {name}. Rename them, or use the command.", quote(name))
        path = next((path for path in self._paths if path.name == name), None)
        if path is None:
            raise InputError("{name} is not among the pictures that you chose.", quote(name))
        return uploads.still_there(path)

    def _training_zip(self, warnings: list[str]) -> bytes:
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            warnings += one_of_each(export_training(self._job.labels, Path(folder, "training.jsonl")))
            for path in sorted(Path(folder).rglob("*.*")):
                archive.write(path, path.relative_to(folder))
        return packed.getvalue()


def _upload_name(path: str) -> str:
    return upload_name(PureWindowsPath(path).name)  # which knows both separators
