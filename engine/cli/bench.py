"""`jevlens bench`"""

import re
from typing import Annotated

import typer

from ..protocol import InputError, limits, quote
from ..render.benchmark import benchmark_table
from ..runtime.settings import DTYPES, Settings
from ..runtime.startup import check_files
from ..runtime.tuning import import_torch
from .options import AsJson, with_settings
from .output import print_json, print_table

BASELINES = ("upstream", "transformers", *DTYPES)


@with_settings
def bench(
    settings: Settings,
    rounds: Annotated[int, typer.Option(min=1, help="How often each side runs.")] = 3,
    baselines: Annotated[
        str | None,
        typer.Option(
            help="With commas: upstream, transformers, or a dtype for JevLens itself in that dtype; or none. "
            "Default: the first two and, on a CPU that has bfloat16, the dtype that is not in use."
        ),
    ] = None,
    questions: Annotated[int, typer.Option(min=1, max=limits.QUESTIONS - 1, help="How many questions.")] = 13,
    size: Annotated[str, typer.Option(help="The picture's width and height.")] = "1280x720",
    as_json: AsJson = False,
) -> None:
    """Measure speed and memory, beside upstream and transformers, or beside llama.cpp asked question by question."""
    sides = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})", size)
    if not sides:
        raise InputError("--size looks like 1280x720, not {size}.", quote(size))
    if settings.adapter:
        raise InputError("bench measures a plain checkpoint. An adapter is merged as it loads, and then costs no time.")
    names = None if baselines is None else _names(baselines)
    check_files(settings)
    import_torch()
    picture = int(sides[1]), int(sides[2])
    if settings.on_llama:
        from ..diagnostics.bench.llama import race_llama

        report = race_llama(settings, picture, questions, rounds, alone=names == [])
    else:
        from ..diagnostics.bench.race import race

        report = race(settings, picture, questions, rounds, names)
    if as_json:
        print_json(report)
    else:
        print_table(benchmark_table(report))


def _names(baselines: str) -> list[str]:
    names = [] if baselines == "none" else baselines.replace(" ", "").split(",")
    unknown = set(names) - set(BASELINES)
    if unknown:
        raise InputError(
            "There is no baseline {unknown}. Choose from: {baselines}, none.", quote(min(unknown)), ", ".join(BASELINES)
        )
    return names
