"""`jevlens bench`"""

import re
from typing import Annotated

import typer

from ..protocol import InputError, limits, quote
from ..render.benchmark import benchmark_table
from ..runtime.settings import Settings
from .options import AsJson, with_settings
from .output import print_json, print_table


@with_settings
def bench(
    settings: Settings,
    rounds: Annotated[int, typer.Option(min=1, help="How often each side runs.")] = 3,
    baselines: Annotated[
        str, typer.Option(help="upstream, transformers, both with a comma, or none.")
    ] = "upstream,transformers",
    questions: Annotated[int, typer.Option(min=1, max=limits.QUESTIONS - 1, help="How many questions.")] = 13,
    size: Annotated[str, typer.Option(help="The picture's width and height.")] = "1280x720",
    as_json: AsJson = False,
) -> None:
    """Measure speed and memory, beside upstream and transformers."""
    sides = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})", size)
    if not sides:
        raise InputError("--size looks like 1280x720, not {size}.", quote(size))
    if settings.on_llama or settings.adapter:
        raise InputError("bench measures torch on a plain checkpoint. `jevlens ask` prints the time of any other.")
    from ..jobs.bench.race import BASELINES, race

    names = [] if baselines == "none" else baselines.replace(" ", "").split(",")
    unknown = set(names) - set(BASELINES)
    if unknown:
        raise InputError(
            "There is no baseline {unknown}. Choose from: {baselines}, none.", quote(min(unknown)), ", ".join(BASELINES)
        )
    report = race(settings, (int(sides[1]), int(sides[2])), questions, rounds, names)
    if as_json:
        print_json(report)
    else:
        print_table(benchmark_table(report))
