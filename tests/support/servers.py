"""A real server in this process, so that a test can hold its model still, and small servers for it to call."""

import threading
import time
from contextlib import contextmanager

import httpx
from engine.page.server import running

from engine.server.options import ServerOptions

from .loopback import Quiet, listening

FINE = {"state": "Fine", "questions": {"q": {"type": "noul"}}}


@contextmanager
def served(engine, **options):
    """Yields the running server and a client for it."""
    with running(engine, ServerOptions(**options)) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        threading.Thread(target=server.service.queue.serve, daemon=True).start()
        yield server, client


@contextmanager
def model_held(engine):
    """Requests reach the model and wait there until the block ends. Yields the states of those that have reached it."""
    release, reached, decide = threading.Event(), [], engine.decide

    def held(request):
        reached.append(request.state)
        assert release.wait(60)
        return decide(request)

    engine.decide = held
    try:
        yield reached
    finally:
        del engine.decide
        release.set()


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
