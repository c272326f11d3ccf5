"""The decoder's layers. Module names mirror the checkpoint's keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import packing
from ..base import watched_layers
from .attention import Attention, AttentionState
from .batch import Batch
from .delta import DeltaState, GatedDelta
from .layers import MLP, Precision, RMSNorm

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
    """`x` is the residual stream, (tokens, width), which is float32 in every dtype."""

    def __init__(self, config: Any, kind: str) -> None:
        super().__init__()
        self.attends = kind == "full_attention"
        self.input_layernorm = RMSNorm(config.hidden_size, config.rms_norm_eps)
        if self.attends:
            self.self_attn = Attention(config)
        else:
            self.linear_attn = GatedDelta(config)
        self.post_attention_layernorm = RMSNorm(config.hidden_size, config.rms_norm_eps)
        self.mlp = MLP(config.hidden_size, config.intermediate_size)

    @property
    def device(self) -> torch.device:
        return self.input_layernorm.weight.device

    def forward(self, x: Tensor, batch: Batch, past: Any, is_last: bool) -> tuple[Tensor, LayerState]:
        """Nothing reads the last layer's output but at the end of each row, so only that is computed and returned."""
        mixer = self.self_attn if self.attends else self.linear_attn
        wanted = batch.last_tokens if is_last else slice(None)
        dtype = batch.precision.products
        mixed, state = mixer(self.input_layernorm(x).to(dtype), batch, past, wanted)
        x = x[wanted] + mixed
        return x.add_(self.mlp(self.post_attention_layernorm(x).to(dtype), batch.precision)), state


class Decoder(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.layers: Any = nn.ModuleList(Layer(config, kind) for kind in config.layer_types)
        self.norm = RMSNorm(config.hidden_size, config.rms_norm_eps)

    def empty_prefix(self) -> Prefix:
        return Prefix((None,) * len(self.layers), 0, 0)

    def extend(self, past: Prefix, x: Tensor, positions: Tensor, precision: Precision) -> tuple[Tensor, Prefix]:
        """The last token's output, and a new prefix. x: (tokens, width). positions: (3, tokens), on the host."""
        last, states = self._run(past, x, [len(x)], positions, precision, is_prefix=True)
        return last, Prefix(states, past.length + len(x), max(past.next_position, int(positions.max()) + 1))

    def answer(self, prefix: Prefix, x: Tensor, lengths: Sequence[int], precision: Precision) -> Tensor:
        """(questions, width): the final hidden state at the end of each question. x: their tokens, end to end."""
        positions = (prefix.next_position + packing.offsets(lengths)).expand(3, -1)
        return self.norm(self._run(prefix, x, lengths, positions, precision, is_prefix=False)[0])

    def attention(self, prefix: Prefix, x: Tensor, lengths: Sequence[int], precision: Precision) -> Tensor:
        """(questions, layers, the prefix's tokens), on the host. The pass ends at the last layer that is watched."""
        positions = (prefix.next_position + packing.offsets(lengths)).expand(3, -1)
        watched, found = watched_layers([layer for layer in self.layers if layer.attends]), []
        for layer, past in zip(self.layers, prefix.layers, strict=True):
            x = x.to(layer.device)
            batch = Batch.of(self.config, lengths, positions, prefix.length, False, precision, layer.device)
            if layer in watched:
                weights = layer.self_attn.weights(layer.input_layernorm(x).to(precision.products), batch, past)
                found.append(packing.row_means(weights[:, : prefix.length], lengths).cpu())
            if layer is watched[-1]:
                break
            x, _ = layer(x, batch, past, is_last=False)
        return torch.stack(found, 1)

    def _run(
        self, past: Prefix, x: Tensor, lengths: Sequence[int], positions: Tensor, precision: Precision, is_prefix: bool
    ) -> tuple[Tensor, tuple[LayerState, ...]]:
        # All that comes from the host is sent before the first layer, so no layer waits for a device.
        batches = {
            device: Batch.of(self.config, lengths, positions, past.length, is_prefix, precision, device)
            for device in {layer.device for layer in self.layers}
        }
        states = []
        for layer, before in zip(self.layers, past.layers, strict=True):
            x, state = layer(x.to(layer.device), batches[layer.device], before, is_last=layer is self.layers[-1])
            if is_prefix:
                states.append(state)
        return x, tuple(states)
