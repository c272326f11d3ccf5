"""`jevlens eval`"""

from pathlib import Path
from typing import Annotated

import typer

from ..client import Client
from ..protocol import View
from ..render.html import render
from ..render.language import ENGLISH
from ..runtime.settings import Settings
from .destinations import CALIBRATION, EVALUATION_REPORT, TRAINING_ROWS, check_outputs, write_text
from .options import (
    AsJson,
    LabelsRoot,
    NoTiles,
    QuestionFile,
    RegionText,
    Task,
    TypedQuestions,
    gather_questions,
    open_model,
    with_model,
)
from .output import print_json, print_table, print_warnings, with_progress


@with_model
def evaluate(
    source: Settings | Client,
    labels: Annotated[Path, typer.Argument(help="OneJev's rows in a .jsonl file, or a spreadsheet.")],
    media_root: LabelsRoot = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    target: Annotated[float, typer.Option(help="The accuracy that the threshold is for.")] = 0.95,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    fit: Annotated[Path | None, typer.Option(help="Fit temperatures, and write a calibration.json here.")] = None,
    export_training: Annotated[Path | None, typer.Option(help="Write the labels here as rows for fine-tuning.")] = None,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    as_json: AsJson = False,
) -> None:
    """Measure the model against labels, and find a safe threshold."""
    from ..jobs.evaluation import training
    from ..jobs.evaluation.labels import Finder
    from ..jobs.evaluation.reading import read_labels
    from ..jobs.evaluation.report import Evaluation, calibration_json, check_target
    from ..render.evaluation import EvaluationView

    check_target(target)
    find = Finder.for_labels(labels, media_root)
    view = View.of(region, tiles=not no_tiles)
    job = Evaluation(read_labels(labels, find, task, gather_questions(question, questions), view))
    check_outputs(
        [(report, EVALUATION_REPORT), (fit, CALIBRATION), (export_training, TRAINING_ROWS)], [labels, questions]
    )
    if export_training:
        print_warnings(training.export_training(job.labels, export_training))
    model = open_model(source)
    identity = model.identity()
    for _ in with_progress(job.steps(model), len(job.labels.cases)):
        pass
    found = job.report(identity, target, fit is not None)
    shown = EvaluationView(found, job.thumbnails(found) if report else {})
    print_warnings(found["warnings"], model.warnings)
    if as_json:
        print_json(found)
    else:
        print_table(shown.table())
    if fit:
        write_text(fit, calibration_json(found))
    if report:
        write_text(report, render("document.evaluation", ENGLISH, labels.name, shown))
