"""The parts that both kinds of layer share. Activations between matrix products are float32 in every dtype."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.to(self.weight.dtype))


class OutputLinear(Linear):
    """A projection into the float32 residual stream, whose values may be beyond float16's 65,504."""

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.dtype != torch.float16:
            return super().forward(x)
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32).clamp_min(1e-12)
        return super().forward(x / length) * length


class RMSNorm(nn.Module):
    """Scales by `offset + weight`: the checkpoint centres most norms on zero, and the gated one on one."""

    def __init__(self, size: int, eps: float, offset: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size))
        self.eps, self.offset = eps, offset

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x.float(), self.weight.shape, self.weight + self.offset, self.eps)


class MLP(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate_proj = Linear(width, inner)
        self.up_proj = Linear(width, inner)
        self.down_proj = OutputLinear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x).float(), inplace=True).mul_(self.up_proj(x)))
