"""`jevlens open`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from .serve import run_server, with_server_options


@with_server_options
def open_page(
    given: dict[str, Any],
    path: Annotated[Path, typer.Argument(metavar="TABLE_OR_FOLDER", help="A batch's .csv or .jsonl, or a folder.")],
) -> None:
    """Serve the page on a table or a folder, to search and label it. Its files are read where they lie."""
    run_server(given, path)
