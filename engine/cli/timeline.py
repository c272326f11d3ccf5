"""`jevlens timeline`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..model import Model
from ..protocol import Asked, Message, ModelError, View, joined, message_of
from ..protocol.times import seconds_in
from ..render.html import render
from ..render.language import ENGLISH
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
    with_model,
)
from .output import print_json, print_table, print_warnings, with_progress


@with_model
def timeline(
    model: Model,
    video: Annotated[Path, typer.Argument(help="A video file.")],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    every: Annotated[str, typer.Option(metavar="TIME", help="The time between frames, as 0.5 or 2m.")] = "1",
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="Where to start, as 90 or 1:30.")] = "0",
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Where to stop.")] = None,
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
    from ..jobs.timeline import run
    from ..jobs.timeline.moments import Timeline

    asked = Asked(task, gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    (item,) = gather_media([str(video)], asked.view, None)
    until = None if end is None else seconds_in(end, "--to")
    plan = Timeline.of(item, asked, seconds_in(every, "--every"), seconds_in(start, "--from"), until, asks_all)
    check_outputs([(output, TIMELINE_CSV), (report, TIMELINE_REPORT)], [video, questions])
    name = model.name
    job = run.timeline(model, plan)
    try:
        view, calls = job.run(with_progress)
    except (ModelError, KeyboardInterrupt) as error:
        view = job.result().view
        if output and not output.exists():  # an earlier run's whole table is worth more than this part
            write_text(output, view.csv(asked.questions))
        kept = Message(
            "It is unfinished, at {done} of {total} moments. The answers are kept: run this again to go on.",
            sum(moment.is_row for moment in view.moments),
            len(plan.seconds),
        )
        if isinstance(error, ModelError):
            raise type(error)(joined([message_of(error), kept])) from None
        print(f"Stopped. {kept}", file=sys.stderr)
        raise
    write_text(output, view.csv(asked.questions))
    print_warnings(view.warnings(), model.warnings)
    if as_json:
        print_json({"spans": view.spans_by_title(), "moments": len(plan.seconds), "asked": calls})
    else:
        print_table(view.table())
    has_skipped = not all(moment.is_asked for moment in view.moments)
    print(view.summary(), *(["--all asks about each."] if has_skipped else []), file=sys.stderr)
    if report:
        title = f"{video.name} · {name}"
        write_text(report, render("document.timeline", ENGLISH, title, view, plan.pictures_of_spans(view)))
