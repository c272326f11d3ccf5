"""What a client sends."""

import base64
import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from ..media.images import read_picture
from ..media.sources import open_source
from ..protocol import WHOLE, InputError, MediaItem, Message, Request, limits
from ..protocol.attachments import Frames


class Body:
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
