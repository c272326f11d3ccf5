"""How the generic backend fits a picture, or each frame of a video, to a budget of tokens."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from PIL import Image

from ..media.decoded import Box, Budget, Shape
from ..prompt.sizes import MediaTokens, grid_cells
from ..prompt.wording import frame_caption
from .grid_sizer import GridSizer

PIXELS_A_TOKEN = 64 * 64  # SmolVLM's, and more than any other model's
SMALLEST_FRAME = (320, 240)


class FrameSizer:
    """For any model: its own processor is tried on a blank picture."""

    def __init__(self, processor: Any, image_tokens: int) -> None:
        self._processor, self.image_tokens = processor, image_tokens
        self._measure_frame = lru_cache(1024)(self._fit)
        frames = image_tokens // self._measure_frame(SMALLEST_FRAME, image_tokens).count
        self.budget = Budget(max(image_tokens, 64) * PIXELS_A_TOKEN, max(2, frames), image_tokens)

    def measure(self, shape: Shape) -> MediaTokens:
        budget = min(self.image_tokens, shape.max_tokens or self.image_tokens)
        if shape.times is None:
            return self._measure_frame(shape.size, budget)
        frame = self._measure_frame(shape.size, max(1, budget // len(shape.times)))
        return replace(
            frame,
            markup=self._video(frame.markup, shape.times),
            count=frame.count * len(shape.times),
            frames=len(shape.times),
        )

    def scale(self, frame: Image.Image, size: tuple[int, int]) -> Image.Image:
        return frame.resize(size, Image.Resampling.LANCZOS)

    def cells(self, seen: MediaTokens) -> list[Box] | None:
        """Known for the models that cut tiles: those in rows, if there are several, and then the whole frame."""
        if not seen.options:
            return None
        side, rows = math.isqrt(self._processor.image_seq_len), re.findall(r"<row_(\d+)_col_(\d+)>", seen.markup)
        tiles = grid_cells(int(rows[-1][1]), int(rows[-1][0])) if rows else []
        return [cell for tile in [*tiles, (0, 0, 1, 1)] for cell in grid_cells(side, side, tile)]

    def pieces(self, frame: Image.Image, seen: MediaTokens) -> list[Mapping[str, Any]]:
        """The vision tower's inputs: for each tile, if the model cuts them, and otherwise for the whole frame."""
        inputs = self._process(self.scale(frame, seen.size), seen.options)
        if not seen.options:
            return [inputs]
        pixels = {key: value for key, value in inputs.items() if key.startswith("pixel")}  # (1, tiles, ...)
        tiles = range(inputs["pixel_values"].shape[1])
        return [{key: value[:, tile : tile + 1] for key, value in pixels.items()} for tile in tiles]

    def _fit(self, size: tuple[int, int], budget: int) -> MediaTokens:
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
        return MediaTokens(markup, len(tokens), size, options)

    def _video(self, frame: str, times: tuple[float, ...]) -> str:
        return "".join(frame_caption(second) + frame for second in times)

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


class QwenFrameSizer(FrameSizer):
    """For the Qwen-VL families, which see a frame as OneJev sees a picture: as one grid of tokens."""

    def scale(self, frame: Image.Image, size: tuple[int, int]) -> Image.Image:
        return GridSizer(self._processor, self.image_tokens).scale(frame, size)

    def cells(self, seen: MediaTokens) -> list[Box]:
        return GridSizer(self._processor, self.image_tokens).cells(seen)

    def pieces(self, frame: Image.Image, seen: MediaTokens) -> list[Mapping[str, Any]]:
        return [GridSizer(self._processor, self.image_tokens).picture_inputs(frame, seen.size)]

    def _fit(self, size: tuple[int, int], budget: int) -> MediaTokens:
        return GridSizer(self._processor, budget).measure(Shape(size))

    def _video(self, frame: str, times: tuple[float, ...]) -> str:
        """The template opens the first frame and closes the last, so the first has no caption."""
        later = ["<|vision_end|>" + frame_caption(second) + "<|vision_start|>" + frame for second in times[1:]]
        return frame + "".join(later)


def _scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    if factor >= 1:
        return size
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
