"""OneJev: the prefix runs once, and every question continues from that one state."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...media.decoded import Media, Shape
from ..adapter import Adapter
from ..base import Branch, Fit, Placement, Scores
from ..framing import Framing
from ..head import Head
from .decoder import Prefix
from .vision import Features
from .weights import load_network


class Qwen35Backend:
    keeps_features = True

    def __init__(
        self,
        folder: Path,
        config: Any,
        processor: Any,
        placement: Placement,
        image_tokens: int,
        adapter: Adapter | None = None,
    ) -> None:
        self._network = load_network(folder, config, placement, adapter)
        self._head = Head(self._network.head)
        self._device, self._dtype = placement.devices[0], placement.dtype
        self._media_tokens = {config.image_token_id, config.video_token_id}
        self._framing = Framing(processor, image_tokens)
        self.budget = self._framing.budget

    def fit(self, shape: Shape) -> Fit:
        return self._framing.fit(shape)

    @torch.inference_mode()
    def encode(self, media: Media) -> Features:
        patches, grid = self._framing.patches(media)
        output = self._network.visual(patches.to(self._device, self._dtype), grid_thw=grid.to(self._device))
        return Features(output.pooler_output, *(grid[0, 1:] // self._network.visual.spatial_merge_size).tolist())

    @torch.inference_mode()
    def run_prefix(self, tokens: Sequence[int], features: Sequence[Features], batch_tokens: int) -> Prefix:
        x, positions = self._lay_out(tokens, features)
        prefix = self._network.decoder.empty_prefix()
        passes = -(-len(x) // batch_tokens)
        for part, places in zip(x.tensor_split(passes), positions.tensor_split(passes, 1), strict=True):
            prefix = self._network.decoder.extend(prefix, part, places)
        return prefix

    @torch.inference_mode()
    def score(self, prefix: Prefix, branches: Sequence[Branch], with_total: bool) -> Scores:
        x = self._embed([token for branch in branches for token in branch.tokens])
        hidden = self._network.decoder.answer(prefix, x, [len(branch.tokens) for branch in branches])
        return Scores(self._head.read(hidden, branches, with_total), len(x))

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
