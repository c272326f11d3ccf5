"""The second step of a request: the only one that runs the model."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..backends.base import Backend, Branch, Cacheable
from ..media.decoded import Media
from ..prompt.plan import PlannedPrefix
from ..protocol.errors import ModelError
from .cache import Cache
from .hardware import Hardware, is_out_of_memory
from .turns import Turns

FEATURE_BYTES = 128 * 2**20
PREFIX_BYTES = 512 * 2**20
# A CPU multiplies no faster in larger batches, whose activations then fall out of its caches.
BATCH_TOKENS, SMALLEST_BATCH = {"cuda": 2048, "mps": 2048, "cpu": 1024}, 128


@dataclass(frozen=True)
class Work:
    """The questions whose answers are not known, by cache key. This and `Outcome` pickle, to cross into a worker."""

    prefix: PlannedPrefix
    branches: Mapping[bytes, Branch]
    with_share: bool  # whether to read the whole head, for the share of probability that lands on the labels
    keep: bool = True  # whether to cache its features and its prefix


@dataclass
class Outcome:
    logits: dict[bytes, list[float]] = field(default_factory=dict)
    label_shares: list[float] = field(default_factory=list)
    tokens_computed: int = 0
    media_encoded: int = 0
    ran_prefix: bool = False
    seconds: dict[str, float] = field(default_factory=lambda: {"vision_s": 0.0, "prefix_s": 0.0, "questions_s": 0.0})
    warnings: list[str] = field(default_factory=list)


# All of one request's work. It is more than one piece when some questions have pictures of their own.
Compute = Callable[[Sequence[Work]], list[Outcome]]


class Computer:
    """Runs one piece of work at a time, and keeps vision features and prefixes for the next."""

    def __init__(self, backend: Backend, hardware: Hardware) -> None:
        self.backend, self._hardware = backend, hardware
        self.features: Cache[Cacheable] = Cache(FEATURE_BYTES, lambda value: value.nbytes)
        self.prefixes: Cache[Cacheable] = Cache(PREFIX_BYTES, lambda value: value.nbytes)
        self.batch_tokens = BATCH_TOKENS[hardware.kind]
        self._turns = Turns()

    def compute(self, works: Sequence[Work]) -> list[Outcome]:
        return [self._compute(work) for work in works]

    def _compute(self, work: Work) -> Outcome:
        outcome, batch_tokens = Outcome(), self.batch_tokens
        prefix = None  # survives a retry, as do the answers so far
        with self._turns.take({work.prefix.key, *(media.digest for media in work.prefix.media)}):
            while True:
                try:
                    if prefix is None:
                        prefix = self._prefix(work.prefix, batch_tokens, outcome, work.keep)
                    self._score(prefix, work, batch_tokens, outcome)
                    return outcome
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                # Past the handler, whose traceback holds on to the failed pass's tensors.
                self.forget()
                self._hardware.release_memory()
                if batch_tokens <= SMALLEST_BATCH:
                    raise ModelError(
                        f"Out of memory on {self._hardware.device_name}, even in the smallest batches. Lower "
                        f"max_image_tokens (now {self._hardware.image_tokens}), send fewer pictures or less text, "
                        "or load a smaller model."
                    )
                batch_tokens //= 2
                outcome.warnings = ["Memory ran short, so the caches were dropped and the batches made smaller."]

    def prepare(self, planned: PlannedPrefix, with_prefix: bool) -> None:
        """Fill the caches ahead of a request. If that fails, the request itself will say why."""
        with self._turns.spare() as yielding:
            try:
                for media in planned.media if self.prefixes.get(planned.key) is None else ():
                    with yielding(media.digest):
                        self._features(media, Outcome())
                if with_prefix:
                    with yielding(planned.key):
                        self._prefix(planned, self.batch_tokens, Outcome())
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise

    def stop_working_ahead(self) -> None:
        with self._turns.take(set()):
            pass

    def forget(self) -> None:
        self.features.clear()
        self.prefixes.clear()

    def _features(self, media: Media, outcome: Outcome, keep: bool = True) -> Cacheable:
        if (features := self.features.get(media.digest)) is None:
            with self._timed("vision_s", outcome):
                features = self.backend.encode(media)
            if keep and self.backend.keeps_features:
                self.features.put(media.digest, features)
            outcome.media_encoded += 1
        return features

    def _prefix(self, planned: PlannedPrefix, batch_tokens: int, outcome: Outcome, keep: bool = True) -> Cacheable:
        if (prefix := self.prefixes.get(planned.key)) is not None:
            return prefix
        features = [self._features(media, outcome, keep) for media in planned.media]
        with self._timed("prefix_s", outcome):
            prefix = self.backend.run_prefix(planned.tokens, features, batch_tokens)
        if keep:
            self.prefixes.put(planned.key, prefix)
        outcome.tokens_computed += len(planned.tokens)
        outcome.ran_prefix = True
        return prefix

    def _score(self, prefix: Cacheable, work: Work, batch_tokens: int, outcome: Outcome) -> None:
        waiting = {key: branch for key, branch in work.branches.items() if key not in outcome.logits}
        for batch in batches(waiting, batch_tokens):
            with self._timed("questions_s", outcome):
                scores = self.backend.score(prefix, list(batch.values()), work.with_share)
            rows = scores.rows
            if not all(math.isfinite(logit) for row in rows for logit in row):
                raise ModelError(
                    f"The model's logits are not finite in {self._hardware.dtype_name}, so there is no answer. "
                    "If float32 does no better, the weights are damaged."
                )
            for row in rows if work.with_share else ():
                total = row.pop()
                outcome.label_shares.append(sum(math.exp(logit - total) for logit in row))
            outcome.logits.update(zip(batch, rows, strict=True))
            outcome.tokens_computed += scores.tokens
            outcome.media_encoded += scores.prefix_runs * len(work.prefix.media)
            outcome.ran_prefix |= scores.prefix_runs > 0
            outcome.warnings += scores.warnings

    @contextmanager
    def _timed(self, stage: str, outcome: Outcome) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._hardware.wait()
        outcome.seconds[stage] += time.perf_counter() - start


def batches(branches: Mapping[bytes, Branch], batch_tokens: int) -> Iterator[dict[bytes, Branch]]:
    """Questions of like length together, each batch within the budget even when padded to its longest."""
    batch: dict[bytes, Branch] = {}
    for key, branch in sorted(branches.items(), key=lambda item: len(item[1].tokens)):
        if batch and (len(batch) + 1) * len(branch.tokens) > batch_tokens:
            yield batch
            batch = {}
        batch[key] = branch
    if batch:
        yield batch
