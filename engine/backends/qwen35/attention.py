"""Full attention, one layer in four."""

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
        self, x: Tensor, batch: Batch, past: AttentionState | None, wanted: Tensor | slice
    ) -> tuple[Tensor, AttentionState]:
        """Every token of `x` enters the state; only the `wanted` ones get an output."""
        state = self._remember(x, batch, past)
        query, gate = self._ask(x, batch, wanted)
        mask = None if batch.mask is None else batch.mask[wanted]
        causal = mask is None and isinstance(wanted, slice)  # a lone row's last token sees every key
        seen = attend(query[None], state.keys[None], state.values[None], mask, causal)[0].transpose(0, 1)
        gated = gate.to(batch.precision.activations).sigmoid().mul_(seen)
        return batch.precision.project_out(self.o_proj, gated.flatten(1)), state

    def weights(self, x: Tensor, batch: Batch, past: AttentionState) -> Tensor:
        """(tokens, past + tokens), as a mean over the heads."""
        query, keys = self._ask(x, batch, slice(None))[0], self._remember(x, batch, past).keys
        groups = query.unflatten(0, (self.key_heads, -1))
        sums = [attention_weights(group, key, batch.mask).sum(0) for group, key in zip(groups, keys, strict=True)]
        return torch.stack(sums).sum(0) / self.heads

    def _ask(self, x: Tensor, batch: Batch, wanted: Tensor | slice) -> tuple[Tensor, Tensor]:
        """The queries (heads, tokens, head size), and their gates (tokens, heads, head size)."""
        query, gate = self.q_proj(x[wanted]).unflatten(1, (self.heads, 2, self.size)).unbind(2)
        return rotate(self.q_norm(query), batch.cos[wanted], batch.sin[wanted]).to(x.dtype).transpose(0, 1), gate

    def _remember(self, x: Tensor, batch: Batch, past: AttentionState | None) -> AttentionState:
        """The past's keys and values followed by those of `x`. All rows share the one copy of the past."""
        values = self.v_proj(x).unflatten(1, (self.key_heads, self.size))
        keys = rotate(self.k_norm(self.k_proj(x).view_as(values)), batch.cos, batch.sin).to(values.dtype)
        keys, values = keys.transpose(0, 1), values.transpose(0, 1)
        if past is None:
            return AttentionState(keys, values)
        return AttentionState(torch.cat([past.keys, keys], 1), torch.cat([past.values, values], 1))
