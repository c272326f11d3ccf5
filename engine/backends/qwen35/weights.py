"""Weights from safetensors files, one module at a time and straight to its device."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import infer_auto_device_map, init_empty_weights
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ...protocol import InputError
from ...protocol.files import parse_json, read_text
from ..adapter import Adapter, plain_key
from ..base import Placement
from ..linear import stored
from .decoder import Decoder
from .vision import Tower

Read = Callable[[str, tuple[int, ...]], Tensor]


@dataclass(frozen=True)
class Network:
    """The two tables stay in host memory, as stored: a request reads only a few of their rows."""

    tower: Tower
    decoder: Decoder
    embeddings: Tensor  # (vocabulary, width)
    head: Tensor


def load_network(folder: Path, config: Any, placement: Placement, adapter: Adapter | None) -> Network:
    with init_empty_weights(include_buffers=False):
        tower, decoder = Tower(config.vision_config), Decoder(config.text_config)
    devices = _spread(tower, decoder, placement.devices)
    table = config.text_config.vocab_size, config.text_config.hidden_size
    adapted = adapter.merged if adapter else lambda key, weight: weight
    with _reader(folder) as read_stored:

        def read(key: str, shape: tuple[int, ...]) -> Tensor:
            return adapted(key, read_stored(key, shape))

        _fill(tower.visual, "visual.", read, placement.devices[0], placement.dtype, int8=False)
        _fill(tower.merger, "visual.merger.", read, placement.devices[0], placement.dtype, int8=False)
        for i, (layer, device) in enumerate(zip(decoder.layers, devices, strict=True)):
            _fill(layer, f"layers.{i}.", read, device, placement.dtype, placement.int8)
        _fill(decoder.norm, "norm.", read, devices[-1], placement.dtype, int8=False)
        embeddings = read_stored("embed_tokens.weight", table)
        head = embeddings if config.tie_word_embeddings else read_stored("lm_head.weight", table)
    return Network(tower, decoder, adapted("embed_tokens.weight", embeddings), adapted("lm_head.weight", head))


def _fill(root: nn.Module, prefix: str, read: Read, device: torch.device, products: torch.dtype, int8: bool) -> None:
    """Give `root` its weights, in the dtype `products` for matrix products and float32 for all else."""
    for path in [path for path, _ in root.named_modules()]:
        module = root.get_submodule(path)
        dtype = products if isinstance(module, nn.Linear) else torch.float32
        for name, empty in list(module.named_parameters(recurse=False)):
            tensor = read(prefix + f"{path}.{name}".lstrip("."), tuple(empty.shape))
            setattr(module, name, nn.Parameter(tensor.to(device, dtype), requires_grad=False))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, buffer.to(device))
        if isinstance(module, nn.Linear):
            root.set_submodule(path, stored(module, int8))


def _spread(tower: nn.Module, decoder: Decoder, devices: tuple[torch.device, ...]) -> list[torch.device]:
    """A device for each layer, such that the devices hold about equal shares. The first also has the vision tower."""
    if len(devices) == 1:
        return [devices[0]] * len(decoder.layers)
    parts = nn.ModuleList([tower, *decoder.layers])
    sizes = [sum(p.nbytes for p in part.parameters()) for part in parts]
    # accelerate keeps room on the first device for one more layer. The last takes whatever is left.
    room = dict.fromkeys(range(len(devices)), sum(sizes) // len(devices))
    room[0] += max(sizes[1:])
    room[len(devices) - 1] = 2 * sum(sizes)
    places = infer_auto_device_map(parts, room, [type(part).__name__ for part in parts], clean_result=False)
    return [devices[int(places[str(i)])] for i in range(1, len(parts))]


@contextmanager
def _reader(folder: Path) -> Iterator[Read]:
    index = folder / "model.safetensors.index.json"
    names = parse_json(read_text(index), index.name)["weight_map"].values() if index.exists() else ["model.safetensors"]
    places: dict[str, tuple[Any, str]] = {}

    def read(key: str, shape: tuple[int, ...]) -> Tensor:
        if key not in places:
            raise InputError("The weights lack {key}.", key)
        file, stored_key = places[key]
        tensor: Tensor = file.get_tensor(stored_key)
        if tensor.shape != shape:
            raise InputError(
                "The weight {key} has the shape {shape}, but config.json implies {other}.",
                key,
                tuple(tensor.shape),
                shape,
            )
        return tensor

    with ExitStack() as files:
        for name in sorted(set(names)):
            try:
                # A mapped file would count as resident memory until its last tensor is read.
                file = files.enter_context(safe_open(folder / name, "pt", backend="pread"))
            except (OSError, SafetensorError) as error:
                raise InputError("Cannot read the weights in {name}: {error}.", name, error) from error
            places |= {plain_key(key): (file, key) for key in file.keys()}  # noqa: SIM118 (not a dict)
        yield read
