"""The parts that both kinds of layer share. Between matrix products, activations are float32 in every dtype."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def project_out(linear: nn.Module, x: Tensor, dtype: torch.dtype) -> Tensor:
    """A product that is added to the residual stream, where values may be beyond float16's 65,504."""
    if dtype != torch.float16:
        return linear(x.to(dtype))
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True).clamp_min(1e-12)
    return linear((x / length).to(dtype)) * length


class RMSNorm(nn.Module):
    """Scales by `offset + weight`: the checkpoint centres most norms on zero, and the gated one on one."""

    def __init__(self, size: int, eps: float, offset: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size))
        self.eps, self.offset = eps, offset

    def forward(self, x: Tensor) -> Tensor:
        x = x.float()
        mean_square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1])
        return (x * mean_square.add_(self.eps).rsqrt_()).mul_(self.weight + self.offset)


class MLP(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(width, inner, bias=False)
        self.up_proj = nn.Linear(width, inner, bias=False)
        self.down_proj = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate = F.silu(self.gate_proj(x).float(), inplace=True)
        return project_out(self.down_proj, gate.mul_(self.up_proj(x)), x.dtype)
