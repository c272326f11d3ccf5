"""Attention on a CPU as two oneDNN products and a softmax, a block of queries at a time.

torch's own kernel multiplies through MKL, which on an AMD uses neither bfloat16 nor the full width of AVX-512.
"""

import torch
from torch import Tensor

from .torch_internals import pack_weight, packed_linear

BLOCK = 512  # queries, whose scores stay in the CPU's cache
FEWEST = 512  # keys, and queries that read one key head. With fewer, packing the keys costs more than it saves


def is_large(query: Tensor, key: Tensor) -> bool:
    return min(key.shape[2], query.shape[2] * query.shape[1] // key.shape[1]) >= FEWEST


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Each is (batch, heads, tokens, size), and a key head may serve several. mask: (queries, keys), to add."""
    batch, heads, tokens, _ = query.shape
    group = heads // key.shape[1]
    seen = query.new_empty(batch, tokens, heads, value.shape[-1])  # as the output projection reads it
    step = max(1, BLOCK // group)
    for item in range(batch):
        for head in range(key.shape[1]):
            keys = pack_weight((key[item, head] * scale).contiguous())
            values = pack_weight(value[item, head].T.contiguous())
            served = slice(head * group, (head + 1) * group)
            for start in range(0, tokens, step):
                rows = slice(start, start + step)
                block = attend_block(query[item, served, rows], keys, values, None if mask is None else mask[rows])
                seen[item, rows, served] = block.transpose(0, 1)
    return seen.transpose(1, 2)


def attend_block(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """query: (heads, queries, size). The keys and the values are packed."""
    scores = packed_linear(query.contiguous(), keys, None)
    if mask is not None:
        scores += mask
    return packed_linear(torch.softmax(scores, -1, out=scores), values, None)
