"""What the page and the API share: an engine, the line in front of it, and the log."""

import asyncio
import logging
import secrets
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..protocol import limits
from ..protocol.errors import InputError, ModelError, ModelUnavailable, quote
from ..protocol.result import Result
from ..protocol.types import Request
from ..runtime.engine import Engine
from .options import ServerOptions
from .queue import Busy, ModelQueue, Place, Stopping

log = logging.getLogger("jevlens")


class Refusal(Exception):
    """A failure that has an HTTP status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Visit:
    """What the log says of one request. None of it is the user's content."""

    id: str
    result: Result | None = None


class Service:
    def __init__(self, engine: Engine, options: ServerOptions) -> None:
        self.engine, self.options = engine, options
        self.queue = ModelQueue(limits.WAITING, limits.WAITING_EACH if options.open_to_others else limits.WAITING)

    async def decide(self, place: Place, request: Request) -> Result:
        return await asyncio.wrap_future(self.queue.submit(place, lambda: self.engine.decide(request)))

    def prepare(self, request: Request, with_prefix: bool) -> None:
        if self.options.work_ahead and not len(self.queue):
            self.engine.prepare(request, with_prefix)

    @contextmanager
    def visit(self, door: str, request_id: str | None = None) -> Iterator[Visit]:
        """Logs one line. A fault of our own becomes a `Refusal`, and is logged by place and not by message."""
        visit, start, status = Visit(request_id or new_request_id()), time.perf_counter(), 499  # the caller left
        try:
            yield visit
            status = 200
        except Exception as error:
            status = status_of(error)
            if status != 500 or isinstance(error, ModelError):
                raise
            log.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
            raise Refusal(500, f"The server failed on request {visit.id}. Its log has the details.") from error
        finally:
            done = visit.result
            work = f" model={done.timing['total_s']:.3f}s computed={done.tokens_computed}" if done else ""
            log.info(
                "%s id=%s status=%d time=%.3fs%s", door, quote(visit.id), status, time.perf_counter() - start, work
            )


def new_request_id() -> str:
    return f"jevlens-{secrets.token_hex(8)}"


def status_of(error: Exception) -> int:
    if isinstance(error, Refusal):
        return error.status
    known = {InputError: 422, Busy: 429, Stopping: 503, ModelUnavailable: 503}
    return next((status for kind, status in known.items() if isinstance(error, kind)), 500)
