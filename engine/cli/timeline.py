"""`jevlens timeline`"""

from pathlib import Path
from typing import Annotated

import typer

from ..protocol.files import writing_to
from ..runtime.settings import Settings
from .options import Debias, QuestionFile, Task, TypedQuestions, gather_questions, with_settings
from .output import check_outputs, print_table, print_warnings, with_progress, write_text


@with_settings
def timeline(
    settings: Settings,
    video: Annotated[Path, typer.Argument(help="A video file.")],
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    every: Annotated[float, typer.Option(metavar="SECONDS", help="The time between frames.")] = 1.0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV file with a row for each moment.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML file with the charts.")] = None,
    debias: Debias = 1,
) -> None:
    """Find the seconds of a video in which a statement holds."""
    from ..jobs.asking import Asked
    from ..jobs.timeline import Timeline
    from ..render import sheet
    from ..render.document import document
    from ..render.language import english
    from ..render.timeline import spans_table, timeline_columns, timeline_html, warnings_of

    job = Timeline.of(video, Asked(task, gather_questions(question, questions), debias), every)
    check_outputs([output, report], [video, questions])
    engine, moments, columns = settings.load(), [], timeline_columns(job.asked.questions)
    write_text(output, sheet.csv_text(columns))
    for moment in with_progress(job.moments(engine), len(job.seconds)):
        moments.append(moment)
        if output:
            with writing_to(output), output.open("a", encoding="utf-8", newline="") as file:
                file.write(sheet.csv_row(columns, moment.cells()))
    end = job.movie.seconds
    if report:
        write_text(
            report, document(f"{video.name} · {engine.model}", timeline_html(moments, end, end, english), english)
        )
    print_warnings(warnings_of(moments), engine.warnings)
    print_table(spans_table(moments, end))
