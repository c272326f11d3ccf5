"""A request as a JevLens server takes it, and that server's reply as a result."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..media.images import read_picture
from ..media.sources import open_source
from ..model import Caller
from ..protocol import WHOLE, Answer, InputError, MediaItem, Message, Request, Result, limits
from ..protocol.attachments import Frames
from ..protocol.result import PictureFeatures
from ..render.html import DrawnResult
from .connection import Connection


class Body:
    """A request as the parts of a multipart body, with each file's own bytes."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.parts: dict[str, tuple[str, bytes]] = {}
        self.notes: list[Message] = []  # about PIL images, which are read here
        self._room = limits.BODY_BYTES
        content = json.dumps(request.to_dict(self._entry), ensure_ascii=False, default=_base64)
        self.parts["request"] = "request.json", content.encode()

    @property
    def nbytes(self) -> int:
        return sum(len(data) for _, data in self.parts.values())

    def send(self, server: Connection, caller: Caller) -> tuple[Result, Mapping[str, Any]]:
        """Return the result, and what the server tells of itself."""
        request = self.request
        params: dict[str, Any] = {
            name: int(getattr(request, name)) for name in ("debias", "once", "background", "explain")
        }
        params |= {"literal": 1, "debug": "features" if request.with_features else 1}
        reply = server.call("POST", "v1/systemone", caller, params=params, files=self.parts)
        try:
            return _own_result(reply, request, self.notes), reply.get("qev", {})
        except (ValueError, LookupError, TypeError, AttributeError):
            raise server.stranger(200) from None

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


def _own_result(reply: Mapping[str, Any], request: Request, notes: Sequence[Message]) -> Result:
    """Return a JevLens server's result. Its answers are worked out again from their logits, to the last digit."""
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
