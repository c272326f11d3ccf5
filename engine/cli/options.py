"""The options that commands share."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..client import Client
from ..protocol.compose import read_questions
from ..protocol.documents import read_question_file
from ..protocol.errors import InputError
from ..protocol.questions import Question
from ..runtime.settings import Settings

if TYPE_CHECKING:
    from ..runtime.engine import Engine

SERVER_OPTIONS = {
    "server": "Use the running `jevlens serve` at this address, and load no model.",
    "api_key": "That server's key.",
}
MODEL_OPTIONS = {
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
    clash = from_file.keys() & more.keys()
    if clash:
        raise InputError(
            "The question file already has a question named {clash}, the name that a -q would get.", clash=min(clash)
        )
    return from_file | more


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a `Settings`, with an option and a JEVLENS_* variable for each field."""
    return _with_options(command, MODEL_OPTIONS, lambda context, given: Settings(**given))


def with_model(command: Callable[..., None]) -> Callable[..., None]:
    """The same, but the first parameter is a `Client` if a server is named."""
    return _with_options(command, SERVER_OPTIONS | MODEL_OPTIONS, _settings_or_client)


def open_model(source: Settings | Client) -> "Engine | Client":
    if isinstance(source, Client):
        return source
    from ..runtime.engine import Engine

    return Engine.from_settings(source)


def _settings_or_client(context: Any, given: dict[str, Any]) -> Settings | Client:
    """Only flags are refused. A variable such as JEVLENS_MODEL may well be meant for the server."""
    typed = [name for name in context.params if context.get_parameter_source(name).name == "COMMANDLINE"]
    server, key = given.pop("server"), given.pop("api_key")
    if not server:
        if "api_key" in typed:
            raise InputError("--api-key goes with --server.")
        return Settings(**given)
    for name in typed:
        if name in (*MODEL_OPTIONS, "show_prompt", "ray", "workers"):
            raise InputError(
                "--{flag} is only for a local model, and a server has its own. "
                "Leave out either that, or --server and JEVLENS_SERVER.",
                flag=name.replace("_", "-"),
            )
    return Client(server, key)


def _with_options(command: Callable[..., None], helps: Mapping[str, str], first: Any) -> Callable[..., None]:
    known = inspect.signature(Settings).parameters
    parameters = list(inspect.signature(command).parameters.values())[1:]
    parameters.append(Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context))
    for name, text in helps.items():
        kind, default = (known[name].annotation, known[name].default) if name in known else (str | None, None)
        option = Annotated[kind, typer.Option(envvar=f"JEVLENS_{name.upper()}", help=text)]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=option))

    @wraps(command)
    def with_options(context: typer.Context, **options: Any) -> None:
        command(first(context, {name: options.pop(name) for name in helps}), **options)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
