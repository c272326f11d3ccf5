"""One request's way through the model, as a series of short steps. `passes.py` runs them."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..backends.base import Attended, Questions, Scores, Span
from ..media.decoded import Media
from ..model import Stage
from ..prompt.plan import Branch, cache_key
from ..protocol import Message, ModelError
from .cache import Cache
from .runner import ModelRunner
from .scheduler import StepState
from .work import Logits, Outcome, Work

WATCHED_TOKENS = 256
SHORTEST_OPENING = 32
QUESTION_END = 32  # the tokens that are scored, of a question that is longer than a batch


class Features(NamedTuple):
    """Of as many of a media item's pieces as have been encoded."""

    pieces: tuple[Any, ...] = ()
    complete: bool = False

    @property
    def nbytes(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)


class Step(NamedTuple):
    """One request's part in a pass. Steps that have the same `run` can share one call of it."""

    stage: str  # to which its time is charged
    run: Callable[[Sequence[Any]], Sequence[Any]]  # gives an output for each input
    inputs: Sequence[Any]
    take: Callable[[Sequence[Any]], None]  # the outputs
    tokens: int
    keys: Set[bytes]  # of what it makes, which another request need not make again
    is_whole: bool  # it is all that the request needs of this stage


class Computation:
    """Each step goes on from the furthest that this request or any other has come, and leaves its own in the caches."""

    def __init__(self, runner: ModelRunner, work: Work, on_step: Callable[[], object] = bool) -> None:
        self.runner = runner
        self.work = work
        self.on_step = on_step  # called as each step begins
        self.outcome = Outcome()
        self.batch_tokens = runner.batch_tokens  # less, once memory has run short
        self.warnings: list[Message] = []
        self.goes_alone = False  # since a pass that it shared has failed
        self._is_finished = False
        self._backend = runner.backend
        self._prompt = work.prompt
        self._waiting = list({branch.key: branch for branch in work.branches}.values())
        # What is under way is held here too, since the caches may drop it between steps.
        self._pieces: dict[bytes, Sequence[Any]] = {}
        self._features: dict[bytes, Features] = {}
        self._prefixes: dict[bytes, Any] = {}

    def next_step(self) -> Step | None:
        if self._is_done():
            return None
        self.batch_tokens = min(self.batch_tokens, self.runner.batch_tokens)
        if unencoded := self._unencoded():
            return self._encode(unencoded)
        if self._prefix_left():
            return self._extend_prompt()
        return self._watch() if self.work.goal == "attention" else self._score()

    def state(self) -> StepState:
        if self._is_done():
            self._pieces.clear()  # its caller may wait for other work, and keep this object meanwhile
            self._features.clear()
            self._prefixes.clear()
            return StepState.DONE
        is_near = not self._unencoded() and self._prefix_left() + self._questions_left() <= self.batch_tokens
        return StepState.NEARLY_DONE if is_near else StepState.MORE

    def stage(self) -> Stage:
        """Encoding the pictures counts as much as running the prefix."""
        if self._is_done():
            return Stage(1, True)
        prefix = len(self._prompt.tokens)
        left = self._prefix_left() + self._questions_left() + (prefix if self._unencoded() else 0)
        return Stage(1 - left / (self.work.tokens + (prefix if self._prompt.media else 0)), not self._prefix_left())

    # What is left

    def _is_done(self) -> bool:
        """Take in all that needs no pass, and return whether that was the rest."""
        if not self._is_finished:
            self._take_known_answers()
            if self._wants_mean() and not self._unencoded():
                self._average()
            self._is_finished = not (self._wants_mean() or self._has_work())
        return self._is_finished

    def _has_work(self) -> bool:
        if self.work.branches:
            return bool(self._waiting)
        return bool(self._unencoded() if self.work.goal == "features" else self._prefix_left())

    def _wants_mean(self) -> bool:
        return self.work.with_mean and self.outcome.mean_feature is None

    def _take_known_answers(self) -> None:
        for branch in self._waiting if self.work.goal == "answers" else ():
            if branch.key not in self.outcome.logits and (known := self.runner.answers.get(branch.key)):
                self.outcome.logits[branch.key] = known
        done = self.outcome.attention if self.work.goal == "attention" else self.outcome.logits
        self._waiting = [branch for branch in self._waiting if branch.key not in done]

    def _unencoded(self) -> list[Media]:
        """Return the media that are still needed and that the vision tower has not finished."""
        if not (self._wants_mean() or self._prefix_left()):
            return []
        distinct = {media.digest: media for media in self._prompt.media}
        for digest in distinct:
            found = self._features.get(digest, Features()), self.runner.features.get(digest) or Features()
            self._features[digest] = max(found, key=lambda features: len(features.pieces))
        return [media for digest, media in distinct.items() if not self._features[digest].complete]

    def _prefix_left(self) -> int:
        return len(self._prompt.tokens) - self._length(self._prompt.key, self.runner.prefixes)

    def _questions_left(self) -> int:
        return sum(len(branch.tokens) for branch in self._waiting)

    def _length(self, key: bytes, cache: Cache) -> int:
        """Return the length of the longest prefix that there is under this key, which from now on is held."""
        found = [prefix for prefix in (self._prefixes.get(key), cache.get(key)) if prefix]
        if not found:
            return 0
        self._prefixes[key] = max(found, key=lambda prefix: prefix.length)
        return self._prefixes[key].length

    # The vision tower

    def _encode(self, unencoded: Sequence[Media]) -> Step:
        """The next piece of the first item and, where the backend packs, of as many more as fit."""
        counts = {media.digest: size.count for media, size in zip(self._prompt.media, self._prompt.sizes, strict=True)}
        chosen, tokens = [unencoded[0]], counts[unencoded[0].digest]
        for media in unencoded[1:] if self._backend.packs else ():
            if tokens + counts[media.digest] <= self.batch_tokens:
                chosen.append(media)
                tokens += counts[media.digest]
        self._pieces = {one.digest: self._pieces.get(one.digest) or self._backend.split(one) for one in chosen}
        inputs = [pieces[len(self._features[digest].pieces)] for digest, pieces in self._pieces.items()]
        is_whole = len(chosen) == len(unencoded)
        return Step("vision_s", self._backend.encode, inputs, self._take_features, tokens, set(self._pieces), is_whole)

    def _take_features(self, outputs: Sequence[Any]) -> None:
        for (digest, pieces), output in zip(self._pieces.items(), outputs, strict=True):
            done = (*self._features[digest].pieces, output)
            self._features[digest] = Features(done, len(done) == len(pieces))
            if self.work.keep and not self._backend.is_remote:
                self.runner.features.put(digest, self._features[digest])
            self.outcome.media_encoded += len(done) == len(pieces)

    def _encoded_pieces(self) -> list[Any]:
        return [piece for media in self._prompt.media for piece in self._features[media.digest].pieces]

    def _average(self) -> None:
        pieces = self._encoded_pieces()
        sums = [piece.embeddings.sum(0, dtype=torch.float32).cpu().numpy() for piece in pieces]
        self.outcome.mean_feature = np.sum(sums, axis=0) / np.float32(sum(len(piece.embeddings) for piece in pieces))

    # The prefix

    def _extend_prompt(self) -> Step:
        """The words before a job's picture are the same for a whole folder, so they are a prefix of their own.

        That holds for the first picture too, so that no answer depends on which came first.
        """
        prompt, past = self._prompt, self._prefixes.get(self._prompt.key)
        opening = prompt.tokens[: prompt.opening]
        if not (past or self.work.keep or self._backend.is_remote) and len(opening) >= SHORTEST_OPENING:
            key = cache_key(opening)
            if self._length(key, self.runner.openings) < len(opening):
                return self._extend(key, self._prefixes.get(key), opening, (), self.runner.openings)
            past = self._prefixes[key]
        return self._extend(prompt.key, past, prompt.tokens, self._encoded_pieces(), self._prefix_cache())

    def _prefix_cache(self) -> Cache | None:
        return self.runner.prefixes if self.work.keep else None

    def _extend(
        self, key: bytes, past: Any, tokens: Sequence[int], features: Sequence[Any], cache: Cache | None
    ) -> Step:
        """A long prefix goes in spans of equal length, so that no pass is left with a few tokens."""
        start = past.length if past else 0
        spans = math.ceil((len(tokens) - start) / self.batch_tokens)
        count = math.ceil((len(tokens) - start) / spans)

        def take(outputs: Sequence[Any]) -> None:
            (self._prefixes[key],) = outputs
            if cache:
                cache.put(key, self._prefixes[key])
            self.outcome.tokens_computed += self._prefixes[key].length - start
            self.outcome.ran_prefix |= key == self._prompt.key

        span = Span(past, tokens, features, start + count)
        return Step("prefix_s", self._backend.extend, [span], take, count, {key}, is_whole=spans == 1)

    # The questions

    def _score(self) -> Step:
        batch, prefix = first_batch(self._waiting, self.batch_tokens), self._prefixes[self._prompt.key]
        first, is_whole = batch[0], len(batch) == len(self._waiting)
        if len(first.tokens) > self.batch_tokens and not self._backend.is_remote:
            # The start of a question that is longer than a batch runs as a prefix of its own.
            tokens = self._prompt.tokens + first.tokens
            start = tokens[: -min(QUESTION_END, self.batch_tokens)]
            if self._length(first.key, self.runner.prefixes) < len(start):
                return self._extend(first.key, self._prefixes.get(first.key, prefix), start, (), self._prefix_cache())
            prefix = self._prefixes[first.key]
            batch = [replace(first, tokens=tokens[prefix.length :])]
        questions = Questions(prefix, batch, with_totals=self.work.goal == "label shares")
        count, keys = sum(len(branch.tokens) for branch in batch), {branch.key for branch in batch}
        take = partial(self._take_scores, batch)
        return Step("questions_s", self._backend.score, [questions], take, count, keys, is_whole)

    def _take_scores(self, batch: Sequence[Branch], outputs: Sequence[Scores]) -> None:
        (scores,) = outputs
        if not all(math.isfinite(logit) for row in scores.rows for logit in row):
            raise ModelError(
                "The model's logits are not finite in {dtype}, so there is no answer. "
                "If float32 does no better, the weights are damaged.",
                self.runner.hardware.dtype_name,
            )
        self._prefixes.pop(batch[0].key, None)
        for branch, row in zip(batch, scores.rows, strict=True):
            self.outcome.logits[branch.key] = Logits(row, (*self.warnings, *scores.warnings))
            self.outcome.scored.add(branch.key)
            if self.work.goal == "answers":
                self.runner.answers.put(branch.key, self.outcome.logits[branch.key])
        for row, total in zip(scores.rows, scores.totals, strict=False):
            self.outcome.label_shares.append(sum(math.exp(logit - total) for logit in row))
        self.outcome.tokens_computed += scores.tokens
        self.outcome.media_encoded += scores.prefix_runs * len(self._prompt.media)
        self.outcome.ran_prefix |= scores.prefix_runs > 0

    def _watch(self) -> Step:
        """Scores take memory for every pair of tokens, so batches are small, and a long question is cut short."""
        most = min(self.batch_tokens, WATCHED_TOKENS)
        batch = [replace(branch, tokens=branch.tokens[:WATCHED_TOKENS]) for branch in first_batch(self._waiting, most)]
        count = sum(len(branch.tokens) for branch in batch)

        def take(rows: Sequence[Attended]) -> None:
            self.outcome.attention |= {branch.key: row for branch, row in zip(batch, rows, strict=True)}
            self.outcome.tokens_computed += count

        run = partial(self._backend.attention, self._prefixes[self._prompt.key], self._prompt.tokens)
        return Step("questions_s", run, batch, take, count, set(), is_whole=False)


def first_batch(branches: Sequence[Branch], batch_tokens: int) -> list[Branch]:
    """Return the shortest questions, as many as stay within the budget even when padded to their longest."""
    batch: list[Branch] = []
    for branch in sorted(branches, key=lambda branch: len(branch.tokens)):
        if batch and (len(batch) + 1) * len(branch.tokens) > batch_tokens:
            break
        batch.append(branch)
    return batch
