"""Every HTTP request passes here first, and goes on to the API, goes on to Gradio, or is refused."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..protocol import Cancelled, InputError, limits
from ..server.app import REQUEST_ID, create_api, is_api_path, request_id_of
from ..server.body import json_of, receive_body
from ..server.failures import Refusal, response_to
from ..server.options import check_origin
from ..server.service import Service
from .gradio_internals import spend_quota_of

# Those that the page uses. Others of Gradio's routes fetch addresses, run ffmpeg or skip its queue.
GRADIO_READS = re.compile(
    r"/(|config|theme\.css|favicon\.ico|manifest\.json|robots\.txt|logout|(assets|static|svelte)/.*"
    r"|gradio_api/(info|app_id|login_check|startup-events|queue/data|upload_progress|heartbeat/[\w-]+))"
)
GRADIO_WRITES = ("/login", "/gradio_api/queue/join", "/gradio_api/cancel", "/gradio_api/reset")
UPLOAD, FILE = "/gradio_api/upload", "/gradio_api/file="
EVENT_BYTES = 8 * limits.TEXT_BYTES  # JSON may write a character as six


class Gate:
    """`host_names` gives the names, other than loopback's, by which visitors may come. A share link adds its own."""

    def __init__(self, app: ASGIApp, service: Service, host_names: Callable[[], set[str]], uploads: Path) -> None:
        self._gradio, self._api = app, create_api(service)
        self._options, self._names, self._uploads = service.options, host_names, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._gradio
        if scope["type"] == "http":
            request = Request(scope, receive)
            try:
                if not self._options.private_proxy:
                    check_origin(request.headers, self._options.host, self._names())
                app, receive = await self._route(request)
            except (Refusal, InputError, Cancelled) as error:
                app = response_to(error)
                app.headers[REQUEST_ID] = request_id_of(request)
        await app(scope, receive, send)

    async def _route(self, request: Request) -> tuple[ASGIApp, Receive]:
        path, reading = request.scope["path"], request.method in ("GET", "HEAD")
        if is_api_path(path):
            spend_quota_of(request)
            return self._api, request.receive
        if not self._options.ui and path == "/":
            return RedirectResponse("openapi.json"), request.receive
        if self._options.ui or path == "/gradio_api/startup-events":
            is_upload = path.startswith(FILE) and self._is_upload(path.removeprefix(FILE))
            if reading and (is_upload or GRADIO_READS.fullmatch(path)):
                return self._gradio, request.receive
            if request.method == "POST" and path == UPLOAD:
                return self._gradio, request.receive
            if request.method == "POST" and path.rstrip("/") in GRADIO_WRITES:
                return self._gradio, await self._checked_body(request)
        raise Refusal(404, "There is no such route.")

    async def _checked_body(self, request: Request) -> Receive:
        """Gradio would download any address that an event gives as a file's path."""
        body = await receive_body(request, EVENT_BYTES)
        waiting: list[Any] = [json_of(body)] if request.scope["path"].startswith("/gradio_api/") else []
        while waiting:
            value = waiting.pop()
            if isinstance(value, dict) and value.get("path") is not None and not self._is_upload(value["path"]):
                raise Refusal(403, "An event may name only files that were uploaded.")
            if isinstance(value, dict | list):
                waiting += value.values() if isinstance(value, dict) else value
        replay: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return replay.pop() if replay else await request.receive()

        return receive

    def _is_upload(self, path: Any) -> bool:
        try:
            return Path(path).is_absolute() and Path(path).resolve().is_relative_to(self._uploads)
        except (TypeError, ValueError, OSError):
            return False
