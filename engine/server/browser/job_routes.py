"""Starting, watching, stopping and deleting a browser's jobs."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from ...protocol import InputError, quote
from ...render.words import one_of_each
from ...store import labels
from .calls import CurrentBrowser, PageRoute
from .jobs.base import RowQuery
from .jobs.runner import Runner
from .jobs.search_exports import Export, export
from .jobs.spec import JobSpec, Kind
from .sending import Download

router = APIRouter(route_class=PageRoute)


async def _runner(call: Request) -> Runner:
    return call.app.state.runner


Running = Annotated[Runner, Depends(_runner)]


@router.post("/jobs")
def run(browser: CurrentBrowser, runner: Running, spec: JobSpec) -> dict[str, Any]:
    return {"id": runner.run(browser, spec)}


@router.post("/search")
def search(
    browser: CurrentBrowser,
    runner: Running,
    statement: Annotated[str, Body()],
    asks_all: Annotated[bool, Body()] = False,
    is_bare: Annotated[bool, Body()] = False,
) -> dict[str, Any]:
    return {"id": runner.search(browser, statement, asks_all, is_bare)}


@router.post("/search/labels/{row}")
def label_in_search(
    browser: CurrentBrowser,
    runner: Running,
    row: int,
    digest: Annotated[str, Body()],
    holds: Annotated[bool | None, Body()] = None,
) -> dict[str, Any]:
    runner.search_job().say(row, digest, holds)
    return {}


@router.post("/search/export")
def export_matches(
    browser: CurrentBrowser, runner: Running, kind: Annotated[Export, Body()], name: Annotated[str, Body()]
) -> dict[str, Any]:
    job = runner.search_job()
    if runner.summary(browser.own, job.id).state == "running":
        raise InputError("The search is still running. Wait for it, or stop it.")
    data_folder = browser.service.options.data_folder
    said, tally = export(kind, name, job.found(), job.statement, job.opened.homes(), data_folder)
    return {"html": browser.render("search.exported", said, tally.taken_back, one_of_each(tally.warnings))}


@router.get("/jobs")
def listed(browser: CurrentBrowser, runner: Running, kind: Kind, shown: str = "") -> dict[str, Any]:
    """Return a tab's jobs, the latest first. That one is on show, unless `shown` names another.

    The page polls this while a job is unfinished, which keeps its ZeroGPU token new."""
    runner.renew_token(browser)
    opened = runner.opened if kind == "batch" else None
    if opened:
        opened.sync()
    summaries = runner.listed(browser.own, kind)
    on_show = next((job for job in summaries if job.id == shown), summaries[0] if summaries else None)
    main = next((job for job in summaries if opened and job.id == opened.id), on_show)  # a search has its own status
    work = browser.storage.count_labels(browser.own) if kind == "batch" and not opened else (0, 0)
    return {
        "jobs": [{"id": job.id, "done": job.done, "state": job.state, "started": job.started} for job in summaries],
        "status": browser.render("jobs.status", main, opened and opened.trouble) if main else "",
        "searching": browser.render("search.status", on_show) if main is not on_show else "",
        "html": "" if opened else browser.render("jobs.listed", summaries, on_show, *work),
    }


@router.get("/jobs/{job_id}")
def view(browser: CurrentBrowser, runner: Running, job_id: str, query: Annotated[RowQuery, Query()]) -> dict[str, Any]:
    job = runner.job(browser.own, job_id)
    summary = runner.summary(browser.own, job_id)
    has_ended = summary.state != "running"
    drawn = job.draw(browser.language, query, has_ended)
    html = browser.render("jobs.view", summary, drawn.file_names if has_ended else [], _as_address(query))
    html += browser.render("ask.mendings", job.typed_doubts(summary.spec)) + drawn.results
    return {"spec": summary.spec, "html": html, "tools": drawn.tools}


@router.get("/jobs/{job_id}/files/{name}")
def download(
    browser: CurrentBrowser, runner: Running, job_id: str, name: str, query: Annotated[RowQuery, Query()]
) -> Response:
    content = runner.job(browser.own, job_id).file(name, browser.language, query)
    if content is None:
        raise InputError("There is no file {path}.", quote(name))
    return Download([content] if isinstance(content, bytes) else content)


@router.get("/jobs/{job_id}/frame")
def frame(browser: CurrentBrowser, runner: Running, job_id: str, second: float = 0, step: int = 0) -> dict[str, Any]:
    return {"html": runner.job(browser.own, job_id).frame(second, step, browser.language)}


@router.post("/jobs/{job_id}/resume")
def resume(browser: CurrentBrowser, runner: Running, job_id: str) -> dict[str, Any]:
    return {"id": runner.run(browser, runner.summary(browser.own, job_id).spec)}


@router.post("/jobs/{job_id}/cancel")
def cancel(browser: CurrentBrowser, runner: Running, job_id: str) -> dict[str, Any]:
    runner.cancel(browser.own, job_id)
    return {}


@router.post("/jobs/{job_id}/delete")
def delete(
    browser: CurrentBrowser, runner: Running, job_id: str, in_use: Annotated[list[str], Body()]
) -> dict[str, Any]:
    """Delete a job and its uploads, except those that the page still shows."""
    runner.delete(browser.own, job_id, in_use)
    return {}


@router.post("/labels/delete")
def delete_labels(browser: CurrentBrowser) -> dict[str, Any]:
    if browser.storage.has_store(browser.own):
        labels.delete_work(browser.storage.store(browser.own).work)
    return {}


def _as_address(query: RowQuery) -> str:
    """Return what chooses a table's matches, for the address of their download."""
    chosen = query.model_dump(include={"question", "name", "test", "bound"}, exclude_defaults=True)
    return f"?{urlencode(chosen)}" if chosen else ""
