"""Attention by torch's fused kernel, in blocks where that kernel is slow, and written out where it is wrong."""

import torch
from torch import Tensor
from torch.nn import functional as F

from . import blocked, cpu

QUERIES_AT_ONCE = 512  # written out, all of their scores are in memory


def fused_kernel_is_wrong(device: torch.device) -> bool:
    """On Apple's GPU it has silent faults through torch 2.13 (pytorch/pytorch#195910 and #193487)."""
    return device.type == "mps" and torch.__version__ < "2.14"  # torch compares these as versions


def transformers_attention(device: torch.device) -> str:
    """The `attn_implementation` for a model that runs its own forward pass."""
    return "eager" if fused_kernel_is_wrong(device) else "sdpa"


def goes_in_blocks(query: Tensor, key: Tensor) -> bool:
    return query.device.type == "cpu" and blocked.is_large(query, key) and cpu.blocks_pay(query.dtype)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
    """Each is (batch, heads, tokens, size), and a key head may serve several. mask: (queries, keys), to add."""
    group = query.shape[1] // key.shape[1]
    if not causal and goes_in_blocks(query, key):
        return blocked.attend_in_blocks(query, key, value, mask, query.shape[-1] ** -0.5)
    if query.device.type == "cpu" and not fused_kernel_is_wrong(query.device):
        # Its kernel reads every key many times, a sixth faster when they lie together.
        key, value = key.contiguous(), value.contiguous()
        return F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal, enable_gqa=group > 1)
    if group > 1:  # `enable_gqa` would drop a T4 to the kernel that stores every score
        key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
    if not fused_kernel_is_wrong(query.device):
        return F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
    if causal:
        mask = query.new_full((query.shape[-2], key.shape[-2]), -torch.inf).triu_(1)
    parts = []
    for start in range(0, query.shape[-2], QUERIES_AT_ONCE):
        rows = slice(start, start + QUERIES_AT_ONCE)
        weights = attention_weights(query[..., rows, :], key, None if mask is None else mask[rows])
        parts.append(weights.to(value.dtype) @ value)
    return torch.cat(parts, -2)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor | None) -> Tensor:
    """(batch, heads, queries, keys), in float32."""
    scores = (query.float() * query.shape[-1] ** -0.5) @ key.float().mT
    if mask is not None:
        scores += mask
    return scores.softmax(-1)
