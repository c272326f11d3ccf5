"""The arguments of `Engine.load` as a value, which needs no torch and can be sent to another process."""

import os
import re
from dataclasses import dataclass, fields, replace
from typing import Any

from ..protocol import InputError, limits, quote

DTYPES = ("float32", "bfloat16", "float16")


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
    lessons: str | None = None
    batch_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.gguf and self.llama_url:
            raise InputError("--gguf starts a server and --llama-url uses a running one. Give one of them.")
        if (self.mmproj or self.llama_server) and not self.gguf:
            raise InputError("--mmproj and --llama-server go with --gguf.")
        if self.on_llama and (self.adapter or self.weights != "full"):
            raise InputError("--adapter and --weights do not apply to llama.cpp, whose weights are those of the GGUF.")
        for name in ("max_image_tokens", "batch_tokens"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, limits.checked_count(name, getattr(self, name)))
        if self.weights not in ("full", "int8"):
            raise InputError("There are no {weights} weights. Choose from: full, int8.", quote(self.weights))
        if self.dtype_name not in ("auto", *DTYPES):
            raise InputError(
                "There is no dtype {name}. Choose from: auto, {dtypes}.", quote(self.dtype), ", ".join(DTYPES)
            )
        if not re.fullmatch(r"(\s*(auto|cpu|mps|cuda(:\d+)?)\s*(,|$))+", str(self.device)):
            raise InputError(
                "There is no device {name}. Choose from: auto, cpu, mps, cuda, cuda:N.", quote(self.device)
            )

    @classmethod
    def from_environment(cls) -> "Settings":
        """From JEVLENS_MODEL and so on, as the commands take them."""
        given: dict[str, Any] = {one.name: os.environ.get(f"JEVLENS_{one.name.upper()}") for one in fields(cls)}
        given |= {name: int(text) for name, text in given.items() if name.endswith("tokens") and str(text).isdecimal()}
        return cls(**{name: value for name, value in given.items() if value not in (None, "")})

    def preferring_dtype(self, dtype: str) -> "Settings":
        """Return the settings with `auto` replaced by the dtype of earlier answers, so that new ones compare."""
        return replace(self, dtype=dtype) if self.dtype_name == "auto" and dtype in DTYPES else self

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def on_llama(self) -> bool:
        return bool(self.gguf or self.llama_url)


def gpu_is_rationed() -> bool:
    """On a ZeroGPU Space, every second of GPU time comes out of the visitor's quota."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
