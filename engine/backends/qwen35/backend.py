"""OneJev: a prefix runs once, and all its questions continue from that one state. Many pictures share a pass."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from ...media.decoded import Media
from ...prompt.plan import Branch
from ..base import Attended, Placement, Questions, Scores, Span
from ..head import Head
from .decoder import Prefix
from .network import build_network
from .overflow import OverflowGuard
from .vision import Features, Grid
from .weights import Weights


class Qwen35Backend:
    is_remote = False
    packs = True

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
    def encode(self, pieces: Sequence[Media]) -> list[Features]:
        patches, sizes = zip(*map(self.sizer.patches, pieces), strict=True)
        grids = [Grid(*size[0].tolist()) for size in sizes]
        run = partial(self._network.tower, [one.to(self._device) for one in patches], grids)
        embeddings, _ = self._tower_guard.run(lambda precision: (run(precision), None))
        parts = embeddings.split([grid.patches // self._merge**2 for grid in grids])
        return [  # copies, since a view would keep the other pictures in memory too
            Features(part.clone(), grid.rows // self._merge, grid.columns // self._merge)
            for part, grid in zip(parts, grids, strict=True)
        ]

    @torch.inference_mode()
    def extend(self, spans: Sequence[Span]) -> list[Prefix]:
        decoder = self._network.decoder
        spans = [span._replace(past=span.past or decoder.empty_prefix()) for span in spans]
        inputs, positions = zip(*map(self._lay_out, spans), strict=True)
        run = partial(decoder.extend, [span.past for span in spans], torch.cat(inputs), positions)
        return self._decoder_guard.run(run)[1]

    @torch.inference_mode()
    def score(self, groups: Sequence[Questions]) -> list[Scores]:
        x = self._embed([token for group in groups for branch in group.branches for token in branch.tokens])
        lengths = [[len(branch.tokens) for branch in group.branches] for group in groups]
        answer = partial(self._network.decoder.answer, [group.prefix for group in groups], x, lengths)
        hidden, _ = self._decoder_guard.run(lambda precision: (answer(precision), None))
        return self._head.read(hidden, groups)

    @torch.inference_mode()
    def attention(self, prefix: Prefix, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        x = self._embed([token for branch in branches for token in branch.tokens])
        look = partial(self._network.decoder.attention, prefix, x, [len(branch.tokens) for branch in branches])
        weights, _ = self._decoder_guard.run(lambda precision: (look(precision), None))
        return weights[:, :, torch.tensor([token in self._media_tokens for token in tokens])].tolist()

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        return self._network.embeddings[list(tokens)].to(self._device, torch.float32)

    def _lay_out(self, span: Span) -> tuple[Tensor, Tensor]:
        """The inputs (tokens, width) of a span of a prefix, and their positions (3, tokens): time, row and column."""
        start = span.past.length
        if not span.features:
            x = self._embed(span.tokens[start : span.stop])
            return x, span.past.next_position + torch.arange(len(x)).expand(3, -1)
        frames = ((frame, one) for one in span.features for frame in one.embeddings.split(one.rows * one.columns))
        inputs, positions, done, next_position = [], [], 0, 0
        for is_media, group in groupby(span.tokens, self._media_tokens.__contains__):
            run = list(group)
            wanted = slice(max(0, start - done), max(0, span.stop - done))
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
