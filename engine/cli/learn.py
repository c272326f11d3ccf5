"""`jevlens learn`"""

from pathlib import Path
from typing import Annotated

import typer

from ..model import Model
from ..protocol import Asked, View
from ..protocol.syntax import as_line
from ..render.table import plain
from .destinations import LESSONS, check_outputs, write_text
from .options import LabelsRoot, NoTiles, QuestionFile, RegionText, Task, TypedQuestions, gather_questions, with_model
from .output import print_warnings, with_progress


@with_model
def learn(
    model: Model,
    labels: Annotated[Path, typer.Argument(help="A corrected batch result, or any labels that `eval` reads.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file of lessons, for --lessons.")],
    media_root: LabelsRoot = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    region: RegionText = None,
    no_tiles: NoTiles = False,
) -> None:
    """Learn from corrected answers. It says how sure the gain is, on held-out pictures."""
    from ..jobs.evaluation.learn import learn
    from ..upgrades.labels import open_label_set

    asked = Asked(task, gather_questions(question, questions), view=View.of(region, tiles=not no_tiles))
    with open_label_set(labels, media_root, asked) as label_set:
        check_outputs([(output, LESSONS)], [labels, questions])
        learned = learn(model, label_set, asked.view.tiles).run(with_progress)
    print_warnings(learned.warnings)
    for one in learned.outcomes:
        print(plain(as_line(one.question)), f"  {one.verdict}", sep="\n")
    write_text(output, learned.lessons.to_json())
    print(f"{output} has a lesson for {len(learned.lessons.lessons)} of {len(learned.outcomes)} questions.")
    if learned.lessons.lessons:
        print(f"Use it with --lessons {output}")
