"""Failures as HTTP statuses, and the line that the log has for each request."""

import logging
import secrets
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import JSONResponse

from ..protocol import Cancelled, InputError, Message, ModelError, ModelUnavailable, Result, quote
from .decisions import error_body

DECISIONS = "/v1/decisions"  # whose failures are in OpenAI's form
STATUSES = {InputError: 422, Cancelled: 499, ModelUnavailable: 503}
# The official SDK gives up at a Retry-After of 30 or more.
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "2"}}

log = logging.getLogger("jevlens")


class Refusal(Exception):
    """A failure that has an HTTP status of its own."""

    def __init__(self, status: int, template: str, *values: Any) -> None:
        super().__init__(Message(template, *values))
        self.status, self.headers = status, HEADERS.get(status)


def status_of(error: Exception) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500)


def response_to(error: Exception, path: str = "") -> JSONResponse:
    status = status_of(error)
    if path.rstrip("/") == DECISIONS:
        status = 400 if status == 422 else status
        return JSONResponse(error_body(status, str(error)), status, getattr(error, "headers", None))
    detail = [{"loc": ["body"], "msg": str(error), "type": "value_error"}] if status == 422 else str(error)
    return JSONResponse({"detail": detail}, status, getattr(error, "headers", None))


@dataclass
class LogLine:
    """What the log says of one request. None of it is the user's content."""

    id: str = field(default_factory=lambda: f"jevlens-{secrets.token_hex(8)}")
    result: Result | None = None

    @contextmanager
    def around(self, door: str) -> Iterator["LogLine"]:
        """A fault of our own becomes a `Refusal`, and is logged by its place and not by its message."""
        start, status, work = time.perf_counter(), 499, ""
        try:
            yield self
            status = 200
        except Exception as error:
            status = status_of(error)
            if status != 500 or isinstance(error, ModelError):
                raise
            log.error("%s%s", "".join(traceback.format_tb(error.__traceback__)), type(error).__name__)
            raise Refusal(500, "The server failed on request {id}. Its log has the details.", self.id) from error
        finally:
            if self.result is not None:
                work = (
                    f" model={self.result.jevlens.timing.total_s:.3f}s computed={self.result.jevlens.tokens_computed}"
                )
            log.info("%s id=%s status=%d time=%.3fs%s", door, quote(self.id), status, time.perf_counter() - start, work)
