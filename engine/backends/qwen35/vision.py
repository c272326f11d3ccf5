"""transformers' vision tower, with layers that keep the residual stream in float32, as the decoder's do."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from ..attending import attend
from ..linear import PackedLinear
from .layers import Precision, rotate

PATCHES_ON_A_CPU = 1024  # more would take fresh pages from the system for every layer's activations


@dataclass(frozen=True)
class Features:
    embeddings: Tensor  # (frames * rows * columns, width)
    rows: int
    columns: int

    @property
    def nbytes(self) -> int:
        return self.embeddings.nbytes


class PatchEmbed(nn.Module):
    """The checkpoint's Conv3d as the matrix product that it equals. As a convolution it is very slow on some GPUs."""

    def __init__(self, convolution: nn.Conv3d) -> None:
        super().__init__()
        self.proj = convolution

    def forward(self, patches: Tensor) -> Tensor:
        return F.linear(patches, self.proj.weight.flatten(1), self.proj.bias)


class Block(nn.Module):
    """Holds the modules of one of transformers' blocks. `x` is (patches, width)."""

    def __init__(self, block: Any, activation: str) -> None:
        super().__init__()
        self.tanh_gelu = activation == "gelu_pytorch_tanh"
        self.norm1, self.attn, self.norm2, self.mlp = block.norm1, block.attn, block.norm2, block.mlp

    def forward(
        self, x: Tensor, cu_seqlens: Tensor, position_embeddings: tuple[Tensor, Tensor], precision: Precision, **_: Any
    ) -> Tensor:
        frames, heads = len(cu_seqlens) - 1, self.attn.num_heads
        cos, sin = (table[:, None, None].to(precision.products) for table in position_embeddings)
        mixed = self.attn.qkv(self.norm1(x).to(precision.products)).unflatten(1, (3, heads, -1))
        query, key = rotate(mixed[:, :2], cos, sin.chunk(2, -1)[0]).unbind(1)
        seen = attend(*(t.unflatten(0, (frames, -1)).transpose(1, 2) for t in (query, key, mixed[:, 2])))
        x.add_(precision.project_out(self.attn.proj, seen.transpose(1, 2).reshape(x.shape)))
        if not (self.tanh_gelu and isinstance(self.mlp.linear_fc1, PackedLinear)):
            return x.add_(_two_layers(self.mlp, self.norm2(x), precision))
        for part in x.split(PATCHES_ON_A_CPU):
            part += self.mlp.linear_fc2(self.mlp.linear_fc1(self.norm2(part).to(precision.products), gelu=True))
        return x


class Tower(nn.Module):
    """The merger is kept apart from the rest, since transformers would not hand it a precision."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.visual = AutoModel.from_config(config, attn_implementation="sdpa").eval()
        self.visual.patch_embed = PatchEmbed(self.visual.patch_embed.proj)
        self.visual.blocks = nn.ModuleList(Block(block, config.hidden_act) for block in self.visual.blocks)
        self.merger, self.visual.merger = self.visual.merger, nn.Identity()

    def forward(self, patches: Tensor, grid: Tensor, precision: Precision) -> Tensor:
        """(tokens, the decoder's width). grid: (1, 3), the patches in time, height and width."""
        x = self.visual(patches, grid_thw=grid, precision=precision).last_hidden_state
        return _two_layers(self.merger, self.merger.norm(x).view(-1, self.merger.hidden_size), precision)


def _two_layers(mlp: Any, x: Tensor, precision: Precision) -> Tensor:
    inner = mlp.act_fn(mlp.linear_fc1(x.to(precision.products)).to(precision.activations))
    return precision.project_out(mlp.linear_fc2, inner)
