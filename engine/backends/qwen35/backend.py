"""OneJev: the prefix runs once, and every question continues from that one state."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from ...media.decoded import Media
from ...prompt.plan import Branch
from ..base import Attended, Placement, Scores, next_span
from ..head import Head
from .decoder import Prefix
from .network import build_network
from .overflow import OverflowGuard
from .vision import Features
from .weights import Weights


class Qwen35Backend:
    is_remote = False

    def __init__(self, weights: Weights, config: Any, sizer: Any, placement: Placement) -> None:
        self._network = build_network(config, weights)
        self._head = Head(self._network.head)
        self._device, self._merge = placement.devices[0], config.vision_config.spatial_merge_size
        self._tower_guard, self._decoder_guard = OverflowGuard(placement.dtype), OverflowGuard(placement.dtype)
        self._media_tokens = {config.image_token_id, config.video_token_id}
        self.sizer = sizer

    def split(self, media: Media) -> list[Media]:
        return [media]

    @torch.inference_mode()
    def encode(self, piece: Media) -> Features:
        patches, grid = self.sizer.patches(piece)
        inputs = patches.to(self._device), grid.to(self._device)
        embeddings, _ = self._tower_guard.run(lambda precision: (self._network.tower(*inputs, precision), None))
        return Features(embeddings, *(grid[0, 1:] // self._merge).tolist())

    @torch.inference_mode()
    def extend(self, past: Any, tokens: Sequence[int], features: Sequence[Features], batch_tokens: int) -> Prefix:
        past = past or self._network.decoder.empty_prefix()
        span = next_span(past.length, len(tokens), batch_tokens)
        if features:
            x, positions = self._lay_out(tokens, features, span)
        else:
            x = self._embed(tokens[span])
            positions = past.next_position + torch.arange(len(x)).expand(3, -1)
        return self._decoder_guard.run(partial(self._network.decoder.extend, past, x, positions))[1]

    @torch.inference_mode()
    def score(self, prefix: Prefix, branches: Sequence[Branch], with_totals: bool) -> Scores:
        x = self._embed([token for branch in branches for token in branch.tokens])
        answer = partial(self._network.decoder.answer, prefix, x, [len(branch.tokens) for branch in branches])
        hidden, _ = self._decoder_guard.run(lambda precision: (answer(precision), None))
        return self._head.read(hidden, branches, with_totals)

    @torch.inference_mode()
    def attention(self, prefix: Prefix, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        x = self._embed([token for branch in branches for token in branch.tokens])
        look = partial(self._network.decoder.attention, prefix, x, [len(branch.tokens) for branch in branches])
        weights, _ = self._decoder_guard.run(lambda precision: (look(precision), None))
        return weights[:, :, torch.tensor([token in self._media_tokens for token in tokens])].tolist()

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        return self._network.embeddings[list(tokens)].to(self._device, torch.float32)

    def _lay_out(self, tokens: Sequence[int], features: Sequence[Features], span: slice) -> tuple[Tensor, Tensor]:
        """The inputs (tokens, width) of a span of the prefix, and their positions (3, tokens): time, row and column."""
        frames = ((frame, one) for one in features for frame in one.embeddings.split(one.rows * one.columns))
        inputs, positions, done, next_position = [], [], 0, 0
        for is_media, group in groupby(tokens, self._media_tokens.__contains__):
            run = list(group)
            wanted = slice(max(0, span.start - done), max(0, span.stop - done))
            if is_media:
                frame, grid = next(frames)
                inputs.append(frame[wanted].float())
                places = torch.cartesian_prod(torch.arange(1), torch.arange(grid.rows), torch.arange(grid.columns)).T
            else:
                if run[wanted]:
                    inputs.append(self._embed(run[wanted]))
                places = torch.arange(len(run)).expand(3, -1)
            positions.append(next_position + places[:, wanted])
            done, next_position = done + len(run), next_position + int(places.max()) + 1
        return torch.cat(inputs), torch.cat(positions, 1)
