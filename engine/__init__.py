"""JevLens: ask many questions about one picture and get a probability for each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.client import connect
    from .api.engine import Engine
    from .media.images import load_image
    from .page.block import ask_block
    from .protocol import InputError, ModelError

__version__ = "0.1.0"
__all__ = ["Engine", "InputError", "ModelError", "ask_block", "connect", "load_image"]

# Imported on first use, so that neither `--help` nor a client ever waits for torch.
_HOMES = {"Engine": ".api.engine", "ask_block": ".page.block", "connect": ".api.client", "load_image": ".media.images"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".protocol"), __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
