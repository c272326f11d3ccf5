"""What the engine asks of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from ..media.decoded import Budget, Media, Shape


@dataclass(frozen=True)
class Placement:
    """Where a model's weights go, and in what form. Its inputs go to the first device."""

    devices: tuple[torch.device, ...]
    dtype: torch.dtype
    int8: bool = False


@dataclass(frozen=True)
class Fit:
    """How a media item enters the prompt: the markup that replaces its token, and the size at which it is seen."""

    markup: str
    tokens: int  # those of the markup that stand for pixels
    size: tuple[int, int]
    options: Mapping[str, Any]  # with these, the model's own processor sees the picture the same way


@dataclass(frozen=True)
class Branch:
    """A question's tokens after the prefix, and the tokens whose logits are its answer."""

    tokens: tuple[int, ...]
    labels: tuple[int, ...]


@dataclass(frozen=True)
class Scores:
    rows: list[list[float]]
    tokens: int  # that went through the decoder for them
    prefix_runs: int = 0  # how often a backend that keeps the prefix elsewhere had to run it again
    warnings: Sequence[str] = ()


class Cacheable(Protocol):
    @property
    def nbytes(self) -> int: ...


class Backend(Protocol):
    """A backend keeps nothing between calls and never writes to the features or the prefix that it is given."""

    budget: Budget
    keeps_features: bool  # whether `encode` runs the vision tower, so that its output is worth a cache

    def fit(self, shape: Shape) -> Fit:
        """Fit a media item to the image budget, without running the model."""

    def encode(self, media: Media) -> Cacheable:
        """Make a media item ready for `run_prefix`."""

    def run_prefix(self, tokens: Sequence[int], features: Sequence[Any], batch_tokens: int) -> Cacheable:
        """Run what all questions share. `features` come from `encode`, in the order in which the tokens cite them."""

    def score(self, prefix: Any, branches: Sequence[Branch], with_total: bool) -> Scores:
        """Each branch's label logits, from one batch. `with_total` appends the log-sum-exp over all tokens."""
