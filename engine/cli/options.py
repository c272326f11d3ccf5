"""The options that commands share."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ..client.connection import Connection
from ..client.server_model import ServerModel
from ..media.reading import with_pages
from ..media.sources import media_item
from ..model import Model
from ..protocol import InputError, MediaItem, Message, Pages, Question, View, limits
from ..protocol.compose import read_questions
from ..protocol.documents import read_question_file
from ..runtime.lazy_model import LazyModel, load_quickly
from ..runtime.settings import Settings

SERVER_OPTIONS = {
    "server": Option(help="Use the System One server at this address, such as `jevlens serve`, and load no model."),
    "api_key": Option(help="That server's key."),
}
MODEL_OPTIONS = {
    "model": Option(help="A Hub id or a folder; auto is the OneJev that fits."),
    "device": Option(help="auto, cpu, mps, cuda or cuda:N; cuda:0,cuda:1 spreads the layers."),
    "dtype": Option(help="auto, float32, bfloat16 or float16."),
    "max_image_tokens": Option(
        min=1, help="The image budget: larger pictures are scaled down. The default suits the device."
    ),
    "batch_tokens": Option(
        min=1, help="How many tokens one pass may hold. The default suits the device and its free memory."
    ),
    "weights": Option(help="full, or int8 to halve the decoder's memory. int8 shifts the answers."),
    "calibration": Option(help="A calibration.json to use in place of the one beside the weights."),
    "lessons": Option(help="A file from `jevlens learn`, whose lessons correct the answers to their questions."),
    "adapter": Option(help="A PEFT LoRA to merge into the model: a Hub id or a folder."),
    "gguf": Option(help="Answer through llama.cpp with this file, or with owner/name[:Q8_0] from the Hub."),
    "mmproj": Option(help="The GGUF's vision projector. Default: the one beside it."),
    "llama_url": Option(help="Answer through the llama-server that runs at this address."),
    "llama_server": Option(help="The llama-server program for --gguf. Default: the one on the PATH."),
}

PIPED = Message("standard input")

BuildArgument = Callable[[Any, dict[str, Any]], Any]
Debias = Annotated[
    int,
    Option(envvar="JEVLENS_DEBIAS", min=1, help="Average over this many rotations of each question's options."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Task = Annotated[str, Option("--task", "-t", help="What you are checking.")]
TypedQuestions = Annotated[
    list[str] | None,
    Option("--question", "-q", help='Repeatable: "A statement", "Which? [a | b]" or "How? [low < high]".'),
]
RegionText = Annotated[
    str | None, Option("--region", metavar="X,Y,W,H", help="Only this part, in pixels of the upright picture or frame.")
]
PagesText = Annotated[str | None, Option("--pages", metavar="1,3-5|all", help="These pages of a PDF or a TIFF.")]
NoTiles = Annotated[bool, Option("--no-tiles", help="Scale a long picture down whole, and do not cut it into tiles.")]
LabelsRoot = Annotated[
    Path | None, Option("--media-root", help="Where the pictures' paths start. Default: beside the labels, or here.")
]
QuestionFile = Annotated[Path | None, Option(help="A file of questions: one to a line, JSON or YAML.")]


def gather_media(names: list[str], view: View, pages: str | None) -> list[MediaItem]:
    chosen = None if pages is None else Pages.parse(pages)
    if names.count("-") > 1:
        raise InputError("Standard input holds one file, so give - only once.")
    items = [media_item(_piped() if name == "-" else name, PIPED, view) for name in names]
    return [page for item in items for page in with_pages(item, chosen)]


def _piped() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(
            "- reads a file from standard input, which is a terminal. Pipe one in: cat shot.png | jevlens ..."
        )
    data = sys.stdin.buffer.read(limits.UPLOAD_BYTES + 1)
    limits.check_bytes(len(data), limits.UPLOAD_BYTES, PIPED)
    if not data:
        raise InputError("Standard input is empty. Did the command before the pipe fail?")
    return data


def gather_questions(typed: list[str] | None, listed: Path | None) -> dict[str, Question]:
    """Return the file's questions, and then those of -q, each of which may be several lines."""
    from_file = read_question_file(listed) if listed else {}
    more = read_questions("\n".join(typed or ()), start=len(from_file) + 1)
    clash = from_file.keys() & more.keys()
    if clash:
        raise InputError(
            "The question file already has a question named {clash}, the name that a -q would get.", min(clash)
        )
    return from_file | more


def with_options(
    options: Mapping[str, Any], build: BuildArgument, *classes: type, typed_only: Collection[str] = ()
) -> Callable[..., Any]:
    """Replace a command's first parameter with a flag and a JEVLENS_* variable for each of `options`.

    Their types and defaults are those that the classes take. `build` makes the parameter from their values.
    """
    known = {name: field for kind in classes for name, field in inspect.signature(kind).parameters.items()}
    added = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for name, option in options.items():
        option.envvar = None if name in typed_only else f"JEVLENS_{name.upper()}"
        annotation = Annotated[known[name].annotation, option]  # type: ignore[valid-type]
        added.append(Parameter(name, Parameter.KEYWORD_ONLY, default=known[name].default, annotation=annotation))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(context: typer.Context, **given: Any) -> None:
            first = build(context, {name: given.pop(name) for name in options})
            command(first, **given, **({"context": context} if "context" in own else {}))

        own = inspect.signature(command).parameters
        parameters = [*(one for one in list(own.values())[1:] if one.name != "context"), *added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def typed_flags(context: Any) -> list[str]:
    """Return the parameters that were given on the command line, and not by a variable."""
    return [name for name in context.params if context.get_parameter_source(name).name == "COMMANDLINE"]


def check_no_local_flags(context: Any, flags: Collection[str]) -> None:
    """Refuse a local model's flags beside --server. A variable such as JEVLENS_MODEL may be meant for that server."""
    for name in typed_flags(context):
        if name in flags:
            raise InputError(
                "--{flag} is only for a local model, and a server has its own. "
                'Leave it out, or give --server "" to use a local model.',
                name.replace("_", "-"),
            )


@dataclass
class ServerFlags:
    server: str | None = None
    api_key: str | None = None


def _model(context: Any, given: dict[str, Any]) -> Model:
    """Return the model that the flags name. Nothing is loaded or sent until the command needs it."""
    server = given.pop("server")
    key = given.pop("api_key")
    if server:
        check_no_local_flags(context, (*MODEL_OPTIONS, "show_prompt", "ray", "workers"))
        return ServerModel(Connection(server, key))
    if "api_key" in typed_flags(context):
        raise InputError("--api-key goes with --server.")
    if context.params.get("ray"):
        from ..cluster.ray_model import RayModel

        on_ray = partial(RayModel.start, context.params["ray"], context.params["workers"])
        return context.with_resource(closing(LazyModel(Settings(**given), on_ray)))
    if context.command.name == "learn":  # it starts from the plain model's answers
        given["lessons"] = None
    return LazyModel(Settings(**given), load_quickly)


with_settings = with_options(MODEL_OPTIONS, lambda context, given: Settings(**given), Settings)
with_model = with_options(SERVER_OPTIONS | MODEL_OPTIONS, _model, Settings, ServerFlags)
