"""Every HTTP request passes here first, and goes on to the API, the page's routes or Gradio, or is refused."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..protocol import Cancelled, InputError, limits, message_of
from ..render.html import render
from ..render.language import ENGLISH
from ..server.app import REQUEST_ID, create_api, is_api_path, request_id_of
from ..server.body import Charge, parsed_size, receive_body
from ..server.browser import previews
from ..server.browser.app import PREFIX
from ..server.browser.calls import failure, language_of
from ..server.failures import Refusal, response_to, status_of
from ..server.login import Logins
from ..server.options import check_origin
from ..server.routes import check_key, read_bearer, read_key_header
from ..server.service import Service
from . import gradio_calls
from .appearance import FILES, head
from .examples import examples_of
from .gradio_internals import for_this_address, spend_quota_of, with_additions

# Besides /ask, the page needs only Gradio's files. Others of its routes fetch addresses or run ffmpeg.
GRADIO_FILES = re.compile(r"/(theme\.css|favicon\.ico|manifest\.json|robots\.txt|(assets|static|svelte)/.*)")
GRADIO_FACTS = re.compile(r"/(config|gradio_api/(info|app_id))")
STARTED = "/gradio_api/startup-events"
OUR_FILES = {f"{PREFIX}/assets/{name}": path for name, path in FILES.items()}  # the same for everyone
TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows's registry may give others, which browsers refuse
CALL_BYTES = 8 * limits.TEXT_BYTES  # JSON may write a character as six
FORM_BYTES = 2**20


class Gate:
    """`host_names` gives the names, other than loopback's, by which visitors may come. A share link adds its own."""

    def __init__(self, app: ASGIApp, service: Service, page_api: Starlette, host_names: Callable[[], set[str]]) -> None:
        self._gradio, self._api, self._page_api = app, create_api(service), page_api
        self._service, self._options, self._names = service, service.options, host_names
        self._logins = Logins()
        self._uploads = gradio_calls.Uploads(page_api.state.storage)
        examples = examples_of(service.options) if service.options.ui else []
        self._examples = {f"{PREFIX}/examples/{example.picture.name}": example.picture for example in examples}
        self._head = head(service, page_api.state.runner.opened, examples) if service.options.ui else ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            # Calls wait for a decoder in these threads, and the usual forty would leave none for the page itself.
            anyio.to_thread.current_default_thread_limiter().total_tokens = 2 * limits.PAGE_CALLS
            return await self._gradio(scope, receive, send)
        request = Request(scope, receive)
        with ExitStack() as admitted:
            try:
                if not self._options.private_proxy and not _is_for_a_public_file(request):
                    check_origin(request.headers, self._options.host, self._names())
                app, receive = await self._route(request, admitted)
            except (Refusal, InputError, Cancelled, OSError) as error:
                app = self._refusal(request, error)
                app.headers[REQUEST_ID] = request_id_of(request)
                admitted.close()
            await app(scope, receive, send)

    def _refusal(self, request: Request, error: Exception) -> Response:
        path = request.scope["path"]
        if path == "/" and "text/html" in request.headers.get("accept", ""):
            page = render("document.refusal", language_of(request), self._options.title, message_of(error))
            return HTMLResponse(page, status_of(error))
        if path.startswith((f"{PREFIX}/", "/login")) or isinstance(error, OSError):
            return failure(request, error)
        return response_to(error, path)

    async def _route(self, request: Request, admitted: ExitStack) -> tuple[ASGIApp, Receive]:
        path, ui = request.scope["path"], self._options.ui
        if is_api_path(path):
            spend_quota_of(request)
            return self._api, request.receive
        if ui and path.startswith(f"{PREFIX}/") and path not in OUR_FILES and path not in self._examples:
            self._check_login(request)
            spend_quota_of(request)
            charge = self._admit(request, admitted)
            return self._page_api, request.receive if path == f"{PREFIX}/upload" else await _bounded(request, charge)
        if ui and request.method == "POST" and path.rstrip("/") == "/login":
            return await self._log_in(request, self._admit(request, admitted)), request.receive
        if ui and gradio_calls.is_for_ask(request.method, path):
            await self._check_login_or_key(request)
            return await self._for_ask(request, self._admit(request, admitted))
        if request.method in ("GET", "HEAD") and (ui or path in ("/", STARTED)):
            return await self._read(request, admitted), request.receive
        raise Refusal(404, "There is no such route.")

    async def _for_ask(self, request: Request, charge: Charge) -> tuple[ASGIApp, Receive]:
        if request.method != "POST":
            return self._gradio, request.receive
        body, path = await receive_body(request, limits.BODY_BYTES, charge), request.scope["path"]
        if path == gradio_calls.UPLOAD:
            kind, address = request.headers.get("content-type", ""), request.client and request.client.host
            return JSONResponse(await run_in_threadpool(self._uploads.add, body, kind, address)), request.receive
        charge(parsed_size(body))
        return self._gradio, _replaying(request, await run_in_threadpool(gradio_calls.with_plain_arguments, path, body))

    def _admit(self, request: Request, admitted: ExitStack) -> Charge:
        """The call counts, with the bytes that it is charged, until its reply has been sent."""
        calls = self._service.page_calls
        return partial(calls.charge, admitted.enter_context(calls.admit(request.client and request.client.host)))

    async def _read(self, request: Request, admitted: ExitStack) -> ASGIApp:
        path = request.scope["path"]
        if path == "/":
            if not self._options.ui:
                return RedirectResponse("openapi.json")
            if self._admits(request):
                return await self._page(request, admitted)
            return HTMLResponse(render("login.page", language_of(request), self._options.title, not self._options.auth))
        if path == "/logout":
            self._logins.end(request)
            return RedirectResponse("./")
        if path in self._examples:
            self._check_login(request)
        if file := OUR_FILES.get(path) or self._examples.get(path):
            return FileResponse(file, media_type=TYPES.get(file.suffix), headers={"Cache-Control": "no-cache"})
        if GRADIO_FACTS.fullmatch(path):
            await self._check_login_or_key(request)
            if path.endswith("/info"):
                return for_this_address(self._gradio)
        elif path != STARTED and not GRADIO_FILES.fullmatch(path):
            raise Refusal(404, "There is no such route.")
        return self._gradio

    async def _page(self, request: Request, admitted: ExitStack) -> ASGIApp:
        links = self._page_api.state.links
        if "link" in request.query_params and request.query_params.get("embed", "").startswith("1"):
            self._admit(request, admitted)
            return await run_in_threadpool(previews.embedded, request, links, self._service)
        preview = await run_in_threadpool(previews.tags, request, links, self._options, self._names())
        return with_additions(self._gradio, preview + self._head, render("page.tail", ENGLISH))

    def _admits(self, request: Request) -> bool:
        return not self._options.locked or self._logins.admits(request)

    def _check_login(self, request: Request) -> None:
        if not self._admits(request):
            raise Refusal(401, "Log in first.")

    async def _check_login_or_key(self, request: Request) -> None:
        if not self._admits(request):
            await check_key(request, self._service, await read_bearer(request), await read_key_header(request))

    async def _log_in(self, request: Request, charge: Charge) -> Response:
        async with Request(request.scope, await _bounded(request, charge, FORM_BYTES)).form(max_files=0) as form:
            user, password = str(form.get("username", "")).strip(), str(form.get("password", ""))
        if self._options.locked and not self._options.admits_login(user, password):
            await self._service.guesses.slow_down(request)
            raise Refusal(400, "That user name or password is wrong.")
        response = JSONResponse({"success": True})
        self._logins.begin(request, response)
        return response


async def _bounded(request: Request, charge: Charge, limit: int = CALL_BYTES) -> Receive:
    """FastAPI would read a body of any size."""
    body = await receive_body(request, limit, charge)
    charge(parsed_size(body))
    return _replaying(request, body)


def _is_for_a_public_file(request: Request) -> bool:
    """Whether it is for a script or a style. Under a name that is not allowed, the page needs them to say so."""
    path = request.scope["path"]
    return request.method == "GET" and (path in OUR_FILES or bool(GRADIO_FILES.fullmatch(path)))


def _replaying(request: Request, body: bytes) -> Receive:
    replay: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return replay.pop() if replay else await request.receive()

    return receive
