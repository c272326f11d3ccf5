"""What the page's fields hold, and what its events do with that."""

import json
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import gradio as gr

from ..protocol import Cancelled, InputError, MediaItem, Message, ModelError, Request, Result
from ..protocol.attachments import from_base64
from ..protocol.compose import compose, compose_with_state, read_questions
from ..protocol.documents import parse_state
from ..render.html import render
from ..server.admission import Ticket
from ..server.failures import LogLine, Refusal
from ..server.service import Service
from . import uploads
from .language import language_of
from .parts import error_html
from .sharing.saved import SavedResult
from .snippets import as_curl, as_python
from .tray import TrayPicture

STATE_IN_USE = Message("The state comes from the state editor, so the task was not used. Empty the editor to use it.")
FAILURES = (InputError, ModelError, Refusal, Cancelled)
CAMERA = Message("the camera's picture")
ROTATIONS = 4  # what the checkbox asks for, unless the server's --debias is higher


class Form(NamedTuple):
    pictures: list[TrayPicture]
    task: str | None
    questions: str | None
    state: str | None
    debias: bool

    def request(self, rotations: int, frame: str | None = None) -> Request:
        """`frame`, the camera's as a data URI, takes the place of the pictures."""
        questions = read_questions(self.questions or "")
        if frame is None:
            items = [one.item for one in self.pictures if uploads.still_there(one.path)]
        else:
            items = [MediaItem(from_base64(frame, CAMERA), CAMERA)]
        if self.state and self.state.strip():
            request = compose_with_state(items, parse_state(self.state), questions)
            if self.task and self.task.strip() not in self.state:
                request = request.with_options(warnings=(STATE_IN_USE, *request.warnings))
        else:
            request = compose(items, self.task, questions)
        return request.with_options(debias=rotations if self.debias else 1, once=frame is not None)


def display(visitor: gr.Request, saved: SavedResult) -> tuple[Any, ...]:
    """The answers, the prompt, the JSON, what Share would keep, and no word of an earlier link."""
    result, language = saved.result, language_of(visitor)
    as_json = json.dumps(result.to_dict(), indent=2, ensure_ascii=False)
    return (
        render("result.whole", language, result),
        render("result.prompt", language, result.prompt),
        as_json,
        saved,
        "",
    )


def _alone(answers: str) -> tuple[Any, ...]:
    """The same outputs as `display`, with all but the answers emptied."""
    return answers, "", "", None, ""


class Events:
    """Gradio hands each event the visitor's HTTP request, because of its annotation, and then the form's fields."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._rotations = max(ROTATIONS, service.options.debias)
        self._sessions: WeakKeyDictionary[Ticket, str] = WeakKeyDictionary()

    async def ask(self, visitor: gr.Request, *fields: Any) -> tuple[Any, ...]:
        form = Form(*fields)
        try:
            result = await self._answer(visitor, form, None)
        except FAILURES as error:
            return _alone(error_html(error, language_of(visitor)))
        typed = form.task or "", form.questions or "", form.state or ""
        return display(visitor, SavedResult(*typed, form.debias, result, form.pictures))

    async def live(self, visitor: gr.Request, camera: gr.EventData, *fields: Any) -> tuple[Any, ...]:
        """The frame is not kept, so there is nothing to share."""
        try:
            result = await self._answer(visitor, Form(*fields), str(camera.frame))
        except FAILURES as error:
            return _alone(error_html(error, language_of(visitor)))
        return _alone(render("page.live", language_of(visitor), result))

    async def _answer(self, visitor: gr.Request, form: Form, frame: str | None) -> Result:
        with LogLine().around("page") as log, self._service.admission.admit(visitor.client.host) as ticket:
            self._sessions[ticket] = visitor.session_hash
            log.result = await self._service.decide(ticket, lambda: form.request(self._rotations, frame))
            return log.result

    async def leave(self, visitor: gr.Request) -> None:
        for ticket, session in list(self._sessions.items()):
            ticket.has_left |= session == visitor.session_hash

    def work_ahead(self, past_task: bool, *fields: Any) -> None:
        """The prefix holds the task, so it runs only once the visitor has typed that or moved past it."""
        form = Form(*fields)
        if form.pictures:
            with suppress(*FAILURES):  # Ask will report it
                request = form._replace(questions="Any question").request(1)
                self._service.work_ahead(request, past_task or bool(form.task or form.questions or form.state))

    def snippets(self, visitor: gr.Request, *fields: Any) -> tuple[str, str]:
        try:
            request = Form(*fields).request(self._rotations)
        except InputError as error:
            return (f"# {error}",) * 2
        origin = visitor.headers.get("origin") or f"http://{visitor.headers['host']}"
        return as_curl(request, origin, self._service.options.locked), as_python(request, origin)
