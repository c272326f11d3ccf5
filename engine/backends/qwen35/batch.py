"""What every layer needs to know about the tokens of one pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import packing
from .layers import Precision

LONGEST_CHUNK = 80


class Group(NamedTuple):
    """Rows of tokens that each continue the same past: one row for a prefix, one for each question."""

    past: int  # tokens
    lengths: Sequence[int]  # of the rows


@dataclass(frozen=True)
class Chunks:
    """A pass's rows cut into chunks of one size, as the convolution and the delta rule take them.

    The first chunks of all rows come first, then the second chunks, and so on. Rows with more chunks come before
    those with fewer, so each step of the delta rule works on the first few rows. Only a row's last chunk is padded.
    """

    groups: Sequence[int]  # of each row, in this order
    rows_by_step: Sequence[int]  # how many rows have a first chunk, a second, and so on
    tokens: Tensor  # (chunks, chunk): the token in each cell
    real: Tensor  # (chunks, 1, chunk): 1 for a token, 0 for padding
    cells: Tensor  # (tokens, heads): where each is, counted through (chunks, heads, chunk)
    windows: Tensor  # (chunks, tail + chunk): the tokens that the convolution reads
    tails: Tensor  # (rows, tail): where each row's last tokens are, counted through the windows

    @classmethod
    def of(cls, config: Any, groups: Sequence[Group], device: torch.device) -> "Chunks":
        tail, heads = config.linear_conv_kernel_dim - 1, config.linear_num_value_heads
        owners = [number for number, group in enumerate(groups) for _ in group.lengths]
        lengths = torch.tensor([length for group in groups for length in group.lengths])
        longest = int(lengths.max())
        size = math.ceil(longest / math.ceil(longest / LONGEST_CHUNK))
        counts, order = ((lengths + size - 1) // size).sort(descending=True, stable=True)
        starts, lengths = (lengths.cumsum(0) - lengths)[order], lengths[order]

        has_chunk = torch.arange(int(counts[0]))[:, None] < counts  # (steps, rows)
        step, row = has_chunk.nonzero().T
        places = step[:, None] * size + torch.arange(-tail, size)  # in the row
        windows = starts[row, None] + torch.minimum(places.clamp_min(0), lengths[row, None] - 1)
        tokens, real = windows[:, tail:], places[:, tail:] < lengths[row, None]
        chunk, cell = real.nonzero()[tokens[real].argsort()].T
        last_chunk = has_chunk.flatten().cumsum(0).view_as(has_chunk)[counts - 1, torch.arange(len(counts))] - 1
        tail_start = last_chunk * (tail + size) + lengths - (counts - 1) * size
        return cls(
            groups=[owners[row] for row in order.tolist()],
            rows_by_step=has_chunk.sum(1).tolist(),
            tokens=tokens.to(device),
            real=real[:, None].to(device, torch.float32),
            cells=((chunk[:, None] * heads + torch.arange(heads)) * size + cell[:, None]).to(device),
            windows=windows.to(device),
            tails=(tail_start[:, None] + torch.arange(tail)).to(device),
        )


@dataclass(frozen=True)
class Batch:
    """The groups of one pass. Their tokens are packed end to end, so that no product with a weight sees padding."""

    precision: Precision
    groups: Sequence[Group]
    is_prefix: bool  # a prefix keeps its state; questions keep only their last token's output
    cos: Tensor  # (tokens, 1, head size)
    sin: Tensor  # (tokens, 1, rotary size / 2)
    masks: Sequence[Tensor | None]  # of each group: (tokens, past + tokens); None for plain causal attention
    last_tokens: Tensor  # (rows,)
    chunks: Chunks

    @classmethod
    def of(
        cls,
        config: Any,
        groups: Sequence[Group],
        positions: Tensor,
        is_prefix: bool,
        precision: Precision,
        device: torch.device,
    ) -> "Batch":
        """positions: (3, tokens)."""
        angles = _angles(config, positions)[:, None]
        masks = [
            packing.attention_mask(lengths, past, precision.products, device) if past or len(lengths) > 1 else None
            for past, lengths in groups
        ]
        return cls(
            precision=precision,
            groups=groups,
            is_prefix=is_prefix,
            cos=F.pad(angles.repeat(1, 1, 2).cos(), (0, config.head_dim - 2 * angles.shape[-1]), value=1).to(device),
            sin=angles.sin().to(device),
            masks=masks,
            last_tokens=packing.last_tokens([length for group in groups for length in group.lengths]).to(device),
            chunks=Chunks.of(config, groups, device),
        )

    @property
    def tokens_by_group(self) -> list[int]:
        return [sum(group.lengths) for group in self.groups]

    def wanted(self, x: Tensor, only_last: bool) -> Tensor:
        """Return all of `x`, which has an entry for each token, or only the entry of each row's last token."""
        return x[self.last_tokens] if only_last else x


def _angles(config: Any, positions: Tensor) -> Tensor:
    """(tokens, rotary size / 2). Frequencies take turns among time, height and width."""
    rope = config.rope_parameters
    size = int(config.head_dim * rope.get("partial_rotary_factor", 1.0))
    frequencies = 1.0 / rope["rope_theta"] ** (torch.arange(0, size, 2, dtype=torch.float32) / size)
    axes = torch.zeros(size // 2, dtype=torch.long)
    for axis in (1, 2):
        axes[axis : 3 * rope["mrope_section"][axis] : 3] = axis
    return positions[axes].T.float() * frequencies
