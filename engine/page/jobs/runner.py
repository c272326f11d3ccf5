"""Running a long job from the page: its progress, and Cancel."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, Protocol

import gradio as gr

from ...jobs.asking import Model
from ...protocol import Cancelled, InputError, Message, ModelError, limits
from ...render.html import render
from ...server.admission import Ticket, visitor_of
from ...server.failures import LogLine, Refusal
from ...server.service import Service, VisitorsModel
from ..language import label, language_of
from ..parts import QUIET, error_html, html

PROGRESS_SECONDS, VIEW_SECONDS = 0.3, 3.0


class Job(Protocol):
    total: int

    def steps(self, model: Model) -> Iterator[Any]: ...

    def view(self, ended: bool, language: str) -> tuple[Any, ...]:
        """The values of the tab's outputs, for the steps so far."""


class Runner:
    """Lays out Run, Cancel and the progress where it is made."""

    def __init__(self, page: gr.Blocks, service: Service, name: str) -> None:
        self._service, self._name = service, name
        self._running: dict[str, Ticket] = {}  # by session
        with gr.Row(elem_classes="jl-run"):
            self._run = gr.Button(label("Run"), variant="primary", scale=3, min_width=80, elem_id=f"{name}-run")
            cancel = gr.Button(label("Cancel"), min_width=80, elem_id=f"{name}-cancel")
        self._status = html(elem_id=f"{name}-status")
        cancel.click(self._cancel, concurrency_limit=None, **QUIET)
        page.unload(self._cancel)

    def runs(self, start: Callable[..., Job], inputs: list[Any], outputs: list[Any]) -> None:
        """`start` makes the job from the values of `inputs`."""

        def run(visitor: gr.Request, *fields: Any) -> Iterator[tuple[Any, ...]]:
            ticket = self._running[visitor.session_hash] = Ticket(visitor_of(visitor.client.host))
            try:
                for status, view in self._updates(partial(start, *fields), ticket, language_of(visitor)):
                    yield status, *(view or [gr.skip()] * len(outputs))
            finally:
                self._running.pop(visitor.session_hash, None)

        self._run.click(run, inputs, [self._status, *outputs], concurrency_limit=limits.JOBS_EACH, **QUIET)

    async def _cancel(self, visitor: gr.Request) -> None:
        if visitor.session_hash in self._running:
            self._running[visitor.session_hash].has_left = True

    def _updates(self, start: Callable[[], Job], ticket: Ticket, language: str) -> Iterator[tuple[str, Any]]:
        """The status, and now and then the view. What was done before a failure or Cancel is still shown."""
        began, done, view = time.monotonic(), 0, None

        def progress(remark: Message) -> str:
            return render("page.progress", language, done, job.total, remark)

        try:
            with LogLine().around(self._name):
                job = start()
                yield progress(Message("Starting…")), job.view(False, language)
                told = shown = began
                try:
                    for done, _ in enumerate(job.steps(VisitorsModel(self._service, ticket)), 1):
                        now = time.monotonic()
                        if now > told + PROGRESS_SECONDS:
                            told, view = now, None
                            if now > shown + VIEW_SECONDS + done / 100:  # a long view is slow to send
                                shown, view = now, job.view(False, language)
                            left = timedelta(seconds=round((now - began) / done * (job.total - done)))
                            yield progress(Message("{time} left", left)), view
                    status = progress(Message("Finished."))
                except Cancelled:
                    status = progress(Message("Cancelled."))
                except (InputError, ModelError) as error:
                    status = progress(Message("Stopped.")) + error_html(error, language)
                view = job.view(True, language) if done else None
        except (InputError, Refusal) as error:
            status = error_html(error, language)
        yield status, view
