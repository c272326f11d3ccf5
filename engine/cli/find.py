"""`jevlens find`"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ..jobs.findings import Match
from ..media.opening import other_format
from ..media.sources import head_of_source, is_media
from ..model import Model
from ..protocol import InputError, joined, quote
from ..protocol.files import JSON_LINES
from ..protocol.views import split_page
from .flag_order import ORDER, naming_the_flags, wanted_in
from .options import AsJson, Task, with_model
from .output import print_json
from .patterns import expanded


@with_model
def find(
    model: Model,
    results: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Folders, pictures and PDFs; or a batch's .csv or .jsonl.")
    ],
    question: Annotated[
        list[str] | None, Option("--question", "-q", help="Repeatable: a statement or question that must hold.")
    ] = None,
    unwanted: Annotated[list[str] | None, Option("--not", help="Repeatable: one that must not.")] = None,
    above: Annotated[
        list[float] | None,
        Option(metavar="P", help="For the question before it: P(yes), or a score, is above this. Default: 0.5."),
    ] = None,
    below: Annotated[list[float] | None, Option(metavar="P", help="It is below this.")] = None,
    option: Annotated[list[str] | None, Option("--is", metavar="OPTION", help="This is the answer.")] = None,
    task: Task = "",
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Stop at N matches.")] = None,
    asks_all: Annotated[bool, Option("--all", help="Ask the model about every picture.")] = False,
    takes_unsure: Annotated[bool, Option("--unsure", help="Count the unsure pictures as matches.")] = False,
    index_model: Annotated[
        str | None, Option(envvar="JEVLENS_INDEX_MODEL", help="A Hub id or a folder. Default: SigLIP 2 base.")
    ] = None,
    copy_to: Annotated[Path | None, Option(metavar="DIR", help="Copy the matches there.")] = None,
    link_to: Annotated[Path | None, Option(metavar="DIR", help="Put links to the matches there.")] = None,
    xmp: Annotated[str | None, Option(metavar="TAG", help="Add this keyword to each match's sidecar.")] = None,
    pdf: Annotated[Path | None, Option(metavar="FILE", help="Gather the matching pages into one PDF.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="A gallery of the matches, in one HTML file.")] = None,
    as_json: AsJson = False,
    null: Annotated[bool, Option("-0", "--null", help="End each name with a NUL, for xargs -0.")] = False,
    *,
    context: typer.Context,
) -> None:
    """Print the pictures and pages that match, best first. On a batch's table it loads no model."""
    from .find_outputs import Outputs
    from .find_search import search_files, search_table

    flags = {"question": question, "unwanted": unwanted, "above": above, "below": below, "option": option}
    wanted = wanted_in(context.meta[ORDER], flags)
    outputs = Outputs(copy_to, link_to, xmp, pdf, report)
    results = outputs.without_own(expanded(results))
    outputs.check(results)
    with naming_the_flags():
        if _is_a_table(results):
            found, last_words, is_stopped = search_table(Path(results[0]), wanted, limit)
        else:
            options = {"task": task, "limit": limit, "asks_all": asks_all, "index_model": index_model}
            options["takes_unsure"] = takes_unsure
            found, last_words, is_stopped = search_files(model, results, outputs.leaving_out(results), wanted, options)
    if as_json:
        matches, unsure = ([_as_json(match) for match in some] for some in (found.matches, found.unsure))
        print_json({"matches": matches, "unsure": unsure, "files": found.files, "asked": found.asked})
    else:
        _print_names([match.file for match in found.matches], b"\0" if null else os.linesep.encode())
    try:
        failures = [] if is_stopped else outputs.write(found, wanted)
    except KeyboardInterrupt:
        print("Stopped before all was copied or written. Run this again to finish.", file=sys.stderr)
        raise
    for line in last_words:
        print(line, file=sys.stderr)
    if is_stopped:
        raise KeyboardInterrupt
    if failures:
        none_is_there = not any(os.path.lexists(match.picture.path) for match in found.matches)
        advice = "If the pictures have moved, run this in their folder." if none_is_there else ""
        raise InputError(joined([*failures, advice]))


def _is_a_table(given: Sequence[str]) -> bool:
    tables = [name for name in given if name.lower().endswith((".csv", *JSON_LINES)) and not Path(name).is_dir()]
    if tables and len(given) > 1:
        raise InputError("A table is searched on its own, so give {name} alone.", quote(tables[0]))
    path = Path(split_page(given[0])[0])
    if tables or len(given) > 1 or not path.is_file():
        return bool(tables)
    return not (is_media(path) or other_format(head_of_source(path, quote(path, 200))))


def _as_json(match: Match) -> dict[str, Any]:
    row = {"file": match.file.encode(errors="backslashreplace").decode(), "p": match.p}
    return row | ({"each": match.each} if len(match.each) > 1 else {})


def _print_names(names: Sequence[str], ending: bytes) -> None:
    """Print the names as bytes, since a name need not be UTF-8, and Windows would change a line break in it."""
    for name in names:
        sys.stdout.buffer.write(os.fsencode(f"./{name}" if name.startswith("-") else name) + ending)
    sys.stdout.buffer.flush()
