"""Every HTTP request passes here first, and goes on to the API, goes on to Gradio, or is refused."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..protocol import limits
from ..protocol.errors import InputError
from ..server.body import json_of, receive_body
from ..server.options import ServerOptions, is_loopback
from ..server.routes import REQUEST_ID, Api, failure, request_id_of
from ..server.service import Refusal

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

    def __init__(
        self, app: ASGIApp, api: Api, options: ServerOptions, host_names: Callable[[], set[str]], uploads: Path
    ) -> None:
        self._gradio, self._api, self._options, self._names, self._uploads = app, api, options, host_names, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._gradio
        if scope["type"] == "http":
            request = Request(scope, receive)
            try:
                if not self._options.private_proxy:
                    self._check_origin(request)
                app, receive = await self._route(request)
            except (Refusal, InputError) as error:
                app = failure(error)
                app.headers[REQUEST_ID] = request_id_of(request)
        await app(scope, receive, send)

    def _check_origin(self, request: Request) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, known = re.sub(r":\d+$", "", host), self._names()
        # Another site can point its own name at 127.0.0.1, and its page is then of the same origin as this server.
        if is_loopback(self._options.host) and not (is_loopback(name) or name in known or host in known):
            raise Refusal(403, "This server does not go by that name. Behind a proxy, give the name with --allow-host.")
        # Sec-Fetch-Site, which no script can set, is for proxies that rewrite the Host.
        if origin is not None and request.headers.get("sec-fetch-site") != "same-origin":
            source = origin.lower().partition("://")[2]
            if source != host and source not in known:
                raise Refusal(403, "Pages of other sites may not use this server.")

    async def _route(self, request: Request) -> tuple[ASGIApp, Receive]:
        path, reading = request.scope["path"], request.method in ("GET", "HEAD")
        if self._api.serves(path):
            return self._api, request.receive
        if not self._options.ui and path == "/":
            return RedirectResponse("openapi.json"), request.receive
        if self._options.ui or path == "/gradio_api/startup-events":
            if reading and (
                GRADIO_READS.fullmatch(path) or (path.startswith(FILE) and self._is_upload(path[len(FILE) :]))
            ):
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
            waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        replay: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return replay.pop() if replay else await request.receive()

        return receive

    def _is_upload(self, path: Any) -> bool:
        try:
            return Path(path).is_absolute() and Path(path).resolve().is_relative_to(self._uploads)
        except (TypeError, ValueError, OSError):
            return False
