"""A model's folder: which backend runs it, and whether any can."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from ..prompt.chat import Chat
from ..prompt.wording import OneJevWording, PlainWording
from ..protocol import InputError, Message, limits
from .adapter import Adapter
from .base import Backend, Placement
from .declared import ONEJEV, checked_model_type, refusal
from .frame_sizer import FrameSizer, QwenFrameSizer
from .generic import THREE_AXES, GenericBackend, generic_obstacle
from .grid_sizer import GridSizer
from .model_files import check_processor_files
from .qwen35.backend import Qwen35Backend
from .qwen35.weights import Weights


@dataclass(frozen=True)
class Checkpoint:
    """Everything but the weights, which only a backend holds."""

    folder: Path
    config: Any
    processor: Any

    @classmethod
    def open(cls, folder: Path, name: str) -> "Checkpoint":
        checked_model_type(folder, name)
        obstacle: str | None
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            obstacle = _obstacle(config)
            if not obstacle:
                check_processor_files(folder, name)
                processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
                obstacle = _processor_obstacle(processor)
        except InputError:
            raise
        except (OSError, ValueError, ImportError) as error:
            obstacle = str(error).strip().splitlines()[0].rstrip(".")
        if obstacle:
            raise refusal(name, obstacle)
        return cls(folder, config, processor)

    @property
    def context(self) -> int:
        return getattr(self.config.get_text_config(), "max_position_embeddings", limits.REQUEST_TOKENS)

    def chat(self) -> Chat:
        return Chat(self.processor, OneJevWording() if _is_onejev(self.config) else PlainWording())

    def onejev_backend(self, weights: Weights, placement: Placement, image_tokens: int) -> Backend:
        return Qwen35Backend(weights, self.config, GridSizer(self.processor, image_tokens), placement)

    def generic_backend(self, placement: Placement, image_tokens: int, adapter: Adapter | None) -> Backend:
        sizer = QwenFrameSizer if self.config.model_type in THREE_AXES else FrameSizer
        return GenericBackend(self.folder, self.config, sizer(self.processor, image_tokens), placement, adapter)

    def check_suits_llama(self) -> None:
        if not _is_onejev(self.config):
            raise InputError(
                "Through llama.cpp only OneJev can be asked, and --model is a {model_type}.", self.config.model_type
            )


def _is_onejev(config: Any) -> bool:
    return config.model_type == ONEJEV


def _obstacle(config: Any) -> Message | None:
    """Why this checkpoint would be answered wrongly, if it would."""
    if getattr(config, "vision_config", None) is None:
        return Message("it is not a vision model")
    obstacle = None if _is_onejev(config) else generic_obstacle(config)
    return obstacle and Message("it is a {model_type}, and {cause}", config.model_type, obstacle)


def _processor_obstacle(processor: Any) -> Message | None:
    if not getattr(processor, "image_token", None):
        return Message("it has no processor for pictures")
    if not (processor.chat_template or processor.tokenizer.chat_template):
        return Message("it has no chat template, such as chat_template.jinja; download the whole model again")
    return None
