"""Our attention in blocks, under a name by which transformers' models can use it."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from .attending import goes_in_blocks
from .blocked import attend_in_blocks

IN_BLOCKS = "jevlens_blocks"


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """As transformers' `sdpa`, which gets all that is small, or that needs more than one mask to add."""
    mask, is_causal = attention_mask, options.get("is_causal")
    if mask is None:
        is_plain = not (getattr(module, "is_causal", True) if is_causal is None else is_causal)
    else:
        is_plain = mask.shape == (1, 1, query.shape[2], key.shape[2]) and mask.dtype != torch.bool
    if not (is_plain and options.get("position_bias") is None and goes_in_blocks(query, key)):
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return attend_in_blocks(query, key, value, None if mask is None else mask[0, 0], scale).transpose(1, 2), None


AttentionInterface.register(IN_BLOCKS, _attention)
AttentionMaskInterface.register(IN_BLOCKS, AttentionMaskInterface()["sdpa"])
