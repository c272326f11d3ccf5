"""A request that is ready for the model: decoded, worded and tokenized."""

import hashlib
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from PIL import Image

from ..media.decoded import Media
from ..protocol import Message, PromptText, Question, Request
from ..protocol.result import log_sum_exp
from .sizes import MediaTokens

PIXEL_BYTES, TOKEN_BYTES = 4, 48  # as Pillow and Python hold them


@dataclass(frozen=True)
class Branch:
    """A question with its options in one order: its tokens after the prefix, and those whose logits answer it."""

    tokens: tuple[int, ...]
    labels: tuple[int, ...]
    spellings: tuple[int, ...] = ()  # how many of the labels, in order, name each option
    key: bytes = b""

    def by_option(self, logits: Sequence[float]) -> tuple[float, ...]:
        remaining = iter(logits)
        return tuple(log_sum_exp(list(islice(remaining, count))) for count in self.spellings)


@dataclass(frozen=True)
class Prompt:
    """One state's prefix, and the questions that branch off it."""

    tokens: tuple[int, ...]
    media: tuple[Media, ...]
    sizes: tuple[MediaTokens, ...]
    key: bytes
    questions: Mapping[str, Question]
    rotations: Mapping[str, Sequence[Branch]]  # of each question; each starts one option later than the one before
    text: PromptText
    opening: int = 0  # how many of the tokens come before the first picture

    @property
    def media_key(self) -> bytes:
        return cache_key(*(one.digest for one in self.media))

    @property
    def branches(self) -> list[Branch]:
        return [branch for rotations in self.rotations.values() for branch in rotations]

    @property
    def input_tokens(self) -> int:
        return len(self.tokens) + sum(len(branch.tokens) for branch in self.branches)


@dataclass(frozen=True)
class Plan:
    request: Request
    prompts: Sequence[Prompt]  # one for each of the request's states
    warnings: Sequence[Message]
    seconds: float

    @property
    def input_tokens(self) -> int:
        return sum(prompt.input_tokens for prompt in self.prompts)

    @property
    def nbytes(self) -> int:
        """A timeline's request also holds its frame at full size."""
        media = {one.digest: one for prompt in self.prompts for one in prompt.media}
        sources = [item.source for state in self.request.states for item in state.media.values()]
        frames = [frame for one in media.values() for frame in one.frames]
        frames += [source for source in sources if isinstance(source, Image.Image)]
        pixels = sum(frame.width * frame.height for frame in frames)
        return PIXEL_BYTES * pixels + TOKEN_BYTES * self.input_tokens


def cache_key(*parts: bytes | Sequence[int]) -> bytes:
    """One digest for digests and runs of tokens."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else array("i", part).tobytes()
        digest.update(len(data).to_bytes(8) + data)
    return digest.digest()
