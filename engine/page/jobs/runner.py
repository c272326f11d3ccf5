"""Running a long job from the page: its turns in the queue, its progress, and Cancel."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import gradio as gr

from ...jobs.asking import Model
from ...prompt.plan import Planned
from ...protocol import limits
from ...protocol.errors import InputError, ModelError
from ...protocol.result import Result
from ...protocol.types import Request
from ...server.queue import Busy, Stopping
from ...server.service import Refusal, Service
from ..language import label, visitors_language
from ..parts import QUIET, error_html, html

PROGRESS_SECONDS, VIEW_SECONDS = 0.3, 3.0


class Job(Protocol):
    total: int

    def steps(self, model: Model) -> Iterator[Any]: ...

    def view(self, ended: bool) -> tuple[Any, ...]:
        """The values of the tab's outputs, for the steps so far."""


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class QueuedModel:
    """Takes a new place in the line for each request, so that a job never holds up another visitor for long."""

    service: Service
    address: str | None
    cancelled: threading.Event

    def plan(self, request: Request) -> Planned:
        return self.service.engine.plan(request)

    def decide(self, request: Planned) -> Result:
        while not self.cancelled.is_set():
            with suppress(Busy), self.service.queue.place(self.address) as place:
                answer = self.service.queue.submit(place, lambda: self.service.engine.decide(request))
                while not self.cancelled.is_set():
                    if wait([answer], 0.1).done:
                        return answer.result()
            self.cancelled.wait(0.5)
        raise Cancelled


class Runner:
    """Lays out Run, Cancel and the progress where it is made."""

    def __init__(self, page: gr.Blocks, service: Service, name: str) -> None:
        self._service, self._name = service, name
        self._running: dict[str, threading.Event] = {}  # by session
        with gr.Row(elem_classes="jl-run"):
            self._run = gr.Button(label("Run"), variant="primary", scale=3, min_width=80, elem_id=f"{name}-run")
            cancel = gr.Button(label("Cancel"), min_width=80, elem_id=f"{name}-cancel")
        self._status = html(elem_id=f"{name}-status")
        cancel.click(self._cancel, concurrency_limit=None, **QUIET)
        page.unload(self._cancel)

    def runs(self, start: Callable[..., Job], inputs: list[Any], outputs: list[Any]) -> None:
        """`start` makes the job from the values of `inputs`."""

        def run(visitor: gr.Request, *fields: Any) -> Iterator[tuple[Any, ...]]:
            cancelled = self._running[visitor.session_hash] = threading.Event()
            try:
                for status, view in self._updates(lambda: start(*fields), visitor.client.host, cancelled):
                    yield status, *(view or [gr.skip()] * len(outputs))
            finally:
                cancelled.set()
                self._running.pop(visitor.session_hash, None)

        self._run.click(run, inputs, [self._status, *outputs], concurrency_limit=limits.JOBS_EACH, **QUIET)

    async def _cancel(self, visitor: gr.Request) -> None:
        if cancelled := self._running.get(visitor.session_hash):
            cancelled.set()

    def _updates(self, start: Callable[[], Job], address: str, cancelled: threading.Event) -> Iterator[tuple[str, Any]]:
        """The status, and now and then the view. What was done before a failure or Cancel is still shown."""
        say, began, done, view = visitors_language(), time.monotonic(), 0, None
        try:
            with self._service.visit(self._name):
                job = start()
                yield _progress(0, job.total, say("Starting…")), job.view(ended=False)
                told = shown = began
                try:
                    for done, _ in enumerate(job.steps(QueuedModel(self._service, address, cancelled)), 1):
                        if (now := time.monotonic()) > told + PROGRESS_SECONDS:
                            left = timedelta(seconds=round((now - began) / done * (job.total - done)))
                            due = now > shown + VIEW_SECONDS + done / 100  # a long view is slow to send
                            told, shown = now, now if due else shown
                            yield (
                                _progress(done, job.total, say(f"{left} left")),
                                job.view(ended=False) if due else None,
                            )
                    status = _progress(done, job.total, say("Finished."))
                except Cancelled:
                    status = _progress(done, job.total, say("Cancelled."))
                except (InputError, ModelError, Stopping) as error:
                    status = _progress(done, job.total, say("Stopped.")) + error_html(error)
                view = job.view(ended=True) if done else None
        except (InputError, Refusal) as error:
            status = error_html(error)
        yield status, view


def _progress(done: int, total: int, remark: str) -> str:
    bar = f'<progress value="{done}" max="{total}"></progress>'
    return f'<p class="jl-progress">{bar}<span>{done:,} / {total:,} · {remark}</span></p>'
