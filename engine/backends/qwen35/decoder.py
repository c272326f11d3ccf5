"""The decoder's layers. Module names mirror the checkpoint's keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import packing
from .attention import Attention, AttentionState
from .batch import Batch
from .delta import DeltaState, GatedDelta
from .layers import MLP, RMSNorm

LayerState = AttentionState | DeltaState


@dataclass(frozen=True)
class Prefix:
    """All that later tokens need of earlier ones. Nothing writes to it."""

    layers: tuple[LayerState | None, ...]
    length: int
    next_position: int  # past the largest position so far, which a picture makes less than the length

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for state in self.layers for tensor in state or ())


class Layer(nn.Module):
    def __init__(self, config: Any, kind: str) -> None:
        super().__init__()
        self.input_layernorm = RMSNorm(config.hidden_size, config.rms_norm_eps)
        self.self_attn = Attention(config) if kind == "full_attention" else None
        self.linear_attn = GatedDelta(config) if kind == "linear_attention" else None
        self.post_attention_layernorm = RMSNorm(config.hidden_size, config.rms_norm_eps)
        self.mlp = MLP(config.hidden_size, config.intermediate_size)

    def forward(self, x: Tensor, batch: Batch, past: LayerState | None) -> tuple[Tensor, LayerState]:
        """x: (tokens, width), the residual stream, float32 in every dtype."""
        mixer = self.self_attn or self.linear_attn
        assert mixer is not None
        mixed, state = mixer(self.input_layernorm(x), batch, past)
        x = x + mixed
        return x + self.mlp(self.post_attention_layernorm(x)), state


class Decoder(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(Layer(config, kind) for kind in config.layer_types)
        self.norm = RMSNorm(config.hidden_size, config.rms_norm_eps)

    def empty_prefix(self) -> Prefix:
        return Prefix((None,) * len(self.layers), 0, 0)

    def extend(self, past: Prefix, x: Tensor, positions: Tensor) -> Prefix:
        """A new prefix: `past` and then these tokens. x: (tokens, width). positions: (3, tokens), on the host."""
        batch = Batch.of(self.config, [len(x)], positions, past.length, True, self._weight())
        states = []
        for layer, before in zip(self.layers, past.layers, strict=True):
            x, state = layer(x, batch, before)
            states.append(state)
        return Prefix(tuple(states), past.length + len(x), max(past.next_position, int(positions.max()) + 1))

    def answer(self, prefix: Prefix, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """(questions, width): the final hidden state at the end of each question. x: their tokens, end to end."""
        positions = (prefix.next_position + packing.offsets(lengths)).expand(3, -1)
        batch = Batch.of(self.config, lengths, positions, prefix.length, False, self._weight())
        for layer, before in zip(self.layers, prefix.layers, strict=True):
            x, _ = layer(x, batch, before)
        return self.norm(x[batch.last_tokens])

    def _weight(self) -> torch.Tensor:
        return next(m.weight for m in self.modules() if isinstance(m, nn.Linear))
