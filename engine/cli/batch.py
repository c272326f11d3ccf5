"""`jevlens batch`"""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..protocol.errors import InputError
from ..runtime.settings import Settings
from .options import Debias, QuestionFile, Task, TypedQuestions, gather_questions, with_settings
from .output import with_progress


@with_settings
def batch(
    settings: Settings,
    inputs: Annotated[list[str], typer.Argument(help="Files, folders, or .jsonl files of requests.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv or .jsonl file. An unfinished one is resumed.")
    ],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    debias: Debias = 1,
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
    found = Inputs.gather(inputs, Asked(task.strip(), gather_questions(question, questions), debias))
    with ExitStack() as stack:
        rows = stack.enter_context(ledger(output, found))
        answer: Any
        if ray:
            cluster = Cluster(stack.enter_context(connected(ray)), settings, workers, send_files=ray != "local")
            identity, answer = cluster.identity, cluster.answer_each
        else:
            engine = settings.load()
            identity, answer = engine.identity(), partial(answer_each, engine)
        rows.begin(identity)
        total, left, failed = len(found.files) + len(found.ids), rows.left, 0
        for name, outcome in with_progress(answer(rows.waiting()), left):
            rows.write(name, outcome)
            failed += isinstance(outcome, Exception)
    print(
        f"{output}: {left - failed:,} answered, {failed:,} with an error, {total - left:,} done before", file=sys.stderr
    )
