"""What the page's fields hold, and what its events do with that."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import gradio as gr

from ..protocol.attachments import from_base64
from ..protocol.compose import compose, compose_with_state, read_questions
from ..protocol.documents import parse_state
from ..protocol.errors import InputError, ModelError
from ..protocol.result import Result
from ..protocol.types import MediaItem, Request
from ..render.html import prompt_html, result_html
from ..server.queue import Busy, Stopping
from ..server.service import Refusal, Service
from .language import visitors_language
from .parts import error_html
from .sharing.panel import Shown
from .sharing.saved import Saved
from .snippets import as_curl, as_python
from .tray import Held

STATE_IN_USE = "The state comes from the state editor, so the task was not used. Empty the editor to use it."
FAILURES = (InputError, ModelError, Busy, Stopping, Refusal)
CAMERA = "the camera's picture"
ROTATIONS = 4  # what the checkbox asks for, unless the server's --debias is higher


class Form(NamedTuple):
    held: list[Held]
    task: str | None
    questions: str | None
    state: str | None
    debias: bool

    def request(self, rotations: int, frame: str | None = None) -> Request:
        """`frame`, the camera's as a data URI, takes the place of the pictures."""
        questions = read_questions(self.questions or "")
        if frame is None:
            items = [replace(one.item, source=one.path()) for one in self.held]
        else:
            items = [MediaItem(from_base64(frame, CAMERA), CAMERA)]
        if self.state and self.state.strip():
            request = compose_with_state(items, parse_state(self.state), questions)
            if self.task and self.task.strip() not in self.state:
                request = replace(request, warnings=(STATE_IN_USE,))
        else:
            request = compose(items, self.task, questions)
        return replace(request, debias=rotations if self.debias else 1, once=frame is not None)


def display(shown: Shown) -> tuple[Any, ...]:
    """The answers, the prompt, the JSON, what Share would keep, and no word of an earlier link."""
    result, say = shown.saved.result, visitors_language()
    as_json = json.dumps(result.to_dict(), indent=2, ensure_ascii=False)
    return result_html(result, say), prompt_html(result.prompt, say), as_json, shown, ""


def _alone(answers: str) -> tuple[Any, ...]:
    """The same outputs as `display`, with all but the answers emptied."""
    return answers, "", "", None, ""


class Events:
    """Gradio hands each event the visitor's HTTP request, because of its annotation, and then the form's fields."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._rotations = max(ROTATIONS, service.options.debias)
        self._asking: dict[asyncio.Task[Any], str] = {}  # to the session that waits for it

    async def ask(self, visitor: gr.Request, *fields: Any) -> tuple[Any, ...]:
        form = Form(*fields)
        try:
            result = await self._answer(visitor, form, None)
        except FAILURES as error:
            return _alone(error_html(error))
        return display(
            Shown(Saved(form.task or "", form.questions or "", form.state or "", form.debias, result), form.held)
        )

    async def live(self, visitor: gr.Request, camera: gr.EventData, *fields: Any) -> tuple[Any, ...]:
        """The frame is not kept, so there is nothing to share."""
        try:
            result = await self._answer(visitor, Form(*fields), str(camera.frame))
        except FAILURES as error:
            return _alone(error_html(error))
        return _alone(f'<div class="jl-live">{result_html(result, visitors_language())}</div>')

    async def _answer(self, visitor: gr.Request, form: Form, frame: str | None) -> Result:
        with self._service.visit("page") as visit, self._service.queue.place(visitor.client.host) as place:
            request = await asyncio.to_thread(form.request, self._rotations, frame)
            answer = asyncio.ensure_future(self._service.decide(place, request))
            self._asking[answer] = visitor.session_hash
            answer.add_done_callback(self._asking.pop)
            await asyncio.wait([answer])
            if answer.cancelled():
                raise Refusal(499, "The page was closed.")
            visit.result = result = answer.result()
        return result

    async def leave(self, visitor: gr.Request) -> None:
        for answer, session in list(self._asking.items()):
            if session == visitor.session_hash:
                answer.cancel()

    def prepare(self, past_task: bool, *fields: Any) -> None:
        """The prefix holds the task, so it runs only once the visitor has typed that or moved past it."""
        form = Form(*fields)
        if form.held:
            with suppress(InputError):  # Ask will report it
                request = form._replace(questions="Any question").request(1)
                self._service.prepare(request, past_task or bool(form.task or form.questions or form.state))

    def snippets(self, visitor: gr.Request, *fields: Any) -> tuple[str, str]:
        try:
            request = Form(*fields).request(self._rotations)
        except InputError as error:
            return (f"# {error}",) * 2
        origin = visitor.headers.get("origin") or f"http://{visitor.headers['host']}"
        return as_curl(request, origin, self._service.options.locked), as_python(request, origin)
