"""The index's model by name. It is found at once, and loaded only when something is new to it."""

import logging
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..protocol import InputError, quote
from .download import fingerprint, locate
from .settings import Settings
from .startup import loading_quickly

if TYPE_CHECKING:
    from ..backends.index_encoder import IndexEncoder

INDEX_MODEL = "google/siglip2-base-patch16-224"

log = logging.getLogger("jevlens")


class IndexModel:
    def __init__(self, name: str | None = None, device: str = "auto") -> None:
        name = name or os.environ.get("JEVLENS_INDEX_MODEL") or INDEX_MODEL
        self._located, self._settings = locate(name), Settings(device=device)
        weights = sorted(self._located.folder.glob("*.safetensors"))
        if not weights:
            raise InputError("There are no weights in {name}.", quote(name, 200))
        self.fingerprint = fingerprint(weights)

    @property
    def at_once(self) -> int:
        return self._encoder.at_once

    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return self._encoder.pictures(pictures)

    def sentence(self, text: str) -> np.ndarray:
        return self._encoder.sentence(text)

    @cached_property
    def _encoder(self) -> "IndexEncoder":
        log.info("Loading %s for the index", self._located.name)
        with loading_quickly(self._settings):
            from safetensors import SafetensorError

            from ..backends.index_encoder import IndexEncoder
            from .hardware import Hardware

            try:
                return IndexEncoder(self._located.folder, Hardware.choose(self._settings).placement)
            except (OSError, ValueError, RuntimeError, SafetensorError) as error:
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise InputError("Cannot load {name}: {in_english}.", self._located.name, cause) from None
