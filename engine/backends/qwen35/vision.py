"""Pictures to the decoder's input, through transformers' processor and vision tower."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms
from transformers import Qwen3_5VisionModel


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
    tower = Qwen3_5VisionModel._from_config(config, attn_implementation="sdpa")
    tower.patch_embed = PatchEmbed(tower.patch_embed.proj)
    return tower.eval()


def token_grid(size: tuple[int, int], side: int, fewest: float, most: int) -> tuple[int, int]:
    """Columns and rows of tokens, each `side` pixels square.

    This is the processor's own rounding, but a thin strip is not refused and never goes over `most`.
    """
    width, height = size
    columns, rows = round(width / side), round(height / side)
    if columns * rows > most:
        shrink = math.sqrt(height * width / (most * side * side))
        columns, rows = math.floor(width / shrink / side), math.floor(height / shrink / side)
    elif columns * rows < fewest and min(size) * 200 >= max(size):
        grow = math.sqrt(fewest * side * side / (height * width))
        columns, rows = math.ceil(width * grow / side), math.ceil(height * grow / side)
    if columns >= rows:
        rows = max(1, min(rows, math.isqrt(most)))
        return max(1, min(columns, most // rows)), rows
    columns = max(1, min(columns, math.isqrt(most)))
    return columns, max(1, min(rows, most // columns))


def resized(image: Image.Image, size: tuple[int, int]) -> Tensor:
    """(3, height, width) bytes, resized with the processor's own kernel."""
    pixels: torch.Tensor = transforms.pil_to_tensor(image)
    return transforms.resize(pixels, [size[1], size[0]], InterpolationMode.BICUBIC, antialias=True)
