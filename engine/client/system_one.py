"""Another maker's server, such as upstream's or Flide, which knows only the plain System One protocol.

It turns no picture upright and knows no regions, pages or video files. So it is sent decoded frames."""

import base64
import io
import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from PIL import Image

from ..media.reading import read_media
from ..model import LARGEST_INPUT, Caller
from ..protocol import Answer, InputError, MediaItem, Message, Question, Request, Result
from ..protocol.request import ALIASES
from ..protocol.result import Details, Reused, Timing, Usage
from ..protocol.states import State, substituted
from ..render.html import DrawnResult
from ..store.database import key_of
from .connection import Connection

DEVICE = "server"
PIXELS_A_TOKEN = 32 * 32
SMALLEST = 1e-9  # stands for a probability that the server has rounded to 0
# Such a server takes these for a picture or for a control token, wherever they stand.
MARKUP = re.compile(r"<(?=(?:image|video):\d+>|\|\w+\|>)")
NO_MAPS = Message("This server is not JevLens, and gives no map of where the model looked.")


def identity_of(server: Connection) -> dict[str, Any]:
    """Return an identity made of the server's address and its model's name, which is all that it tells."""
    try:
        names = [str(model["name"]) for model in server.call("GET", "v1/models")["models"]]
        name = next((name for name in names if name not in ALIASES), names[0])
    except (LookupError, TypeError):
        raise server.stranger(200) from None
    return {
        "model": name,
        "checkpoint": f"server {key_of(server.address, name):012x}",
        "rounding of the weights": "full",
        "image budget": LARGEST_INPUT.pixels // PIXELS_A_TOKEN,
        "calibration": {},
    }


class JsonBodies:
    """A request as one JSON body for each of its states."""

    def __init__(self, request: Request) -> None:
        if request.explain:
            raise InputError(NO_MAPS)
        self.request = request
        self._notes: list[Message] = []
        self._bodies = [json.dumps(self._body(state)).encode() for state in request.states]

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._bodies))

    def send(self, server: Connection, caller: Caller) -> tuple[Result, Mapping[str, Any]]:
        start = time.perf_counter()
        options = {"params": {"debias": self.request.debias}, "headers": {"Content-Type": "application/json"}}
        replies = [server.call("POST", "v1/systemone", caller, content=body, **options) for body in self._bodies]
        try:
            return self._result(replies, time.perf_counter() - start), {}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise server.stranger(200) from None

    def _body(self, state: State) -> dict[str, Any]:
        questions = {name: _as_plain_text(question.to_dict()) for name, question in state.questions.items()}
        content = state.numbered_content(_as_plain_text)
        body = {"model": ALIASES[0], "state": "" if content is None else content, "questions": questions}
        return body | ({"media": list(map(self._entry, state.media.values()))} if state.media else {})

    def _entry(self, item: MediaItem) -> dict[str, Any]:
        pixels = min(LARGEST_INPUT.pixels, (item.view.max_tokens or math.inf) * PIXELS_A_TOKEN)
        budget = replace(LARGEST_INPUT, pixels=int(pixels))
        media = read_media(item, budget)
        times = media.shape.times
        frames = [_within(frame, budget.pixels_each(len(times)) if times else budget.pixels) for frame in media.frames]
        self._notes += media.notes
        if frames[0].size != media.full_size:
            self._notes.append(
                Message(
                    "The model saw {name} scaled down from {full} to {seen}, so small text may be lost.",
                    media.name,
                    "{}x{}".format(*media.full_size),
                    "{}x{}".format(*frames[0].size),
                )
            )
        if times is None:
            return {"type": "image", "data": _data_uri(frames[0])}
        return {"type": "video", "frames": list(map(_data_uri, frames)), "fps": 1 / times[1] if times[1:] else 1.0}

    def _result(self, replies: Sequence[Any], seconds: float) -> Result:
        found = {
            name: _answer(question, reply["answers"][name])
            for state, reply in zip(self.request.states, replies, strict=True)
            for name, question in state.questions.items()
        }
        tokens = sum((reply.get("usage") or {}).get("input_tokens", 0) for reply in replies)
        details = Details(
            warnings=tuple(dict.fromkeys([*self.request.warnings, *self._notes])),
            tokens_computed=tokens,
            media_encoded=sum(len(state.media) for state in self.request.states),
            reused=Reused(media=0, prefix=False, answers=0),
            timing=Timing(total_s=seconds),
            device=DEVICE,
            dtype="",
        )
        return DrawnResult(
            model=replies[0]["model"],
            answers={name: cast(Any, found[name]) for name in self.request.questions},
            usage=Usage(input_tokens=tokens, output_tokens=len(found)),
            jevlens=details,
        )


def _answer(question: Question, sent: Mapping[str, Any]) -> Answer:
    if question.type == "noul":
        probabilities = [sent["noul"], 1 - sent["noul"]]
    else:
        probabilities = [sent["probabilities"][_as_plain_text(option.name)] for option in question.options]
    return Answer.from_logits(question, [[math.log(max(p, SMALLEST)) for p in probabilities]], 1)


def _as_plain_text(value: Any) -> Any:
    return substituted(value, MARKUP, _broken)


def _broken(_: str) -> str:
    """Put a zero-width space into markup, so that a user's text stays text."""
    return "<\u200b"


def _within(frame: Image.Image, pixels: int) -> Image.Image:
    scale = math.sqrt(pixels / (frame.width * frame.height))
    size = max(1, int(frame.width * scale)), max(1, int(frame.height * scale))
    return frame.resize(size, Image.Resampling.BICUBIC) if scale < 1 else frame


def _data_uri(frame: Image.Image) -> str:
    png = io.BytesIO()
    frame.save(png, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
