"""`jevlens batch`"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ..client import Client
from ..protocol import InputError, ModelUnavailable, Pages, View
from ..protocol.doubts import doubts_about
from ..runtime.settings import Settings
from .options import (
    Debias,
    NoTiles,
    PagesText,
    QuestionFile,
    RegionText,
    Task,
    TypedQuestions,
    gather_questions,
    open_model,
    with_model,
)
from .output import print_warnings, with_progress


@with_model
def batch(
    source: Settings | Client,
    inputs: Annotated[list[str], typer.Argument(help="Files, folders, or .jsonl files of requests.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv or .jsonl file. An unfinished one is resumed.")
    ],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    debias: Debias = 1,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    pages: PagesText = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or on `local`.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="With --ray. Default: one for each GPU or machine.")
    ] = None,
) -> None:
    """Ask the same questions about many files."""
    from ..jobs.asking import Asked, answer_each
    from ..jobs.batch.cluster import Cluster, connected
    from ..jobs.batch.inputs import Inputs
    from ..jobs.batch.ledger import ledger

    if workers and not ray:
        raise InputError("--workers needs --ray.")
    asked = Asked(task.strip(), gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    found = Inputs.gather(inputs, asked, None if pages is None else Pages.parse(pages))
    print_warnings(doubts_about(asked.questions))
    with ExitStack() as stack:
        rows = stack.enter_context(ledger(output, found))
        if ray and isinstance(source, Settings):
            cluster = Cluster(stack.enter_context(connected(ray)), source, workers, send_files=ray != "local")
            rows.begin(cluster.identity())
            answers = cluster.answer_each(rows.waiting())
        else:
            model = open_model(source)
            rows.begin(model.identity())
            answers = answer_each(model, rows.waiting())
        total, left, failed = len(found.files) + len(found.ids), rows.left, 0
        try:
            for name, outcome in with_progress(answers, left):
                rows.write(name, outcome)
                failed += isinstance(outcome, Exception)
        except ModelUnavailable as error:
            raise ModelUnavailable("{error} The rows so far are kept: run this again to go on.", error) from None
    print(
        f"{output}: {left - failed:,} answered, {failed:,} with an error, {total - left:,} done before", file=sys.stderr
    )
