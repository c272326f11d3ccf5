"""Live: the camera's frames, of which the model is asked about those that have changed."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi import Request as Call
from fastapi.concurrency import run_in_threadpool
from PIL import Image

from ...media.change import TO_ASK, ChangeDetector, thumbnail
from ...media.images import read_picture
from ...protocol import MediaItem, Message, Request, Result
from ...protocol.attachments import from_base64
from ...render.html import data_uri
from .ask_routes import answer
from .calls import CurrentBrowser, PageRoute
from .form import Form
from .storage import id_of

CAMERA = Message("the camera's picture")
CAMERAS, SHOWN_SIDE = 64, 640

router = APIRouter(route_class=PageRoute)


@dataclass
class Watched:
    """One browser's camera with one form, in memory only. `frame` is the one that `result` is about."""

    detector: ChangeDetector = field(default_factory=ChangeDetector)
    result: Result | None = None
    frame: str = ""


@router.post("/live")
async def live(call: Call, browser: CurrentBrowser, form: Form, frame: Annotated[str, Body()]) -> dict[str, Any]:
    """The frame is not stored, so there is nothing to share."""

    def item() -> MediaItem:
        return MediaItem(from_base64(frame, CAMERA), CAMERA)

    def decode() -> Image.Image:
        return read_picture(item(), SHOWN_SIDE**2 // 4).frames[0]

    def build() -> list[Request]:
        request = form.request([item()], form.parsed_questions(), browser.service.options.debias)
        return [request.with_options(once=True)]

    key, picture = id_of(browser.own.root.name, form.model_dump()), await run_in_threadpool(decode)
    watched: Watched = call.app.state.watched.pop(key, None) or Watched()  # a call that fails leaves none
    is_asked = watched.detector.look(thumbnail(picture), time.monotonic()) in TO_ASK
    if is_asked:
        watched.detector.note_asked()
        (watched.result,) = await answer(call, browser, build, 1)
        watched.frame = data_uri(picture, SHOWN_SIDE)
    call.app.state.watched[key] = watched
    html = browser.render("ask.live", form, watched.result, watched.frame, not is_asked)
    return {"html": html, "form": form, "isAsked": is_asked}
