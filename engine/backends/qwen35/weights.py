"""Weights from safetensors files, one tensor at a time and straight to their device."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ...request.errors import InputError
from ...request.files import parse_json, read_text
from .decoder import Decoder
from .vision import vision_tower

# Releases of transformers have nested the same keys under these wrappers to different depths.
WRAPPERS = re.compile(r"^(?:model\.|language_model\.)*")
EMBEDDINGS, HEAD = "embed_tokens.weight", "lm_head.weight"


@dataclass(frozen=True)
class Network:
    """The two tables stay in host memory, as stored: a request reads only a few of their rows."""

    visual: nn.Module
    decoder: Decoder
    embeddings: Tensor  # (vocabulary, width)
    head: Tensor


def load_network(folder: Path, config: Any, device: torch.device, dtype: torch.dtype) -> Network:
    with init_empty_weights(include_buffers=False):
        visual, decoder = vision_tower(config.vision_config), Decoder(config.text_config)
    shapes = {f"visual.{key}": p.shape for key, p in visual.named_parameters()}
    shapes |= {key: p.shape for key, p in decoder.named_parameters()}
    tables = [EMBEDDINGS] if config.tie_word_embeddings else [EMBEDDINGS, HEAD]
    shapes |= dict.fromkeys(tables, torch.Size([config.text_config.vocab_size, config.text_config.hidden_size]))
    loaded: dict[str, Tensor] = {}
    for key, tensor in _tensors(folder, {*shapes, HEAD}):
        if key in shapes and tensor.shape != shapes[key]:
            raise InputError(f"The weight {key} has the shape {tuple(tensor.shape)}, which config.json contradicts.")
        # Only matrix products run in `dtype`; the decoder's norms, decay and convolution are float32.
        narrow = key.startswith("visual.") or "proj" in key
        loaded[key] = tensor if key in (EMBEDDINGS, HEAD) else tensor.to(device, dtype if narrow else torch.float32)
    if missing := shapes.keys() - loaded.keys():
        raise InputError(
            f"The weights lack {len(missing)} of the tensors that config.json needs, {min(missing)} first."
        )
    visual.load_state_dict({key: loaded[f"visual.{key}"] for key, _ in visual.named_parameters()}, assign=True)
    decoder.load_state_dict({key: loaded[key] for key, _ in decoder.named_parameters()}, assign=True)
    return Network(visual.to(device), decoder, loaded[EMBEDDINGS], loaded.get(HEAD, loaded[EMBEDDINGS]))


def _tensors(folder: Path, wanted: set[str]) -> Iterator[tuple[str, Tensor]]:
    index = folder / "model.safetensors.index.json"
    names = parse_json(read_text(index), index.name)["weight_map"].values() if index.exists() else ["model.safetensors"]
    for name in sorted(set(names)):
        try:
            # A mapped file would count as resident memory until its last tensor is read.
            with safe_open(folder / name, "pt", backend="pread") as file:
                for stored in file.keys():  # noqa: SIM118 (not a dict)
                    if (key := WRAPPERS.sub("", stored)) in wanted:
                        yield key, file.get_tensor(stored)
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read the weights in {name}: {error}.") from error
