"""Weights from safetensors files, one at a time and straight to their device. This needs no transformers."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ...protocol import InputError
from ...protocol.files import parse_json, read_text
from ..adapter import Adapter, plain_key
from ..base import Placement
from ..linear import can_pack, stored

EMBEDDINGS, HEAD = "embed_tokens.weight", "lm_head.weight"
PART = re.compile(r"visual|layers\.\d+|norm(?=\.)")  # of the network; each lies whole on one device

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Weights:
    """By the checkpoint's plain keys."""

    shapes: Shapes
    products: Mapping[str, nn.Module]  # the linear layers, by their keys less ".weight"
    tensors: Mapping[str, Tensor]  # the rest in float32, but for the two tables, which stay on the host as stored


def read_weights(
    folder: Path, placement: Placement, adapter: Adapter | None, before_each: Callable[[], None] = lambda: None
) -> Weights:
    adapted = adapter.merged if adapter else lambda key, weight: weight
    products, tensors = {}, {}
    # Fresh memory costs more than converting does, so a weight that will be packed passes through this one buffer.
    scratch = torch.empty(0, dtype=placement.dtype)
    is_packed = placement.devices[0].type == "cpu" and can_pack(scratch) and not placement.int8
    with _reader(folder) as (shapes, read):
        if EMBEDDINGS in shapes:  # first, since it is in memory twice for a moment
            table = read(EMBEDDINGS, mapped=True).clone() if is_packed else read(EMBEDDINGS)
            tensors[EMBEDDINGS] = adapted(EMBEDDINGS, table)
            tensors[HEAD] = adapted(HEAD, read(HEAD) if HEAD in shapes else table)
        for key, device in _spread(shapes, placement.devices).items():
            before_each()
            path = key.rpartition(".")[0]
            is_product = len(shapes.get(f"{path}.weight", ())) == 2 or path == "visual.patch_embed.proj"
            if not is_product or path == "visual.pos_embed":
                tensors[key] = adapted(key, read(key)).to(device, torch.float32)
            elif path not in products:
                linear = nn.Linear(1, 1, bias=f"{path}.bias" in shapes)
                for name in dict(linear.named_parameters()):
                    is_passing = is_packed and name == "weight"
                    tensor = adapted(f"{path}.{name}", read(f"{path}.{name}", mapped=is_passing))
                    tensor = tensor.flatten(1) if name == "weight" else tensor
                    if is_passing:
                        tensor = scratch.resize_(tensor.shape).copy_(tensor)
                    setattr(linear, name, nn.Parameter(tensor.to(device, placement.dtype), requires_grad=False))
                products[path] = stored(linear, placement.int8 and path.startswith("layers."))
    return Weights(shapes, products, tensors)


def _spread(shapes: Shapes, devices: tuple[torch.device, ...]) -> dict[str, torch.device]:
    """A device for each key of the tower, the layers and the last norm: in that order, and in about equal shares."""
    found = {key: PART.match(key) for key in shapes}
    parts = {key: match[0] for key, match in found.items() if match}
    sizes: Counter[str] = Counter()
    for key, part in parts.items():
        sizes[part] += math.prod(shapes[key])
    layers = sorted(sizes.keys() - {"visual", "norm"}, key=lambda part: int(part.removeprefix("layers.")))
    places, before = {"visual": devices[0]}, sizes["visual"]
    for layer in layers:
        places[layer] = places["norm"] = devices[len(devices) * (before + sizes[layer] // 2) // sizes.total()]
        before += sizes[layer]
    return {key: places.get(part, devices[0]) for key, part in parts.items()}


@contextmanager
def _reader(folder: Path) -> Iterator[tuple[Shapes, Callable[..., Tensor]]]:
    index = folder / "model.safetensors.index.json"
    names = parse_json(read_text(index), index.name)["weight_map"].values() if index.exists() else ["model.safetensors"]
    places: dict[str, tuple[Path, Any, str]] = {}

    def read(key: str, mapped: bool = False) -> Tensor:
        """One that is `mapped` is a view of the file, and must not be kept."""
        path, file, stored_key = places[key]
        if not mapped:
            return file.get_tensor(stored_key)
        with safe_open(path, "pt") as view:
            return view.get_tensor(stored_key)

    with ExitStack() as files:
        for name in sorted(set(names)):
            try:
                # A mapped file would count as resident memory until its last tensor is read.
                file = files.enter_context(safe_open(folder / name, "pt", backend="pread"))
            except (OSError, SafetensorError) as error:
                raise InputError("Cannot read the weights in {name}: {error}.", name, error) from error
            places |= {plain_key(key): (folder / name, file, key) for key in file.keys()}  # noqa: SIM118
        yield {key: tuple(file.get_slice(name).get_shape()) for key, (_, file, name) in places.items()}, read
