"""Labelling a batch's pictures, and teaching from those labels."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from ...jobs.teaching import teach
from ...protocol import InputError
from ...protocol.syntax import as_line
from ...runtime.lessons import NO_FEATURES, Lessons
from .browser import Browser
from .calls import CurrentBrowser, PageRoute
from .job_routes import Running
from .jobs.batch import BatchWork
from .jobs.runner import NO_JOB, Job, Runner
from .jobs.sheet import Entry

LARGE_SIDE, GALLERY_SIDE = 1200, 360

router = APIRouter(route_class=PageRoute)


@router.get("/jobs/{job_id}/labelling")
def offered(browser: CurrentBrowser, runner: Running, job_id: str, number: int | None = None) -> dict[str, Any]:
    job, work = _batch(browser, runner, job_id)
    return _offer(browser, job, work, None if number is None else _entry(job, work, number))


@router.post("/jobs/{job_id}/marks/{number}")
def mark(
    browser: CurrentBrowser, runner: Running, job_id: str, number: int, labels: Annotated[dict[str, int], Body()]
) -> dict[str, Any]:
    """`labels` has an option's number for every question. Without any, its last mark is undone."""
    job, work = _batch(browser, runner, job_id)
    before, questions = _entry(job, work, number), work.asked.questions
    if labels and not all(0 <= labels.get(name, -1) < len(question.options) for name, question in questions.items()):
        raise InputError(NO_JOB)
    browser.store.reserve(len(str(work.lines)))
    if labels:
        job.marks.mark(work.keys[number], {line: labels[name] for name, line in work.lines.items()})
        return _offer(browser, job, work)
    job.marks.undo(work.keys[number])
    undone = _entry(job, work, number)
    return _offer(browser, job, work, undone if undone.is_checked else before)


@router.post("/jobs/{job_id}/teach")
def learn(browser: CurrentBrowser, runner: Running, job_id: str) -> dict[str, Any]:
    """From the features that the job kept, so no picture is read again and the model is not needed."""
    job, work = _batch(browser, runner, job_id)
    entries = work.sheet(job.steps.read(), job.marks.read()).entries
    if not any(entry.labels for entry in entries):
        raise InputError("There are no labels yet. Press Label first.")
    outcomes = teach(example for entry in entries for example in entry.examples())
    if not outcomes:
        raise InputError(NO_FEATURES)
    lessons = Lessons.for_model(work.model, [one.lesson for one in outcomes if one.lesson])
    browser.store.reserve(len(lessons.to_json()))
    job.marks.keep_lessons(lessons, [(as_line(one.question), one.verdict) for one in outcomes])
    return {}


@router.get("/jobs/{job_id}/pictures/{number}")
def picture(browser: CurrentBrowser, runner: Running, job_id: str, number: int) -> Response:
    _, work = _batch(browser, runner, job_id)
    if not 0 <= number < work.total:
        raise InputError(NO_JOB)
    return Response(
        base64.b64decode(work.uploads[number].as_asked(GALLERY_SIDE).partition(",")[2]), media_type="image/jpeg"
    )


def _batch(browser: Browser, runner: Runner, job_id: str) -> tuple[Job, BatchWork]:
    job = runner.job(browser.shelf, job_id)
    if not isinstance(job.work, BatchWork):
        raise InputError(NO_JOB)
    return job, job.work


def _entry(job: Job, work: BatchWork, number: int) -> Entry:
    entries = work.sheet(job.steps.read(), job.marks.read()).entries
    if not 0 <= number < len(entries) or not entries[number].answers:
        raise InputError(NO_JOB)
    return entries[number]


def _offer(browser: Browser, job: Job, work: BatchWork, entry: Entry | None = None) -> dict[str, Any]:
    marked = job.marks.read()
    sheet = work.sheet(job.steps.read(), marked)
    entry, checked = entry or sheet.next_to_label(), {work.keys[one.number]: one.number for one in sheet.checked}
    picture = entry and entry.upload.as_asked(LARGE_SIDE)
    return {
        "number": entry and entry.number,
        "labels": entry and {name: entry.labels.get(name, answer.likeliest) for name, answer in entry.answers.items()},
        "last": next((checked[key] for key in reversed(marked.labels) if key in checked), None),
        "html": browser.render("batch.labelling", entry, picture, len(checked), len(sheet.entries)),
    }
