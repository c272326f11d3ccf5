"""`jevlens ask`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..model import Model
from ..protocol import InputError, MediaItem, Request, View
from ..protocol.compose import compose
from ..protocol.documents import read_request_file
from ..protocol.request import with_view
from ..render.html import render
from ..render.language import ENGLISH
from ..render.maps import on_previews
from ..render.table import result_table
from .destinations import MAPS, check_outputs, write_text
from .options import (
    AsJson,
    Debias,
    NoTiles,
    PagesText,
    QuestionFile,
    RegionText,
    Task,
    TypedQuestions,
    gather_media,
    gather_questions,
    with_model,
)
from .output import print_json, print_table, print_warnings
from .patterns import expanded


@with_model
def ask(
    model: Model,
    media: Annotated[
        list[str] | None, typer.Argument(help="Pictures, PDFs and videos. - is standard input.", show_default=False)
    ] = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    request: Annotated[
        Path | None, typer.Option(help="A file with a whole System One request, in JSON or YAML.")
    ] = None,
    debias: Debias = 1,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    pages: PagesText = None,
    explain: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write where the model looked there.")
    ] = None,
    as_json: AsJson = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Print the prompts and nothing else.")] = False,
) -> None:
    """Answer questions about pictures, videos or text alone."""
    media = expanded(media)
    view = View.of(region, tiles=not no_tiles)
    if request and pages:
        raise InputError('--request holds the whole request, so give "page" in its media items.')
    asked = with_view(_request(gather_media(media, view, pages), task, question or [], questions, request), view)
    check_outputs([(explain, MAPS)], [questions, request, *map(Path, media)])
    if show_prompt:
        text = model.prompt_text(asked)
        print("\n".join(text.prefix + rest for rest in text.questions.values()), end="\n" * sys.stdout.isatty())
        return
    model.load([asked])
    result = model.decide(asked.with_options(debias=debias, explain=explain is not None))
    print_warnings(result.warnings, model.warnings)
    if as_json:
        print_json(result.to_dict())
    else:
        print_table(result_table(result))
    if explain:
        has_video = any(item.kind == "video" for state in asked.states for item in state.media.values())
        result, pictures = on_previews(asked, result)
        write_text(explain, render("document.maps", ENGLISH, task.strip() or "JevLens", result, pictures, has_video))


def _request(media: list[MediaItem], task: str, typed: list[str], listed: Path | None, whole: Path | None) -> Request:
    """Return the request. It is built before the model loads, so that a slip costs no wait."""
    if whole is not None:
        if media or task or typed or listed:
            raise InputError("--request holds the whole request, so leave out the media, the task and the questions.")
        return read_request_file(whole)
    return compose(media, task, gather_questions(typed, listed))
