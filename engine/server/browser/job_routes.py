"""Starting, watching, stopping and deleting a browser's jobs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from ...protocol import InputError, quote
from .calls import CurrentBrowser, PageRoute, attachment
from .form import doubts_in
from .jobs.batch import BatchWork
from .jobs.order import Kind, Order
from .jobs.runner import Runner
from .jobs.search import Search, batch_view

router = APIRouter(route_class=PageRoute)


async def _runner(call: Request) -> Runner:
    return call.app.state.runner


Running = Annotated[Runner, Depends(_runner)]


@router.post("/jobs")
def run(browser: CurrentBrowser, runner: Running, order: Order) -> dict[str, Any]:
    """The same order is the same job, which goes on from where it stopped."""
    return {"id": runner.run(browser, order)}


@router.get("/jobs")
def listed(browser: CurrentBrowser, runner: Running, kind: Kind) -> dict[str, Any]:
    """The latest is first. The page asks again and again while one is unfinished, so its token is always new."""
    runner.heard_from(browser)
    jobs = runner.listed(browser.shelf, kind)
    return {
        "jobs": [{"id": job.id, "done": job.done, "state": job.state, "started": job.started} for job in jobs],
        "status": browser.render("jobs.status", jobs[0]) if jobs else "",
        "html": browser.render("jobs.listed", jobs),
    }


@router.get("/jobs/{job_id}")
def view(browser: CurrentBrowser, runner: Running, job_id: str, search: Annotated[Search, Query()]) -> dict[str, Any]:
    job: Any = runner.job(browser.shelf, job_id)
    summary, steps = runner.summary(browser.shelf, job_id), job.steps.read()
    has_ended, results, tools, names = summary.state != "running", "", "", []
    if steps and isinstance(job.work, BatchWork):
        marked = job.marks.read()
        results, tools = batch_view(browser, job_id, job.work, job.work.sheet(steps, marked), marked, search)
        names = job.work.files(marked)
    elif steps:
        results, names = job.work.view(steps, has_ended, browser.language)
    html = browser.render("jobs.view", summary, names if has_ended else [])
    html += browser.render("ask.mendings", doubts_in(summary.order.questions)) + results
    return {"order": summary.order, "html": html, "tools": tools}


@router.get("/jobs/{job_id}/files/{name}")
def download(browser: CurrentBrowser, runner: Running, job_id: str, name: str) -> Response:
    job: Any = runner.job(browser.shelf, job_id)
    if isinstance(job.work, BatchWork):
        content = job.work.file(name, job.steps.read(), job.marks.read())
    else:
        content = job.work.file(name, job.steps.read(), browser.language)
    if content is None:
        raise InputError("There is no file {path}.", quote(name))
    return attachment(content)


@router.get("/jobs/{job_id}/frame")
def frame(browser: CurrentBrowser, runner: Running, job_id: str, second: float = 0, step: int = 0) -> dict[str, Any]:
    job: Any = runner.job(browser.shelf, job_id)
    outcomes = job.steps.read() if hasattr(job.work, "frame") else None
    return {"html": job.work.frame(outcomes, second, step, browser.language) if outcomes else ""}


@router.post("/jobs/{job_id}/resume")
def resume(browser: CurrentBrowser, runner: Running, job_id: str) -> dict[str, Any]:
    return {"id": runner.run(browser, runner.summary(browser.shelf, job_id).order)}


@router.post("/jobs/{job_id}/cancel")
def cancel(browser: CurrentBrowser, runner: Running, job_id: str) -> dict[str, Any]:
    runner.cancel(browser.shelf, job_id)
    return {}


@router.post("/jobs/{job_id}/delete")
def delete(
    browser: CurrentBrowser, runner: Running, job_id: str, in_use: Annotated[list[str], Body()]
) -> dict[str, Any]:
    """Its uploads go too, but for those that the page still shows."""
    runner.delete(browser.shelf, job_id, in_use)
    return {}
