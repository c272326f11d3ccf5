"""The index's model by name. It is found at once, and loaded only when something is new to it."""

import logging
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..backends.declared import check_is_no_pointer
from ..backends.model_files import check_processor_files
from ..protocol import InputError, quote
from .download import fingerprint, locate
from .scheduler import Scheduler
from .settings import Settings
from .startup import loading_quickly

if TYPE_CHECKING:
    from ..backends.index_encoder import IndexEncoder
    from .crowding import Crowding

INDEX_MODEL = "google/siglip2-base-patch16-224"
WITHOUT_A_MODEL = Scheduler()  # for searches whose model is on a server, or has yet to load

log = logging.getLogger("jevlens")


class IndexModel:
    """It loads and runs in the steps of `scheduler`, which should be that of any model on the same device."""

    def __init__(self, name: str | None = None, device: str = "auto", scheduler: Scheduler | None = None) -> None:
        name = name or os.environ.get("JEVLENS_INDEX_MODEL") or INDEX_MODEL
        self._located, self._settings = locate(name), Settings(device=device)
        self._scheduler = WITHOUT_A_MODEL if scheduler is None else scheduler
        weights = sorted(self._located.folder.glob("*.safetensors"))
        if not weights:
            raise InputError("There are no weights in {name}.", quote(name, 200))
        for path in weights:
            check_is_no_pointer(path, self._located.name)
        self.fingerprint = fingerprint(weights)

    @property
    def at_once(self) -> int:
        return self._scheduler.call(lambda: self._encoder.at_once)

    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return self._scheduler.call(lambda: self._in_passes(pictures))

    def sentence(self, text: str) -> np.ndarray:
        return self._scheduler.call(lambda: self._encoder.sentence(text))

    def _in_passes(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        """Out of memory halves the pass, for later pictures too."""
        from .hardware import is_out_of_memory

        encoder = self._encoder
        while True:
            starts = range(0, len(pictures), encoder.at_once)
            try:
                with self._crowding.watched():
                    return np.concatenate([encoder.pictures(pictures[at : at + encoder.at_once]) for at in starts])
            except (RuntimeError, MemoryError) as error:
                if encoder.at_once == 1 or not is_out_of_memory(error):
                    raise
            encoder.at_once //= 2

    @cached_property
    def _crowding(self) -> "Crowding":
        from .crowding import Crowding

        return Crowding(on_cpu=True)  # on a GPU too, the pictures are scaled by torch's threads

    @cached_property
    def _encoder(self) -> "IndexEncoder":
        check_processor_files(self._located.folder, self._located.name)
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
