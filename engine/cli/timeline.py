"""`jevlens timeline`"""

from pathlib import Path
from typing import Annotated

import typer

from ..client import Client
from ..protocol import ModelUnavailable, View
from ..protocol.files import writing_to
from ..render.html import render
from ..render.language import ENGLISH
from ..runtime.settings import Settings
from .destinations import TIMELINE_CSV, TIMELINE_REPORT, check_outputs, write_text
from .options import (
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
from .output import print_table, print_warnings, with_progress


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
) -> None:
    """Find the seconds of a video in which a statement holds."""
    from ..jobs.asking import Asked
    from ..jobs.timeline import Timeline, parse_time
    from ..render import sheet
    from ..render.timeline import TimelineView, timeline_columns

    asked = Asked(task, gather_questions(question, questions), debias, View.of(region, tiles=not no_tiles))
    job = Timeline.of(
        gather_media([str(video)], asked.view, None)[0],
        asked,
        every,
        parse_time(start),
        None if end is None else parse_time(end),
    )
    check_outputs([(output, TIMELINE_CSV), (report, TIMELINE_REPORT)], [video, questions])
    model, moments, columns = open_model(source), [], timeline_columns(job.asked.questions)
    title = f"{video.name} · {model.identity()['model']}"
    write_text(output, sheet.csv_text(columns))
    try:
        for moment in with_progress(job.moments(model), len(job.seconds)):
            moments.append(moment)
            if output:
                with writing_to(output), output.open("a", encoding="utf-8", newline="") as file:
                    file.write(sheet.csv_row(columns, moment.cells()))
    except ModelUnavailable as error:
        done, total = len(moments), len(job.seconds)
        raise ModelUnavailable("{error} Only {done} of {total} moments were answered.", error, done, total) from None
    view = TimelineView(moments, job.end, job.end)
    if report:
        write_text(report, render("document.timeline", ENGLISH, title, view))
    print_warnings(view.warnings(), model.warnings)
    print_table(view.table())
