"""The decoder's layers. Module names mirror the checkpoint's keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import packing
from ..base import watched_layers
from .attention import Attention, AttentionState
from .batch import Batch, Group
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

    def forward(self, x: Tensor, batch: Batch, pasts: Sequence[Any], is_last: bool) -> tuple[Tensor, list[LayerState]]:
        """Nothing reads the last layer's output but at the end of each row, so only that is computed and returned."""
        mixer = self.self_attn if self.attends else self.linear_attn
        dtype = batch.precision.products
        mixed, states = mixer(self.input_layernorm(x).to(dtype), batch, pasts, is_last)
        x = batch.wanted(x, is_last) + mixed
        return x.add_(self.mlp(self.post_attention_layernorm(x).to(dtype), batch.precision)), states


class Decoder(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.layers: Any = nn.ModuleList(Layer(config, kind) for kind in config.layer_types)
        self.norm = RMSNorm(config.hidden_size, config.rms_norm_eps)

    def empty_prefix(self) -> Prefix:
        return Prefix((None,) * len(self.layers), 0, 0)

    def extend(
        self, pasts: Sequence[Prefix], x: Tensor, positions: Sequence[Tensor], precision: Precision
    ) -> tuple[Tensor, list[Prefix]]:
        """Return the output at each row's end, and a longer prefix for each past.

        x: (tokens, width), a row for each past, end to end. positions: (3, tokens) for each row, on the host.
        """
        groups = [Group(past.length, [own.shape[1]]) for past, own in zip(pasts, positions, strict=True)]
        last, states = self._run(pasts, groups, x, torch.cat(list(positions), 1), precision, is_prefix=True)
        return last, [
            Prefix(layers, past.length + own.shape[1], max(past.next_position, int(own.max()) + 1))
            for past, own, layers in zip(pasts, positions, zip(*states, strict=True), strict=True)
        ]

    def answer(
        self, prefixes: Sequence[Prefix], x: Tensor, lengths: Sequence[Sequence[int]], precision: Precision
    ) -> Tensor:
        """(questions, width): the final hidden state at the end of each question.

        x: the questions' tokens, end to end. lengths: for each prefix, those of its questions.
        """
        groups = [Group(prefix.length, own) for prefix, own in zip(prefixes, lengths, strict=True)]
        positions = torch.cat(list(map(_question_positions, prefixes, lengths)), 1)
        return self.norm(self._run(prefixes, groups, x, positions, precision, is_prefix=False)[0])

    def attention(self, prefix: Prefix, x: Tensor, lengths: Sequence[int], precision: Precision) -> Tensor:
        """(questions, layers, the prefix's tokens), on the host. The pass ends at the last layer that is watched."""
        batches = self._batches([Group(prefix.length, lengths)], _question_positions(prefix, lengths), False, precision)
        watched, found = watched_layers([layer for layer in self.layers if layer.attends]), []
        for layer, past in zip(self.layers, prefix.layers, strict=True):
            x, batch = x.to(layer.device), batches[layer.device]
            if layer in watched:
                weights = layer.self_attn.weights(layer.input_layernorm(x).to(precision.products), batch, past)
                found.append(packing.row_means(weights[:, : prefix.length], lengths).cpu())
            if layer is watched[-1]:
                break
            x, _ = layer(x, batch, [past], is_last=False)
        return torch.stack(found, 1)

    def _run(
        self,
        pasts: Sequence[Prefix],
        groups: Sequence[Group],
        x: Tensor,
        positions: Tensor,
        precision: Precision,
        is_prefix: bool,
    ) -> tuple[Tensor, list[list[LayerState]]]:
        """Return the output at each row's end and, for prefixes, each layer's state for each group."""
        batches = self._batches(groups, positions, is_prefix, precision)
        kept = []
        for number, layer in enumerate(self.layers):
            before = [past.layers[number] for past in pasts]
            x, states = layer(x.to(layer.device), batches[layer.device], before, is_last=layer is self.layers[-1])
            if is_prefix:
                kept.append(states)
        return x, kept

    def _batches(
        self, groups: Sequence[Group], positions: Tensor, is_prefix: bool, precision: Precision
    ) -> dict[torch.device, Batch]:
        """All that comes from the host is sent before the first layer, so that no layer waits for a device."""
        devices = {layer.device for layer in self.layers}
        return {device: Batch.of(self.config, groups, positions, is_prefix, precision, device) for device in devices}


def _question_positions(prefix: Prefix, lengths: Sequence[int]) -> Tensor:
    """(3, tokens)"""
    return (prefix.next_position + packing.offsets(lengths)).expand(3, -1)
