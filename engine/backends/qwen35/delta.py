"""The gated delta rule (linear attention), three layers in four."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .batch import Batch
from .layers import RMSNorm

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
        self.widths = [2 * self.key_heads * self.key_size, self.heads * self.value_size]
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
        """The state that comes back is that of a prefix's one row. Questions leave it as it was."""
        past = past or self._blank(x)
        activations = batch.precision.activations
        inputs = self.in_proj_qkv(x).index_select(0, batch.windows.flatten()).unflatten(0, batch.windows.shape)
        inputs[:, : len(past.tail)] = past.tail
        query_key, value = self._convolve(inputs.to(activations)).split(self.widths, -1)
        query, key = self._unit_length(_by_head(query_key, 2 * self.key_heads, batch)).chunk(2, 1)
        rate = self.in_proj_b(x).float().sigmoid()
        decay = -self.A_log.exp() * F.softplus(self.in_proj_a(x).float() + self.dt_bias)
        # Padding neither writes nor fades.
        rate, decay = ((t.T[:, batch.grid] * batch.real).movedim(2, 0).contiguous() for t in (rate, decay))
        value = _by_head(value, self.heads, batch)
        read, memory = delta_rule(query, key, value, decay, rate, past.memory, batch.is_prefix)
        read = read.view(-1, self.value_size).index_select(0, batch.cells[wanted].flatten())
        read = self.norm(read).view(-1, self.widths[1]).to(activations)
        gate = F.silu(self.in_proj_z(x[wanted]).to(activations), inplace=True)
        state = (
            DeltaState(inputs[0, len(x) : len(x) + len(past.tail)].clone(), memory[:, 0]) if batch.is_prefix else past
        )
        return batch.precision.project_out(self.out_proj, read.mul_(gate)), state

    def _blank(self, x: Tensor) -> DeltaState:
        tail = x.new_zeros(self.conv1d.kernel_size[0] - 1, self.conv1d.in_channels)
        return DeltaState(tail, x.new_zeros(self.heads, self.key_size, self.value_size, dtype=torch.float32))

    def _convolve(self, rows: Tensor) -> Tensor:
        """(rows, tail + cells, channels) to (rows, cells, channels). Unlike conv1d, conv2d keeps channels last."""
        taps = self.conv1d.weight[:, :, None].to(rows.dtype)
        mixed = F.conv2d(rows[:, None].permute(0, 3, 1, 2), taps, groups=len(taps))
        return F.silu(mixed, inplace=True)[:, :, 0].mT

    def _unit_length(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu":  # in place, since `rms_norm` is no fused operation there
            return x.mul_(torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().add_(1e-6).rsqrt_())
        scale = x.new_full([self.key_size], self.key_size**-0.5)
        return F.rms_norm(x, scale.shape, scale, 1e-6 / self.key_size)


def _by_head(x: Tensor, heads: int, batch: Batch) -> Tensor:
    """(rows, cells, heads * size) to (chunks, heads, rows, chunk, size) in float32, in one copy."""
    x = x.unflatten(2, (heads, -1)).unflatten(1, batch.grid.shape[1:]).permute(1, 3, 0, 2, 4)
    return x.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def delta_rule(
    query: Tensor, key: Tensor, value: Tensor, decay: Tensor, rate: Tensor, memory: Tensor, keep_memory: bool
) -> tuple[Tensor, Tensor]:
    """This recurrence, a chunk of tokens at a time:

        memory = exp(decay) * memory
        memory = memory + outer(key, rate * (value - key @ memory))
        read = query @ memory / sqrt(key size)

    value: (chunks, heads, rows, chunk, size), which is overwritten by the reads. decay, rate: the same without size.
    query, key: as value, but each of their heads may serve several of its heads.
    memory: (heads, key size, value size), which all rows read without a copy. It comes back with a rows axis, and
    takes in the last chunk only if `keep_memory` is set.
    """
    chunks, heads, size = len(value), value.shape[1], value.shape[-1]
    total = decay.cumsum(-1)
    since_start = total.clamp_min(FADED).exp_()[..., None]
    between = (total[..., :, None] - total[..., None, :]).clamp_(FADED, 0).exp_().tril_()
    # Each write corrects those before it in the chunk: a triangular system, solved for all chunks at once.
    # The fading factors out of it. Left in, its products would be denormal.
    correct = (_solve(_shared_times(key @ key.mT, rate[..., None]), rate) * between).flatten(1, 2)
    attend = _shared_times(query @ key.mT, between).flatten(1, 2)
    faded_query, faded_key = _shared_times(query, since_start), _shared_times(key, since_start)
    lasting_key = _shared_times(key, between[..., -1, :, None]).flatten(1, 2)
    scale = key.shape[-1] ** -0.5
    for i in range(chunks):
        by_memory = len(memory), -1  # while the rows share one memory, they are one product
        value[i].view(*by_memory, size).baddbmm_(faded_key[i].view(*by_memory, key.shape[-1]), memory, alpha=-1)
        reads = value[i].flatten(0, 1)
        writes = correct[i] @ reads
        torch.bmm(faded_query[i].view(*by_memory, key.shape[-1]), memory, out=reads.view(*by_memory, size))
        reads.baddbmm_(attend[i], writes, beta=scale, alpha=scale)
        if keep_memory or i + 1 < chunks:
            memory = (memory.unflatten(0, (heads, -1)) * since_start[i, :, :, -1:]).flatten(0, 1)
            memory.baddbmm_(lasting_key[i].mT, writes)
    return value, memory.unflatten(0, (heads, -1))


def _shared_times(shared: Tensor, own: Tensor) -> Tensor:
    """(chunks, key heads, ...) times (chunks, heads, ...), without first repeating each key head."""
    return (shared[:, :, None] * own.unflatten(1, (shared.shape[1], -1))).flatten(1, 2)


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
