"""`jevlens batch`"""

import sys
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..jobs.job import ASKING
from ..model import Model
from ..protocol import Asked, InputError, Message, ModelError, ModelUnavailable, View, joined, quote
from ..protocol.files import JSON_LINES
from ..store.lessons import TAUGHT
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
from .output import print_warnings, with_progress
from .patterns import expanded

if TYPE_CHECKING:
    from ..jobs.table.sheet_rows import SheetRows


@with_model
def batch(
    model: Model,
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

    from ..jobs.table.sheet_rows import SheetRows
    from ..sheets.sheet import locked, refusing
    from ..upgrades.folders import homes_for
    from ..upgrades.tables import open_sheet

    if workers and not ray:
        raise InputError("--workers needs --ray.")
    asked = Asked(task.strip(), gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    if not output.name.lower().endswith((".csv", *JSON_LINES)):
        raise InputError("The output {name} must end in .csv or .jsonl.", quote(output.name))
    with locked(output), refusing(output), closing(open_sheet(output, homes=homes_for(output))) as sheet:
        _fill(model, SheetRows(sheet, expanded(inputs), asked, pages, sample), output)


def _fill(model: Model, rows: "SheetRows", output: Path) -> None:
    from ..jobs.table.run import table
    from ..sheets.spec import other_dtype_warning

    job = table(model, rows)
    summary = job.result()
    times: list[float] = []  # when the asking began, when its first row was done, and when its last was
    has_dtype = False
    try:
        with closing(job.steps()) as steps:
            for step in with_progress(steps):
                if step.stage == ASKING and (not times or summary.answered + summary.failed):
                    times[2:] = []
                    times.append(time.monotonic())
                if summary.dtype and not has_dtype:
                    has_dtype = True
                    print_warnings(other_dtype_warning(rows.table.spec.dtype, summary.dtype))
    except ModelUnavailable as error:
        if not times:
            raise
        raise ModelUnavailable("{error} The rows so far are kept: run this again to go on.", error) from None
    except KeyboardInterrupt:
        kept = f"The {summary.answered:,} rows answered so far are kept in {output}"
        if times:
            print(f"Stopped. {kept}: run this again to go on.", file=sys.stderr)
        raise
    print_warnings(summary.warnings.one_of_each(), [*model.warnings, *map(str, rows.table.doubts), TAUGHT])
    done = f"{summary.answered:,} answered, {summary.failed:,} with an error, {rows.done_before:,} done before"
    if rows.failed_before:
        done += f". Earlier rows whose error remains: {len(rows.failed_before):,}. The first: {rows.failed_before[0]}"
    print(f"{output}: {done}", file=sys.stderr)
    if rows.passed_over and len(times) > 1:
        _print_estimate(rows, summary.answered + summary.failed, times)
    if rows.has_only_errors():
        kind = ModelError if isinstance(summary.first_error, ModelError) else InputError
        raise kind(joined([Message("Every file failed, and its row says why."), str(summary.first_error or "")]))


def _print_estimate(rows: "SheetRows", done: int, times: list[float]) -> None:
    """Say how long the files outside the sample will take. The slow first row counts only if it is alone."""
    is_warm = len(times) > 2 and done > 1
    each = (times[-1] - times[is_warm]) / (done - is_warm)
    left = timedelta(seconds=round(each * rows.passed_over * done / max(1, rows.sampled)))
    print(f"The other {rows.passed_over:,} files will take about {left}, at {each:.2g} s a row.", file=sys.stderr)
