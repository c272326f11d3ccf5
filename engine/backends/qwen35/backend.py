"""OneJev: the prefix runs once, and every question continues from that one state."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...media.images import Picture
from ..base import Branch, Fit, Placement
from ..head import Head
from .decoder import Prefix
from .vision import Features, resized, token_grid
from .weights import load_network


class Qwen35Backend:
    def __init__(self, folder: Path, config: Any, processor: Any, placement: Placement, image_tokens: int) -> None:
        self._network = load_network(folder, config, placement)
        self._head = Head(self._network.head)
        self._processor, self._device, self._dtype = processor, placement.devices[0], placement.dtype
        self._media_tokens = {config.image_token_id, config.video_token_id}
        images = processor.image_processor
        self._side = images.patch_size * images.merge_size
        self._most = min(image_tokens, images.size["longest_edge"] // self._side**2)
        self._fewest = min(self._most, images.size["shortest_edge"] / self._side**2)

    def fit(self, picture: Picture) -> Fit:
        columns, rows = token_grid(picture.image.size, self._side, self._fewest, self._most)
        area = {"shortest_edge": int(self._fewest * self._side**2), "longest_edge": self._most * self._side**2}
        size = columns * self._side, rows * self._side
        return Fit(self._processor.image_token * (columns * rows), size, {"size": area})

    @torch.inference_mode()
    def encode(self, picture: Picture) -> Features:
        width, height = self.fit(picture).size
        inputs = self._processor.image_processor(
            resized(picture.image, (width, height)), do_resize=False, return_tensors="pt"
        )
        patches = inputs["pixel_values"].to(self._device, self._dtype)
        output = self._network.visual(patches, grid_thw=inputs["image_grid_thw"].to(self._device))
        return Features(output.pooler_output, height // self._side, width // self._side)

    @torch.inference_mode()
    def run_prefix(self, tokens: Sequence[int], features: Sequence[Features], batch_tokens: int) -> Prefix:
        x, positions = self._lay_out(tokens, features)
        prefix = self._network.decoder.empty_prefix()
        passes = -(-len(x) // batch_tokens)
        for part, places in zip(x.tensor_split(passes), positions.tensor_split(passes, 1), strict=True):
            prefix = self._network.decoder.extend(prefix, part, places)
        return prefix

    @torch.inference_mode()
    def score(self, prefix: Prefix, branches: Sequence[Branch], normalize: bool) -> list[list[float]]:
        x = self._embed([token for branch in branches for token in branch.tokens])
        hidden = self._network.decoder.answer(prefix, x, [len(branch.tokens) for branch in branches])
        return self._head.read(hidden, branches, normalize)

    def _embed(self, tokens: list[int]) -> Tensor:
        return self._network.embeddings[tokens].to(self._device, torch.float32)

    def _lay_out(self, tokens: Sequence[int], features: Sequence[Features]) -> tuple[Tensor, Tensor]:
        """The prefix's inputs (tokens, width) and positions (3, tokens): time, row and column."""
        frames = ((frame, f) for f in features for frame in f.embeddings.split(f.rows * f.columns))
        inputs, positions, start = [], [], 0
        for is_media, run in groupby(tokens, self._media_tokens.__contains__):
            if is_media:
                frame, f = next(frames)
                inputs.append(frame.float())
                places = torch.cartesian_prod(torch.arange(1), torch.arange(f.rows), torch.arange(f.columns)).T
            else:
                inputs.append(self._embed(list(run)))
                places = torch.arange(len(inputs[-1])).expand(3, -1)
            positions.append(start + places)
            start += int(places.max()) + 1
        return torch.cat(inputs), torch.cat(positions, 1)
