"""Asking from the page, and showing a result again."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Body
from fastapi import Request as Call
from fastapi.concurrency import run_in_threadpool

from ...prompt.plan import PIXEL_BYTES, TOKEN_BYTES
from ...protocol import Cancelled, InputError, Message, ModelError, Question, Request, Result, as_text, limits
from ...protocol.compose import default_state
from ...protocol.states import numbered
from ..admission import Ticket
from ..failures import LogLine
from .browser import Browser
from .calls import CurrentBrowser, PageRoute, not_stored
from .form import Form, doubts_in
from .saved import SavedResult
from .snippets import as_curl, as_python
from .storage import id_of

router = APIRouter(route_class=PageRoute)


@router.post("/ask")
async def ask(call: Call, browser: CurrentBrowser, form: Form) -> dict[str, Any]:
    await run_in_threadpool(browser.keep_linked, form.pictures)

    def build() -> list[Request]:
        questions = form.parsed_questions()
        return [request_of(browser, part, questions) for part in form.parts()]

    results = await answer(call, browser, build, len(form.pictures), _key_of(browser, form))
    return await run_in_threadpool(_kept, browser, SavedResult(form, tuple(results), browser.model()))


@router.post("/progress")
async def progress(call: Call, browser: CurrentBrowser, form: Form) -> dict[str, Any]:
    """Of this browser's Ask with these inputs."""
    ticket = call.app.state.asking.get(_key_of(browser, form))
    if ticket is None:
        return {"html": ""}
    is_behind_others = browser.service.model.queue_length() > 1
    return {"html": browser.render("ask.progress", ticket.stage, time.monotonic() - ticket.since, is_behind_others)}


@router.get("/results/{result_id}")
def result(browser: CurrentBrowser, result_id: str) -> dict[str, Any]:
    return shown(browser, result_id, browser.result(result_id))


@router.post("/prepare")
async def prepare(call: Call, browser: CurrentBrowser, form: Form, past_task: bool) -> dict[str, Any]:
    """The prefix holds the task, so it runs only once the visitor has typed that or moved past it."""

    def work_ahead() -> None:
        with suppress(InputError, ModelError, Cancelled):  # Ask will report it
            request = request_of(browser, form.parts()[0], None)
            browser.service.work_ahead(request, past_task or bool(form.task or form.questions or form.state))

    await run_in_threadpool(browser.keep_linked, form.pictures)
    if browser.service.options.work_ahead:
        await anyio.to_thread.run_sync(work_ahead, limiter=call.app.state.preparing)
    return {}


@router.post("/snippets")
def snippets(browser: CurrentBrowser, form: Form, address: Annotated[str, Body()]) -> dict[str, Any]:
    questions = form.parsed_questions()
    requests = [request_of(browser, part, questions) for part in form.parts()]
    names = {one.path: one.name for one in browser.pictures(form)}
    curl = "\n\n".join(as_curl(request, names, address, browser.service.options.locked) for request in requests)
    return {"html": browser.render("ask.snippets", curl, as_python(requests, names, address))}


@router.post("/state")
def starting_state(browser: CurrentBrowser, form: Form) -> dict[str, Any]:
    items = [one.item for one in browser.pictures(form.parts()[0])]
    return {"state": as_text(default_state(form.task, numbered(items)))}


def shown(browser: Browser, result_id: str | None, saved: SavedResult) -> dict[str, Any]:
    """Return a result for the page, which compares its `form` with the fields to know whether it is current."""
    pictures = browser.look_up(saved.form.pictures, saved.form.budget)
    as_json = [result.to_dict() for result in saved.results] if len(saved.results) > 1 else saved.result.to_dict()
    can_map = browser.service.model.abilities.maps
    doubts = doubts_in(saved.form.questions)
    return {
        "id": result_id,
        "form": saved.form,
        "title": saved.form.used_task,
        "otherModel": saved.model not in (None, browser.model()),
        "looking": saved.looking,
        "savedBy": "" if saved.model else browser.render("links.restored", saved.result.model),
        "html": browser.render("ask.answered", saved, pictures, result_id is not None, doubts, can_map),
        "prompt": browser.render("ask.prompts", saved.results, pictures),
        "json": browser.render("ask.code", json.dumps(as_json, indent=2, ensure_ascii=False)),
    }


def request_of(browser: Browser, form: Form, questions: Mapping[str, Question] | None) -> Request:
    """Return the request about a form's pictures and state. With None for the questions, it can only be planned."""
    pictures = browser.pictures(form)
    request = form.request([one.item for one in pictures], questions, browser.service.options.debias)
    return request.with_options(warnings=(*request.warnings, *(note for one in pictures for note in one.notes)))


async def answer(
    call: Call, browser: Browser, build: Callable[[], Sequence[Request]], pictures: int, key: str = ""
) -> list[Result]:
    """It waits for room where the API would refuse, as a class behind one router must. Its progress has the `key`."""
    service = browser.service
    pixels = min(pictures, limits.MEDIA_ITEMS) * service.model.abilities.largest_input.pixels
    ticket = Ticket(browser.own.visitor, reserved=PIXEL_BYTES * pixels + TOKEN_BYTES * limits.PROMPT_TOKENS)
    call.app.state.asking[key] = ticket
    with LogLine().around("page") as log:
        async with service.admission.admit_in_turn(ticket, call.is_disconnected):
            results = await service.decide(ticket, build, call.receive)
        log.result = results[0]
        return results


def _key_of(browser: Browser, form: Form) -> str:
    return id_of(browser.own.root.name, form.model_dump())


def _kept(browser: Browser, saved: SavedResult) -> dict[str, Any]:
    """Store a result and return it for the page. Answers that cannot be stored are still shown."""
    try:
        return shown(browser, browser.keep(saved), saved)
    except (InputError, OSError) as error:
        cause = not_stored(error) if isinstance(error, OSError) else error
        warning = Message("These answers will not come back after a reload. {cause}", cause)
        return shown(browser, None, saved.with_result(saved.result.with_warnings([warning])))
