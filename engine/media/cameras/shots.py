"""One frame of a camera. Most are only compared with the last, so a video's becomes a picture only when it must."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from ...protocol import MediaItem, View
from ..change import cell_size, thumbnail
from ..movie import upright, upright_size
from ..playback import Decoded
from ..regions import crop_of


@dataclass
class Shot:
    frame: Image.Image | Decoded
    second: float  # on the clock of its source

    @cached_property
    def picture(self) -> Image.Image:
        if isinstance(self.frame, Image.Image):
            return self.frame
        return upright(self.frame, upright_size(self.frame), VideoReformatter())

    def cells(self, name: str, view: View) -> np.ndarray:
        """Its `thumbnail`, of the region if there is one."""
        if view.region:
            crop = crop_of(MediaItem(self.picture, name, view=view), self.picture.size)
            return thumbnail(self.picture.crop(crop.region.corners))
        if isinstance(self.frame, Image.Image) or not _is_plain_video(frame := self.frame.frame):
            return thumbnail(self.picture)
        size, planes = cell_size((frame.width, frame.height)), []
        for plane, cell in zip(frame.planes, (size, size // 2, size // 2), strict=True):
            levels = Image.frombuffer("L", (plane.width, plane.height), plane, "raw", "L", plane.line_size, 1)
            small = levels.reduce(cell)
            planes.append(small.tobytes())
        return np.frombuffer(b"".join(planes), np.uint8).reshape(3, small.height, small.width).astype(np.float32)


def _is_plain_video(frame: Any) -> bool:
    return frame.format.name in ("yuv420p", "yuvj420p") and min(frame.width, frame.height) >= 8
