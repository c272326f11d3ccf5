"""`jevlens timeline`"""

import sys
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..client import Client
from ..protocol import Message, ModelError, View, joined, message_of
from ..render.html import render
from ..render.language import ENGLISH
from ..runtime.settings import Settings
from .destinations import TIMELINE_CSV, TIMELINE_REPORT, check_outputs, write_text
from .options import (
    AsJson,
    Debias,
    NoTiles,
    QuestionFile,
    RegionText,
    Task,
    TypedQuestions,
    gather_media,
    gather_questions,
    open_model,
    with_model,
)
from .output import print_json, print_table, print_warnings, with_progress

if TYPE_CHECKING:
    from ..jobs.timeline import Timeline
    from ..jobs.timeline_answers import TimelineAnswers


@with_model
def timeline(
    source: Settings | Client,
    video: Annotated[Path, typer.Argument(help="A video file.")],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    every: Annotated[float, typer.Option(metavar="SECONDS", help="The time between frames.")] = 1.0,
    start: Annotated[str, typer.Option("--from", metavar="SECONDS", help="Where to start, as 90 or 1:30.")] = "0",
    end: Annotated[str | None, typer.Option("--to", metavar="SECONDS", help="Where to stop.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV file with a row for each moment.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML file with the charts.")] = None,
    debias: Debias = 1,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    asks_all: Annotated[bool, typer.Option("--all", help="Ask about every moment, changed or not.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find the seconds of a video in which a statement holds."""
    from ..jobs.asking import Asked
    from ..jobs.timeline import Timeline, parse_time
    from ..jobs.timeline_cache import cached_answers

    asked = Asked(task, gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    (item,) = gather_media([str(video)], asked.view, None)
    job = Timeline.of(item, asked, every, parse_time(start), None if end is None else parse_time(end), asks_all)
    check_outputs([(output, TIMELINE_CSV), (report, TIMELINE_REPORT)], [video, questions])
    model = open_model(source)
    identity = model.identity()
    with cached_answers(job, identity) as answers:
        try:
            calls = _ask(job, model, answers)
        except (ModelError, KeyboardInterrupt) as error:
            view = job.view(answers)
            if output and not output.exists():  # an earlier run's whole table is worth more than this part
                write_text(output, view.csv(asked.questions))
            kept = Message(
                "It is unfinished, at {done} of {total} moments. The answers are kept: run this again to go on.",
                sum(moment.is_row for moment in view.moments),
                len(job.seconds),
            )
            if isinstance(error, ModelError):
                raise type(error)(joined([message_of(error), kept])) from None
            print(f"Stopped. {kept}", file=sys.stderr)
            raise
        view = job.view(answers)
    write_text(output, view.csv(asked.questions))
    print_warnings(view.warnings(), model.warnings)
    if as_json:
        print_json({"spans": view.spans_by_title(), "moments": len(job.seconds), "asked": calls})
    else:
        print_table(view.table())
    has_skipped = not all(moment.is_asked for moment in view.moments)
    print(view.summary(), *(["--all asks about each."] if has_skipped else []), file=sys.stderr)
    if report:
        title = f"{video.name} · {identity['model']}"
        write_text(report, render("document.timeline", ENGLISH, title, view, job.pictures_of_spans(view)))


def _ask(job: "Timeline", model: Any, answers: "TimelineAnswers") -> int:
    """Returns how many frames the model was given."""
    before = sum(moment.is_row for moment in job.view(answers).moments)
    steps = (after - done for done, after in pairwise(chain([before], job.steps(model, answers))))
    return sum(1 for _ in with_progress(steps, len(job.seconds) - before, count=int))
