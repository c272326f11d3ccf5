"""The arguments of `Engine.load` as a value, which needs no torch and can be sent to another process."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ..protocol.errors import InputError

if TYPE_CHECKING:
    from .engine import Engine
    from .hardware import Hardware


@dataclass(frozen=True)
class Settings:
    model: str = "auto"
    device: str = "auto"
    dtype: str = "auto"
    max_image_tokens: int | None = None
    weights: str = "full"
    calibration: str | None = None
    adapter: str | None = None
    gguf: str | None = None
    mmproj: str | None = None
    llama_url: str | None = None
    llama_server: str | None = None

    def __post_init__(self) -> None:
        if self.gguf and self.llama_url:
            raise InputError("--gguf starts a server and --llama-url uses a running one. Give one of them.")
        if (self.mmproj or self.llama_server) and not self.gguf:
            raise InputError("--mmproj and --llama-server go with --gguf.")
        if self.on_llama and (self.adapter or self.weights != "full"):
            raise InputError("--adapter and --weights do not apply to llama.cpp, whose weights are those of the GGUF.")

    @property
    def on_llama(self) -> bool:
        return bool(self.gguf or self.llama_url)

    def load(self, **more: Any) -> "Engine":
        from .engine import Engine

        return Engine.load(**asdict(self), **more)

    def hardware(self) -> "Hardware":
        from .hardware import Hardware

        return Hardware.choose(self.device, self.dtype, self.max_image_tokens, self.weights)


def gpu_is_rationed() -> bool:
    """On a ZeroGPU Space, every second of GPU time comes out of the visitor's quota."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
