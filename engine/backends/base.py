"""What the engine asks of a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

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


class Backend(Protocol):
    """Each call is short. It keeps nothing, and never writes to the features or the prefix that it is given.

    Features and prefixes have `nbytes`, and a prefix has its `length` in tokens.
    """

    sizer: Sizer
    is_remote: bool  # another process has the vision tower, and takes a prefix or a question only whole

    def split(self, media: Media) -> Sequence[Any]:
        """The pieces, such as tiles or frames, that the vision tower reads one at a time."""

    def encode(self, piece: Any) -> Any:
        """The features of one piece."""

    def extend(self, past: Any, tokens: Sequence[int], features: Sequence[Any], batch_tokens: int) -> Any:
        """A longer prefix: `past`, which holds the start of `tokens` or is None, and about a batch more of them.

        `features` are those of all the pieces in `tokens`, in order. They may be left out once only text is left.
        """

    def score(self, prefix: Any, branches: Sequence[Branch], with_totals: bool) -> Scores:
        """One batch of questions."""

    def attention(self, prefix: Any, tokens: Sequence[int], branches: Sequence[Branch]) -> list[Attended]:
        """For each question, the attention that each media token among the prefix's `tokens` gets from it.

        It is the mean over the heads and the question's tokens.
        """


def watched_layers(attending: Sequence[Any]) -> Sequence[Any]:
    """The middle third of the layers that have full attention. Earlier and later ones look elsewhere."""
    return attending[len(attending) // 3 : len(attending) - len(attending) // 3]


def next_span(done: int, total: int, batch_tokens: int) -> slice:
    """The next tokens of a prefix. Its passes are of equal length, so that none is left with a few tokens."""
    passes = math.ceil((total - done) / batch_tokens)
    return slice(done, done + math.ceil((total - done) / passes))
