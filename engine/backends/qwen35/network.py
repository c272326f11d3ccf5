"""The modules that config.json describes, given their weights."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ...protocol import InputError
from .decoder import Decoder
from .vision import Tower
from .weights import EMBEDDINGS, HEAD, Weights


@dataclass(frozen=True)
class Network:
    """The two tables stay in host memory, as stored: a request reads only a few of their rows."""

    tower: Tower
    decoder: Decoder
    embeddings: Tensor  # (vocabulary, width)
    head: Tensor


def build_network(config: Any, weights: Weights) -> Network:
    with torch.device("meta"):
        tower, decoder = Tower(config.vision_config), Decoder(config.text_config)
    _fill(tower, "visual.", weights)
    _fill(decoder, "", weights)
    for key in [EMBEDDINGS] if config.tie_word_embeddings else [EMBEDDINGS, HEAD]:
        _check(weights, key, (config.text_config.vocab_size, config.text_config.hidden_size))
    return Network(tower, decoder, weights.tensors[EMBEDDINGS], weights.tensors[HEAD])


def _fill(root: nn.Module, prefix: str, weights: Weights) -> None:
    for key, empty in list(root.named_parameters()):
        _check(weights, prefix + key, tuple(empty.shape))
        path, _, name = key.rpartition(".")
        if prefix + path in weights.products:
            root.set_submodule(path, weights.products[prefix + path])
        else:
            setattr(root.get_submodule(path), name, nn.Parameter(weights.tensors[prefix + key], requires_grad=False))


def _check(weights: Weights, key: str, shape: tuple[int, ...]) -> None:
    if key not in weights.shapes:
        raise InputError("The weights lack {key}.", key)
    if weights.shapes[key] != shape:
        raise InputError(
            "The weight {key} has the shape {shape}, but config.json implies {other}.", key, weights.shapes[key], shape
        )
