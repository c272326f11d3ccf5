"""The gated delta rule (linear attention), three layers in four."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .batch import Batch
from .layers import RMSNorm, project_out

# exp() of this is below float32's rounding. Stopping here keeps out denormal numbers, which are slow on CPUs.
FADED = -30.0
# There, torch starts a kernel for each triangular matrix, and a layer has hundreds.
SOLVES_ONE_BY_ONE = ("mps",)


class DeltaState(NamedTuple):
    tail: Tensor  # (kernel - 1, channels): the convolution's last inputs
    memory: Tensor  # (value heads, key size, value size), float32


class GatedDelta(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        width = config.hidden_size
        self.key_heads, self.heads = config.linear_num_key_heads, config.linear_num_value_heads
        self.key_size, self.value_size = config.linear_key_head_dim, config.linear_value_head_dim
        self.widths = [self.key_heads * self.key_size] * 2 + [self.heads * self.value_size]
        channels = sum(self.widths)
        self.in_proj_qkv = nn.Linear(width, channels, bias=False)
        self.in_proj_z = nn.Linear(width, self.heads * self.value_size, bias=False)
        self.in_proj_b = nn.Linear(width, self.heads, bias=False)
        self.in_proj_a = nn.Linear(width, self.heads, bias=False)
        self.conv1d = nn.Conv1d(channels, channels, config.linear_conv_kernel_dim, groups=channels, bias=False)
        self.A_log = nn.Parameter(torch.empty(self.heads))
        self.dt_bias = nn.Parameter(torch.empty(self.heads))
        self.norm = RMSNorm(self.value_size, config.rms_norm_eps, offset=0.0)
        self.out_proj = nn.Linear(self.heads * self.value_size, width, bias=False)

    def forward(
        self, x: Tensor, batch: Batch, past: DeltaState | None, wanted: Tensor | slice
    ) -> tuple[Tensor, DeltaState]:
        """The state that comes back is that of a prefix's one row; for questions it means nothing."""
        past = past or self._blank(x)
        inputs = torch.cat([past.tail, self.in_proj_qkv(x)])
        query, key, value = self._convolve(inputs, batch).split(self.widths, -1)
        query, key = (self._unit_heads(t) for t in (query, key))
        value = value.unflatten(-1, (self.heads, -1)).movedim(-2, 0)
        rate = self.in_proj_b(x).float().sigmoid()
        decay = -self.A_log.exp() * F.softplus(self.in_proj_a(x).float() + self.dt_bias)
        rate, decay = (t.T[:, batch.grid] * batch.real for t in (rate, decay))  # padding neither writes nor fades
        read, memory = delta_rule(query * self.key_size**-0.5, key, value, decay, rate, past.memory, batch.is_prefix)
        read = self.norm(read.flatten(1, 3).transpose(0, 1)[batch.cells[wanted]]).flatten(1)
        state = DeltaState(inputs[-len(past.tail) :].clone(), memory[:, 0])
        return project_out(self.out_proj, read.mul_(F.silu(self.in_proj_z(x[wanted]).float())), x.dtype), state

    def _blank(self, x: Tensor) -> DeltaState:
        tail = x.new_zeros(self.conv1d.kernel_size[0] - 1, self.conv1d.in_channels, dtype=torch.float32)
        return DeltaState(tail, tail.new_zeros(self.heads, self.key_size, self.value_size))

    def _convolve(self, inputs: Tensor, batch: Batch) -> Tensor:
        """(tail + tokens, channels) to (rows, chunks, chunk, channels). Every row starts from the same tail."""
        taps = self.conv1d.weight[:, 0].T.contiguous()
        grid, reach = batch.grid.flatten(1), len(taps) - 1
        tail = torch.arange(reach, device=grid.device).expand(len(grid), -1)
        rows = inputs[torch.cat([tail, grid + reach], 1)]
        mixed = rows[:, reach:] * taps[reach]
        for i in range(reach):
            mixed.addcmul_(rows[:, i : i - reach], taps[i])
        return F.silu(mixed, inplace=True).unflatten(1, batch.grid.shape[1:])

    def _unit_heads(self, x: Tensor) -> Tensor:
        """(..., key heads * key size) to (value heads, ..., key size), each of length one."""
        x = x.unflatten(-1, (self.key_heads, -1)).movedim(-2, 0)
        x = x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)
        return x.repeat_interleave(self.heads // self.key_heads, 0)


def delta_rule(
    query: Tensor, key: Tensor, value: Tensor, decay: Tensor, rate: Tensor, memory: Tensor, keep_memory: bool
) -> tuple[Tensor, Tensor]:
    """This recurrence, a chunk of tokens at a time:

        memory = exp(decay) * memory
        memory = memory + outer(key, rate * (value - key @ memory))
        read = query @ memory

    query, key, value: (heads, rows, chunks, chunk, size). decay, rate: (heads, rows, chunks, chunk).
    memory: (heads, key size, value size), which all rows read without a copy. It comes back with a rows axis, and
    takes in the last chunk only if `keep_memory` is set.
    """
    total = decay.cumsum(-1)
    since_start = total.clamp_min(FADED).exp()[..., None]
    between = (total[..., :, None] - total[..., None, :]).clamp_(FADED, 0).exp_().tril_()
    # Each write corrects those before it in the chunk: a triangular system, solved for all chunks at once.
    overlap = (key @ key.mT).mul_(between).mul_(rate[..., None])
    correct = _solve(overlap, rate)
    attend = (query @ key.mT).mul_(between)
    memory = memory[:, None]
    reads, chunks = [], key.shape[2]
    for i in range(chunks):
        fade = since_start[:, :, i]
        writes = correct[:, :, i] @ (value[:, :, i] - fade * _recall(key[:, :, i], memory))
        reads.append(fade * _recall(query[:, :, i], memory) + attend[:, :, i] @ writes)
        if keep_memory or i + 1 < chunks:
            memory = memory * fade[:, :, -1:] + key[:, :, i].mT @ (between[:, :, i, -1, :, None] * writes)
    return torch.stack(reads, 2), memory


def _solve(lower: Tensor, diagonal: Tensor) -> Tensor:
    """inverse(1 + what is below the diagonal of `lower`) @ diag(diagonal)."""
    if lower.device.type in SOLVES_ONE_BY_ONE:
        return _inverse_by_products(lower) * diagonal[..., None, :]
    return torch.linalg.solve_triangular(lower, diagonal.diag_embed(), upper=False, unitriangular=True)


def _inverse_by_products(lower: Tensor) -> Tensor:
    """Substitution by blocks: the inverses of the diagonal's blocks give those of blocks twice their size."""
    place = torch.arange(lower.shape[-1], device=lower.device)
    inverse = (place[:, None] == place).float().expand_as(lower)
    for step in range((len(place) - 1).bit_length()):
        block = place // 2**step
        joins = (block[:, None] == block + 1) & (block % 2 == 0)
        inverse = inverse - inverse @ (lower * joins) @ inverse
    return inverse


def _recall(x: Tensor, memory: Tensor) -> Tensor:
    # Unlike matmul, einsum folds the rows into one product when they share one memory.
    return torch.einsum("hrtk,hrkv->hrtv", x, memory)
