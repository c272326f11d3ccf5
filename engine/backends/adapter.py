"""A PEFT LoRA, merged into each weight as that is loaded. PEFT's own merge would need the whole model in its hands."""

import math
import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ..protocol import InputError
from ..protocol.files import parse_json, read_text

# Releases of transformers and PEFT have nested the same keys under these wrappers to different depths.
WRAPPERS = re.compile(r"^(?:base_model\.|model\.|language_model\.)*")
# Each changes what the adapter computes in a way that its tensors do not show.
UNSUPPORTED = ("alora_invocation_tokens", "layer_replication", "target_parameters", "fan_in_fan_out", "use_qalora")
CHANGES_THE_BASE = ("pissa", "olora", "corda", "loftq", "lora_ga")


def plain_key(key: str) -> str:
    return WRAPPERS.sub("", key)


def _read_config(folder: Path) -> dict[str, Any]:
    if not (folder / "adapter_config.json").is_file():
        raise InputError("{name} is not a PEFT adapter: it has no adapter_config.json.", folder.name)
    config = parse_json(read_text(folder / "adapter_config.json"), "adapter_config.json")
    if not isinstance(config, dict) or config.get("peft_type") != "LORA":
        raise InputError("The adapter {name} is not a LoRA, the only kind that can be merged.", folder.name)
    used = [name for name in UNSUPPORTED if config.get(name)]
    used += [name for name in CHANGES_THE_BASE if str(config.get("init_lora_weights")).startswith(name)]
    if used:
        raise InputError(
            "The adapter uses {used}. Merge it with PEFT's merge_and_unload, and give that as --model.", used[0]
        )
    return config


class Adapter:
    """Each of its tensors is used once, and `check_all_used` refuses an adapter that has any left."""

    def __init__(self, folder: Path) -> None:
        self._config = _read_config(folder)
        self.base_model: str = self._config.get("base_model_name_or_path") or ""
        try:
            tensors = load_file(folder / "adapter_model.safetensors")
        except (OSError, SafetensorError) as error:
            raise InputError("Cannot read the adapter's adapter_model.safetensors: {error}.", error) from None
        self._left = {plain_key(key).replace(".base_layer.", "."): (key, value) for key, value in tensors.items()}

    def merged(self, key: str, weight: Tensor) -> Tensor:
        """`key` is a plain one. A weight that the adapter changes comes back as a new tensor in float32."""
        if key in self._left:  # a module or a bias that was trained outright
            weight = self._like(weight, self._left.pop(key)[1], key)
        module, _, name = key.rpartition(".")
        is_table = f"{module}.lora_embedding_A" in self._left
        down, up = (f"{module}.lora_embedding_{x}" if is_table else f"{module}.lora_{x}.weight" for x in "AB")
        if name != "weight" or down not in self._left or up not in self._left:
            return weight
        scale = self._scale(self._left[down][0].rpartition(".lora_")[0], rank=len(self._left[down][1]))
        (_, a), (_, b) = self._left.pop(down), self._left.pop(up)
        change = b.float().flatten(1) @ a.float().flatten(1) * scale
        change = change.T if is_table else change.reshape(len(b), *a.shape[1:])
        weight = self._like(weight, change, key).add_(weight)
        if weight.ndim == 2 and not is_table and f"{module}.lora_magnitude_vector" in self._left:
            _, lengths = self._left.pop(f"{module}.lora_magnitude_vector")
            weight *= (lengths.to(weight) / torch.linalg.vector_norm(weight, dim=1))[:, None]  # DoRA
        return weight

    def check_all_used(self) -> None:
        if self._left:
            raise InputError("The adapter's {key} fits nothing in this model. Is it for another one?", min(self._left))

    def _scale(self, module: str, rank: int) -> float:
        patterns, module = self._config.get("alpha_pattern") or {}, module.removeprefix("base_model.model.")
        own = (alpha for pattern, alpha in patterns.items() if re.match(rf"(.*\.)?({pattern})$", module))
        divisor = math.sqrt(rank) if self._config.get("use_rslora") else rank
        return next(own, self._config.get("lora_alpha", 8)) / divisor

    @staticmethod
    def _like(weight: Tensor, new: Tensor, key: str) -> Tensor:
        if new.shape != weight.shape:
            raise InputError(
                "The adapter has the shape {theirs} for {key}, and the model has {ours}. Is it for another size?",
                tuple(new.shape),
                key,
                tuple(weight.shape),
            )
        return new.to(weight.device, torch.float32)
