"""The index's model, which puts pictures and sentences near each other: SigLIP 2, or another of its kind."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from torch import nn
from torch.nn import functional as F

from ..protocol import InputError, quote
from .base import Placement
from .generic import pretrained
from .linear import stored

AT_ONCE = {"cuda": 64, "mps": 32, "cpu": 8}  # pictures


class IndexEncoder:
    """Its vectors have length 1."""

    def __init__(self, folder: Path, placement: Placement) -> None:
        self._device, self._dtype = placement.devices[0], placement.dtype
        self.at_once = AT_ONCE[self._device.type]
        options = {"dtype": self._dtype, "device_map": {"": self._device}, "output_loading_info": True}
        self._model, report = pretrained(folder, self._device, transformers.AutoModel, **options)
        if not (hasattr(self._model, "vision_model") and hasattr(self._model, "get_text_features")):
            raise InputError("{name} does not compare pictures with sentences.", quote(folder.name))
        if report["missing_keys"]:
            raise InputError("The weights lack {key}.", min(report["missing_keys"]))
        self._processor = transformers.AutoProcessor.from_pretrained(folder)
        tower = self._model.vision_model
        for path in [path for path, module in tower.named_modules() if type(module) is nn.Linear]:
            tower.set_submodule(path, stored(tower.get_submodule(path), int8=False))

    @torch.inference_mode()
    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        """(pictures, width)"""
        inputs = self._processor.image_processor(list(pictures), return_tensors="pt")
        return _unit(self._model.get_image_features(**inputs.to(self._device, self._dtype)).pooler_output)

    @torch.inference_mode()
    def sentence(self, text: str) -> np.ndarray:
        """SigLIP was trained on lower case, padded to its full length, and ranks anything else almost at random."""
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True, "split_special_tokens": True}
        ids = self._processor.tokenizer([text.lower()], return_tensors="pt", **options)["input_ids"]
        return _unit(self._model.get_text_features(input_ids=ids.to(self._device)).pooler_output)[0]


def _unit(vectors: torch.Tensor) -> np.ndarray:
    return F.normalize(vectors.float(), dim=-1).cpu().numpy()
