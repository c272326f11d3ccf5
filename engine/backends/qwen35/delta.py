"""The gated delta rule (linear attention), three layers in four."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..cpu import fastest_batches
from .batch import Batch, Chunks
from .layers import RMSNorm

# exp() of this is below float32's rounding. Stopping here keeps out denormal numbers, which are slow on CPUs.
FADED = -30.0
# There, torch starts a kernel for each triangular matrix, and a layer has hundreds.
SOLVES_ONE_BY_ONE = ("mps",)


class DeltaState(NamedTuple):
    tail: Tensor  # (kernel - 1, channels): the convolution's last inputs
    memory: Tensor  # (key heads, key size, the value sizes of the heads that each serves), float32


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
        self, x: Tensor, batch: Batch, pasts: Sequence[DeltaState | None], only_last: bool
    ) -> tuple[Tensor, list[DeltaState]]:
        """The states that come back are those of the prefixes' rows. Questions have none."""
        chunks, activations = batch.chunks, batch.precision.activations
        blank = None if all(pasts) else self._blank(x)
        tails, memories = zip(*(pasts[group] or blank or () for group in chunks.groups), strict=True)
        inputs = self.in_proj_qkv(x).index_select(0, chunks.windows.flatten()).unflatten(0, chunks.windows.shape)
        inputs[: len(tails), : len(tails[0])] = torch.stack(tails)
        query_key, value = self._convolve(inputs.to(activations)).split(self.widths, -1)
        query_key = query_key.unflatten(2, (2, self.key_heads, -1)).permute(0, 3, 2, 1, 4)
        query_key = self._unit_length(query_key.to(torch.float32, memory_format=torch.contiguous_format, copy=True))
        value = value.unflatten(2, (self.heads, -1)).transpose(1, 2)
        rate = self.in_proj_b(x).float().sigmoid()
        decay = self.decay_scale * F.softplus(self.in_proj_a(x).float() + self.dt_bias)
        # Padding neither writes nor fades.
        rate, decay = (one[chunks.tokens].mT.contiguous().mul_(chunks.real) for one in (rate, decay))

        memory = torch.stack(memories) if pasts[1:] else memories[0].repeat(len(memories), 1, 1, 1)
        with fastest_batches(x.device):
            read = delta_rule(query_key, value, decay, rate, memory, chunks.rows_by_step, batch.is_prefix)
        read = read.view(-1, self.value_size).index_select(0, batch.wanted(chunks.cells, only_last).flatten())
        gate = F.silu(self.in_proj_z(batch.wanted(x, only_last)).to(activations), inplace=True)
        states = _states(inputs, memory, chunks) if batch.is_prefix else []
        return batch.precision.project_out(self.out_proj, gate.mul_(self.norm(read).view_as(gate))), states

    @cached_property
    def decay_scale(self) -> Tensor:
        return -self.A_log.exp()

    def _blank(self, x: Tensor) -> DeltaState:
        tail = x.new_zeros(self.conv1d.kernel_size[0] - 1, self.conv1d.in_channels)
        shape = self.key_heads, self.key_size, self.widths[1] // self.key_heads
        return DeltaState(tail, x.new_zeros(shape, dtype=torch.float32))

    def _convolve(self, windows: Tensor) -> Tensor:
        """(chunks, tail + chunk, channels) to (chunks, chunk, channels). Unlike conv1d, conv2d keeps channels last."""
        taps = self.conv1d.weight[:, :, None].to(windows.dtype)
        mixed = F.conv2d(windows[:, None].permute(0, 3, 1, 2), taps, groups=len(taps))
        return F.silu(mixed, inplace=True)[:, :, 0].mT

    def _unit_length(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu":  # in place, since `rms_norm` is no fused operation there
            return x.mul_(torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().add_(1e-6).rsqrt_())
        scale = x.new_full([self.key_size], self.key_size**-0.5)
        return F.rms_norm(x, scale.shape, scale, 1e-6 / self.key_size)


def _states(inputs: Tensor, memory: Tensor, chunks: Chunks) -> list[DeltaState]:
    """Return each row's state, in the order of the groups. A view would keep the other rows' in memory too."""
    tails = inputs.flatten(0, 1)[chunks.tails]
    if len(memory) == 1:
        return [DeltaState(tails[0], memory[0])]
    rows = sorted(range(len(memory)), key=chunks.groups.__getitem__)
    return [DeltaState(tails[row].clone(), memory[row].clone()) for row in rows]


def delta_rule(
    query_key: Tensor,
    value: Tensor,
    decay: Tensor,
    rate: Tensor,
    memory: Tensor,
    rows_by_step: Sequence[int],
    keep_memory: bool,
) -> Tensor:
    """Return the reads of this recurrence, computed a chunk of tokens at a time:

        memory = exp(decay) * memory
        memory = memory + outer(key, rate * (value - key @ memory))
        read = query @ memory / sqrt(key size)

    query_key: (chunks, key heads, 2, chunk, key size). Each key head may serve several heads.
    value: (chunks, heads, chunk, size), as the reads are. decay, rate: the same without size.
    memory: (rows, key heads, key size, the served heads' sizes), which is overwritten. It takes in a row's last
    chunk only if `keep_memory` is set. `Chunks` has the order of the chunks, and `rows_by_step`.
    """
    key_heads, scale = query_key.shape[1], query_key.shape[-1] ** -0.5
    # From here on, the first two axes are (chunks * key heads, served heads).
    both, key = query_key.flatten(0, 1).flatten(1, 2), query_key[:, :, 1].flatten(0, 1)
    decay, rate = (one.unflatten(1, (key_heads, -1)).flatten(0, 1) for one in (decay, rate))
    total = decay.cumsum(-1)
    since_start = total.clamp_min(FADED).exp_()[..., None]
    between = (total[..., :, None] - total[..., None, :]).clamp_(FADED, 0).exp_()  # read only up to the diagonal
    query_by_key, key_by_key = (both @ key.mT)[:, None].chunk(2, 2)
    # Each write corrects those before it in the chunk: a triangular system, solved for all chunks at once.
    # The fading factors out of it. Left in, its products would be denormal.
    correct = _solve(key_by_key * rate[..., None], rate) * between
    attend = query_by_key.tril() * between

    reads = both.new_empty(*total.shape, value.shape[-1])
    memory, done = memory.flatten(0, 1), 0
    for rows, next_rows in pairwise([*rows_by_step, 0]):
        step = slice(done * key_heads, (done + rows) * key_heads)
        recalled = (both[step] @ memory[: rows * key_heads]).unflatten(2, (-1, value.shape[-1])).transpose(1, 2)
        by_query, by_key = recalled.chunk(2, 2)
        read, fade, shape = reads[step], since_start[step], (rows, key_heads, *reads.shape[1:])
        new = value[done : done + rows].view(shape)
        torch.addcmul(new, by_key.view(shape), fade.unflatten(0, shape[:2]), value=-1, out=read.view(shape))
        writes = correct[step] @ read
        torch.mul(by_query, fade, out=read)
        read.flatten(0, 1).baddbmm_(attend[step].flatten(0, 1), writes.flatten(0, 1), beta=scale, alpha=scale)
        if kept := key_heads * (rows if keep_memory else next_rows):
            _write(memory[:kept], key[step][:kept], writes[:kept], fade[:kept], between[step][:kept])
        done += rows
    return reads.view(value.shape)


def _write(memory: Tensor, key: Tensor, writes: Tensor, since_start: Tensor, between: Tensor) -> None:
    """Fade the memory over one chunk, and add that chunk's writes, each faded to the chunk's end."""
    lasting = writes.new_empty(*key.shape[:2], memory.shape[-1])
    torch.mul(writes, between[:, :, -1, :, None], out=lasting.unflatten(2, (writes.shape[1], -1)).transpose(1, 2))
    memory.unflatten(2, (writes.shape[1], -1)).mul_(since_start[:, None, :, -1])
    memory.baddbmm_(key.mT, lasting)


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
