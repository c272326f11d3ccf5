"""The options that every command takes."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any

import typer

from ..core.settings import Settings

HELP = {
    "model": "A Hub id or a folder; auto is the OneJev that fits.",
    "device": "auto, cpu, mps, cuda or cuda:N; cuda:0,cuda:1 spreads the layers.",
    "dtype": "auto, float32, bfloat16 or float16.",
    "max_image_tokens": "Larger pictures are scaled down. The default suits the device.",
    "weights": "full, or int8 to halve the decoder's memory. int8 shifts the answers.",
    "calibration": "A calibration.json to use in place of the one beside the weights.",
}

Debias = Annotated[
    int,
    typer.Option(envvar="JEVLENS_DEBIAS", min=1, help="Average over this many rotations of each question's options."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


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
