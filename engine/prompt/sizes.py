"""What planning needs to know of how a model sees pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from ..media.decoded import Budget, Shape


@dataclass(frozen=True)
class MediaTokens:
    """How a media item enters the prompt: the markup that replaces its token, and the size at which it is seen."""

    markup: str
    count: int  # the tokens of the markup that stand for pixels
    size: tuple[int, int]
    options: Mapping[str, Any]  # with these, the model's own processor sees the picture the same way


class Sizer(Protocol):
    budget: Budget

    def measure(self, shape: Shape) -> MediaTokens:
        """Fit a media item to the image budget, without running the model."""

    def scale(self, frame: Image.Image, size: tuple[int, int]) -> Image.Image:
        """As encoding would, so that doing it early changes nothing."""
