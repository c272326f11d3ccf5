"""`jevlens eval`"""

from pathlib import Path
from typing import Annotated

import typer

from ..model import Model
from ..protocol import Asked, View
from ..render.html import render
from ..render.language import ENGLISH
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
    with_model,
)
from .output import print_json, print_table, print_warnings, with_progress


@with_model
def evaluate(
    model: Model,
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
    from ..exports import training
    from ..jobs.evaluation import run
    from ..jobs.evaluation.report import calibration_json
    from ..render.evaluation import EvaluationView
    from ..upgrades.labels import open_label_set

    asked = Asked(task, gather_questions(question, questions), view=View.of(region, tiles=not no_tiles))
    with open_label_set(labels, media_root, asked) as label_set:
        job = run.evaluate(model, label_set, target, fit is not None)
        outputs = [(report, EVALUATION_REPORT), (fit, CALIBRATION), (export_training, TRAINING_ROWS)]
        check_outputs(outputs, [labels, questions])
        if export_training:
            print_warnings(training.export_training(label_set, export_training))
        found, grading = job.run(with_progress)
        shown = EvaluationView(found, grading.thumbnails(found) if report else {})
    print_warnings(found["warnings"], model.warnings)
    if as_json:
        print_json(found)
    else:
        print_table(shown.table())
    if fit:
        write_text(fit, calibration_json(found))
    if report:
        write_text(report, render("document.evaluation", ENGLISH, labels.name, shown))
