"""What a request needs of the model, and what comes of it. Both pickle, to cross into ZeroGPU's worker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ..backends.base import Attended
from ..model import LEAST_TOKENS
from ..prompt.plan import Branch, Prompt
from ..protocol import Message


class Logits(NamedTuple):
    """Of one branch's labels, with the warnings that came with them."""

    values: list[float]
    warnings: tuple[Message, ...]

    @property
    def nbytes(self) -> int:
        return 400 + 32 * len(self.values)  # about, as Python objects


@dataclass(frozen=True)
class Work:
    prompt: Prompt
    branches: Sequence[Branch]  # those whose answers are not known
    keep: bool = True  # whether to cache its features and its prefix
    goal: Literal["features", "prefix", "answers", "label shares", "attention"] = "answers"
    with_mean: bool = False  # whether the mean of the media's features is wanted too

    @property
    def tokens(self) -> int:
        return len(self.prompt.tokens) + sum(len(branch.tokens) for branch in self.branches)


@dataclass
class Outcome:
    logits: dict[bytes, Logits] = field(default_factory=dict)
    scored: set[bytes] = field(default_factory=set)  # the others were answered for another request meanwhile
    attention: dict[bytes, Attended] = field(default_factory=dict)  # by branch
    label_shares: list[float] = field(default_factory=list)
    mean_feature: np.ndarray | None = None
    tokens_computed: int = 0
    media_encoded: int = 0
    ran_prefix: bool = False
    seconds: dict[str, float] = field(default_factory=partial(defaultdict, float))


def room_for(parts: Sequence[Work] | Sequence[Prompt]) -> int:
    """Return the tokens that a request takes up in the fuller of two passes: the prefixes', or the questions'."""
    prompts = [part.prompt if isinstance(part, Work) else part for part in parts]
    prefixes = sum(max(len(prompt.tokens), LEAST_TOKENS) for prompt in prompts)
    return max(prefixes, sum(len(branch.tokens) for part in parts for branch in part.branches))
