"""transformers' vision tower, and what it puts out."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel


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


def vision_tower(config: Any) -> nn.Module:
    tower = AutoModel.from_config(config, attn_implementation="sdpa")
    tower.patch_embed = PatchEmbed(tower.patch_embed.proj)
    return tower.eval()
