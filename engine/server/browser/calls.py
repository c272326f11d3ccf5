"""What all of the page's routes share: who is calling, and how a failure is told."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from ...protocol import Cancelled, InputError, LineError, Message, ModelError, message_of
from ...render.language import CHINESE, ENGLISH, translate
from ..admission import visitor_of
from ..failures import Refusal, status_of
from ..links import ID, cause_of
from ..service import Payer
from .browser import Browser

TOKEN = "x-ip-token"  # the header by which ZeroGPU knows a visitor
KEY = "jevlens-browser"  # a header, or for a plain link a cookie


def language_of(call: Request) -> str:
    """Return the language that the browser prefers, which Gradio's own words follow too."""
    return CHINESE if call.headers.get("accept-language", "").strip().lower().startswith("zh") else ENGLISH


def host_of(call: Request) -> str:
    """Return the host, as near to what the visitor typed as a proxy lets on."""
    return (call.headers.get("x-forwarded-host") or call.headers.get("host", "")).partition(",")[0].strip().lower()


async def _browser(call: Request) -> Browser:
    key, shared = call.headers.get(KEY) or call.cookies.get(KEY, ""), call.app.state
    if not ID.fullmatch(key):
        raise Refusal(403, "Only the browser that made this can open it.")
    address, payer = call.client and call.client.host, Payer(call.headers.get(TOKEN))
    own = shared.storage.of_browser(key, visitor_of(address))
    return Browser(shared.service, shared.storage, shared.links, own, language_of(call), payer)


CurrentBrowser = Annotated[Browser, Depends(_browser)]


def not_stored(error: OSError) -> Message:
    return Message("That could not be stored: {cause}. Nothing else is lost.", cause_of(error))


def failure(call: Request, error: Exception) -> Response:
    """Return the reply for an error. The page sends a call again if the reply has Retry-After."""
    sentence, status = message_of(error), status_of(error)
    if isinstance(error, OSError):
        sentence, status = not_stored(error), 507
    line = error.line if isinstance(error, LineError) else None
    headers = {429: {"Retry-After": "1"}, 408: {"Connection": "close"}}.get(status)
    return JSONResponse({"detail": translate(sentence, language_of(call)), "line": line}, status, headers)


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(call: Request) -> Response:
            try:
                response = await handler(call)
            except (InputError, ModelError, Refusal, Cancelled, OSError) as error:
                response = failure(call, error)
                if call.app.state.service.stopping.is_set():
                    response.headers["Retry-After"] = "1"
            response.headers.setdefault("Cache-Control", "no-store")
            return response

        return handle
