"""Every use of a private part of torch. Nothing public does these, in all the releases that we admit."""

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
