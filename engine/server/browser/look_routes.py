"""What the model gets of a picture, and where it looked."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi import Request as Call
from fastapi.concurrency import run_in_threadpool

from ...media.decoders import decodes
from ...protocol import InputError, Request, Result
from .ask_routes import answer, request_of
from .browser import OF_A_LINK, Browser
from .calls import CurrentBrowser, PageRoute
from .form import Form
from .saved import SavedResult

MOST_SHOWN = 32  # pictures, tiles and frames
SMALLEST_BUDGET = 32

router = APIRouter(route_class=PageRoute)


@router.post("/seen")
def seen(browser: CurrentBrowser, form: Form) -> dict[str, Any]:
    """Return the pictures as the model would get them. It only plans, so it never waits for the model."""
    request = request_of(browser, Form(pictures=form.pictures, tiles=form.tiles, budget=form.budget), None)
    return {"html": _as_seen(browser, form, request)}


@decodes
def _as_seen(browser: Browser, form: Form, request: Request) -> str:
    given = browser.service.model.seen_input(request, MOST_SHOWN)
    lower = [given.image_budget // 2**halved for halved in range(1, 8)]
    budgets = [given.image_budget, *(budget for budget in lower if budget >= SMALLEST_BUDGET)]
    return browser.render("ask.seen", form, budgets, given.pictures, given.tokens)


@router.post("/results/{result_id}/looked")
async def looked(
    call: Call, browser: CurrentBrowser, result_id: str, name: Annotated[str, Body(embed=True)]
) -> dict[str, Any]:
    """A map is computed when it is first wanted, and then kept with its result."""
    saved = await run_in_threadpool(browser.result, result_id)
    found = (saved.result.jevlens.looked or {}).get(name)
    if found is None:
        (result,) = await answer(call, browser, lambda: [_about_one(browser, saved, name)], len(saved.form.pictures))
        found = await run_in_threadpool(_keep_map, browser, result_id, name, result)
    return {"media": found.media, "html": browser.render("result.heat", found)}


def _about_one(browser: Browser, saved: SavedResult, name: str) -> Request:
    if saved.model not in (None, browser.model()) or saved.result.model != browser.service.model.name:
        raise InputError("These answers are another model's. Ask again to see where this one looks.")
    if len(saved.results) > 1:
        raise InputError("Pictures side by side have no maps. Ask about one of them to see where the model looked.")
    if name not in saved.result.answers or not saved.form.pictures:
        raise InputError("There is no picture, so there is no map of where the model looked.")
    return request_of(browser, saved.form, {name: saved.result.answers[name].question}).with_options(explain=True)


def _keep_map(browser: Browser, result_id: str, name: str, result: Result) -> Any:
    (found,), saved = (result.jevlens.looked or {}).values(), browser.result(result_id)
    if not OF_A_LINK.fullmatch(result_id):
        details = saved.result.jevlens.model_copy(
            update={"looked": (saved.result.jevlens.looked or {}) | {name: found}}
        )
        browser.keep(saved.with_result(saved.result.model_copy(update={"jevlens": details})), result_id)
    return found
