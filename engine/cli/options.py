"""The options that commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..protocol.compose import read_questions
from ..protocol.documents import read_question_file
from ..protocol.errors import InputError
from ..protocol.types import Question
from ..runtime.settings import Settings

HELP = {
    "model": "A Hub id or a folder; auto is the OneJev that fits.",
    "device": "auto, cpu, mps, cuda or cuda:N; cuda:0,cuda:1 spreads the layers.",
    "dtype": "auto, float32, bfloat16 or float16.",
    "max_image_tokens": "Larger pictures are scaled down. The default suits the device.",
    "weights": "full, or int8 to halve the decoder's memory. int8 shifts the answers.",
    "calibration": "A calibration.json to use in place of the one beside the weights.",
    "adapter": "A PEFT LoRA to merge into the model: a Hub id or a folder.",
    "gguf": "Answer through llama.cpp with this file, or with owner/name[:Q8_0] from the Hub.",
    "mmproj": "The GGUF's vision projector. Default: the one beside it.",
    "llama_url": "Answer through the llama-server that runs at this address.",
    "llama_server": "The llama-server program for --gguf. Default: the one on the PATH.",
}

Debias = Annotated[
    int,
    typer.Option(envvar="JEVLENS_DEBIAS", min=1, help="Average over this many rotations of each question's options."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Task = Annotated[str, typer.Option("--task", "-t", help="What you are checking.")]
TypedQuestions = Annotated[
    list[str] | None,
    typer.Option("--question", "-q", help='Repeatable: "A statement", "Which? [a | b]" or "How? [low < high]".'),
]
QuestionFile = Annotated[Path | None, typer.Option(help="A file of questions: one to a line, JSON or YAML.")]


def gather_questions(typed: list[str] | None, listed: Path | None) -> dict[str, Question]:
    """Those of the file, and then those of -q, each of which may be several lines."""
    from_file = read_question_file(listed) if listed else {}
    more = read_questions("\n".join(typed or ()), start=len(from_file) + 1)
    if clash := from_file.keys() & more.keys():
        raise InputError(f"The question file already has a question named {min(clash)}, the name that a -q would get.")
    return from_file | more


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a `Settings`, with an option and a JEVLENS_* variable for each field."""
    shared = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[
                field.type, typer.Option(envvar=f"JEVLENS_{field.name.upper()}", help=HELP[field.name])
            ],
        )
        for field in fields(Settings)
    ]

    @wraps(command)
    def with_options(**options: Any) -> None:
        command(Settings(**{parameter.name: options.pop(parameter.name) for parameter in shared}), **options)

    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
