"""`jevlens find`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer


def find(
    results: Annotated[Path, typer.Argument(help="A batch's .csv or .jsonl.")],
    question: Annotated[
        str, typer.Option("--question", "-q", help="One of its questions, with or without the options.")
    ],
    above: Annotated[
        float | None, typer.Option(metavar="P", help="P(yes), or a score, is above this. Default: 0.5.")
    ] = None,
    below: Annotated[float | None, typer.Option(metavar="P", help="It is below this.")] = None,
    option: Annotated[str | None, typer.Option("--is", metavar="OPTION", help="This is the answer.")] = None,
    null: Annotated[bool, typer.Option("-0", "--null", help="End each name with a NUL, for xargs -0.")] = False,
) -> None:
    """Print the files of a batch that match, best first. It loads no model."""
    from ..jobs import finding

    files = finding.find(results, question, above, below, option)
    ending = b"\0" if null else os.linesep.encode()
    for file in files:  # as bytes, since a name need not be UTF-8, and Windows would change a line break in it
        sys.stdout.buffer.write(os.fsencode(f"./{file}" if file.startswith("-") else file) + ending)
    sys.stdout.buffer.flush()
