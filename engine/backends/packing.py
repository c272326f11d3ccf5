"""Many questions laid end to end behind one prefix, so that none is padded and the prefix is not copied."""

from collections.abc import Sequence

import torch
from torch import Tensor


def offsets(lengths: Sequence[int]) -> Tensor:
    """(tokens,): each token's place within its own row."""
    return torch.cat([torch.arange(length) for length in lengths])


def last_tokens(lengths: Sequence[int]) -> Tensor:
    """(rows,): where each row ends."""
    return torch.tensor(lengths).cumsum(0) - 1


def row_means(values: Tensor, lengths: Sequence[int]) -> Tensor:
    """(tokens, ...) to (rows, ...)."""
    return torch.stack([row.mean(0) for row in values.split(list(lengths))])


def attention_mask(lengths: Sequence[int], past: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """(tokens, past + tokens), to add to the scores: a token sees the past and its own row up to itself."""
    place = torch.arange(sum(lengths), device=device)
    row_start = place - offsets(lengths).to(device)
    mask = torch.zeros(len(place), past + len(place), dtype=dtype, device=device)
    mask[:, past:].masked_fill_((place > place[:, None]) | (place < row_start[:, None]), -torch.inf)
    return mask
