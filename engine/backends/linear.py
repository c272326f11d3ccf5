"""How the weights of a matrix product are stored: as they are, packed for the CPU, or in 8 bits."""

import math
import time
from importlib import import_module, metadata
from typing import Any

import torch
from packaging.version import Version
from torch import Tensor, nn
from torch.nn import functional as F

from ..protocol import InputError
from . import torch_internals

# Narrower layers, such as the delta rule's gates, hold few weights and decide much.
NARROWEST_QUANTIZED = 64
OLDEST_TORCHAO = "0.15"


class PackedLinear(nn.Module):
    """A product through oneDNN, with the weight laid out once for its kernels.

    torch sends float32 products to MKL, which lays the weight out again at every call and leaves AMD's AVX-512 unused.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch_internals.pack_weight(linear.weight.detach())
        self.bias = linear.bias

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        if gelu and not has_avx512():  # without it, oneDNN's takes half as long as the product itself
            return torch_internals.gelu_in_place(torch_internals.packed_linear(x, self.weight, self.bias))
        return torch_internals.packed_linear(x, self.weight, self.bias, gelu)


class Int8Linear(nn.Module):
    """torchao's 8-bit weights, a scale to a row. Activations are left alone, so no question affects another."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        torchao = int8_library()
        torchao.quantize_(linear, torchao.Int8WeightOnlyConfig(set_inductor_config=False))
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        # torchao's own product applies the scale last, and the sums before it can overflow float16.
        return F.linear(x, self.weight.dequantize(), self.bias)


def int8_library() -> Any:
    """Colab comes with an older torchao, which a bare `pip install torchao` would leave in place."""
    try:
        found = metadata.version("torchao")
        if Version(found) >= Version(OLDEST_TORCHAO):
            return import_module("torchao.quantization")
    except ImportError as error:
        found = str(error)
    raise InputError(
        'int8 weights need torchao {version} or newer (found: {found}). Run: pip install "torchao>={version}"',
        OLDEST_TORCHAO,
        found,
    )


def stored(linear: nn.Linear, int8: bool) -> nn.Module:
    """The layer to use in place of one whose weights are loaded."""
    if int8 and min(linear.weight.shape) >= NARROWEST_QUANTIZED:
        return Int8Linear(linear)
    return PackedLinear(linear) if can_pack(linear.weight) else linear


def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def can_pack(weight: Tensor) -> bool:
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if not (weight.device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()):
        return False
    native = weight.dtype == torch.bfloat16 and torch_internals.can_pack_bfloat16()
    return bool(torch.backends.mkldnn.enabled and (weight.dtype == torch.float32 or native))


@torch.inference_mode()
def multiply_rate(device: torch.device, dtype: torch.dtype, size: int) -> float:
    """Operations a second in a square product, by the fastest way that we know on this machine."""
    x, best = torch.randn(size, size, device=device, dtype=dtype), math.inf
    linear = nn.Linear(size, size, bias=False, device=device, dtype=dtype)
    for layer in (linear, stored(linear, int8=False)):
        for _ in range(10):
            start = time.perf_counter()
            layer(x)[0, 0].item()  # which waits for the device
            best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best
