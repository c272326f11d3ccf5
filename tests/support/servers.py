"""A real server in this process, so that a test can hold its model still, and small servers for it to call."""

import threading
import time
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import httpx

from engine.page.launch import running
from engine.runtime import passes
from engine.server.options import ServerOptions

from .loopback import Quiet, listening

FINE = {"state": "Fine", "questions": {"q": {"type": "noul"}}}


@contextmanager
def served(engine, **options):
    """Yields the running server and a client for it."""
    model = getattr(engine, "local", engine)
    with running(model, ServerOptions(**options)) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        threading.Thread(target=server.service.serve, daemon=True).start()
        yield server, client


@contextmanager
def model_held(engine):
    """The model takes a step only when it is allowed one, until the block ends.

    Yields that semaphore, and the steps that have reached the model.
    """
    allowed, reached, run_steps = threading.Semaphore(0), [], passes.run_steps

    def held(runner, steps):
        if runner is engine.local.runner:
            first, step = next(iter(steps.items()))
            reached.append(Step(getattr(step.run, "func", step.run).__name__, first.work.prompt, len(steps)))
            assert allowed.acquire(timeout=60)
        return run_steps(runner, steps)

    try:
        with mock.patch.object(passes, "run_steps", held):
            yield allowed, reached
    finally:
        allowed.release(10_000)


class Step(NamedTuple):
    kind: str
    prompt: Any  # of the request whose turn it is
    requests: int  # that share the pass

    @property
    def state(self):
        return self.prompt.text.prefix.partition("<state>\n")[2].partition("\n</state>")[0]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "never came true"
        time.sleep(0.01)


def message(response):
    detail = response.json()["detail"]
    return f"{response.status_code} {detail[0]['msg'] if isinstance(detail, list) else detail}"


@contextmanager
def site(pages):
    """A web server on loopback. `pages` maps paths to (status, headers, chunks). Yields its host and paths asked."""
    asked = []

    class Handler(Quiet):
        def do_GET(self):
            asked.append(self.path)
            status, headers, chunks = pages.get(self.path, (404, {}, []))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            try:
                for chunk in chunks:
                    self.wfile.write(chunk)
            except ConnectionError:
                pass

    with listening(Handler) as host:
        yield host, asked
