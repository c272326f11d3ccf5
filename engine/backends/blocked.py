"""Attention on a CPU as two oneDNN products and a softmax, a block of queries at a time.

torch's own kernel multiplies through MKL, which on an AMD uses neither bfloat16 nor the full width of AVX-512.
"""

import math

from torch import Tensor

from .torch_internals import pack_weight, packed_linear

BLOCK = 512  # queries, whose scores stay in the CPU's cache
SAFE_TOTAL = 1e30  # of a query's weights, which leaves room for the values that they multiply
FEWEST = 512  # keys, and queries that read one key head. With fewer, packing the keys costs more than it saves


def is_large(query: Tensor, key: Tensor) -> bool:
    return min(key.shape[2], query.shape[2] * query.shape[1] // key.shape[1]) >= FEWEST


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """Each is (batch, heads, tokens, size), and a key head may serve several. mask: (queries, keys), 0 or -inf."""
    batch, heads, tokens, _ = query.shape
    group = heads // key.shape[1]
    seen = query.new_empty(batch, tokens, heads, value.shape[-1])  # as the output projection reads it
    step = max(1, BLOCK // group)
    for item in range(batch):
        keys_by_head, values_by_head = key[item] * (scale * math.log2(math.e)), value[item].mT.contiguous()
        for head in range(key.shape[1]):
            keys, values = pack_weight(keys_by_head[head].contiguous()), pack_weight(values_by_head[head])
            served = slice(head * group, (head + 1) * group)
            for start in range(0, tokens, step):
                rows = slice(start, start + step)
                block = attend_block(query[item, served, rows], keys, values, None if mask is None else mask[rows])
                seen[item, rows, served] = block.transpose(0, 1)
    return seen.transpose(1, 2)


def attend_block(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """query: (heads, queries, size). The keys and the values are packed, and the keys give scores to the base 2.

    `softmax` takes three times as long as `exp2`, so it is kept for scores that would leave float32's range.
    """

    def scores() -> Tensor:
        product = packed_linear(query.contiguous(), keys, None)
        return product if mask is None else product.add_(mask)

    weights = scores().exp2_()
    totals = weights.sum(-1, keepdim=True)
    if float(totals.min()) > 1 / SAFE_TOTAL and float(totals.max()) < SAFE_TOTAL:
        return packed_linear(weights, values, None).div_(totals)
    return packed_linear(scores().mul_(math.log(2)).softmax(-1), values, None)
