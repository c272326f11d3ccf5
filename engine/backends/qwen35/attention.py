"""Full attention, one layer in four."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..attending import attend, attention_weights
from .batch import Batch
from .layers import RMSNorm, rotate


class AttentionState(NamedTuple):
    keys: Tensor  # (key heads, tokens, head size)
    values: Tensor


class Attention(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        width, bias, self.size = config.hidden_size, config.attention_bias, config.head_dim
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.q_proj = nn.Linear(width, 2 * self.heads * self.size, bias)
        self.k_proj = nn.Linear(width, self.key_heads * self.size, bias)
        self.v_proj = nn.Linear(width, self.key_heads * self.size, bias)
        self.o_proj = nn.Linear(self.heads * self.size, width, bias)
        self.q_norm = RMSNorm(self.size, config.rms_norm_eps)
        self.k_norm = RMSNorm(self.size, config.rms_norm_eps)

    def forward(
        self, x: Tensor, batch: Batch, pasts: Sequence[AttentionState | None], only_last: bool
    ) -> tuple[Tensor, list[AttentionState]]:
        """Every token of `x` enters its group's state. With `only_last`, only each row's last one gets an output."""
        states = self._remember(x, batch, pasts)
        query, gate = self._ask(x, batch, only_last)
        gated = gate.to(batch.precision.activations).sigmoid()
        counts, masks = batch.tokens_by_group, batch.masks
        if only_last:
            counts = [len(group.lengths) for group in batch.groups]
            masks = _masks_of_last_tokens(batch)
        for own, output, state, mask in zip(query.split(counts, 1), gated.split(counts), states, masks, strict=True):
            causal = mask is None and not only_last
            output.mul_(attend(own[None], state.keys[None], state.values[None], mask, causal)[0].transpose(0, 1))
        return batch.precision.project_out(self.o_proj, gated.flatten(1)), states

    def weights(self, x: Tensor, batch: Batch, past: AttentionState) -> Tensor:
        """(tokens, past + tokens), as a mean over the heads, for a batch of one group."""
        query, _ = self._ask(x, batch, only_last=False)
        (state,), (mask,) = self._remember(x, batch, [past]), batch.masks
        by_key = zip(query.unflatten(0, (self.key_heads, -1)), state.keys, strict=True)
        return torch.stack([attention_weights(own, key, mask).sum(0) for own, key in by_key]).sum(0) / self.heads

    def _ask(self, x: Tensor, batch: Batch, only_last: bool) -> tuple[Tensor, Tensor]:
        """The queries (heads, tokens, head size), and their gates (tokens, heads, head size)."""
        x, cos, sin = (batch.wanted(one, only_last) for one in (x, batch.cos, batch.sin))
        query, gate = self.q_proj(x).unflatten(1, (self.heads, 2, self.size)).unbind(2)
        return rotate(self.q_norm(query), cos, sin).to(x.dtype).transpose(0, 1), gate

    def _remember(self, x: Tensor, batch: Batch, pasts: Sequence[AttentionState | None]) -> list[AttentionState]:
        """For each group, its past's keys and values followed by its own. Its rows share the one copy of the past."""
        values = self.v_proj(x).unflatten(1, (self.key_heads, self.size))
        keys = rotate(self.k_norm(self.k_proj(x).view_as(values)), batch.cos, batch.sin).to(values.dtype)
        keys_by_group, values_by_group = (one.transpose(0, 1).split(batch.tokens_by_group, 1) for one in (keys, values))
        return [
            AttentionState(_after(past and past.keys, own_keys), _after(past and past.values, own_values))
            for past, own_keys, own_values in zip(pasts, keys_by_group, values_by_group, strict=True)
        ]


def _after(past: Tensor | None, own: Tensor) -> Tensor:
    """It is always a copy, since a view would keep all the other groups of the pass in memory."""
    return torch.cat([own] if past is None else [past, own], 1)


def _masks_of_last_tokens(batch: Batch) -> list[Tensor | None]:
    """A lone row's last token sees every key, and needs no mask."""
    masks: list[Tensor | None] = []
    for group, mask in zip(batch.groups, batch.masks, strict=True):
        ends = accumulate(group.lengths)
        masks.append(None if mask is None or len(group.lengths) == 1 else torch.stack([mask[end - 1] for end in ends]))
    return masks
