"""Any other transformers vision model, through its own forward pass."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from ..media.decoded import Budget, Media, Shape
from ..protocol.errors import InputError
from . import packing
from .adapter import Adapter, plain_key
from .base import Branch, Fit, Placement, Scores
from .head import Head
from .linear import stored
from .sizing import GridSizing, ProcessorSizing

PIXELS_A_TOKEN = 64 * 64  # SmolVLM's, and more than any other model's
SMALLEST_FRAME = (320, 240)
THREE_AXES = ("qwen2_5_vl", "qwen3_vl")  # a token's position is a time, a row and a column


@dataclass(frozen=True)
class Features:
    """Of a picture, or of all the frames of a video."""

    embeddings: Tensor  # (tokens, width)
    deeper: tuple[Tensor, ...]  # the same, to add after each of Qwen3-VL's first layers
    grids: Tensor | None  # (frames, 3), for positions with three axes

    @property
    def nbytes(self) -> int:
        return self.embeddings.nbytes * (1 + len(self.deeper))


@dataclass(frozen=True)
class Prefix:
    layers: tuple[tuple[Tensor, Tensor], ...]  # keys and values: (1, heads, tokens, head size)
    next_position: int  # with three axes, a picture makes this less than the number of tokens

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def generic_obstacle(config: Any) -> str | None:
    """Packed questions are exact only where one mask and the positions describe all that a layer sees."""
    text = config.get_text_config()
    kinds = set(getattr(text, "layer_types", None) or ["full_attention"])
    windowed = getattr(text, "sliding_window", None) and getattr(text, "use_sliding_window", True)
    if kinds != {"full_attention"} or windowed or config.is_encoder_decoder or hasattr(text, "cross_attention_layers"):
        return "it has layers other than full causal attention"
    has_axes = "mrope_section" in (getattr(text, "rope_parameters", None) or {}) or hasattr(
        config, "vision_start_token_id"
    )
    if has_axes and config.model_type not in THREE_AXES:
        return "its positions have three axes, and it is neither Qwen2.5-VL nor Qwen3-VL"
    rescaled = getattr(text, "logits_scaling", 1) != 1 or getattr(text, "logit_scale", 1) != 1
    if rescaled or getattr(text, "final_logit_softcapping", None):
        return "it rescales its logits"
    return None


class GenericBackend:
    """Nothing is padded, and every call is given its positions.

    Left to itself, a Qwen-VL model takes them from the padding and from an offset that its last call left behind.
    """

    keeps_features = True

    def __init__(
        self,
        folder: Path,
        config: Any,
        processor: Any,
        placement: Placement,
        image_tokens: int,
        adapter: Adapter | None = None,
    ) -> None:
        model = _load(folder, config, placement, adapter)
        self._model, self._head = model.model.eval(), Head(model.get_output_embeddings().weight.detach())
        self._device, self._dtype, self._tokens = placement.devices[0], placement.dtype, image_tokens
        parameters = inspect.signature(self._model.forward).parameters
        if "mm_encoder_outputs" not in parameters:
            raise InputError(f"{type(model).__name__} cannot be handed a picture that is already encoded.")
        self._cache_argument = "cache" if "cache" in parameters else "past_key_values"  # renamed within version 5
        self._three_axes = config.model_type in THREE_AXES
        self._sizing = GridSizing(processor, image_tokens) if self._three_axes else ProcessorSizing(processor)
        self._fit_size = lru_cache(1024)(self._sizing.fit)
        frames = image_tokens // self._fit_size(SMALLEST_FRAME, image_tokens).tokens
        self.budget = Budget(max(image_tokens, 64) * PIXELS_A_TOKEN, max(2, frames))

    def fit(self, shape: Shape) -> Fit:
        frame = self._frame_fit(shape)
        return frame if shape.times is None else self._sizing.video(frame, shape.times)

    @torch.inference_mode()
    def encode(self, media: Media) -> Features:
        return _joined([self._encode_frame(frame, self._frame_fit(media.shape)) for frame in media.frames])

    @torch.inference_mode()
    def run_prefix(self, tokens: Sequence[int], features: Sequence[Features], batch_tokens: int) -> Prefix:
        cache, positions, encoded = transformers.DynamicCache(), torch.arange(len(tokens))[None], None
        if features:
            whole = _joined(features)
            encoded = {"image": BaseModelOutputWithPooling(pooler_output=[whole.embeddings])}
            encoded["image"].deepstack_features = [[layer] for layer in whole.deeper]
            if self._three_axes:
                ids = torch.tensor([tokens])
                kinds = (ids == self._model.config.image_token_id).int()
                positions = self._model.get_rope_index(ids, mm_token_type_ids=kinds, image_grid_thw=whole.grids)[0]
        self._forward(tokens, cache, positions, mm_encoder_outputs=encoded)
        return Prefix(tuple((layer.keys, layer.values) for layer in cache.layers), int(positions.max()) + 1)

    @torch.inference_mode()
    def score(self, prefix: Prefix, branches: Sequence[Branch], with_total: bool) -> Scores:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(prefix.layers):
            cache.update(keys, values, layer)
        lengths = [len(branch.tokens) for branch in branches]
        hidden = self._forward(
            [token for branch in branches for token in branch.tokens],
            cache,
            (prefix.next_position + packing.offsets(lengths))[None],
            attention_mask=packing.attention_mask(lengths, cache.get_seq_length(), self._dtype, self._device)[
                None, None
            ],
        )
        return Scores(self._head.read(hidden[0, packing.last_tokens(lengths)], branches, with_total), sum(lengths))

    def _frame_fit(self, shape: Shape) -> Fit:
        return self._fit_size(shape.size, max(1, self._tokens // len(shape.times or [0])))

    def _encode_frame(self, frame: Image.Image, fit: Fit) -> Features:
        inputs, wanted = self._sizing.pixels(frame, fit), inspect.signature(self._model.get_image_features).parameters
        pixels = {
            key: value.to(self._device, self._dtype if value.is_floating_point() else None)
            for key, value in inputs.items()
            if key in wanted
        }
        output = self._model.get_image_features(**pixels, return_dict=True)
        layers = [output.pooler_output, *(output.get("deepstack_features") or ())]
        first, *deeper = (torch.cat([part.reshape(-1, part.shape[-1]) for part in layer]) for layer in layers)
        return Features(first, tuple(deeper), inputs.get("image_grid_thw"))

    def _forward(self, tokens: Sequence[int], cache: Any, positions: Tensor, **inputs: Any) -> Tensor:
        """positions: (1, tokens), or (3, 1, tokens) where the axes differ."""
        positions = (positions.expand(3, 1, -1) if self._three_axes else positions).to(self._device)
        inputs |= {self._cache_argument: cache, "position_ids": positions}
        return self._model(
            input_ids=torch.tensor([tokens], device=self._device), use_cache=True, **inputs
        ).last_hidden_state


def _joined(parts: Sequence[Features]) -> Features:
    deeper = tuple(map(torch.cat, zip(*(part.deeper for part in parts), strict=True)))
    grids = [part.grids for part in parts if part.grids is not None]
    return Features(torch.cat([part.embeddings for part in parts]), deeper, torch.cat(grids) if grids else None)


def _load(folder: Path, config: Any, placement: Placement, adapter: Adapter | None) -> Any:
    if len(placement.devices) > 1:
        raise InputError("Only OneJev can be spread over several devices. Name one.")
    model, report = transformers.AutoModelForImageTextToText.from_pretrained(
        folder, config=config, dtype=placement.dtype, device_map={"": placement.devices[0]}, output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError(f"The weights lack {min(report['missing_keys'])}.")
    if adapter:
        for key in [key for key, _ in model.named_parameters(remove_duplicate=False)]:
            path, _, name = key.rpartition(".")
            merged = adapter.merged(plain_key(key), model.get_parameter(key).detach())
            setattr(model.get_submodule(path), name, nn.Parameter(merged.to(model.get_parameter(key).dtype), False))
    language = {id(module) for module in model.get_decoder().modules()}
    for path in [path for path, module in model.model.named_modules() if type(module) is nn.Linear]:
        linear = model.model.get_submodule(path)
        model.model.set_submodule(path, stored(linear, placement.int8 and id(linear) in language))
    return model
