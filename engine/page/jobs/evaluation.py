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
from ...protocol import limits
from ...protocol.errors import InputError, quote
from ...render.document import document
from ...render.evaluation import evaluation_html
from ...render.words import one_of_each
from ...runtime.engine import Engine
from ...server.service import Service
from .. import uploads
from ..language import both, label, visitors_language
from ..parts import downloads_html, html
from .runner import Runner

HINT = (
    "Labels are a spreadsheet with a file column and a column for each question, such as a corrected batch result, "
    "or OneJev's rows."
)


def evaluation_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row():
        labels = gr.File(label=label("Labels"), height=200, elem_id="evaluate-labels")
        files = gr.File(label=label("Pictures and videos"), file_count="multiple", height=200, elem_id="evaluate-files")
        with gr.Column(min_width=320):
            target = gr.Number(95, label=label("Target accuracy, %"), elem_id="evaluate-target")
            fit = gr.Checkbox(label=label("Fit a calibration"))
            export = gr.Checkbox(label=label("Export rows for fine-tuning"))
            runner = Runner(page, service, "evaluate")
    report = html(f'<p class="jl-summary">{both(HINT)}</p>', elem_id="evaluate-report")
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
        limits.check_count(len(self._paths), limits.PAGE_FILES, "The evaluation", "files", "Use the command for more.")
        self._job = Evaluation(read_labels(uploads.still_there(Path(labels)), self._find, "", {}))
        self.total, self._done = len(self._job.labels.cases), 0
        names = Counter(_upload_name(picture) for picture in {case.picture for case in self._job.labels.cases})
        self._unclear = {
            name for name, count in (names | Counter(p.name for p in set(self._paths))).items() if count > 1
        }

    def steps(self, model: Model) -> Iterator[None]:
        for _ in self._job.steps(model):
            uploads.keep(self._paths)
            self._done += 1
            yield

    def view(self, ended: bool) -> tuple[str]:
        if not ended:
            return ("",)
        say, report = (
            visitors_language(),
            self._job.report(self._engine.model, self._engine.calibration, self._target, self._fit),
        )
        if self._done < self.total:
            report["warnings"].insert(0, f"This covers only the first {self._done} of {self.total} pictures.")
        files = {"calibration.json": calibration_json(report).encode()} if self._fit else {}
        if self._export:
            files["training.zip"] = self._training_zip(report["warnings"])
        body = evaluation_html(report, self._job.thumbnails(report), say)
        return (downloads_html({"report.html": document("JevLens", body, say).encode(), **files}) + body,)

    def _find(self, named: str) -> Path:
        """Only among the uploads, and by name alone, since a browser sends no folders."""
        if (name := _upload_name(named)) in self._unclear:
            raise InputError(f"Several pictures are named {quote(name)}. Rename them, or use the command.")
        if (path := next((path for path in self._paths if path.name == name), None)) is None:
            raise InputError(f"{quote(name)} is not among the pictures that you chose.")
        return uploads.still_there(path)

    def _training_zip(self, warnings: list[str]) -> bytes:
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w") as archive:
            warnings += one_of_each(export_training(self._job.labels, Path(folder, "training.jsonl")))
            for path in sorted(Path(folder).rglob("*.*")):
                archive.write(path, path.relative_to(folder))
        return packed.getvalue()


def _upload_name(path: str) -> str:
    return uploads.safe_name(PureWindowsPath(path).name)  # which knows both separators
