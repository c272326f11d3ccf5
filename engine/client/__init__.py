"""`connect`: an engine's `ask` and `decide`, answered by a running server."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..lens import Lens
from ..protocol import Answer, Message, ModelUnavailable, Request, Result
from ..protocol.request import as_request
from ..protocol.result import PictureFeatures
from ..render.html import DrawnResult
from ..runtime.lessons import Lessons
from .body import Body
from .connection import Connection
from .hub import HubToken


def connect(url: str, api_key: str | None = None, *, hf_token: HubToken = None) -> "Client":
    """Use the server at this address. Nothing is sent before the first question.

    A Hugging Face Space also gets `hf_token`: by default the one that you are logged in with, and with False none.
    """
    return Client(url, api_key, hf_token=hf_token)


class Client(Lens):
    """Threads may share it. `ask`, `decide` and `close` are public; the rest serves the commands, and may change."""

    warnings: tuple[str, ...] = ()  # an engine's are those that it gave while loading

    def __init__(self, server: str | None = None, api_key: str | None = None, *, hf_token: HubToken = None) -> None:
        self._server = Connection(server or "", api_key, hf_token)
        self._instance: str | None = None  # of the server's process that gave the identity
        self._identity: dict[str, Any] | None = None

    def decide(
        self, request: Mapping[str, Any] | Request, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        """Answer a System One request. The files that it names are read here, and sent."""
        checked = as_request(request, debias, explain)
        body = Body(checked)
        options = {name: int(getattr(checked, name)) for name in ("debias", "once", "background", "explain")}
        params = options | {"literal": 1, "debug": "features" if checked.with_features else 1}
        reply = self._server.call("POST", "v1/systemone", params=params, files=body.parts)
        if self._identity and reply.get("qev", {}).get("instance") != self._instance:
            self.identity()
        try:
            return _result(reply, checked, body.notes)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._server.stranger(200) from None

    def identity(self) -> dict[str, Any]:
        """From then on, a server that restarts as another model is refused, so that a job never mixes two."""
        identity = self._server.call("GET", "v1/identity")
        if not {"model", "calibration"} <= identity.keys():
            raise self._server.stranger(200)
        instance = identity.pop("instance", None)
        if identity != (self._identity or identity):
            raise ModelUnavailable("{server} has restarted with another model or other settings.", self._server.name)
        self._identity, self._instance = identity, instance
        return identity

    def lessons(self) -> Lessons | None:
        identity = self._server.call("GET", "v1/identity", params={"lessons": 1})
        if "lessons" in identity and "lessons file" not in identity:
            raise self._server.stranger(200)
        return Lessons(**identity["lessons file"]) if identity.get("lessons file") else None

    def close(self) -> None:
        """Let go of the connections. The server and its model stay."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _result(reply: Mapping[str, Any], request: Request, notes: Sequence[Message]) -> Result:
    """The answers are worked out again from their logits, so that they are the engine's to the last digit."""
    asked = {name: question for state in request.states for name, question in state.questions.items()}
    result = DrawnResult.from_dict(reply, {name: asked[name] for name in request.questions})
    answers = dict(result.answers)
    for name, found in reply.get("qev", {}).get("diagnostics", {}).items():
        answers[name] = Answer.from_logits(asked[name], found["slot_logits"], found["temperature"])
    sent = reply.get("qev", {}).get("features")
    features = sent and PictureFeatures(np.array(sent["mean"], np.float32), sent["digest"])
    return result.model_copy(update={"answers": answers, "features": features}).with_warnings(
        [*request.warnings, *notes]
    )
