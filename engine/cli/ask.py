"""`jevlens ask`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..client import Client
from ..media.reading import check_readable
from ..media.sources import media_items
from ..protocol import InputError, Request
from ..protocol.compose import compose
from ..protocol.documents import read_request_file
from ..render.table import result_table
from ..runtime.settings import Settings
from ..runtime.startup import check_files
from .options import (
    AsJson,
    Debias,
    QuestionFile,
    Task,
    TypedQuestions,
    gather_questions,
    open_model,
    with_model,
)
from .output import print_json, print_table, print_warnings


@with_model
def ask(
    source: Settings | Client,
    media: Annotated[list[str] | None, typer.Argument(help="Picture and video files.", show_default=False)] = None,
    task: Task = "",
    question: TypedQuestions = None,
    questions: QuestionFile = None,
    request: Annotated[
        Path | None, typer.Option(help="A file with a whole System One request, in JSON or YAML.")
    ] = None,
    debias: Debias = 1,
    as_json: AsJson = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Print the prompts and nothing else.")] = False,
) -> None:
    """Answer questions about pictures, videos or text alone."""
    asked = _request(media or [], task, question or [], questions, request)
    if show_prompt and isinstance(source, Settings):
        check_files(source)
        from ..runtime.loading import prompt_text

        text = prompt_text(asked, source)
        print("\n".join(text.prefix + rest for rest in text.questions.values()), end="\n" * sys.stdout.isatty())
        return
    if isinstance(source, Settings):
        check_readable(asked)
    model = open_model(source)
    result = model.decide(asked, debias=debias)
    print_warnings(result.warnings, model.warnings)
    if as_json:
        print_json(result.to_dict())
    else:
        print_table(result_table(result))


def _request(media: list[str], task: str, typed: list[str], listed: Path | None, whole: Path | None) -> Request:
    """Built before the model loads, so that a slip costs no wait."""
    if whole is not None:
        if media or task or typed or listed:
            raise InputError("--request holds the whole request, so leave out the media, the task and the questions.")
        return read_request_file(whole)
    return compose(media_items(media), task, gather_questions(typed, listed))
