"""The routes of the API."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import gradio as gr
import pydantic_core
from gradio.context import LocalContext
from starlette.requests import Request as Call
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..protocol import limits
from ..protocol.errors import InputError, quote
from ..protocol.result import Result
from ..protocol.schema import parse_request
from ..protocol.types import Request
from .body import parse_body, receive_body
from .openapi import openapi
from .reach import Reach
from .service import Refusal, Service, Visit, new_request_id, status_of

ALIASES = ("jev-latest", "jev-preview", "qev-latest")
RELEASE_DATE = "2026-09-18"  # the model list needs one, and this is what upstream gives
REQUEST_ID = "x-typesafe-request-id"
# The official SDK gives up at a Retry-After of 30 or more.
FAILURE_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "2"}}
PARSERS = 4  # each may inflate a body to the limit

Handler = Callable[[Call, Visit], Awaitable[Any]]


class Api:
    """An ASGI application. The gate hands it the paths that it `serves`."""

    def __init__(self, service: Service) -> None:
        self._service, self._engine, self._options = service, service.engine, service.options
        self._parsers = asyncio.Semaphore(PARSERS)
        self._fetchers = ThreadPoolExecutor(limits.WAITING)  # one for each place, so a slow host stalls only its caller
        self._open: dict[str, Callable[[], Any]] = {"/health": self._health, "/openapi.json": openapi}
        self._keyed: dict[str, tuple[str, Handler]] = {
            "/v1/systemone": ("POST", self._system_one),
            "/v1/models": ("GET", self._models),
        }

    def serves(self, path: str) -> bool:
        return path in self._open or path.startswith("/v1/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, path = Call(scope, receive), scope["path"].rstrip("/")
        request_id = request_id_of(call)
        method, handler = self._keyed.get(path, ("GET", None))
        if handler is None and path not in self._open:
            response = failure(Refusal(404, "There is no such route. /openapi.json lists them."))
        elif call.method != method and (call.method, method) != ("HEAD", "GET"):
            response = failure(Refusal(405, f"This route takes {method}."))
            response.headers["Allow"] = method
        elif handler is None:
            response = _json(self._open[path]())
        else:
            try:
                with self._service.visit(f"{method} {path}", request_id) as visit:
                    self._check_key(call)
                    response = _json(await handler(call, visit))
            except Exception as error:
                response = failure(error)
        response.headers[REQUEST_ID] = request_id
        await response(scope, receive, send)

    def _check_key(self, call: Call) -> None:
        scheme, _, key = call.headers.get("authorization", "").encode("latin-1").decode(errors="replace").partition(" ")
        if not self._options.admits_key(key.strip() if scheme.lower() == "bearer" else ""):
            closed = "This server is locked with --auth, and its API stays closed until it is also given --api-key."
            raise Refusal(
                401, "Send this server's key as Authorization: Bearer KEY." if self._options.api_key else closed
            )

    def _health(self) -> dict[str, Any]:
        engine = self._engine
        about = {"model": engine.model, "device": engine.device, "dtype": engine.dtype}
        return {"status": "ok", **about, "queue_length": len(self._service.queue), "caches": engine.cache_use()}

    async def _models(self, call: Call, visit: Visit) -> dict[str, Any]:
        name = self._engine.model
        described = {name: "The loaded model"} | {
            alias: f"Another name for {name}" for alias in ALIASES if alias != name
        }
        return {"models": [{"name": n, "description": d, "release_date": RELEASE_DATE} for n, d in described.items()]}

    async def _system_one(self, call: Call, visit: Visit) -> dict[str, Any]:
        with self._service.queue.place(call.client and call.client.host) as place:
            body = await receive_body(call)
            async with self._parsers:
                content, parts = await asyncio.to_thread(parse_body, body, call.headers)
            request = await asyncio.wrap_future(self._fetchers.submit(self._request, content, parts, call))
            del body, content, parts
            LocalContext.request.set(gr.Request(call))  # so that on ZeroGPU the caller's own quota is spent
            answer = asyncio.ensure_future(self._service.decide(place, request))
            gone = asyncio.ensure_future(call.receive())  # after the body, only a disconnect is left to receive
            try:
                await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
                if not answer.done():
                    raise Refusal(499, "The caller left.")
                visit.result = result = answer.result()
            finally:
                answer.cancel()
                gone.cancel()
        return result.to_dict() | {
            "qev": _upstream_details(result, call.query_params.get("debug", "0") not in ("", "0"))
        }

    def _request(self, content: Any, parts: dict[str, bytes], call: Call) -> Request:
        debias = call.query_params.get("debias", str(self._options.debias))
        if not re.fullmatch(r"-?[0-9]{1,9}", debias):
            raise InputError(f"debias must be a whole number, not {quote(debias)}.")
        model, loaded = content.get("model") if isinstance(content, dict) else None, self._engine.model
        if not isinstance(model, str | None):
            raise InputError('"model" must be text.')
        if model and model not in (*ALIASES, loaded, loaded.rpartition("/")[2]):
            raise Refusal(404, f"The model {quote(model)} is not served. This server has {loaded}, also as jev-latest.")
        request = parse_request(content, Reach(self._options.media_root, self._options.url_hosts), parts)
        return replace(request, debias=max(1, int(debias)))


def request_id_of(call: Call) -> str:
    given = call.headers.get(REQUEST_ID, "")
    return given if re.fullmatch(r"[ -~]{1,256}", given) else new_request_id()


def failure(error: Exception) -> Response:
    status = status_of(error)
    detail = [{"loc": ["body"], "msg": str(error), "type": "value_error"}] if status == 422 else str(error)
    response = _json({"detail": detail}, status)
    response.headers.update(FAILURE_HEADERS.get(status, {}))
    return response


def _json(content: Any, status: int = 200) -> Response:
    return Response(pydantic_core.to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _upstream_details(result: Result, debug: bool) -> dict[str, Any]:
    """What upstream's own client reads as `meta`."""
    first = result.prompt.prefix + next(iter(result.prompt.questions.values()))
    plan, total = result.timing["plan_s"], result.timing["total_s"]
    details = {
        "prompt_version": result.prompt.version,
        "prompt_sha256": hashlib.sha256(first.encode()).hexdigest(),
        "fork_mode": "batched",
        "prefix_tokens": result.prefix_tokens,
        "branches": sum(len(answer.logits) for answer in result.answers.values()),
        "timing": {"render_s": plan, "forward_s": total - plan, "total_s": total},
    }
    diagnostics = {name: {"slot_logits": a.logits, "temperature": a.temperature} for name, a in result.answers.items()}
    return details | ({"diagnostics": diagnostics} if debug else {})
