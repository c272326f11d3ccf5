"""What planning needs to know of how a model sees pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from ..media.decoded import Box, Budget, Shape


@dataclass(frozen=True)
class MediaTokens:
    """How a media item enters the prompt: the markup that replaces its token, and the size at which it is seen."""

    markup: str
    count: int  # the tokens of the markup that stand for pixels
    size: tuple[int, int]
    options: Mapping[str, Any]  # with these, the model's own processor sees the picture the same way
    frames: int = 1  # or pairs of them, where the model sees them in pairs


class Sizer(Protocol):
    budget: Budget
    image_tokens: int

    def measure(self, shape: Shape) -> MediaTokens:
        """Fit a media item to the image budget, without running the model."""

    def scale(self, frame: Image.Image, size: tuple[int, int]) -> Image.Image:
        """As encoding would, so that doing it early changes nothing."""

    def cells(self, seen: MediaTokens) -> list[Box] | None:
        """The part of the frame that each of its tokens stands for, in order. None if that is not known."""


def grid_cells(columns: int, rows: int, box: Box = (0, 0, 1, 1)) -> list[Box]:
    width, height = (box[2] - box[0]) / columns, (box[3] - box[1]) / rows
    corners = [(box[0] + column * width, box[1] + row * height) for row in range(rows) for column in range(columns)]
    return [(x, y, x + width, y + height) for x, y in corners]
