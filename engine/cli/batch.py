"""`jevlens batch`"""

import sys
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..client import Client
from ..jobs.asking import Asked
from ..protocol import InputError, Message, ModelError, ModelUnavailable, View, joined
from ..protocol.doubts import doubts_about
from ..render.words import WarningTally
from ..runtime.settings import Settings
from .lazy_model import LazyModel
from .options import (
    Debias,
    NoTiles,
    PagesText,
    QuestionFile,
    RegionText,
    Task,
    TypedQuestions,
    gather_questions,
    with_model,
)
from .output import print_warnings, reading_files, with_progress
from .patterns import expanded

if TYPE_CHECKING:
    from ..jobs.batch.run import BatchRun
    from ..jobs.batch.table import Table


@with_model
def batch(
    source: Settings | Client,
    inputs: Annotated[list[str], typer.Argument(help="Files, folders, or .jsonl files of requests.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv or .jsonl file. One that is there is brought up to date.")
    ],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    debias: Debias = 1,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    pages: PagesText = None,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Answer N files at random, and estimate the time for the rest."),
    ] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or on `local`.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="With --ray. Default: one for each GPU or machine.")
    ] = None,
) -> None:
    """Ask the same questions about many files."""
    from ..jobs.batch.command import updating

    if workers and not ray:
        raise InputError("--workers needs --ray.")
    asked = Asked(task.strip(), gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    with ExitStack() as stack:
        model = LazyModel(source, stack, ray, workers)
        table, run = stack.enter_context(updating(output, expanded(inputs), asked, model, pages, sample, reading_files))
        print_warnings(doubts_about(asked.questions))
        _fill(table, run, model, sample is not None)


def _fill(table: "Table", run: "BatchRun", model: LazyModel, is_sample: bool) -> None:
    from ..jobs.batch.spec import other_dtype_warning

    first_error, answered, failed, warnings, times = None, 0, 0, WarningTally(), [time.monotonic()]
    try:
        with closing(run.steps(model.answer_each)) as steps:
            for outcome, rows in with_progress(steps, run.left, count=lambda step: step[1]):
                times[2:] = []
                times.append(time.monotonic())
                if isinstance(outcome, Exception):
                    first_error, failed = first_error or outcome, failed + rows
                else:
                    if not answered:
                        print_warnings(other_dtype_warning(table.batch.spec.dtype, outcome.jevlens.dtype))
                    answered += rows
                    warnings.add(outcome.warnings)
                table.export_now_and_then()
    except ModelUnavailable as error:
        raise ModelUnavailable("{error} The rows so far are kept: run this again to go on.", error) from None
    except KeyboardInterrupt:
        stopped = f"Stopped. The {answered:,} rows answered so far are kept in {table.path}: run this again to go on."
        print(stopped, file=sys.stderr)
        raise
    print_warnings(warnings.one_of_each(), [*model.warnings, *map(str, table.batch.doubts)])
    done = f"{answered:,} answered, {failed:,} with an error, {run.done_before:,} done before"
    print(f"{table.path}: {done}", file=sys.stderr)
    if is_sample and run.passed_over and answered + failed:
        is_warm = len(times) > 2  # the first row is slower, so it counts only if it is alone
        start, asked = times[is_warm], answered + failed - is_warm
        each = (times[-1] - start) / asked
        left = timedelta(seconds=round(each * run.passed_over * (answered + failed) / max(1, run.sampled)))
        print(f"The other {run.passed_over:,} files will take about {left}, at {each:.2g} s a row.", file=sys.stderr)
    if run.has_only_errors():
        kind = ModelError if isinstance(first_error, ModelError) else InputError
        raise kind(joined([Message("Every file failed, and its row says why."), str(first_error or "")]))
