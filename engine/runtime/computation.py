"""The only part of a request that runs the model, as a series of short steps."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ..backends.base import Attended, Backend
from ..media.decoded import Media
from ..model import Stage
from ..prompt.plan import Branch, Prompt, cache_key
from ..protocol import Message, ModelError
from . import container
from .cache import Cache
from .hardware import Hardware, is_out_of_memory
from .scheduler import StepState

FEATURE_BYTES, PREFIX_BYTES, ANSWER_BYTES = 128 * 2**20, 512 * 2**20, 16 * 2**20
CACHES_SHARE = 1 / 4  # of what a container's limit leaves once the model has loaded
# A CPU multiplies no faster in larger batches, whose activations fall out of its caches, and others wait for less.
BATCH_TOKENS, SMALLEST_BATCH = {"cuda": 2048, "mps": 2048, "cpu": 256}, 64
WATCHED_TOKENS = 256
OPENING_BYTES, SHORTEST_OPENING = 64 * 2**20, 32
QUESTION_END = 32  # the tokens that are scored, of a question that is longer than a batch


class Features(NamedTuple):
    """Of as many of a media item's pieces as have been encoded."""

    pieces: tuple[Any, ...] = ()
    complete: bool = False

    @property
    def nbytes(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)


class Logits(NamedTuple):
    """Of one branch's labels, with the warnings that came with them."""

    values: list[float]
    warnings: tuple[Message, ...]

    @property
    def nbytes(self) -> int:
        return 400 + 32 * len(self.values)  # about, as Python objects


class ModelRunner:
    """The model, and what all requests share of its work."""

    def __init__(self, backend: Backend, hardware: Hardware) -> None:
        self.backend, self.hardware = backend, hardware
        budgets = FEATURE_BYTES, PREFIX_BYTES, ANSWER_BYTES, OPENING_BYTES
        free = container.free_memory() if hardware.kind == "cpu" else None
        share = 1 if free is None else min(1, CACHES_SHARE * free / sum(budgets))
        self.features, self.prefixes, self.answers, self.openings = (Cache(int(share * one)) for one in budgets)
        self.shares_openings = hardware.kind == "cpu" and not backend.is_remote  # a GPU would lose more by the pass
        self.batch_tokens = max(BATCH_TOKENS.values()) if backend.is_remote else BATCH_TOKENS[hardware.kind]

    def compute(self, works: Sequence["Work"]) -> list["Outcome"]:
        """Every step at once, for a worker that has the model to itself."""
        computations = [Computation(self, work) for work in works]
        for computation in computations:
            while computation.step() is not StepState.DONE:
                pass
        return [computation.outcome for computation in computations]


@dataclass(frozen=True)
class Work:
    """This and `Outcome` pickle, to cross into a worker."""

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


class Computation:
    """Each step goes on from the furthest that this request or any other has come, and leaves its own in the caches."""

    def __init__(self, runner: ModelRunner, work: Work) -> None:
        self.outcome = Outcome()
        self._runner, self._backend, self._work, self._prompt = runner, runner.backend, work, work.prompt
        self._waiting = list({branch.key: branch for branch in work.branches}.values())
        self._batch_tokens = runner.batch_tokens
        self._warnings: list[Message] = []
        # What is under way is held here too, since the caches may drop it between steps.
        self._pieces: dict[bytes, Sequence[Any]] = {}
        self._features: dict[bytes, Features] = {}
        self._prefixes: dict[bytes, Any] = {}

    def step(self) -> StepState:
        self._batch_tokens = min(self._batch_tokens, self._runner.batch_tokens)
        step = self._next_step()
        if step and not self._attempt(step):
            self._make_room()
            return StepState.MORE
        self._runner.batch_tokens = self._batch_tokens
        if self._next_step() is None:
            return StepState.DONE
        left = len(self._prompt.tokens) - self._length(self._prompt.key) + sum(len(b.tokens) for b in self._waiting)
        if left > self._batch_tokens or self._unencoded():
            return StepState.MORE
        return StepState.NEARLY_DONE

    def stage(self) -> Stage:
        """Encoding the pictures counts as much as running the prefix."""
        prefix, done = len(self._prompt.tokens), self._length(self._prompt.key)
        left = (
            prefix - done + sum(len(branch.tokens) for branch in self._waiting) + (prefix if self._unencoded() else 0)
        )
        whole = self._work.tokens + (prefix if self._prompt.media else 0)
        return Stage(1 - left / whole, done == prefix)

    def _next_step(self) -> Callable[[], None] | None:
        goal, prompt = self._work.goal, self._prompt
        for branch in self._waiting:
            known = self._runner.answers.get(branch.key)
            if known and goal == "answers":
                self.outcome.logits[branch.key] = known
        done = self.outcome.attention if goal == "attention" else self.outcome.logits
        self._waiting = [branch for branch in self._waiting if branch.key not in done]
        if self._work.with_mean and self.outcome.mean_feature is None:
            unencoded = self._unencoded(always=True)
            return partial(self._encode, unencoded) if unencoded else self._average
        if self._work.branches and not self._waiting:
            return None
        unencoded = self._unencoded()
        if unencoded:
            return partial(self._encode, unencoded)
        if goal != "features" and self._length(prompt.key) < len(prompt.tokens):
            features = [piece for media in prompt.media for piece in self._features[media.digest].pieces]
            return partial(self._extend, prompt.key, prompt.tokens, features)
        if not self._waiting:
            return None
        return self._watch if goal == "attention" else self._score

    def _length(self, key: bytes) -> int:
        """Of the longest prefix that there is under this key, which from now on is held."""
        found = [prefix for prefix in (self._prefixes.get(key), self._runner.prefixes.get(key)) if prefix]
        if not found:
            return 0
        self._prefixes[key] = max(found, key=lambda prefix: prefix.length)
        return self._prefixes[key].length

    def _unencoded(self, always: bool = False) -> Media | None:
        """The first media item that the prefix still needs and the vision tower has not finished."""
        if not always and self._length(self._prompt.key) == len(self._prompt.tokens):
            return None
        for media in self._prompt.media:
            found = self._features.get(media.digest, Features()), self._runner.features.get(media.digest) or Features()
            self._features[media.digest] = max(found, key=lambda features: len(features.pieces))
            if not self._features[media.digest].complete:
                return media
        return None

    def _encode(self, media: Media) -> None:
        done = self._features[media.digest].pieces
        with self._timed("vision_s"):
            if media.digest not in self._pieces:
                self._pieces = {media.digest: self._backend.split(media)}
            pieces = self._pieces[media.digest]
            features = Features((*done, self._backend.encode(pieces[len(done)])), len(done) + 1 == len(pieces))
        self._features[media.digest] = features
        if self._work.keep and not self._backend.is_remote:
            self._runner.features.put(media.digest, features)
        self.outcome.media_encoded += features.complete

    def _average(self) -> None:
        pieces = [piece for media in self._prompt.media for piece in self._features[media.digest].pieces]
        sums = [piece.embeddings.float().sum(0).cpu().numpy() for piece in pieces]
        self.outcome.mean_feature = np.sum(sums, axis=0) / np.float32(sum(len(piece.embeddings) for piece in pieces))

    def _opening(self) -> Any:
        """The state of the words before a job's picture, which are the same for a whole folder. None for a request.

        They are a pass of their own for the first picture too, so that no answer depends on which came first.
        """
        tokens = self._prompt.tokens[: self._prompt.opening]
        if self._work.keep or not self._runner.shares_openings or len(tokens) < SHORTEST_OPENING:
            return None
        prefix = self._runner.openings.get(cache_key(tokens))
        if prefix is None:
            with self._timed("prefix_s"):
                prefix = self._backend.extend(None, tokens, (), self._batch_tokens)
            self._runner.openings.put(cache_key(tokens), prefix)
            self.outcome.tokens_computed += prefix.length
        return prefix

    def _extend(self, key: bytes, tokens: Sequence[int], features: Sequence[Any]) -> None:
        past = self._prefixes.get(key) or self._prefixes.get(self._prompt.key) or self._opening()
        with self._timed("prefix_s"):
            self._prefixes[key] = self._backend.extend(past, tokens, features, self._batch_tokens)
        if self._work.keep:
            self._runner.prefixes.put(key, self._prefixes[key])
        self.outcome.tokens_computed += self._prefixes[key].length - (past.length if past else 0)
        self.outcome.ran_prefix |= key == self._prompt.key

    def _score(self) -> None:
        batch, prefix = next(batches(self._waiting, self._batch_tokens)), self._prefixes[self._prompt.key]
        first = batch[0]
        if len(first.tokens) > self._batch_tokens and not self._backend.is_remote:
            # The start of a question that is longer than a batch runs as a prefix of its own.
            tokens = self._prompt.tokens + first.tokens
            if self._length(first.key) < len(tokens) - QUESTION_END:
                return self._extend(first.key, tokens[:-QUESTION_END], ())
            prefix = self._prefixes[first.key]
            batch = [replace(first, tokens=tokens[prefix.length :])]
        with self._timed("questions_s"):
            scores = self._backend.score(prefix, batch, self._work.goal == "label shares")
        if not all(math.isfinite(logit) for row in scores.rows for logit in row):
            raise ModelError(
                "The model's logits are not finite in {dtype}, so there is no answer. "
                "If float32 does no better, the weights are damaged.",
                self._runner.hardware.dtype_name,
            )
        self._prefixes.pop(first.key, None)
        for branch, row in zip(batch, scores.rows, strict=True):
            self.outcome.logits[branch.key] = Logits(row, (*self._warnings, *scores.warnings))
            self.outcome.scored.add(branch.key)
            if self._work.goal == "answers":
                self._runner.answers.put(branch.key, self.outcome.logits[branch.key])
        for row, total in zip(scores.rows, scores.totals, strict=False):
            self.outcome.label_shares.append(sum(math.exp(logit - total) for logit in row))
        self.outcome.tokens_computed += scores.tokens
        self.outcome.media_encoded += scores.prefix_runs * len(self._prompt.media)
        self.outcome.ran_prefix |= scores.prefix_runs > 0
        return None

    def _watch(self) -> None:
        """Scores take memory for every pair of tokens, so batches are small, and a long question is cut short."""
        most = min(self._batch_tokens, WATCHED_TOKENS)
        batch = [replace(branch, tokens=branch.tokens[:most]) for branch in next(batches(self._waiting, most))]
        with self._timed("questions_s"):
            rows = self._backend.attention(self._prefixes[self._prompt.key], self._prompt.tokens, batch)
        self.outcome.attention |= {branch.key: row for branch, row in zip(batch, rows, strict=True)}
        self.outcome.tokens_computed += sum(len(branch.tokens) for branch in batch)

    def _attempt(self, step: Callable[[], None]) -> bool:
        """Room is made only after this returns, since the traceback holds on to the failed pass's tensors."""
        try:
            step()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _make_room(self) -> None:
        """Later requests take over the smaller batch once it has worked, and not if nothing helps."""
        hardware = self._runner.hardware
        self._runner.features.clear()
        self._runner.prefixes.clear()
        self._runner.openings.clear()
        hardware.release_memory()
        if self._batch_tokens <= SMALLEST_BATCH:
            raise ModelError(
                "Out of memory on {device}, even in the smallest batches. Lower max_image_tokens (now {tokens}), "
                "send fewer pictures or less text, or load a smaller model.",
                hardware.device_name,
                hardware.image_tokens,
            )
        self._batch_tokens //= 2
        self._warnings = [Message("Memory ran short, so the caches were dropped and the batches made smaller.")]

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._runner.hardware.wait()
        self.outcome.seconds[stage] += time.perf_counter() - start


def batches(branches: Sequence[Branch], batch_tokens: int) -> Iterator[list[Branch]]:
    """Questions of like length together, each batch within the budget even when padded to its longest."""
    batch: list[Branch] = []
    for branch in sorted(branches, key=lambda branch: len(branch.tokens)):
        if batch and (len(batch) + 1) * len(branch.tokens) > batch_tokens:
            yield batch
            batch = []
        batch.append(branch)
    if batch:
        yield batch
