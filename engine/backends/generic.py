"""Any other transformers vision model, through its own forward pass."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from ..media.decoded import Budget, Media, Shape
from ..request.errors import InputError
from ..request.wording import frame_caption
from . import packing
from .base import Branch, Fit, Placement
from .head import Head
from .linear import stored

PIXELS_A_TOKEN = 64 * 64  # SmolVLM's, and more than any other model's
SMALLEST_FRAME = (320, 240)


@dataclass(frozen=True)
class Prefix:
    layers: tuple[tuple[Tensor, Tensor], ...]  # keys and values: (1, heads, tokens, head size)

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def generic_obstacle(config: Any) -> str | None:
    """Packed questions are exact only where one mask and one position a token describe all that a layer sees."""
    text = config.get_text_config()
    kinds = set(getattr(text, "layer_types", None) or ["full_attention"])
    windowed = getattr(text, "sliding_window", None) and getattr(text, "use_sliding_window", True)
    if kinds != {"full_attention"} or windowed or config.is_encoder_decoder or hasattr(text, "cross_attention_layers"):
        return "it has layers other than full causal attention"
    if "mrope_section" in (getattr(text, "rope_parameters", None) or {}):
        return "its positions have three axes"
    rescaled = getattr(text, "logits_scaling", 1) != 1 or getattr(text, "logit_scale", 1) != 1
    if rescaled or getattr(text, "final_logit_softcapping", None):
        return "it rescales its logits"
    return None


class GenericBackend:
    def __init__(self, folder: Path, config: Any, processor: Any, placement: Placement, image_tokens: int) -> None:
        if len(placement.devices) > 1:
            raise InputError("Only OneJev can be spread over several devices. Name one.")
        device, dtype = placement.devices[0], placement.dtype
        model, report = transformers.AutoModelForImageTextToText.from_pretrained(
            folder, config=config, dtype=dtype, device_map={"": device}, output_loading_info=True
        )
        if report["missing_keys"]:
            raise InputError(f"The weights lack {min(report['missing_keys'])}.")
        self._model, self._head = model.model.eval(), Head(model.get_output_embeddings().weight.detach())
        self._processor, self._device, self._dtype, self._tokens = processor, device, dtype, image_tokens
        parameters = inspect.signature(self._model.forward).parameters
        if "mm_encoder_outputs" not in parameters:
            raise InputError(f"{type(model).__name__} cannot be handed a picture that is already encoded.")
        self._cache_argument = "cache" if "cache" in parameters else "past_key_values"  # renamed within version 5
        language = {id(module) for module in model.get_decoder().modules()}
        for path in [path for path, module in self._model.named_modules() if type(module) is nn.Linear]:
            linear = self._model.get_submodule(path)
            self._model.set_submodule(path, stored(linear, placement.int8 and id(linear) in language))
        self._plan = lru_cache(1024)(self._plan_size)
        frames = image_tokens // self._plan(SMALLEST_FRAME, image_tokens).tokens
        self.budget = Budget(max(image_tokens, 64) * PIXELS_A_TOKEN, max(2, frames))

    def fit(self, shape: Shape) -> Fit:
        frame = self._frame_fit(shape)
        if shape.times is None:
            return frame
        markup = "".join(frame_caption(second) + frame.markup for second in shape.times)
        return replace(frame, markup=markup, tokens=frame.tokens * len(shape.times))

    @torch.inference_mode()
    def encode(self, media: Media) -> Tensor:
        return torch.cat([self._encode_frame(frame, self._frame_fit(media.shape)) for frame in media.frames])

    def _frame_fit(self, shape: Shape) -> Fit:
        return self._plan(shape.size, max(1, self._tokens // len(shape.times or [0])))

    def _encode_frame(self, frame: Image.Image, fit: Fit) -> Tensor:
        inputs = self._process(frame.resize(fit.size, Image.Resampling.LANCZOS), fit.options)
        wanted = inspect.signature(self._model.get_image_features).parameters
        pixels = {key: value for key, value in inputs.to(self._device, self._dtype).items() if key in wanted}
        features = self._model.get_image_features(**pixels, return_dict=True).pooler_output
        return torch.cat([part.flatten(0, -2) for part in features])

    @torch.inference_mode()
    def run_prefix(self, tokens: Sequence[int], features: Sequence[Tensor], batch_tokens: int) -> Prefix:
        cache = transformers.DynamicCache()
        encoded = {"image": BaseModelOutputWithPooling(pooler_output=list(features))} if features else None
        self._forward(tokens, cache, mm_encoder_outputs=encoded)
        return Prefix(tuple((layer.keys, layer.values) for layer in cache.layers))

    @torch.inference_mode()
    def score(self, prefix: Prefix, branches: Sequence[Branch], with_total: bool) -> list[list[float]]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(prefix.layers):
            cache.update(keys, values, layer)
        past, lengths = cache.get_seq_length(), [len(branch.tokens) for branch in branches]
        hidden = self._forward(
            [token for branch in branches for token in branch.tokens],
            cache,
            position_ids=(past + packing.offsets(lengths))[None].to(self._device),
            attention_mask=packing.attention_mask(lengths, past, self._dtype, self._device)[None, None],
        )
        return self._head.read(hidden[0, packing.last_tokens(lengths)], branches, with_total)

    def _forward(self, tokens: Sequence[int], cache: Any, **inputs: Any) -> Tensor:
        ids = torch.tensor([tokens], device=self._device)
        return self._model(input_ids=ids, use_cache=True, **{self._cache_argument: cache}, **inputs).last_hidden_state

    def _process(self, image: Image.Image, options: Mapping[str, Any]) -> Any:
        return self._processor(
            text=[self._processor.image_token],
            images=[[image]],
            images_kwargs=dict(options),
            text_kwargs={"add_special_tokens": False, "return_tensors": "pt"},
        )

    def _plan_size(self, size: tuple[int, int], budget: int) -> Fit:
        """How a picture of this size is seen. A blank one gives its tokens."""
        images = self._processor.image_processor
        options: dict[str, Any] = {}
        if getattr(images, "do_image_splitting", False) and getattr(images, "max_image_size", None):
            side = self._tiled_side(size, images.max_image_size["longest_edge"], images.size["longest_edge"], budget)
            options, size = {"size": {"longest_edge": side}}, _scaled(size, side / max(size))
        tokens = self._process(Image.new("RGB", size), options)["input_ids"][0]
        while not options and len(tokens) > budget:
            smaller = _scaled(size, min(0.9, math.sqrt(budget / len(tokens))))
            fewer = self._process(Image.new("RGB", smaller), options)["input_ids"][0]
            if len(fewer) >= len(tokens):  # the model has one size for all pictures
                break
            size, tokens = smaller, fewer
        return Fit(
            self._processor.tokenizer.decode(tokens, clean_up_tokenization_spaces=False), len(tokens), size, options
        )

    def _tiled_side(self, size: tuple[int, int], tile: int, longest: int, budget: int) -> int:
        """The longest side for a model that cuts tiles: no more of them than the picture needs or the budget allows."""
        for along in range(min(math.ceil(max(size) / tile), longest // tile), 1, -1):
            across = math.ceil(along * min(size) / max(size))
            if (along * across + 1) * self._processor.image_seq_len <= budget:  # and one tile for the whole
                return along * tile
        return tile


def _scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    if factor >= 1:
        return size
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
