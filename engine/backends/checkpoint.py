"""A model's folder: which backend runs it, and whether any can."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from ..prompt.chat import Chat
from ..prompt.wording import OneJevWording, PlainWording
from ..protocol import InputError, Message
from ..protocol.files import parse_json, read_text
from .adapter import Adapter
from .base import Backend, Placement
from .frame_sizer import FrameSizer, QwenFrameSizer
from .generic import THREE_AXES, GenericBackend, generic_obstacle
from .grid_sizer import GridSizer
from .qwen35.backend import Qwen35Backend


@dataclass(frozen=True)
class Checkpoint:
    """Everything but the weights, which only `backend` reads."""

    folder: Path
    config: Any
    processor: Any

    @classmethod
    def open(cls, folder: Path, name: str) -> "Checkpoint":
        obstacle: str | None = Message("it has no config.json")
        try:
            if (folder / "config.json").is_file():
                config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
                obstacle = _obstacle(folder, config)
            if not obstacle:
                processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
                obstacle = _processor_obstacle(processor)
        except (OSError, ValueError, ImportError) as error:
            obstacle = str(error).strip().splitlines()[0].rstrip(".")
        if obstacle:
            raise InputError("Cannot use the model {name}: {cause}.", name, obstacle)
        return cls(folder, config, processor)

    def chat(self) -> Chat:
        return Chat(self.processor, OneJevWording() if _is_onejev(self.config) else PlainWording())

    def backend(self, placement: Placement, image_tokens: int, adapter: Adapter | None) -> Backend:
        if _is_onejev(self.config):
            return Qwen35Backend(self.folder, self.config, GridSizer(self.processor, image_tokens), placement, adapter)
        sizer = QwenFrameSizer if self.config.model_type in THREE_AXES else FrameSizer
        return GenericBackend(self.folder, self.config, sizer(self.processor, image_tokens), placement, adapter)

    def check_suits_llama(self) -> None:
        if not _is_onejev(self.config):
            raise InputError(
                "Through llama.cpp only OneJev can be asked, and --model is a {model_type}.", self.config.model_type
            )


def _is_onejev(config: Any) -> bool:
    return config.model_type == "qwen3_5"


def _obstacle(folder: Path, config: Any) -> Message | None:
    """Why this checkpoint would be answered wrongly, if it would."""
    if getattr(config, "vision_config", None) is None:
        return Message("it is not a vision model")
    if getattr(config, "quantization_config", None):
        return Message("its weights are quantized; use the 16-bit checkpoint")
    declared = {"modeling_overrides": getattr(config, "modeling_overrides", None) or {}}
    if (folder / "readout.json").is_file():
        declared["readout.json"] = parse_json(read_text(folder / "readout.json"), "readout.json")
    for source, fields in declared.items():
        if not isinstance(fields, dict):
            return Message("its {source} is not an object", source)
        attention = fields.get("attention", "causal")
        kinds = attention.values() if isinstance(attention, dict) else [attention]
        if any(kind != "causal" for kind in kinds):
            return Message("its {source} declares non-causal attention", source)
        if fields.get("readout", "slot_lm") != "slot_lm":
            return Message("its {source} declares a learned head", source)
    return None if _is_onejev(config) else generic_obstacle(config)


def _processor_obstacle(processor: Any) -> Message | None:
    if not getattr(processor, "image_token", None):
        return Message("it has no processor for pictures")
    if not (processor.chat_template or processor.tokenizer.chat_template):
        return Message("it has no chat template")
    return None
