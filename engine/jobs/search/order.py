"""Which picture to ask about next, and when to stop. The same answers always give the same order."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...learning.statistics import ONE_SIDED, wilson
from .index import Indexed

WINDOW, THIN = 20, 5  # matches have thinned out when at most THIN of the index's last WINDOW choices match
RANDOM_EVERY, FEWEST_RANDOM, MOST_RANDOM = 8, 8, 30
FIRST = 8  # of the index's choices, which show its worth even for a rare subject
CHANCE = 0.05  # below which the index's lead over random picks is no luck
SMALLEST_LEAD, SMALLEST_ODDS = 0.15, 3  # that is worth going on for: in the share that matches, and as an odds ratio
PULL = 0.5  # of the answers on the query
LOGIT_WEIGHT = 0.1  # one unit of the model's logit, in standard deviations of the index's score
MANY_SHARE, MANY = 0.2, 3
# All pictures are scored again after each of the first answers, and then whenever the answers have grown by a share.
# Scoring after every answer would take quadratic time where much of a folder matches.
SCORED_EACH_TIME, SCORE_AGAIN_SHARE = 200, 0.05


class HitRate(NamedTuple):
    matched: int = 0
    asked: int = 0

    def plus(self, is_match: bool) -> "HitRate":
        return HitRate(self.matched + is_match, self.asked + 1)


class Order:
    """The pictures to ask about. Iterate over it, and `tell` it each one's outcome before taking the next."""

    def __init__(self, indexed: Indexed, shuffled: Sequence[int]) -> None:
        """`shuffled` has the numbers of all the pictures that may be asked about, in a random order."""
        self._vectors = indexed.vectors
        self._query = indexed.query
        self._is_open = np.zeros(len(self._vectors), bool)
        self._is_open[list(shuffled)] = True
        self._usable = self._is_open.copy()
        self._shuffled = deque(shuffled)
        self._sums = np.zeros((2, len(self._query)), np.float32)  # of the misses' vectors, and of the matches'
        self._counts = [0, 0]
        self._coming: deque[int] = deque()  # the index's next choices, by the last scoring
        self._outcomes: list[bool] = []  # of the index's choices
        self._is_random_pick = False
        self.chosen = HitRate()
        self.at_random = HitRate()

    def __iter__(self) -> Iterator[int]:
        for _ in range(np.count_nonzero(self._is_open)):
            enough = self._random_picks_to_end_with()
            if enough and self.at_random.asked >= enough:
                return
            self._is_random_pick = bool(enough) or sum(self._counts) % RANDOM_EVERY == RANDOM_EVERY - 1
            number = self._next_at_random(1)[0] if self._is_random_pick else self._best_open()
            self._is_open[number] = False
            yield number

    def likely_next(self, count: int) -> list[int]:
        """Return the pictures that would come next if the answers moved nothing."""
        count = min(count, int(self._is_open.sum()))
        if count <= 0:
            return []
        if self._random_picks_to_end_with():
            return self._next_at_random(min(count, self._random_picks_to_end_with() - self.at_random.asked - 1))
        at_random = self._next_at_random(count // RANDOM_EVERY)
        best = np.argpartition(np.where(self._is_open, -self._scores(), np.inf), count - 1)[:count]
        return list(dict.fromkeys([*at_random, *best.tolist()]))[:count]

    def tell(self, number: int, is_match: bool) -> None:
        if self._is_random_pick:
            self.at_random = self.at_random.plus(is_match)
        else:
            self.chosen = self.chosen.plus(is_match)
            self._outcomes.append(is_match)
        self._sums[int(is_match)] += self._vectors[number]
        self._counts[is_match] += 1

    def best_first(self, logits: Mapping[int, float]) -> list[int]:
        """Rank the matches by the model's logit for each and the index's score together."""
        scores = self._scores()
        spread = float(scores[self._usable].std()) or 1.0
        return sorted(logits, key=lambda number: -(scores[number] / spread + LOGIT_WEIGHT * logits[number]))

    @property
    def is_no_help(self) -> bool:
        return self.at_random.asked >= MOST_RANDOM and self.at_random.matched > 1 and not self._has_helped()

    @property
    def many_match_at_random(self) -> bool:
        return self.at_random.matched >= max(MANY, MANY_SHARE * self.at_random.asked)

    def _next_at_random(self, count: int) -> list[int]:
        while not self._is_open[self._shuffled[0]]:
            self._shuffled.popleft()
        return list(islice((number for number in self._shuffled if self._is_open[number]), max(0, count)))

    def _best_open(self) -> int:
        while self._coming:
            if self._is_open[number := self._coming.popleft()]:
                return number
        scores = np.where(self._is_open, self._scores(), -np.inf)
        if sum(self._counts) >= SCORED_EACH_TIME:
            self._coming.extend(
                np.argsort(-scores, kind="stable")[: int(SCORE_AGAIN_SHARE * sum(self._counts))].tolist()
            )
        return int(scores.argmax())

    def _scores(self) -> np.ndarray:
        """Score every picture, with the query moved from the misses towards the matches once there are both."""
        query = self._query
        if all(self._counts):
            misses, matches = self._sums / np.array(self._counts, np.float32)[:, None]
            query = query + PULL * (matches - misses)
        return self._vectors @ query

    def _random_picks_to_end_with(self) -> int:
        """Return 0 while the index's choices are worth asking about, or else how many random picks settle the doubt."""
        if self.chosen.asked < WINDOW:
            return 0
        # A model that says yes to many pictures never lets matches thin out, so its rate at random counts as thin.
        at_random = wilson(*self.at_random, ONE_SIDED)[0] if self.at_random.asked else 0
        if sum(self._outcomes[-WINDOW:]) <= max(THIN, WINDOW * at_random):
            return FEWEST_RANDOM if self._has_helped() else MOST_RANDOM
        return MOST_RANDOM if self.at_random.asked >= FEWEST_RANDOM and not self._leads(self.chosen) else 0

    def _has_helped(self) -> bool:
        first = self._outcomes[:FIRST]
        return self._leads(self.chosen) or self._leads(HitRate(sum(first), len(first)))

    def _leads(self, chosen: HitRate) -> bool:
        ours = chosen.matched / max(1, chosen.asked)
        at_random = self.at_random.matched / self.at_random.asked if self.at_random.asked else 1
        if ours - at_random < SMALLEST_LEAD or ours * (1 - at_random) < SMALLEST_ODDS * at_random * (1 - ours):
            return False
        return _chance_of_lead(chosen, self.at_random) < CHANCE


@lru_cache(1024)
def _chance_of_lead(one: HitRate, other: HitRate) -> float:
    """Return the chance that `one` leads by this much if the two match equally often, by Fisher's exact test."""
    from scipy.stats import fisher_exact  # here, since it is slow to import and a short search never needs it

    table = [[tally.matched, tally.asked - tally.matched] for tally in (one, other)]
    return float(fisher_exact(table, alternative="greater").pvalue)
