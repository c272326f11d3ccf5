"""`jevlens learn`"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..client import Client
from ..protocol import InputError, Message, Request, View, quote
from ..protocol.syntax import as_line
from ..render.table import plain
from ..render.words import one_of_each
from ..runtime.lessons import NO_FEATURES, Lessons
from ..runtime.resemblance import may_differ
from ..runtime.settings import Settings
from .destinations import LESSONS, check_outputs, write_text
from .options import (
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
from .output import print_warnings, with_progress


@with_model
def learn(
    source: Settings | Client,
    labels: Annotated[Path, typer.Argument(help="A corrected batch result, or any labels that `eval` reads.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file of lessons, for --lessons.")],
    media_root: LabelsRoot = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    region: RegionText = None,
    no_tiles: NoTiles = False,
) -> None:
    """Learn from corrected answers. A lesson is kept only if it beats the plain model on held-out pictures."""
    from ..jobs.asking import answer_each
    from ..jobs.evaluation.kept import kept_results
    from ..jobs.evaluation.labels import Finder
    from ..jobs.evaluation.reading import read_labels
    from ..jobs.evaluation.report import Evaluation
    from ..jobs.teaching import Example, teach

    if isinstance(source, Settings):
        if source.on_llama:
            raise InputError(NO_FEATURES)
        source = replace(source, lessons=None)
    view, find = View.of(region, tiles=not no_tiles), Finder.for_labels(labels, media_root)
    job = Evaluation(read_labels(labels, find, task, gather_questions(question, questions), view))
    check_outputs([(output, LESSONS)], [labels, questions])
    cases, batch = job.labels.cases, job.labels.batch
    identity = batch.spec.model if batch else {}
    has_same_tiles = batch and (view.tiles or not batch.spec.tiles)
    results: dict[int, Any] = kept_results(job.labels) if has_same_tiles else {}
    if len(results) < len(cases) or isinstance(source, Client) or may_differ(source, identity):
        model = open_model(source)
        if not identity or not identity.items() <= model.identity().items():
            identity, results = model.identity(), {}
        asked = [
            (number, partial(_with_features, case.build)) for number, case in enumerate(cases) if number not in results
        ]
        results |= with_progress(answer_each(model, asked), len(asked))
    examples, warnings = [], list(job.labels.warnings)
    for case, outcome in ((case, results[number]) for number, case in enumerate(cases)):
        job.add(case, outcome)
        if isinstance(outcome, Exception) or outcome.features is None:
            cause = outcome if isinstance(outcome, Exception) else Message("A lesson is about one picture.")
            warnings.append(Message("The labels of {name} were left out. {error}", quote(case.picture), cause))
            continue
        for (name, answer), label in zip(outcome.answers.items(), case.labels, strict=True):
            target = label.target_given(answer)
            examples.append(Example.of(outcome, name, target.index(max(target))))
    if not examples:
        raise InputError("No label could be used. {error}", warnings[-1])
    print_warnings(one_of_each([*job.doubts(), *warnings]))
    outcomes = teach(examples)
    for one in outcomes:
        print(plain(as_line(one.question)), f"  {one.verdict}", sep="\n")
    kept = [one.lesson for one in outcomes if one.lesson]
    write_text(output, Lessons.for_model(identity, kept).to_json())
    print(f"{output} has a lesson for {len(kept)} of {len(outcomes)} questions.")
    if kept:
        print(f"Use it with --lessons {output}")


def _with_features(build: Callable[[], Request]) -> Request:
    return build().with_options(with_features=True)
