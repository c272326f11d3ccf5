"""A picture or a video, decoded."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from ..protocol import Message

DIGEST_ROWS = 256

Box = tuple[float, float, float, float]  # left, top, right and bottom, in fractions of the whole upright picture


@dataclass(frozen=True)
class Budget:
    """The most that a model looks at in one media item. Decoding keeps little more."""

    pixels: int
    frames: int
    tokens: int = 4096  # the image budget that the pixels and frames follow from
    among: int | None = None  # take the frames from those that a budget of this many frames would see

    def within(self, tokens: int | None) -> "Budget":
        """Return the budget for a media item that is given fewer tokens, in which a video has fewer frames."""
        share = min(1, (tokens or self.tokens) / self.tokens)
        return replace(self, frames=max(2, int(share * self.frames)))

    def pixels_each(self, frames: int) -> int:
        """For one of a video's frames, which share the budget. Models see them in pairs, and then scale them again."""
        return 4 * self.pixels // max(frames, 4)


@dataclass(frozen=True)
class Shape:
    """All that decides how many tokens a media item takes."""

    size: tuple[int, int]
    times: tuple[float, ...] | None = None  # of a video's frames, in seconds
    max_tokens: int | None = None  # if it is to have less than the model's budget


@dataclass(frozen=True)
class Media:
    """Upright RGB frames of one size; a picture is one frame with no time."""

    name: str
    frames: tuple[Image.Image, ...]
    shape: Shape
    full_size: tuple[int, int]  # before decoding scaled it down, but after cropping
    notes: tuple[Message, ...]
    digest: bytes  # pictures of one size have identical tokens, so the caches go by this
    box: Box = (0, 0, 1, 1)
    number: int = 1  # of its item in the request

    @classmethod
    def of(
        cls,
        name: str,
        frames: Sequence[Image.Image],
        times: Sequence[float] | None,
        full_size: tuple[int, int],
        notes: Sequence[Message],
        box: Box = (0, 0, 1, 1),
    ) -> "Media":
        shape = Shape(frames[0].size, None if times is None else tuple(times))
        digest = hashlib.sha256(repr(shape).encode())
        for frame in frames:
            for top in range(0, frame.height, DIGEST_ROWS):  # or a large one would be in memory three times
                digest.update(frame.crop((0, top, frame.width, min(top + DIGEST_ROWS, frame.height))).tobytes())
        return cls(name, tuple(frames), shape, full_size, tuple(notes), digest.digest(), box)

    def within(self, max_tokens: int | None) -> "Media":
        if max_tokens is None:
            return self
        digest = hashlib.sha256(self.digest + str(max_tokens).encode()).digest()
        return replace(self, shape=replace(self.shape, max_tokens=max_tokens), digest=digest)
