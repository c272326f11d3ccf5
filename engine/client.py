"""`connect`: an engine's `ask` and `decide`, answered by a running server."""

import base64
import io
import json
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, Self

import httpx
from PIL import Image

from .lens import Lens
from .media.images import read_picture
from .media.sources import open_source
from .protocol import (
    WHOLE,
    Answer,
    InputError,
    MediaItem,
    Message,
    ModelError,
    ModelUnavailable,
    Request,
    Result,
    limits,
    quote,
)
from .protocol.addresses import is_loopback, server_address
from .protocol.attachments import Frames
from .protocol.request import as_request
from .render.html import DrawnResult

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 120.0  # in all, for a server that says that it is busy

log = logging.getLogger("jevlens")


def connect(url: str, api_key: str | None = None) -> "Client":
    """Use the server at this address. Nothing is sent before the first question."""
    return Client(url, api_key)


class Client(Lens):
    """Threads may share it. `ask`, `decide` and `close` are public; the rest serves the commands, and may change."""

    warnings: tuple[str, ...] = ()  # an engine's are those that it gave while loading

    def __init__(self, server: str | None = None, api_key: str | None = None) -> None:
        address = server_address(server or "")
        self._name = Message("The server at {address}", str(address.copy_with(userinfo=b"")).rstrip("/"))
        self._instance: str | None = None  # of the server's process that gave the identity
        self._identity: dict[str, Any] | None = None
        self._key = (api_key or "").strip()
        if not self._key.isprintable():
            raise InputError("The key has a line break or another character that cannot be sent.")
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {self._key}".encode()} if self._key else {},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # on a CPU, an answer may take any time
            limits=httpx.Limits(max_keepalive_connections=0),  # a server may close an idle one just as it is used
            trust_env=not is_loopback(address.host),  # a proxy's loopback is not ours
        )

    def decide(
        self, request: Mapping[str, Any] | Request, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        """Answer a System One request. The files that it names are read here, and sent."""
        checked = as_request(request, debias, explain)
        body = _Body(checked)
        options = {name: int(getattr(checked, name)) for name in ("debias", "once", "background", "explain")}
        reply = self._call("POST", "v1/systemone", params=options | {"literal": 1, "debug": 1}, files=body.parts)
        if self._identity and reply.get("qev", {}).get("instance") != self._instance:
            self.identity()
        try:
            return _result(reply, checked, body.notes)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._stranger(200) from None

    def identity(self) -> dict[str, Any]:
        """From then on, a server that restarts as another model is refused, so that a job never mixes two."""
        identity = self._call("GET", "v1/identity", timeout=3 * CONNECT_SECONDS)
        if not {"model", "calibration"} <= identity.keys():
            raise self._stranger(200)
        instance = identity.pop("instance", None)
        if identity != (self._identity or identity):
            raise ModelUnavailable("{server} has restarted with another model or other settings.", self._name)
        self._identity, self._instance = identity, instance
        return identity

    def close(self) -> None:
        """Let go of the connections. The server and its model stay."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        waited = 0.0
        while True:
            response = self._send(method, path, **options)
            delay = _retry_after(response)
            if delay is None or waited + delay > PATIENCE_SECONDS:
                break
            if not waited:
                log.info("%s is busy. Waiting for it.", self._name)
            time.sleep(delay)
            waited += delay
        try:
            content = response.json()
        except ValueError:
            content = None
        if response.status_code == 200 and isinstance(content, dict):
            return content
        raise self._failure(response, content.get("detail") if isinstance(content, dict) else None)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        if self._http.is_closed:
            raise ModelUnavailable("This client was closed. Connect again.")
        try:
            return self._http.request(method, path, **options)
        except (httpx.ConnectError, httpx.TimeoutException) as error:
            raise ModelUnavailable(
                "{server} does not answer ({cause}): start it with `jevlens serve`, or check the address.",
                self._name,
                str(error).rpartition("] ")[2].lower().rstrip(".") or type(error).__name__,
            ) from None
        except httpx.HTTPError:
            raise ModelUnavailable("{server} went away before it answered.", self._name) from None

    def _failure(self, response: httpx.Response, detail: Any) -> Exception:
        """The engine's own error where the server passed one on. Any other would meet the next request too."""
        status, server = response.status_code, self._name
        if status == 422:
            with suppress(LookupError, TypeError):
                return InputError(Message(detail[0]["msg"]))
        if status == 413:
            return InputError("{server} takes no request of this size. Send smaller files.", server)
        if status == 401 and "--auth" not in str(detail):
            if self._key:
                return ModelUnavailable("{server} refused the key: give the one that it was started with.", server)
            return ModelUnavailable("{server} needs its key: give it as api_key, --api-key or JEVLENS_API_KEY.", server)
        if response.has_redirect_location:
            moved = quote(response.headers["location"].partition("/v1/")[0], 200)
            return ModelUnavailable("{server} has moved to {address}.", server, moved)
        if not isinstance(detail, str) or status in (404, 405):
            return self._stranger(status)
        if status == 500:
            return ModelError(Message(detail))
        return ModelUnavailable("{server} answered {status}: {detail}", server, status, detail)

    def _stranger(self, status: int) -> ModelUnavailable:
        return ModelUnavailable(
            "{server} answered {status}, but not as this release of JevLens does: check the address, or upgrade it.",
            self._name,
            status,
        )


class _Body:
    """A request as the parts of a multipart body, with each file's own bytes."""

    def __init__(self, request: Request) -> None:
        self.parts: dict[str, tuple[str, bytes]] = {}
        self.notes: list[Message] = []  # about PIL images, which are read here
        self._room = limits.BODY_BYTES
        content = json.dumps(request.to_dict(self._entry), ensure_ascii=False, default=_base64)
        self.parts["request"] = "request.json", content.encode()

    def _entry(self, item: MediaItem) -> dict[str, Any]:
        entry: dict[str, Any] = {"type": item.kind, "display_name": item.name}
        if isinstance(item.source, Frames):  # there may be more of them than a body has parts
            frames = [
                {"data": self._bytes(frame), "display_name": frame.name, **frame.view.to_dict()}
                for frame in item.source.items
            ]
            return entry | {"frames": frames, "fps": item.source.fps}
        part = f"asset-{len(self.parts)}"
        self.parts[part] = part, self._bytes(item)
        return entry | {"part": part}

    def _bytes(self, item: MediaItem) -> bytes:
        if isinstance(item.source, Image.Image):
            picture, png = read_picture(replace(item, view=WHOLE), None), io.BytesIO()
            picture.frames[0].save(png, "PNG", compress_level=1)
            self.notes += picture.notes
            data = png.getvalue()
        else:
            assert isinstance(item.source, Path | bytes)
            with open_source(item.source, item.name) as file:
                data = file.read(self._room + 1)
        self._room -= len(data)
        if self._room < 0:
            raise InputError(
                "With {name}, the request is larger than the {limit} MB that a server takes. Use a local model for it.",
                item.name,
                limits.BODY_BYTES // 2**20,
            )
        return data


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _result(reply: Mapping[str, Any], request: Request, notes: Sequence[Message]) -> Result:
    """The answers are worked out again from their logits, so that they are the engine's to the last digit."""
    asked = {name: question for state in request.states for name, question in state.questions.items()}
    result = DrawnResult.from_dict(reply, {name: asked[name] for name in request.questions})
    answers = dict(result.answers)
    for name, found in reply.get("qev", {}).get("diagnostics", {}).items():
        answers[name] = Answer.from_logits(asked[name], found["slot_logits"], found["temperature"])
    warnings = tuple(dict.fromkeys([*result.warnings, *request.warnings, *notes]))
    details = result.jevlens.model_copy(update={"warnings": warnings})
    return result.model_copy(update={"answers": answers, "jevlens": details})


def _retry_after(response: httpx.Response) -> float | None:
    """In seconds, whether the header gives those or a date."""
    value = response.headers.get("retry-after", "").strip()
    if response.status_code not in (429, 503) or not value:
        return None
    with suppress(ValueError):
        return max(0.1, float(value))
    with suppress(ValueError):
        return max(0.1, parsedate_to_datetime(value).timestamp() - time.time())
    return None
