"""`Engine`: every verb, with a model in this process."""

import os
from typing import TYPE_CHECKING

from ..protocol import limits
from ..runtime.settings import Settings
from ..runtime.tuning import import_torch
from .lens import Lens

if TYPE_CHECKING:
    from ..runtime.local_model import LocalModel

PathLike = str | os.PathLike[str]


class Engine(Lens):
    """Answers questions about pictures. Make one with `Engine.load`. `local` is ours, and may change."""

    def __init__(self, local: "LocalModel") -> None:
        super().__init__(local)
        self.local = local
        self.model = local.name
        self.device = local.device
        self.dtype = local.dtype
        self.warnings = local.warnings

    @classmethod
    def load(
        cls,
        model: PathLike = "auto",
        device: str = "auto",
        dtype: str = "auto",
        max_image_tokens: int | None = None,
        *,
        weights: str = "full",
        calibration: PathLike | None = None,
        adapter: PathLike | None = None,
        gguf: PathLike | None = None,
        mmproj: PathLike | None = None,
        llama_url: str | None = None,
        llama_server: PathLike | None = None,
        name: str | None = None,
        max_branch_tokens: int = limits.PROMPT_TOKENS,
        max_request_tokens: int = limits.REQUEST_TOKENS,
        lessons: PathLike | None = None,
        batch_tokens: int | None = None,
    ) -> "Engine":
        """Load a model from a Hub id or a folder. Whatever is left at its default is chosen to suit this machine."""
        given = {key: value for key, value in locals().items() if key != "cls"}
        paths = {key: os.fspath(value) for key, value in given.items() if isinstance(value, os.PathLike)}
        return cls.from_settings(Settings(**given | paths))

    @classmethod
    def from_settings(cls, settings: Settings) -> "Engine":
        import_torch()
        from ..runtime.local_model import LocalModel  # here, since it imports torch

        return cls(LocalModel.from_settings(settings))
