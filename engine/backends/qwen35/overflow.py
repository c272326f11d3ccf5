"""float16 ends at 65,504. A pass that goes beyond is run again with room to spare."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from .layers import Precision

Kept = TypeVar("Kept")


class OverflowGuard:
    """An overflow in any layer reaches the pass's output as an infinity or a NaN, so only that is looked at."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.precision = Precision(dtype, dtype)

    def run(self, one_pass: Callable[[Precision], tuple[Tensor, Kept]]) -> tuple[Tensor, Kept]:
        """A model that has overflowed once would again, so later passes start with the wider activations."""
        output, kept = one_pass(self.precision)
        if self.precision.activations != torch.float16 or is_finite(output):
            return output, kept
        self.precision = Precision(torch.float16, torch.float32)
        return one_pass(self.precision)


def is_finite(x: Tensor) -> bool:
    return bool(x.isfinite().all())
