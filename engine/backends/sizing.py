"""How the generic backend fits a picture to a budget of tokens, and what it then hands the vision tower."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PIL import Image

from ..media.decoded import Shape
from ..prompt.wording import frame_caption
from .base import Fit
from .framing import Framing


class ProcessorSizing:
    """For any model: its own processor is tried on a blank picture."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def fit(self, size: tuple[int, int], budget: int) -> Fit:
        images = self._processor.image_processor
        options: dict[str, Any] = {}
        if getattr(images, "do_image_splitting", False) and getattr(images, "max_image_size", None):
            side = self._tiled_side(size, images.max_image_size["longest_edge"], images.size["longest_edge"], budget)
            options, size = {"size": {"longest_edge": side}}, _scaled(size, side / max(size))
        tokens = self._process(Image.new("RGB", size), options)["input_ids"][0]
        while not options and len(tokens) > budget:
            smaller = _scaled(size, min(0.9, math.sqrt(budget / len(tokens))))
            fewer = self._process(Image.new("RGB", smaller), options)["input_ids"][0]
            if len(fewer) >= len(tokens):  # the model has one size for all pictures
                break
            size, tokens = smaller, fewer
        markup = self._processor.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        return Fit(markup, len(tokens), size, options)

    def video(self, frame: Fit, times: tuple[float, ...]) -> Fit:
        return replace(
            frame, markup="".join(frame_caption(t) + frame.markup for t in times), tokens=frame.tokens * len(times)
        )

    def pixels(self, frame: Image.Image, fit: Fit) -> Mapping[str, Any]:
        return self._process(frame.resize(fit.size, Image.Resampling.LANCZOS), fit.options)

    def _process(self, image: Image.Image, options: Mapping[str, Any]) -> Any:
        return self._processor(
            text=[self._processor.image_token],
            images=[[image]],
            images_kwargs=dict(options),
            text_kwargs={"add_special_tokens": False, "return_tensors": "pt"},
        )

    def _tiled_side(self, size: tuple[int, int], tile: int, longest: int, budget: int) -> int:
        """The longest side for a model that cuts tiles: no more of them than the picture needs or the budget allows."""
        for along in range(min(math.ceil(max(size) / tile), longest // tile), 1, -1):
            across = math.ceil(along * min(size) / max(size))
            if (along * across + 1) * self._processor.image_seq_len <= budget:  # and one tile for the whole
                return along * tile
        return tile


class GridSizing:
    """For the Qwen-VL families, which see a picture as OneJev does: as one grid of tokens."""

    def __init__(self, processor: Any, image_tokens: int) -> None:
        self._processor, self._framing = processor, Framing(processor, image_tokens)

    def fit(self, size: tuple[int, int], budget: int) -> Fit:
        return Framing(self._processor, budget).fit(Shape(size))

    def video(self, frame: Fit, times: tuple[float, ...]) -> Fit:
        """The template opens the first frame and closes the last, so the first has no caption."""
        start, end = "<|vision_start|>", "<|vision_end|>"
        later = "".join(end + frame_caption(second) + start + frame.markup for second in times[1:])
        return replace(frame, markup=frame.markup + later, tokens=frame.tokens * len(times))

    def pixels(self, frame: Image.Image, fit: Fit) -> Mapping[str, Any]:
        return self._framing.picture_inputs(frame, fit.size)


def _scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    if factor >= 1:
        return size
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
