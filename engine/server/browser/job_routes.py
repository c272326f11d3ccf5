"""Starting, watching, stopping and deleting a browser's jobs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from ...jobs.batch.job import BatchJob
from ...jobs.batch.view import Search
from ...jobs.search.job import SearchJob
from ...jobs.spec import JobSpec, Kind
from ...jobs.timeline_job import TimelineJob
from ...protocol import InputError, quote
from ...store import labels
from .batch_routes import batch_html, search_html
from .calls import CurrentBrowser, PageRoute
from .form import doubts_in
from .runner import Runner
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
) -> dict[str, Any]:
    return {"id": runner.search(browser, statement, asks_all)}


@router.get("/jobs")
def listed(browser: CurrentBrowser, runner: Running, kind: Kind, shown: str = "") -> dict[str, Any]:
    """The latest is first, and is on show unless another is.

    The page asks again and again while one is unfinished, so its token is always new.
    """
    runner.heard_from(browser)
    opened = browser.service.opened if kind == "batch" else None
    if opened:
        opened.sync()
    jobs = runner.listed(browser.own, kind)
    on_show = next((job for job in jobs if job.id == shown), jobs[0] if jobs else None)
    shown_job: Any = opened and on_show and runner.job(browser.own, on_show.id)
    table = next(job for job in jobs if job is not on_show) if isinstance(shown_job, SearchJob) else None
    work = browser.storage.count_labels(browser.own) if kind == "batch" and not opened else (0, 0)
    return {
        "jobs": [{"id": job.id, "done": job.done, "state": job.state, "started": job.started} for job in jobs],
        "status": browser.render("jobs.status", table or on_show, opened and opened.trouble) if jobs else "",
        "searching": browser.render("search.status", on_show, shown_job.stage) if table else "",
        "html": "" if opened else browser.render("jobs.listed", jobs, on_show, *work),
    }


@router.get("/jobs/{job_id}")
def view(browser: CurrentBrowser, runner: Running, job_id: str, search: Annotated[Search, Query()]) -> dict[str, Any]:
    job, summary = runner.job(browser.own, job_id), runner.summary(browser.own, job_id)
    has_ended, tools = summary.state != "running", ""
    if isinstance(job, SearchJob):
        results, tools, names = search_html(browser, job, search, has_ended)
    elif isinstance(job, BatchJob):
        results, tools, names = batch_html(browser, job, search)
    else:
        results, names = job.view(has_ended, browser.language)
    html = browser.render("jobs.view", summary, names if has_ended else [])
    html += (
        browser.render("ask.mendings", [] if isinstance(job, SearchJob) else doubts_in(summary.spec.questions))
        + results
    )
    return {"spec": summary.spec, "html": html, "tools": tools}


@router.get("/jobs/{job_id}/files/{name}")
def download(browser: CurrentBrowser, runner: Running, job_id: str, name: str) -> Response:
    content = runner.job(browser.own, job_id).file(name, browser.language)
    if content is None:
        raise InputError("There is no file {path}.", quote(name))
    return Download([content])


@router.get("/jobs/{job_id}/frame")
def frame(browser: CurrentBrowser, runner: Running, job_id: str, second: float = 0, step: int = 0) -> dict[str, Any]:
    job = runner.job(browser.own, job_id)
    return {"html": job.frame(second, step, browser.language) if isinstance(job, TimelineJob) else ""}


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
    """Its uploads go too, but for those that the page still shows."""
    runner.delete(browser.own, job_id, in_use)
    return {}


@router.post("/labels/delete")
def delete_labels(browser: CurrentBrowser) -> dict[str, Any]:
    if browser.storage.has_store(browser.own):
        labels.delete_work(browser.storage.store(browser.own))
    return {}
