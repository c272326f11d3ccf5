"""Every use of a private part of torch. Nothing public does these, in all the releases that we admit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


def pack_weight(weight: Tensor) -> Tensor:
    """Laid out for oneDNN's kernels. The public `to_mkldnn` would convert every activation too."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, 512)


def packed_linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> Tensor:
    """`gelu` applies its tanh form to each block of the product while that is still in the CPU's cache."""
    if gelu:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu", [], "tanh")
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def gelu_in_place(x: Tensor) -> Tensor:
    return torch.ops.aten.gelu_(x, approximate="tanh")


def can_batch_through_onednn() -> bool:
    return hasattr(torch.backends.mkldnn, "matmul")  # from torch 2.9


@contextmanager
def batches_through_onednn() -> Iterator[None]:
    """Allowing bfloat16 is torch's only way to send a float32 `bmm` to oneDNN, which makes use of it only with AMX.

    The setting is the whole process's, so this is only for a CPU on which it has been seen to round nothing.
    """
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = products.fp32_precision
    products.fp32_precision = "bf16"
    try:
        yield
    finally:
        if before != "bf16":  # or another thread is in here too, and will set it back
            products.fp32_precision = before


def can_pack_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def cpu_has_bfloat16() -> bool:
    """Every CPU with AMX also has these instructions."""
    return torch.cpu._is_avx512_bf16_supported()


def uncounted_operations(linear: Any, attention: Any) -> dict[Any, Any]:
    """These formulas, keyed by the operations that `FlopCounterMode` has none for."""
    formulas = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    if torch.backends.mkldnn.is_available():
        formulas[torch.ops.mkldnn._linear_pointwise] = linear
    return formulas
