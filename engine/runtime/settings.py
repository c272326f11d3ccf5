"""The arguments of `Engine.load` as a value, which needs no torch and can be sent to another process."""

import os
from dataclasses import dataclass

from ..protocol import InputError, limits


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
    name: str | None = None
    max_branch_tokens: int = limits.PROMPT_TOKENS
    max_request_tokens: int = limits.REQUEST_TOKENS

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


def gpu_is_rationed() -> bool:
    """On a ZeroGPU Space, every second of GPU time comes out of the visitor's quota."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
