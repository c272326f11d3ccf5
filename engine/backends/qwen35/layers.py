"""The parts that the decoder's layers and the vision tower share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Precision:
    """The dtypes of one pass. The residual stream, the norms and the delta rule are always in float32."""

    products: torch.dtype
    activations: torch.dtype  # the same, or float32 where float16 has overflowed

    def project_out(self, linear: Any, x: Tensor) -> Tensor:
        """A product that is added to the residual stream, where values may be beyond float16's 65,504."""
        if self.activations == self.products:
            return linear(x)
        length = torch.linalg.vector_norm(x.float(), dim=-1, keepdim=True).clamp_min(1e-12)
        scaled = (x / length).to(self.products)
        if linear.bias is None:
            return linear(scaled) * length
        return torch.addcmul(linear.bias, F.linear(scaled, linear.weight), length)


class RMSNorm(nn.Module):
    """Scales by `offset + weight`: the checkpoint centres most norms on zero, and the gated one on one."""

    def __init__(self, size: int, eps: float, offset: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size))
        self.eps, self.offset = eps, offset

    @cached_property
    def scale(self) -> Tensor:
        return self.weight + self.offset

    def forward(self, x: Tensor) -> Tensor:
        x = x.float()
        if x.device.type != "cpu":
            return F.rms_norm(x, self.scale.shape, self.scale, self.eps)
        # There `rms_norm` makes three tensors of this size.
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        return (x * squares.div_(x.shape[-1]).add_(self.eps).rsqrt_()).mul_(self.scale)


class MLP(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(width, inner, bias=False)
        self.up_proj = nn.Linear(width, inner, bias=False)
        self.down_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor, precision: Precision) -> Tensor:
        gate = F.silu(self.gate_proj(x).to(precision.activations), inplace=True)
        return precision.project_out(self.down_proj, gate.mul_(self.up_proj(x)))


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turns the start of each head. x, cos: (..., head size), with cosines of 1 past that start. sin: (..., pairs)."""
    first, second = slice(sin.shape[-1]), slice(sin.shape[-1], 2 * sin.shape[-1])
    turned = x * cos
    turned[..., first].addcmul_(x[..., second], sin, value=-1)
    turned[..., second].addcmul_(x[..., first], sin)
    return turned
