"""The arguments of `Engine.load` as a value, which needs no torch and can be sent to another process."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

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

    def load(self, **more: Any) -> "Engine":
        from .engine import Engine

        return Engine.load(**asdict(self), **more)

    def hardware(self) -> "Hardware":
        from .hardware import Hardware

        return Hardware.choose(self.device, self.dtype, self.max_image_tokens, self.weights)


def gpu_is_rationed() -> bool:
    """On a ZeroGPU Space, every second of GPU time comes out of the visitor's quota."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
