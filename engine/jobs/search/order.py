"""Which pictures to ask about next, and when to stop. The same answers always give the same order."""

from collections.abc import Sequence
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
MANY_SHARE, MANY = 0.2, 3
FIRST_ROUND = 24  # pictures. Each later round is as long as all before it, so that scoring takes no quadratic time
STRAY = 12  # a match among so many last picks may be a false yes, which more random picks would show


class HitRate(NamedTuple):
    matched: int = 0
    asked: int = 0

    def plus(self, is_match: bool) -> "HitRate":
        return HitRate(self.matched + is_match, self.asked + 1)


class Order:
    """The pictures to ask about, in rounds. A round is known in advance, so it can be decoded ahead and packed."""

    def __init__(self, indexed: Indexed, shuffled: Sequence[int]) -> None:
        """`shuffled` has the numbers of all the pictures that may be asked about, in a random order."""
        self._vectors = indexed.vectors
        self._query = indexed.query
        self._is_open = np.zeros(len(self._vectors), bool)
        self._is_open[list(shuffled)] = True
        self._shuffled = shuffled
        self._sums = np.zeros((2, len(self._query)), np.float32)  # of the misses' vectors, and of the matches'
        self._counts = [0, 0]
        self._outcomes: list[bool] = []  # of the index's choices
        self._random_picks: set[int] = set()  # of this round
        self._is_closing = False  # this round has only random picks
        self._has_closing_match = False
        self.chosen = HitRate()
        self.at_random = HitRate()

    def next_round(self) -> list[int]:
        """Return the next pictures, or none at the end. `tell` each one's outcome, until `is_round_over`."""
        enough = self._random_picks_to_end_with()
        self._is_closing = bool(enough)
        if enough:
            return self._pick_at_random(max(0, enough - self.at_random.asked))
        size = min(max(FIRST_ROUND, sum(self._counts)), int(self._is_open.sum()))
        picks = self._pick_at_random(size // RANDOM_EVERY)
        scores = np.where(self._is_open, self._scores(), -np.inf)
        scores[picks] = -np.inf
        numbers = np.argsort(-scores, kind="stable")[: size - len(picks)].tolist()
        for place, number in enumerate(picks, 1):
            numbers.insert(place * RANDOM_EVERY - 1, number)
        return numbers

    @property
    def is_round_over(self) -> bool:
        """Whether the index's choices have thinned out, so that the rest of this round is not worth asking."""
        return not self._is_closing and bool(self._random_picks_to_end_with())

    def tell(self, number: int, is_match: bool | None) -> None:
        """None is for a picture that could not be asked about."""
        self._is_open[number] = False
        if is_match is None:
            return
        if number in self._random_picks:
            self.at_random = self.at_random.plus(is_match)
        else:
            self.chosen = self.chosen.plus(is_match)
            self._outcomes.append(is_match)
        self._has_closing_match |= self._is_closing and is_match
        self._sums[int(is_match)] += self._vectors[number]
        self._counts[is_match] += 1

    @property
    def is_no_help(self) -> bool:
        return self.at_random.asked >= MOST_RANDOM and self.at_random.matched > 1 and not self._has_helped()

    @property
    def many_match_at_random(self) -> bool:
        return self.at_random.matched >= max(MANY, MANY_SHARE * self.at_random.asked)

    def _pick_at_random(self, count: int) -> list[int]:
        picks = list(islice((number for number in self._shuffled if self._is_open[number]), count))
        self._random_picks = set(picks)
        return picks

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
            has_strays = self._has_closing_match or any(self._outcomes[-STRAY:])
            return FEWEST_RANDOM if self._has_helped() and not has_strays else MOST_RANDOM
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
