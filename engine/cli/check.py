"""`jevlens check`"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..jobs.check import Checked, check_items, check_unlike
from ..media.folders import media_in
from ..media.reading import check_readable, preview
from ..model import Model
from ..protocol import Asked, Failure, InputError, MediaItem, Question, Result, View, attempt, quote
from ..protocol.checks import Statements
from ..protocol.views import split_page, with_page
from ..render.checks import FileCheck, checks_json, failures_first, junit_xml, narrow_passes, tally
from ..render.html import data_uri, render
from ..render.language import ENGLISH
from ..render.table import plain
from ..render.words import one_of_each
from .destinations import CHECKS_REPORT, JUNIT, check_outputs, write_text
from .flag_order import TYPED, check_one_each
from .options import AsJson, NoTiles, PagesText, RegionText, Task, gather_media, with_model
from .output import print_json, print_warnings
from .patterns import expanded

WRONG, UNSURE = 3, 4
PICTURE_SIDE = 1400

NamedFile = tuple[str, MediaItem]


@with_model
def check(
    model: Model,
    media: Annotated[list[str], typer.Argument(help="Files or folders, checked one by one. - is standard input.")],
    yes: Annotated[list[str] | None, typer.Option(metavar="STATEMENT", help="Repeatable: it must be true.")] = None,
    no: Annotated[list[str] | None, typer.Option(metavar="STATEMENT", help="Repeatable: it must be false.")] = None,
    task: Task = "",
    least: Annotated[float, typer.Option("--min", metavar="P", help="How sure the model must be: 0.5 to 1.")] = 0.8,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="PICTURE", help="Repeatable: the check must not pass on this one.")
    ] = None,
    region: RegionText = None,
    no_tiles: NoTiles = False,
    pages: PagesText = None,
    as_json: AsJson = False,
    junit: Annotated[Path | None, typer.Option(help="An XML file with a test for each statement and file.")] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML file with the pictures, failures first.")] = None,
    *,
    context: typer.Context,
) -> None:
    """Check statements about pictures. Exits with 0 if all hold, 3 if one is wrong, else 4 if one is unsure."""
    if len(media) > 1:
        check_one_each("--unlike", context.meta[TYPED])
    statements = Statements.of(yes, no, least)
    asked = Asked(task, statements.questions, view=View.of(region, tiles=not no_tiles))
    asked.check()
    files = _files(media, asked.view, pages)
    others = [replace(item, name=quote(name, 200)) for name, item in _files(unlike or [], asked.view, None)]
    check_outputs([(junit, JUNIT), (report, CHECKS_REPORT)], list(map(Path, [*dict(files), *(unlike or ())])))
    for item in others:
        check_readable(asked.about(item))
    model.load(asked.about(item) for _, item in files)
    checks, outcomes = [], []

    def ask(items: Sequence[MediaItem], questions: Mapping[str, Question]) -> Result:
        return model.decide(replace(asked, questions=questions).about(*items))

    on_others = check_unlike(ask, others, statements)
    for name, item in files:
        outcome = attempt(partial(check_items, ask, [item], statements))
        outcomes.append(outcome if isinstance(outcome, Exception) else outcome.despite(on_others))
        checks.append(_checked(name, item, outcomes[-1], with_picture=bool(report)))
        if not as_json:
            print(*map(plain, checks[-1].lines()), sep="\n", flush=True)
    print_warnings(one_of_each(warning for one in checks for warning in one.warnings), model.warnings)
    answered_by = next((outcome.result.model for outcome in outcomes if isinstance(outcome, Checked)), "")
    if as_json:
        print_json(checks_json(checks, statements, answered_by))
    else:
        print(*map(plain, narrow_passes(checks, statements)), tally(checks), sep="\n")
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


def _files(given: list[str], view: View, pages: str | None) -> list[NamedFile]:
    names = []
    for name in expanded(given):
        found = list(map(str, media_in(name))) if Path(name).is_dir() else [name]
        if not found:
            raise InputError("There are no pictures or videos in {folder}.", quote(name, 200))
        names += found
    return [
        (with_page(split_page(name)[0], item.view.page), item)
        for name in dict.fromkeys(names)
        for item in gather_media([name], view, pages)
    ]


def _checked(name: str, item: MediaItem, outcome: Checked | Failure, with_picture: bool) -> FileCheck:
    picture, shown = None, outcome.items[0] if isinstance(outcome, Checked) else item
    if with_picture:
        with suppress(InputError):
            picture = data_uri(preview(shown, PICTURE_SIDE).picture, PICTURE_SIDE)
    if isinstance(outcome, Exception):
        return FileCheck(name, error=outcome, picture=picture)
    seconds = outcome.result.jevlens.timing.total_s
    return FileCheck(name, outcome.judged, outcome.warnings, None, seconds, picture, outcome.doubt)
