"""Labelling a table's pictures, and teaching from those labels."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request, Response

from ...media.reading import preview
from ...protocol import InputError, Message, message_of
from ...render.html import data_uri
from ...sheets.rows import Entry
from ..admission import Ticket
from ..service import VisitorModel
from .browser import Browser
from .calls import CurrentBrowser, PageRoute
from .jobs.base import NO_JOB, RowQuery
from .jobs.runner import Runner
from .jobs.table import TableJob
from .jobs.table_view import TableView

LARGE_SIDE, GALLERY_SIDE, THUMBNAIL_SIDE = 1200, 360, 96
MARK_BYTES = 1024
NEWER_LABELS = Message("Nothing was saved, since this picture was labelled elsewhere meanwhile. Here are those labels.")

router = APIRouter(route_class=PageRoute)


def _table_job(call: Request, browser: CurrentBrowser, job_id: str) -> TableJob:
    runner: Runner = call.app.state.runner
    return runner.table(browser.own, job_id)


CurrentTable = Annotated[TableJob, Depends(_table_job)]


@router.get("/jobs/{job_id}/labelling")
def offered(browser: CurrentBrowser, job: CurrentTable, row: int | None = None) -> dict[str, Any]:
    with job.current() as view:
        return _offer(browser, job, view, None if row is None else view.entry(row))


@router.post("/jobs/{job_id}/marks/{row}")
def mark(
    browser: CurrentBrowser,
    job: CurrentTable,
    row: int,
    digest: Annotated[str, Body()],
    labels: dict[str, int],
    seen: dict[str, int],
    search: RowQuery,
) -> dict[str, Any]:
    """Label a row. `labels` has an option's number for each question, about the picture with this digest."""
    if job.store.work.path and job.store.work.path.is_relative_to(browser.own.root):
        browser.storage.reserve(browser.own, MARK_BYTES)
    with job.current() as view:
        is_marked = view.mark(row, digest, labels, seen)
        job.note_change()
        offer = _offer(browser, job, view) if is_marked else _offer(browser, job, view, view.entry(row), NEWER_LABELS)
        changes = _changed_pieces(browser, job, view.with_copies(view.entry(row)), search)
        return offer | changes | {"wasRefused": not is_marked}


@router.post("/jobs/{job_id}/undo/{row}")
def undo(
    browser: CurrentBrowser, job: CurrentTable, row: int, action: Annotated[int, Body()], search: RowQuery
) -> dict[str, Any]:
    with job.current() as view:
        before = view.entry(row)
        view.undo(row, action)
        job.note_change()
        undone = view.entry(row)
        offer = _offer(browser, job, view, undone if undone.is_checked else before)
        return offer | _changed_pieces(browser, job, view.with_copies(undone), search)


@router.post("/jobs/{job_id}/teach")
def teach(browser: CurrentBrowser, job: CurrentTable) -> dict[str, Any]:
    job.teach(VisitorModel(browser.service, Ticket(browser.own.visitor), browser.payer))
    return {}


@router.get("/jobs/{job_id}/pictures/{row}/{digest}")
def picture(job: CurrentTable, row: int, digest: str, small: bool = False) -> Response:
    """Return a row's thumbnail. Its address names its content, so the browser may cache it."""
    with job.current() as view:
        found, side = view.entry(row).row, THUMBNAIL_SIDE if small else GALLERY_SIDE
    if found.digest != digest:
        raise InputError(NO_JOB)
    jpeg = base64.b64decode(data_uri(preview(job.open_picture(found), side).picture, side).partition(",")[2])
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _changed_pieces(browser: Browser, job: TableJob, entries: Sequence[Entry], query: RowQuery) -> dict[str, Any]:
    """Return the parts of the results that a mark changes. The script finds each by its `data-piece`."""
    pieces = [job.draw_scores(browser.language), *(job.draw_row(browser.language, entry, query) for entry in entries)]
    if not job.is_search:
        with suppress(InputError):  # the page already shows why its query is refused
            pieces.append(job.draw_warnings(browser.language, job.view.page(query)[0]))
    return {"isReranked": job.is_search, "pieces": pieces, "tools": job.draw_tools(browser.language, query)}


def _offer(
    browser: Browser, job: TableJob, view: TableView, entry: Entry | None = None, remark: str = ""
) -> dict[str, Any]:
    entry, counts, last = entry or job.next_to_label(), view.counts(), view.last_mark()
    shown = problem = None
    try:
        shown = entry and data_uri(preview(job.open_picture(entry.row), LARGE_SIDE).picture, LARGE_SIDE)
    except InputError as error:  # nothing is labelled unseen
        problem = message_of(error)
        view.pass_over(entry)
    labels = entry and entry.verdicts
    return {
        "row": entry and entry.row.id,
        "digest": entry and entry.row.digest,
        "labels": None if problem else labels,
        "seen": entry and {name: label.option for name, label in entry.labels.items()},
        "last": last and {"action": last[0], "row": last[1]},
        "html": browser.render(
            "batch.labelling", entry, shown, problem or remark, counts, last is not None, job.is_search
        ),
    }
