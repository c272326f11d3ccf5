"""`jevlens check`"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..client import Client
from ..jobs.asking import Asked, Failure, answer_each, attempt
from ..media.folders import media_in
from ..media.reading import check_readable, preview
from ..protocol import InputError, MediaItem, Result, View, quote
from ..protocol.checks import Statements
from ..protocol.views import split_page, with_page
from ..render.checks import FileCheck, checks_json, failures_first, junit_xml, tally
from ..render.html import data_uri, render
from ..render.language import ENGLISH
from ..render.table import plain
from ..render.words import one_of_each
from ..runtime.settings import Settings
from .destinations import CHECKS_REPORT, JUNIT, check_outputs, write_text
from .options import AsJson, NoTiles, PagesText, RegionText, Task, gather_media, open_model, with_model
from .output import print_json, print_warnings

WRONG, UNSURE = 3, 4
PICTURE_SIDE = 1400

NamedFile = tuple[str, MediaItem]


@with_model
def check(
    source: Settings | Client,
    media: Annotated[list[str], typer.Argument(help="Files or folders, checked one by one. - is standard input.")],
    yes: Annotated[list[str] | None, typer.Option(metavar="STATEMENT", help="Repeatable: it must be true.")] = None,
    no: Annotated[list[str] | None, typer.Option(metavar="STATEMENT", help="Repeatable: it must be false.")] = None,
    task: Task = "",
    least: Annotated[float, typer.Option("--min", metavar="P", help="How sure the model must be: 0.5 to 1.")] = 0.8,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    pages: PagesText = None,
    as_json: AsJson = False,
    junit: Annotated[Path | None, typer.Option(help="An XML file with a test for each statement and file.")] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML file with the pictures, failures first.")] = None,
) -> None:
    """Check statements about pictures. Exits with 0 if all hold, 3 if one is wrong, else 4 if one is unsure."""
    statements = Statements.of(yes, no, least)
    asked = Asked(task, statements.questions, view=View.of(region, tiles=not no_tiles))
    asked.check()
    files = _files(media, asked.view, pages)
    check_outputs([(junit, JUNIT), (report, CHECKS_REPORT)], [Path(name) for name, _ in files])
    if isinstance(source, Settings):
        _check_one_is_readable([asked.about(item) for _, item in files])
    model, checks, outcomes = open_model(source), [], []
    for (name, item), outcome in _answers(model, asked, files):
        outcomes.append(outcome)
        checks.append(_checked(name, outcome, statements, item if report else None))
        if not as_json:
            print(*map(plain, checks[-1].lines()), sep="\n", flush=True)
    print_warnings(one_of_each(warning for one in checks for warning in one.warnings), model.warnings)
    answered_by = next((outcome.model for outcome in outcomes if isinstance(outcome, Result)), "")
    if as_json:
        print_json(checks_json(checks, statements, answered_by))
    else:
        print(tally(checks))
    write_text(junit, junit_xml(checks, statements))
    if report:
        summary = f"{tally(checks)} · min={least:g} · {answered_by}"
        write_text(
            report, render("document.checks", ENGLISH, task.strip() or "JevLens", summary, failures_first(checks))
        )
    for one in checks:
        if one.error:
            raise one.error
    verdicts = {one.verdict for one in checks}
    if verdicts != {"holds"}:
        raise typer.Exit(WRONG if "wrong" in verdicts else UNSURE)


def _answers(model: Any, asked: Asked, files: list[NamedFile]) -> Iterator[tuple[NamedFile, Result | Failure]]:
    """Someone waits for a check, so on a server it takes its turn. A job would give way to everyone else."""
    if not isinstance(model, Client):
        return answer_each(model, ((file, partial(asked.about, file[1])) for file in files))

    def answer(item: MediaItem) -> Result:
        return model.decide(asked.about(item))

    return ((file, attempt(partial(answer, file[1]))) for file in files)


def _files(given: list[str], view: View, pages: str | None) -> list[NamedFile]:
    names = []
    for name in given:
        found = list(map(str, media_in(name))) if Path(name).is_dir() else [name]
        if not found:
            raise InputError("There are no pictures or videos in {folder}.", quote(name, 200))
        names += found
    return [
        (with_page(split_page(name)[0], item.view.page), item)
        for name in dict.fromkeys(names)
        for item in gather_media([name], view, pages)
    ]


def _check_one_is_readable(requests: list[Any]) -> None:
    """Or else the model would be loaded for nothing."""
    if all(attempt(partial(check_readable, request)) for request in requests):
        check_readable(requests[0])


def _checked(name: str, outcome: Result | Failure, statements: Statements, shown: MediaItem | None) -> FileCheck:
    picture = None
    if shown:
        with suppress(InputError):
            picture = data_uri(preview(shown, PICTURE_SIDE).picture, PICTURE_SIDE)
    if isinstance(outcome, Exception):
        return FileCheck(name, error=outcome, picture=picture)
    return FileCheck(name, statements.judge(outcome), outcome.warnings, None, outcome.jevlens.timing.total_s, picture)
