"""What the engine asks of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch

from ..media.decoded import Media
from ..prompt.plan import Branch
from ..prompt.sizes import Sizer
from ..protocol import Message

Attended = list[list[float]]  # for each of the `watched_layers`, a weight for each media token
NO_MAPS = Message(
    "This backend cannot show where the model looked. OneJev, SmolVLM and Qwen-VL can, without llama.cpp."
)


@dataclass(frozen=True)
class Placement:
    """Where a model's weights go, and in what form. Its inputs go to the first device."""

    devices: tuple[torch.device, ...]
    dtype: torch.dtype
    int8: bool = False


@dataclass(frozen=True)
class Scores:
    rows: list[list[float]]  # each branch's label logits
    totals: list[float]  # at least if asked for, each branch's log-sum-exp over all tokens
    tokens: int  # that went through the decoder for them
    prefix_runs: int = 0  # how often a remote model had to run the prefix again
    warnings: Sequence[Message] = ()


class Span(NamedTuple):
    """The tokens from the end of `past` up to `stop`, by which a prefix is to grow."""

    past: Any  # the prefix that holds the start of `tokens`, or None
    tokens: Sequence[int]
    features: Sequence[Any]  # of all the pieces in `tokens`, in order. They may be left out once only text is left
    stop: int


class Questions(NamedTuple):
    """Questions that continue one prefix."""

    prefix: Any
    branches: Sequence[Branch]
    with_totals: bool = False


class Backend(Protocol):
    """Each call is short. It keeps nothing, and never writes to the features or the prefixes that it is given.

    Features and prefixes have `nbytes`, and a prefix has its `length` in tokens.
    """

    sizer: Sizer
    is_remote: bool  # another process has the vision tower, and takes a prefix or a question only whole
    packs: bool  # all that one call is given shares one pass. Otherwise it is best given one thing at a time

    def split(self, media: Media) -> Sequence[Any]:
        """Return the pieces, such as tiles or frames, that the vision tower can read apart."""

    def encode(self, pieces: Sequence[Any]) -> list[Any]:
        """Return the features of each piece."""

    def extend(self, spans: Sequence[Span]) -> list[Any]:
        """Return a longer prefix for each span. It may go beyond `stop`, to the end of a piece."""

    def score(self, groups: Sequence[Questions]) -> list[Scores]:
        """Return the label logits of each group's questions."""

    def attention(self, prefix: Any, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        """For each question, the attention that each media token among the prefix's `tokens` gets from it.

        It is the mean over the heads and the question's tokens.
        """


def watched_layers(attending: Sequence[Any]) -> Sequence[Any]:
    """The middle third of the layers that have full attention. Earlier and later ones look elsewhere."""
    return attending[len(attending) // 3 : len(attending) - len(attending) // 3]
