"""A model's folder: which backend runs it, and whether any can."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from ..prompt.prompter import Prompter
from ..prompt.wording import OneJevWording, PlainWording
from ..protocol.errors import InputError
from ..protocol.files import parse_json, read_text
from .adapter import Adapter
from .base import Backend, Placement
from .generic import GenericBackend, generic_obstacle
from .qwen35.backend import Qwen35Backend


@dataclass(frozen=True)
class Checkpoint:
    """Everything but the weights, which only `backend` reads."""

    folder: Path
    config: Any
    processor: Any

    @classmethod
    def open(cls, folder: Path, name: str) -> "Checkpoint":
        if not (folder / "config.json").is_file():
            raise InputError(f"Cannot use the model {name}: it has no config.json.")
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if obstacle := _obstacle(folder, config):
                raise ValueError(obstacle)
            processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            if not getattr(processor, "image_token", None):
                raise ValueError("it has no processor for pictures")
            if not (processor.chat_template or processor.tokenizer.chat_template):
                raise ValueError("it has no chat template")
        except (OSError, ValueError, ImportError) as error:
            raise InputError(
                f"Cannot use the model {name}: {str(error).strip().splitlines()[0].rstrip('.')}."
            ) from error
        return cls(folder, config, processor)

    def prompter(self) -> Prompter:
        return Prompter(self.processor, OneJevWording() if _is_onejev(self.config) else PlainWording())

    def backend(self, placement: Placement, image_tokens: int, adapter: Adapter | None) -> Backend:
        kind = Qwen35Backend if _is_onejev(self.config) else GenericBackend
        return kind(self.folder, self.config, self.processor, placement, image_tokens, adapter)

    def check_suits_llama(self) -> None:
        if not _is_onejev(self.config):
            raise InputError(f"Through llama.cpp only OneJev can be asked, and --model is a {self.config.model_type}.")


def _is_onejev(config: Any) -> bool:
    return config.model_type == "qwen3_5"


def _obstacle(folder: Path, config: Any) -> str | None:
    """Why this checkpoint would be answered wrongly, if it would."""
    if getattr(config, "vision_config", None) is None:
        return "it is not a vision model"
    if getattr(config, "quantization_config", None):
        return "its weights are quantized; use the 16-bit checkpoint"
    declared = {"modeling_overrides": getattr(config, "modeling_overrides", None) or {}}
    if (folder / "readout.json").is_file():
        declared["readout.json"] = parse_json(read_text(folder / "readout.json"), "readout.json")
    for source, fields in declared.items():
        if not isinstance(fields, dict):
            return f"its {source} is not an object"
        attention = fields.get("attention", "causal")
        if any(kind != "causal" for kind in (attention.values() if isinstance(attention, dict) else [attention])):
            return f"its {source} declares non-causal attention"
        if fields.get("readout", "slot_lm") != "slot_lm":
            return f"its {source} declares a learned head"
    return None if _is_onejev(config) else generic_obstacle(config)
