"""`jevlens batch`"""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..client import Client
from ..jobs.asking import Asked, Failure, answer_each
from ..protocol import InputError, Message, ModelError, ModelUnavailable, Pages, Result, View, joined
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

if TYPE_CHECKING:
    from ..jobs.batch.ledger import Ledger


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
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or on `local`.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="With --ray. Default: one for each GPU or machine.")
    ] = None,
) -> None:
    """Ask the same questions about many files."""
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
        _fill(rows, answers, output)


def _fill(rows: "Ledger", answers: Iterable[tuple[str, Result | Failure]], output: Path) -> None:
    errors, answered = [], 0
    try:
        for name, outcome in with_progress(answers, rows.left):
            rows.write(name, outcome)
            if isinstance(outcome, Exception):
                errors.append(outcome)
            else:
                answered += 1
    except ModelUnavailable as error:
        raise ModelUnavailable("{error} The rows so far are kept: run this again to go on.", error) from None
    except KeyboardInterrupt:
        print(
            f"Stopped. The {answered:,} rows answered so far are kept in {output}: run this again to go on.",
            file=sys.stderr,
        )
        raise
    before = rows.total - rows.left
    print(f"{output}: {answered:,} answered, {len(errors):,} with an error, {before:,} done before", file=sys.stderr)
    if rows.all_failed:
        kind = ModelError if errors and isinstance(errors[0], ModelError) else InputError
        raise kind(joined([Message("Every file failed, and its row says why."), *map(str, errors[:1])]))
