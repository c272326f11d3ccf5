"""`jevlens label`"""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ..protocol import Asked, View
from .options import RegionText, Task, gather_questions
from .output import print_warnings
from .patterns import expanded

NO_SUCH_LABEL = (
    "There was no such label. One counts only for its wording, task and region. "
    "If you labelled a near copy, take it back on that copy."
)


def label(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Pictures, folders, or pages as report.pdf#page=2.")
    ],
    answer: Annotated[
        str, typer.Option("--as", metavar="ANSWER", help='yes, no or an option. "" takes the label back.')
    ],
    question: Annotated[
        list[str] | None, typer.Option("--question", "-q", help="As it is asked. A watch's picture brings its own.")
    ] = None,
    task: Task = "",
    region: RegionText = None,
) -> None:
    """Say what is true of pictures, for every later search and for a running watch. It loads no model."""
    from ..jobs.inputs import Inputs
    from ..jobs.label import label
    from ..store.files import FileIndex
    from ..upgrades.folders import open_user_store

    asked = Asked(task.strip(), gather_questions(question, None), view=View.of(region))
    with closing(open_user_store()) as store:
        inputs = Inputs.gather(FileIndex(store, Path.cwd().resolve()), expanded(files))
        count = label(store, inputs, asked, answer.strip() or None)
    if not count:
        print_warnings([NO_SUCH_LABEL])
    done = "Pictures labelled" if answer.strip() else "Pictures whose label was taken back"
    print(f"{done}: {count:,}. Your labels are kept in {store.work.path}", file=sys.stderr)
