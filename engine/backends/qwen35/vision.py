"""The vision tower. Module names mirror the checkpoint's keys, and the residual stream is float32 in every dtype."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.activations import ACT2FN

from ..attending import attend
from ..linear import PackedLinear
from .layers import Precision, rotate

PATCHES_ON_A_CPU = 1024  # more would take fresh pages from the system for every layer's activations
NORM_EPS = 1e-6


@dataclass(frozen=True)
class Features:
    embeddings: Tensor  # (frames * rows * columns, width)
    rows: int
    columns: int

    @property
    def nbytes(self) -> int:
        return self.embeddings.nbytes


class Grid(NamedTuple):
    """Frames of one size, in patches. Each frame attends to itself alone."""

    frames: int
    rows: int
    columns: int

    @property
    def patches(self) -> int:
        return self.frames * self.rows * self.columns


class PatchEmbed(nn.Module):
    """Loading puts the matrix product that it equals in place of the Conv3d, which is very slow on some GPUs."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        patch = config.temporal_patch_size, config.patch_size, config.patch_size
        self.proj = nn.Conv3d(config.in_channels, config.hidden_size, patch)

    def forward(self, patches: Tensor, precision: Precision) -> Tensor:
        return self.proj(patches.to(precision.products)).float()


class Attention(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.heads = config.num_heads
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.proj = nn.Linear(config.hidden_size, config.hidden_size)

    def forward(self, x: Tensor, grids: Sequence[Grid], cos: Tensor, sin: Tensor, precision: Precision) -> Tensor:
        mixed = self.qkv(x).unflatten(1, (3, self.heads, -1))
        counts = [grid.patches for grid in grids]
        turned, values = rotate(mixed[:, :2], cos, sin).split(counts), mixed[:, 2].split(counts)
        seen = []
        for grid, query_key, value in zip(grids, turned, values, strict=True):
            by_frame = (one.unflatten(0, (grid.frames, -1)).transpose(1, 2) for one in (*query_key.unbind(1), value))
            seen.append(attend(*by_frame).transpose(1, 2).reshape(grid.patches, -1))
        return precision.project_out(self.proj, _joined(seen))


class TwoLayers(nn.Module):
    def __init__(self, width: int, inner: int, out: int, activation: str) -> None:
        super().__init__()
        self.linear_fc1: nn.Module = nn.Linear(width, inner)
        self.linear_fc2 = nn.Linear(inner, out)
        self.is_tanh_gelu = activation == "gelu_pytorch_tanh"
        self.activate: Callable[[Tensor], Tensor] = ACT2FN[activation].forward

    def forward(self, x: Tensor, precision: Precision) -> Tensor:
        x = x.to(precision.products)
        if self.is_tanh_gelu and isinstance(self.linear_fc1, PackedLinear):
            return self.linear_fc2(self.linear_fc1(x, gelu=True))
        return precision.project_out(self.linear_fc2, self.activate(self.linear_fc1(x).to(precision.activations)))


class Block(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        width = config.hidden_size
        self.norm1 = nn.LayerNorm(width, NORM_EPS)
        self.attn = Attention(config)
        self.norm2 = nn.LayerNorm(width, NORM_EPS)
        self.mlp = TwoLayers(width, config.intermediate_size, width, config.hidden_act)

    def forward(self, x: Tensor, grids: Sequence[Grid], cos: Tensor, sin: Tensor, precision: Precision) -> None:
        """Add to `x`, which is (patches, width)."""
        x += self.attn(self.norm1(x).to(precision.products), grids, cos, sin, precision)
        for part in x.split(PATCHES_ON_A_CPU) if x.device.type == "cpu" else [x]:
            part += self.mlp(self.norm2(part), precision)


class Merger(TwoLayers):
    """Makes one token of each square of neighbouring patches."""

    def __init__(self, config: Any) -> None:
        self.square = config.hidden_size * config.spatial_merge_size**2
        super().__init__(self.square, self.square, config.out_hidden_size, "gelu")
        self.norm = nn.LayerNorm(config.hidden_size, NORM_EPS)

    def forward(self, x: Tensor, precision: Precision) -> Tensor:
        return super().forward(self.norm(x).view(-1, self.square), precision)


class Tower(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.patch_embed = PatchEmbed(config)
        self.pos_embed = nn.Embedding(config.num_position_embeddings, config.hidden_size)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.depth))
        self.merger = Merger(config)

    def forward(self, patches: Sequence[Tensor], grids: Sequence[Grid], precision: Precision) -> Tensor:
        """(tokens, the decoder's width). patches: those of each grid."""
        grids = [Grid(sum(one.frames for one in alike), *size) for size, alike in groupby(grids, lambda grid: grid[1:])]
        x = self.patch_embed(_joined(patches), precision)
        for grid, part in zip(grids, x.split([grid.patches for grid in grids]), strict=True):
            part.unflatten(0, (grid.frames, -1)).add_(self._learnt_positions(grid))
        angles = torch.cat([self._angles(grid).repeat(grid.frames, 1) for grid in grids])[:, None, None]
        cos, sin = (one.to(x.device, precision.products) for one in (angles.cos().tile(2), angles.sin()))
        for block in self.blocks:
            block(x, grids, cos, sin, precision)
        return self.merger(x, precision)

    def _learnt_positions(self, grid: Grid) -> Tensor:
        """(a frame's patches, width): the square table of positions, stretched over the frame."""
        side = math.isqrt(self.config.num_position_embeddings)
        table = self.pos_embed.weight.view(1, side, side, -1).permute(0, 3, 1, 2)
        stretched = F.interpolate(table, (grid.rows, grid.columns), mode="bilinear", align_corners=True)
        return self._by_square(stretched[0].permute(1, 2, 0))

    def _angles(self, grid: Grid) -> Tensor:
        """(a frame's patches, head size / 2), on the host. Half of them turn with the row, and half with the column."""
        size = self.config.hidden_size // self.config.num_heads // 2
        frequencies = 1.0 / self.config.rope_parameters["rope_theta"] ** (torch.arange(0, size, 2) / size)
        places = torch.cartesian_prod(torch.arange(grid.rows), torch.arange(grid.columns))
        return (self._by_square(places.view(grid.rows, grid.columns, 2))[..., None] * frequencies).flatten(1)

    def _by_square(self, x: Tensor) -> Tensor:
        """(rows, columns, width) to (patches, width), in the order in which patches come: a square at a time."""
        side = self.config.spatial_merge_size
        return x.unflatten(1, (-1, side)).unflatten(0, (-1, side)).transpose(1, 2).flatten(0, 3)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    """As `torch.cat`, which would copy a single part too."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))
