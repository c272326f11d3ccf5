"""A batch's rows a page at a time, labelling its pictures, and teaching from those labels."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request, Response

from ...jobs.batch.batch import Entry
from ...jobs.batch.job import BatchJob
from ...jobs.batch.table import JOB as TABLE
from ...jobs.batch.view import FEWEST_SAMPLED, PAGE_ROWS, BatchView, Search
from ...jobs.search.job import SearchJob
from ...jobs.sheets.cells import option_names
from ...media.reading import preview
from ...protocol import InputError, Message, as_entry, message_of
from ...render.html import data_uri
from ...render.words import one_of_each
from ..admission import Ticket
from ..service import VisitorsModel
from .browser import Browser
from .calls import CurrentBrowser, PageRoute
from .runner import NO_JOB, Runner

LARGE_SIDE, GALLERY_SIDE, THUMBNAIL_SIDE = 1200, 360, 96
MARK_BYTES = 1024
NEWER_LABELS = Message("Nothing was saved, since this picture was labelled elsewhere meanwhile. Here are those labels.")

router = APIRouter(route_class=PageRoute)


def _batch_job(call: Request, browser: CurrentBrowser, job_id: str) -> BatchJob:
    runner: Runner = call.app.state.runner
    job = runner.job(browser.own, job_id)
    if not isinstance(job, BatchJob):
        raise InputError(NO_JOB)
    return job


CurrentBatch = Annotated[BatchJob, Depends(_batch_job)]


def batch_html(browser: Browser, job: BatchJob, search: Search) -> tuple[str, str, list[str]]:
    """The results, the controls above them, and the names of its files."""
    with job.current() as view:
        counts, titles = view.counts(), _titles(view)
        if not counts["shown"]:
            return "", "", []
        question = view.batch.spec.questions.get(search.question)
        if question and question.type == "choice" and not search.test.isdecimal():
            search.test = "0"
        html = browser.render("batch.failures", view.failures(3), counts["failed"]) + _scores(browser, job, view)
        try:
            entries, start, count = view.page(search)
            html += (
                browser.render("batch.matching", count, counts["shown"], bool(question))
                if question or search.name
                else ""
            )
        except InputError as error:  # shown in place, so that the controls stay
            entries, start, count = view.page(search.model_copy(update={"question": ""}))
            html += browser.render("batch.refused", error)
        html += browser.render("batch.gallery" if search.gallery else "batch.table", job.id, entries, titles, search)
        html += browser.render("batch.pages", start, len(entries), count, PAGE_ROWS)
        warnings = [
            warning for entry in entries for warning in [*view.batch.warnings(entry), entry.row.note] if warning
        ]
        html += browser.render("result.warnings", one_of_each(warnings))
        return html, _tools(browser, job, view, search), job.file_names()


def search_html(browser: Browser, job: SearchJob, search: Search, has_ended: bool) -> tuple[str, str, list[str]]:
    """The same for a search's matches, which are always a gallery in the search's own order."""
    with job.current() as view:
        entries, start, count = view.page(Search(start=search.start))
        summary, doubts = job.remarks()
        html = browser.render("search.remarks", job.statement, summary, doubts, has_ended and job.has_unseen)
        html += _scores(browser, job, view)
        if entries:
            html += browser.render("batch.gallery", job.id, entries, _titles(view), search)
        html += browser.render("batch.pages", start, len(entries), count, PAGE_ROWS)
        return html, _tools(browser, job, view, search), job.file_names() if entries else []


@router.get("/jobs/{job_id}/labelling")
def offered(browser: CurrentBrowser, job: CurrentBatch, row: int | None = None) -> dict[str, Any]:
    with job.current() as view:
        return _offer(browser, job, view, None if row is None else view.entry(row))


@router.post("/jobs/{job_id}/marks/{row}")
def mark(
    browser: CurrentBrowser,
    job: CurrentBatch,
    row: int,
    digest: Annotated[str, Body()],
    labels: dict[str, int],
    seen: dict[str, int],
    search: Search,
) -> dict[str, Any]:
    """`labels` has an option's number for each question, about the picture with this digest."""
    if job.store.path and job.store.path.is_relative_to(browser.own.root):
        browser.storage.reserve(browser.own, MARK_BYTES)
    with job.current() as view:
        is_marked = view.mark(row, digest, labels, seen)
        job.note_change()
        offer = _offer(browser, job, view) if is_marked else _offer(browser, job, view, view.entry(row), NEWER_LABELS)
        changes = _changes(browser, job, view, view.with_copies(view.entry(row)), search)
        return offer | changes | {"wasRefused": not is_marked}


@router.post("/jobs/{job_id}/undo/{row}")
def undo(
    browser: CurrentBrowser, job: CurrentBatch, row: int, action: Annotated[int, Body()], search: Search
) -> dict[str, Any]:
    with job.current() as view:
        before = view.entry(row)
        view.undo(row, action)
        job.note_change()
        undone = view.entry(row)
        offer = _offer(browser, job, view, undone if undone.is_checked else before)
        return offer | _changes(browser, job, view, view.with_copies(undone), search)


@router.post("/jobs/{job_id}/teach")
def learn(browser: CurrentBrowser, job: CurrentBatch) -> dict[str, Any]:
    job.teach(VisitorsModel(browser.service, Ticket(browser.own.visitor)), browser.service.engine.identity())
    return {}


@router.get("/jobs/{job_id}/pictures/{row}/{digest}")
def picture(job: CurrentBatch, row: int, digest: str, small: bool = False) -> Response:
    """Its address names its content, so the browser may keep it."""
    with job.current() as view:
        found, side = view.entry(row).row, THUMBNAIL_SIDE if small else GALLERY_SIDE
    if found.digest != digest:
        raise InputError(NO_JOB)
    jpeg = base64.b64decode(data_uri(preview(job.item(found), side).picture, side).partition(",")[2])
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _titles(view: BatchView) -> dict[str, str]:
    return {column.name: as_entry(column.question.instructions) or column.name for column in view.batch.columns}


def _tools(browser: Browser, job: BatchJob, view: BatchView, search: Search) -> str:
    if isinstance(job, SearchJob):
        return browser.render("search.tools", view.counts(), TABLE)
    question, has_labels = view.batch.spec.questions.get(search.question), view.counts()["labelled"] > 0
    options = option_names(question) if question else []
    return browser.render("batch.tools", search, _titles(view), question, options, has_labels)


def _scores(browser: Browser, job: BatchJob, view: BatchView) -> str:
    if isinstance(job, SearchJob):
        return browser.render("search.labels", view.counts()["labelled"], job.verdicts().values())
    facts = view.counts(), _titles(view), view.scores(), job.verdicts(), view.is_sample_behind(), FEWEST_SAMPLED
    return browser.render("batch.scores", *facts)


def _changes(
    browser: Browser, job: BatchJob, view: BatchView, entries: Sequence[Entry], search: Search
) -> dict[str, Any]:
    """The parts of the results that a mark changes, each of which has a `data-piece` to be found by."""
    macro, titles = "batch.figure" if search.gallery or isinstance(job, SearchJob) else "batch.row", _titles(view)
    pieces = [_scores(browser, job, view), *(browser.render(macro, job.id, entry, titles, search) for entry in entries)]
    return {"pieces": pieces, "tools": _tools(browser, job, view, search)}


def _offer(
    browser: Browser, job: BatchJob, view: BatchView, entry: Entry | None = None, remark: str = ""
) -> dict[str, Any]:
    entry, counts, last = entry or view.next_to_label(), view.counts(), view.last_mark()
    shown = problem = None
    try:
        shown = entry and data_uri(preview(job.item(entry.row), LARGE_SIDE).picture, LARGE_SIDE)
    except InputError as error:  # nothing is labelled unseen
        problem = message_of(error)
        view.pass_over(entry)
    labels = entry and {name: entry.labels.get(name, answer).option for name, answer in entry.answers.items()}
    return {
        "row": entry and entry.row.id,
        "digest": entry and entry.row.digest,
        "labels": None if problem else labels,
        "seen": entry and {name: label.option for name, label in entry.labels.items()},
        "last": last and {"action": last[0], "row": last[1]},
        "html": browser.render(
            "batch.labelling", entry, shown, problem or remark, counts, last is not None, isinstance(job, SearchJob)
        ),
    }
