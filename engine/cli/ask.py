"""`jevlens ask`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..core.settings import Settings
from ..media.sources import media_items
from ..render.table import result_table
from ..render.words import whole_prompts
from ..request.compose import compose
from ..request.errors import InputError
from ..request.files import read_request, read_text
from ..request.types import Request
from .options import AsJson, with_settings
from .output import print_json, print_table


@with_settings
def ask(
    settings: Settings,
    media: Annotated[list[str] | None, typer.Argument(help="Picture files.", show_default=False)] = None,
    task: Annotated[str, typer.Option("--task", "-t", help="What you are checking.")] = "",
    question: Annotated[
        list[str] | None,
        typer.Option("--question", "-q", help='Repeatable: "A statement", "Which? [a | b]" or "How? [low < high]".'),
    ] = None,
    questions: Annotated[Path | None, typer.Option(help="A file of questions, one to a line.")] = None,
    request: Annotated[Path | None, typer.Option(help="A file with a whole System One request.")] = None,
    as_json: AsJson = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Print the prompts and nothing else.")] = False,
) -> None:
    """Answer questions about no, one or several pictures."""
    asked = _request(media or [], task, question or [], questions, request)
    if show_prompt:
        from ..core.engine import prompt_text

        prompts = whole_prompts(prompt_text(asked, settings.model, settings.hardware()))
        print("\n".join(prompts), end="\n" if sys.stdout.isatty() else "")
        return
    engine = settings.load()
    result = engine.decide(asked)
    for warning in result.warnings:
        if warning not in engine.warnings:  # those were printed while loading
            print(f"Warning: {warning}", file=sys.stderr)
    if as_json:
        print_json(result.to_dict())
    else:
        print_table(result_table(result))


def _request(media: list[str], task: str, typed: list[str], listed: Path | None, whole: Path | None) -> Request:
    """Everything that can be refused without a model is refused here, before one is loaded."""
    if whole is None:
        lines = read_text(listed).splitlines() if listed else []
        request = compose(media_items(media), task, [*lines, *typed])
    elif media or task or typed or listed:
        raise InputError("--request holds the whole request, so leave out the pictures, the task and the questions.")
    else:
        request = read_request(whole)
    for item in request.media.values():
        if isinstance(item.source, Path) and not item.source.exists():
            raise InputError(f'There is no file "{item.source}".')
    return request
