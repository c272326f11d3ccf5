"""The size at which a Qwen model sees a picture or a video, and the markup and patches that follow from it."""

import math
from functools import cached_property, lru_cache, partial
from statistics import fmean
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms
from transformers.models.qwen3_vl.video_processing_qwen3_vl import smart_resize
from transformers.video_utils import VideoMetadata

from ..media.decoded import Box, Budget, Media, Shape
from ..prompt.sizes import MediaTokens, grid_cells

# A video file gives up frames before a pair of them gets fewer tokens than this.
FEWEST_TOKENS_A_PAIR = 128
THINNEST = 200  # the processors refuse anything more times as long as wide
AS_GIVEN = {"do_sample_frames": False, "cap_pixels_per_frame": True}
SIZED = {"do_resize": False, "input_data_format": "channels_first", "return_tensors": "pt"}


class GridSizer:
    def __init__(self, processor: Any, image_tokens: int) -> None:
        images = processor.image_processor
        self._processor, self._side = processor, images.patch_size * images.merge_size
        self.image_tokens, self.frames_together = image_tokens, images.temporal_patch_size
        self._most = min(image_tokens, images.size["longest_edge"] // self._side**2)
        self._fewest = min(self._most, images.size["shortest_edge"] / self._side**2)
        self._smaller = lru_cache(64)(partial(GridSizer, processor))
        frames = self.frames_together * max(1, self._most // FEWEST_TOKENS_A_PAIR)
        self.budget = Budget(self._most * self._side**2, frames, image_tokens)

    def measure(self, shape: Shape) -> MediaTokens:
        if shape.max_tokens and shape.max_tokens < self.image_tokens:
            return self._smaller(shape.max_tokens).measure(shape)
        if shape.times is not None:
            return self._measure_video(shape.size, shape.times)
        columns, rows = token_grid(shape.size, self._side, self._fewest, self._most)
        area = {"shortest_edge": int(self._fewest * self._side**2), "longest_edge": self.budget.pixels}
        size = columns * self._side, rows * self._side
        return MediaTokens(self._processor.image_token * (columns * rows), columns * rows, size, {"size": area})

    def scale(self, frame: Image.Image, size: tuple[int, int]) -> Image.Image:
        return transforms.to_pil_image(_resized(frame, size))

    def cells(self, seen: MediaTokens) -> list[Box]:
        return grid_cells(seen.size[0] // self._side, seen.size[1] // self._side)

    def picture_inputs(self, picture: Image.Image, size: tuple[int, int]) -> Any:
        return self._processor.image_processor(_resized(picture, size), **SIZED)

    def patches(self, media: Media) -> tuple[Tensor, Tensor]:
        """The tower's input, and its grid of patches: (1, 3) for time, height and width."""
        size = self.measure(media.shape).size
        if media.shape.times is None:
            inputs = self.picture_inputs(media.frames[0], size)
            return inputs["pixel_values"], inputs["image_grid_thw"]
        frames = [_resized(frame, size) for frame in media.frames]
        frames += frames[-1:] * (-len(frames) % self.frames_together)
        inputs = self._processor.video_processor([torch.stack(frames)], **AS_GIVEN, **SIZED)
        return inputs["pixel_values_videos"], inputs["video_grid_thw"]

    def _measure_video(self, size: tuple[int, int], times: tuple[float, ...]) -> MediaTokens:
        """The processor's own size where that is within the budget. Frames are seen in pairs, each pair with a time."""
        videos, count, side = self._processor.video_processor, max(len(times), self.frames_together), self._side
        times += times[-1:] * (-len(times) % self.frames_together)
        pairs = [fmean(times[i : i + self.frames_together]) for i in range(0, len(times), self.frames_together)]
        least, most = videos.size["shortest_edge"], videos.size["longest_edge"]
        each = max(min(videos.max_video_tokens * side**2, most // count), int(least * 1.05))
        columns, rows = token_grid(size, side, 0, max(1, min(self._most // len(pairs), each // side**2)))
        if max(size) < THINNEST * min(size):
            height, width = smart_resize(count, size[1], size[0], self.frames_together, side, least, each * count)
            if len(pairs) * height * width <= self.budget.pixels:
                columns, rows = width // side, height // side
        start, end = self._processor.vision_start_token, self._processor.vision_end_token
        pads = self._processor.video_token * (columns * rows)
        markup = "".join(f"<{second:.1f} seconds>{start}{pads}{end}" for second in pairs)
        if self._wraps_videos:
            markup = start + markup + end
        return MediaTokens(markup, len(pairs) * columns * rows, (columns * side, rows * side), {}, len(pairs))

    @cached_property
    def _wraps_videos(self) -> bool:
        """Some releases of transformers leave the template's start and end tokens around a video. We do as it does."""
        p, frames = self._processor, torch.zeros(self.frames_together, 3, 64, 64, dtype=torch.uint8)
        ids = p(
            text=[p.vision_start_token + p.video_token + p.vision_end_token],
            videos=[frames],
            video_metadata=[VideoMetadata(len(frames), fps=1, frames_indices=list(range(len(frames))))],
            **AS_GIVEN,
        )["input_ids"][0]
        return bool(ids[0] == p.vision_start_token_id)


def _resized(frame: Image.Image, size: tuple[int, int]) -> Tensor:
    """By the processor's own kernel, so that the pixels are those of training."""
    return transforms.resize(
        transforms.pil_to_tensor(frame), list(size[::-1]), InterpolationMode.BICUBIC, antialias=True
    )


def token_grid(size: tuple[int, int], side: int, fewest: float, most: int) -> tuple[int, int]:
    """Columns and rows of tokens, each `side` pixels square.

    This is the processor's own rounding, but a thin strip is not refused and never goes over `most`.
    """
    width, height = size
    columns, rows = round(width / side), round(height / side)
    if columns * rows > most:
        shrink = math.sqrt(height * width / (most * side * side))
        columns, rows = math.floor(width / shrink / side), math.floor(height / shrink / side)
    elif columns * rows < fewest and min(size) * THINNEST >= max(size):
        grow = math.sqrt(fewest * side * side / (height * width))
        columns, rows = math.ceil(width * grow / side), math.ceil(height * grow / side)
    if columns >= rows:
        rows = max(1, min(rows, math.isqrt(most)))
        return max(1, min(columns, most // rows)), rows
    columns = max(1, min(columns, math.isqrt(most)))
    return columns, max(1, min(rows, most // columns))
