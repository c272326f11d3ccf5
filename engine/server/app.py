"""The API as an ASGI application."""

import re
from contextlib import nullcontext
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import __version__
from ..protocol import InputError, quote
from ..protocol import request as protocol
from .failures import DECISIONS, LogLine, Refusal, response_to
from .routes import keyed, unkeyed
from .service import Service

REQUEST_ID = "x-typesafe-request-id"


def is_api_path(path: str) -> bool:
    return path in ("/health", "/openapi.json") or path.startswith("/v1/")


def create_api(service: Service) -> FastAPI:
    servers: Any = [{"url": service.options.root}] if service.options.root else None
    api = FastAPI(title="JevLens", version=__version__, docs_url=None, redoc_url=None, servers=servers)
    api.state.service = service
    api.include_router(keyed)
    api.include_router(unkeyed)
    api.add_middleware(_Logged)
    api.add_exception_handler(HTTPException, _no_route)
    api.add_exception_handler(RequestValidationError, _bad_query)
    request = protocol.Request.model_json_schema(ref_template="#/components/schemas/{model}")
    api.openapi()["components"]["schemas"] |= request.pop("$defs") | {"Request": request}
    return api


def request_id_of(call: Request) -> str:
    given = call.headers.get(REQUEST_ID, "")
    return given if re.fullmatch(r"[ -~]{1,256}", given) else LogLine().id


class _Logged:
    """Gives each call an id, a line in the log, and the response to whatever it raises."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"].replace("HEAD", "GET"), scope["path"]
        call = Request({**scope, "method": method})
        log = call.state.log = LogLine(request_id_of(call))

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[REQUEST_ID] = log.id
                if path == DECISIONS:
                    MutableHeaders(scope=message)["x-request-id"] = log.id
            await send(message)

        is_logged = path in ("/v1/systemone", DECISIONS, "/v1/models", "/v1/identity")
        try:
            with log.around(f"{method} {path}") if is_logged else nullcontext():
                await self._app(call.scope, receive, send_with_id)
        except Exception as error:
            await response_to(error, path)(scope, receive, send_with_id)


async def _no_route(call: Request, error: Any) -> Any:
    if error.status_code != 405:
        raise Refusal(404, "There is no such route. /openapi.json lists them.")
    refusal = Refusal(405, "This route takes {method}.", error.headers["Allow"])
    refusal.headers = error.headers
    raise refusal


async def _bad_query(call: Request, error: Any) -> Any:
    fault = error.errors()[0]
    name, cause = fault["loc"][-1], fault["msg"].lower()
    raise InputError("{name} cannot be {found}: {in_english}.", name, quote(fault["input"]), cause)
