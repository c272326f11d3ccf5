"""Any other transformers vision model, through its own forward pass."""

import inspect
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from ..media.decoded import Media
from ..prompt.plan import Branch
from ..protocol import InputError, Message
from . import cpu, packing
from .adapter import Adapter, plain_key
from .attending import transformers_attention
from .base import Attended, Placement, Questions, Scores, Span, watched_layers
from .generic_attention import IN_BLOCKS
from .head import Head
from .linear import stored

THREE_AXES = ("qwen2_5_vl", "qwen3_vl")  # a token's position is a time, a row and a column


@dataclass(frozen=True)
class Features:
    """Of one tile or frame."""

    embeddings: Tensor  # (tokens, width)
    deeper: tuple[Tensor, ...]  # the same, to add after each of Qwen3-VL's first layers
    grids: Tensor | None  # (1, 3), for positions with three axes

    @property
    def nbytes(self) -> int:
        return self.embeddings.nbytes * (1 + len(self.deeper))


@dataclass(frozen=True)
class Prefix:
    layers: tuple[tuple[Tensor, Tensor], ...]  # keys and values: (1, heads, tokens, head size)
    length: int
    next_position: int  # with three axes, a picture makes this less than the number of tokens

    @property
    def nbytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def generic_obstacle(config: Any) -> Message | None:
    """Packed questions are exact only where one mask and the positions describe all that a layer sees."""
    text = config.get_text_config()
    kinds = set(getattr(text, "layer_types", None) or ["full_attention"])
    windowed = getattr(text, "sliding_window", None) and getattr(text, "use_sliding_window", True)
    if kinds != {"full_attention"} or windowed or config.is_encoder_decoder or hasattr(text, "cross_attention_layers"):
        return Message("it has layers other than full causal attention")
    rope = getattr(text, "rope_parameters", None) or {}
    has_axes = "mrope_section" in rope or hasattr(config, "vision_start_token_id")
    if has_axes and config.model_type not in THREE_AXES:
        return Message("its positions have three axes, and it is neither Qwen2.5-VL nor Qwen3-VL")
    rescaled = getattr(text, "logits_scaling", 1) != 1 or getattr(text, "logit_scale", 1) != 1
    if rescaled or getattr(text, "final_logit_softcapping", None):
        return Message("it rescales its logits")
    return None


class GenericBackend:
    """Nothing is padded, and every call is given its positions.

    Left to itself, a Qwen-VL model takes them from the padding and from an offset that its last call left behind.
    """

    is_remote = False
    packs = False

    def __init__(self, folder: Path, config: Any, sizer: Any, placement: Placement, adapter: Adapter | None) -> None:
        model = _load(folder, config, placement, adapter)
        self._model, self._head = model.model.eval(), Head(model.get_output_embeddings().weight.detach())
        self._device, self._dtype, self._decoder = placement.devices[0], placement.dtype, model.get_decoder()
        parameters = inspect.signature(self._model.forward).parameters
        if "mm_encoder_outputs" not in parameters:
            raise InputError("{model} cannot be handed a picture that is already encoded.", type(model).__name__)
        self._cache_argument = "cache" if "cache" in parameters else "past_key_values"  # renamed within version 5
        self._three_axes = config.model_type in THREE_AXES
        self._attention = _fastest_attention(placement)
        self.sizer = sizer

    def split(self, media: Media) -> list[Mapping[str, Any]]:
        seen = self.sizer.measure(media.shape)
        return [piece for frame in media.frames for piece in self.sizer.pieces(frame, seen)]

    @torch.inference_mode()
    def encode(self, pieces: Sequence[Mapping[str, Any]]) -> list[Features]:
        return list(map(self._encode, pieces))

    @torch.inference_mode()
    def extend(self, spans: Sequence[Span]) -> list[Prefix]:
        return list(map(self._extend, spans))

    @torch.inference_mode()
    def score(self, groups: Sequence[Questions]) -> list[Scores]:
        return self._head.read(torch.cat([self._continue(group.prefix, group.branches) for group in groups]), groups)

    @torch.inference_mode()
    def attention(self, prefix: Prefix, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        """For this pass the decoder's attention is written out, since the fused kernel gives no weights."""
        lengths, found = [len(branch.tokens) for branch in branches], []
        is_image = torch.tensor(tokens) == self._model.config.image_token_id

        def keep(module: nn.Module, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
            weights = output[1][0, :, :, : prefix.length].float().mean(0).cpu()
            found.append(packing.row_means(weights[:, is_image], lengths))

        with ExitStack() as undo:
            self._decoder.set_attn_implementation("eager")
            undo.callback(self._decoder.set_attn_implementation, self._attention)
            for layer in watched_layers(self._decoder.layers):
                undo.enter_context(layer.self_attn.register_forward_hook(keep))
            self._continue(prefix, branches)
        return torch.stack(found, 1).tolist()

    def _encode(self, piece: Mapping[str, Any]) -> Features:
        wanted = inspect.signature(self._model.get_image_features).parameters
        pixels = {
            key: value.to(self._device, self._dtype if value.is_floating_point() else None)
            for key, value in piece.items()
            if key in wanted
        }
        output = self._model.get_image_features(**pixels, return_dict=True)
        layers = [output.pooler_output, *(output.get("deepstack_features") or ())]
        first, *deeper = (torch.cat([part.reshape(-1, part.shape[-1]) for part in layer]) for layer in layers)
        return Features(first, tuple(deeper), piece.get("image_grid_thw"))

    def _extend(self, span: Span) -> Prefix:
        past, tokens, features = span.past or Prefix((), 0, 0), span.tokens, span.features
        ids = torch.tensor([tokens])
        is_image = ids[0] == self._model.config.image_token_id
        start, stop = past.length, span.stop
        while stop < len(tokens) and is_image[stop]:  # some models take a piece only whole
            stop += 1
        positions = past.next_position + torch.arange(stop - start)[None]
        encoded = None
        if is_image[start:stop].any():
            rows = slice(int(is_image[:start].sum()), int(is_image[:stop].sum()))
            layers = zip(*((one.embeddings, *one.deeper) for one in features), strict=True)
            first, *deeper = (torch.cat(layer)[rows] for layer in layers)
            encoded = {"image": BaseModelOutputWithPooling(pooler_output=[first])}
            encoded["image"].deepstack_features = [[layer] for layer in deeper]
            if self._three_axes:
                grids = torch.cat([one.grids for one in features if one.grids is not None])
                whole, _ = self._model.get_rope_index(ids, mm_token_type_ids=is_image[None].int(), image_grid_thw=grids)
                positions = whole[..., start:stop]
        _, cache = self._forward(past, tokens[start:stop], [stop - start], positions, mm_encoder_outputs=encoded)
        return Prefix(tuple((layer.keys, layer.values) for layer in cache.layers), stop, int(positions.max()) + 1)

    def _continue(self, prefix: Prefix, branches: Sequence[Branch]) -> Tensor:
        """(questions, width): the hidden state at the end of each."""
        tokens = [token for branch in branches for token in branch.tokens]
        lengths = [len(branch.tokens) for branch in branches]
        hidden, _ = self._forward(prefix, tokens, lengths, prefix.next_position + packing.offsets(lengths)[None])
        return hidden[0, packing.last_tokens(lengths)]

    def _forward(
        self, past: Prefix, tokens: Sequence[int], lengths: list[int], positions: Tensor, **inputs: Any
    ) -> tuple[Tensor, Any]:
        """The hidden states and a new cache. positions: (1, tokens), or (3, 1, tokens) where the axes differ."""
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(past.layers):
            cache.update(keys, values, layer)
        if past.length:
            mask = packing.attention_mask(lengths, past.length, self._dtype, self._device)
            inputs["attention_mask"] = mask[None, None]
        if self._three_axes:
            positions = positions.expand(3, 1, -1)
        inputs |= {self._cache_argument: cache, "position_ids": positions.to(self._device)}
        ids = torch.tensor([tokens], device=self._device)
        return self._model(input_ids=ids, use_cache=True, **inputs).last_hidden_state, cache


def pretrained(folder: Path, device: torch.device, kind: Any = None, **options: Any) -> Any:
    """transformers' own model, with attention that is right on this device, and without its progress bar.

    On CUDA it would fetch Triton kernels from the Hub, which a T4 cannot run and an offline machine cannot get.
    """
    if device.type == "mps":  # it would load on several threads, and two on Apple's GPU at once crash the process
        os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
    hook = transformers.logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        return (kind or transformers.AutoModelForImageTextToText).from_pretrained(
            folder, attn_implementation=transformers_attention(device), use_kernels=False, **options
        )
    finally:
        transformers.logging.set_tqdm_hook(hook)


def _fastest_attention(placement: Placement) -> str:
    """Ours hands what is small to `sdpa`, so it stands in only for that."""
    device = placement.devices[0]
    own = transformers_attention(device)
    return IN_BLOCKS if own == "sdpa" and device.type == "cpu" and cpu.blocks_pay(placement.dtype) else own


def _load(folder: Path, config: Any, placement: Placement, adapter: Adapter | None) -> Any:
    if len(placement.devices) > 1:
        raise InputError("Only OneJev can be spread over several devices. Name one.")
    device = placement.devices[0]
    model, report = pretrained(
        folder, device, config=config, dtype=placement.dtype, device_map={"": device}, output_loading_info=True
    )
    if report["missing_keys"]:
        raise InputError("The weights lack {key}.", min(report["missing_keys"]))
    if adapter:
        for key in [key for key, _ in model.named_parameters(remove_duplicate=False)]:
            path, _, name = key.rpartition(".")
            merged = adapter.merged(plain_key(key), model.get_parameter(key).detach())
            setattr(model.get_submodule(path), name, nn.Parameter(merged.to(model.get_parameter(key).dtype), False))
    if _fastest_attention(placement) == IN_BLOCKS:
        model.set_attn_implementation(IN_BLOCKS)
    language = {id(module) for module in model.get_decoder().modules()}
    for path in [path for path, module in model.model.named_modules() if type(module) is nn.Linear]:
        linear = model.model.get_submodule(path)
        model.model.set_submodule(path, stored(linear, placement.int8 and id(linear) in language))
    return model
