"""`jevlens learn`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..protocol import InputError, Message, View, quote
from ..protocol.syntax import as_line
from ..render.table import plain
from ..render.words import one_of_each
from ..runtime.lessons import NO_FEATURES, Lessons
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
    with_settings,
)
from .output import print_warnings, with_progress


@with_settings
def learn(
    settings: Settings,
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
    from ..jobs.evaluation.labels import finder_for
    from ..jobs.evaluation.reading import read_labels
    from ..jobs.evaluation.report import Evaluation
    from ..jobs.teaching import Example, teach

    if settings.on_llama:
        raise InputError(NO_FEATURES)
    view = View.of(region, tiles=not no_tiles)
    job = Evaluation(
        read_labels(labels, finder_for(labels, media_root), task, gather_questions(question, questions), view)
    )
    check_outputs([(output, LESSONS)], [labels, questions])
    model, examples, warnings = open_model(replace(settings, lessons=None)), [], list(job.labels.warnings)
    asked = ((case, lambda case=case: case.build().with_options(with_features=True)) for case in job.labels.cases)
    for case, outcome in with_progress(answer_each(model, asked), len(job.labels.cases)):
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
    write_text(output, Lessons.for_model(model.identity(), kept).to_json())
    print(f"{output} has a lesson for {len(kept)} of {len(outcomes)} questions.")
    if kept:
        print(f"Use it with --lessons {output}")
