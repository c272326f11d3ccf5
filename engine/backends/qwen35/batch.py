"""What every layer needs to know about the tokens of one pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import packing
from .layers import Precision

LONGEST_CHUNK = 80


@dataclass(frozen=True)
class Batch:
    """Rows of tokens that each continue the same past: one row for a prefix, one for each question.

    Tokens are packed end to end, so that no matrix product sees padding. Only the convolution and the delta rule
    need them as a grid, padded on the right, where padding cannot reach a real token.
    """

    precision: Precision
    cos: Tensor  # (tokens, 1, head size)
    sin: Tensor  # (tokens, 1, rotary size / 2)
    mask: Tensor | None  # (tokens, past + tokens); None for plain causal attention
    grid: Tensor  # (rows, chunks, chunk): the token in each cell
    real: Tensor  # (rows, chunks, chunk): 1 for a token, 0 for padding
    cells: Tensor  # (tokens, heads): where each is, counted through (chunks, heads, rows, chunk)
    windows: Tensor  # (rows, tail + cells): the tokens that the convolution reads, after room for its tail
    is_prefix: bool  # a prefix keeps its state; questions keep only their last token's output

    @classmethod
    def of(
        cls,
        config: Any,
        lengths: Sequence[int],
        positions: Tensor,
        past: int,
        is_prefix: bool,
        precision: Precision,
        device: torch.device,
    ) -> "Batch":
        """positions: (3, tokens)."""
        chunks = math.ceil(max(lengths) / LONGEST_CHUNK)
        place = torch.arange(chunks * math.ceil(max(lengths) / chunks))
        length = torch.tensor(lengths)[:, None]
        real = place < length
        grid = length.cumsum(0) - length + torch.minimum(place, length - 1)
        angles = _angles(config, positions)[:, None]
        tail = config.linear_conv_kernel_dim - 1
        plain = past == 0 and len(lengths) == 1
        return cls(
            precision=precision,
            cos=F.pad(angles.repeat(1, 1, 2), (0, config.head_dim - 2 * angles.shape[-1])).cos().to(device),
            sin=angles.sin().to(device),
            mask=None if plain else packing.attention_mask(lengths, past, precision.products, device),
            grid=grid.unflatten(1, (chunks, -1)).to(device),
            real=real.unflatten(1, (chunks, -1)).to(device, torch.float32),
            cells=_cells(real.unflatten(1, (chunks, -1)), config.linear_num_value_heads).to(device),
            windows=F.pad(grid, (tail, 0)).to(device),
            is_prefix=is_prefix,
        )

    @property
    def last_tokens(self) -> Tensor:
        return self.grid[:, -1, -1]


def _cells(real: Tensor, heads: int) -> Tensor:
    rows, chunks, size = real.shape
    row, chunk, place = real.nonzero().T
    return torch.arange(heads * real.numel()).view(chunks, heads, rows, size)[chunk, :, row, place]


def _angles(config: Any, positions: Tensor) -> Tensor:
    """(tokens, rotary size / 2). Frequencies take turns among time, height and width."""
    rope = config.rope_parameters
    size = int(config.head_dim * rope.get("partial_rotary_factor", 1.0))
    frequencies = 1.0 / rope["rope_theta"] ** (torch.arange(0, size, 2, dtype=torch.float32) / size)
    axes = torch.zeros(size // 2, dtype=torch.long)
    for axis in (1, 2):
        axes[axis : 3 * rope["mrope_section"][axis] : 3] = axis
    return positions[axes].T.float() * frequencies
