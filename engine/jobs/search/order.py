"""Which picture to ask about next, and when to stop. The same answers always give the same order."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..intervals import ONE_SIDED, wilson
from .index import Indexed

WINDOW, THIN = 20, 5  # matches have thinned out when at most THIN of the index's last WINDOW choices match
RANDOM_EVERY, FEWEST_RANDOM, MOST_RANDOM = 8, 8, 30
FIRST = 8  # of the index's choices, which show its worth even for a rare subject
CHANCE = 0.05  # below which the index's lead over random picks is no luck
SMALLEST_LEAD, SMALLEST_ODDS = 0.15, 3  # that is worth going on for: in the share that matches, and as an odds ratio
PULL = 0.5  # of the answers on the query
LOGIT_WEIGHT = 0.1  # one unit of the model's logit, in standard deviations of the index's score
MANY_SHARE, MANY = 0.2, 3


class Tally(NamedTuple):
    matched: int
    asked: int

    @classmethod
    def of(cls, outcomes: Sequence[bool]) -> "Tally":
        return cls(sum(outcomes), len(outcomes))


class Order:
    """Iterate over it, and `tell` it each picture's outcome before taking the next.

    `shuffled` has the numbers of all the pictures that may be asked about, in a random order.
    """

    def __init__(self, indexed: Indexed, shuffled: Sequence[int]) -> None:
        self._vectors, self._query = indexed.vectors, indexed.query
        self._is_open = np.zeros(len(self._vectors), bool)
        self._is_open[list(shuffled)] = True
        self._usable, self._shuffled = self._is_open.copy(), iter(shuffled)
        self._sums, self._counts = np.zeros((2, len(self._query)), np.float32), [0, 0]  # of misses, and of matches
        self._chosen: list[bool] = []  # the outcomes of the index's choices
        self._random: list[bool] = []
        self._last = self._chosen

    def __iter__(self) -> Iterator[int]:
        while self._is_open.any():
            enough = self._random_picks_to_end_with()
            if enough and len(self._random) >= enough:
                return
            is_random = enough or (len(self._chosen) + len(self._random)) % RANDOM_EVERY == RANDOM_EVERY - 1
            if is_random:
                number = next(number for number in self._shuffled if self._is_open[number])
            else:
                number = int(np.where(self._is_open, self._scores(), -np.inf).argmax())
            self._is_open[number], self._last = False, self._random if is_random else self._chosen
            yield number

    def tell(self, number: int, is_match: bool) -> None:
        self._last.append(is_match)
        self._sums[int(is_match)] += self._vectors[number]
        self._counts[is_match] += 1

    def best_first(self, logits: Mapping[int, float]) -> list[int]:
        """Of the matches, by the model's logit for each and the index together."""
        scores = self._scores()
        spread = float(scores[self._usable].std()) or 1.0
        return sorted(logits, key=lambda number: -(scores[number] / spread + LOGIT_WEIGHT * logits[number]))

    @property
    def chosen(self) -> Tally:
        return Tally.of(self._chosen)

    @property
    def at_random(self) -> Tally:
        return Tally.of(self._random)

    @property
    def is_no_help(self) -> bool:
        return len(self._random) >= MOST_RANDOM and self.at_random.matched > 1 and not self._has_helped()

    @property
    def many_match_at_random(self) -> bool:
        return self.at_random.matched >= max(MANY, MANY_SHARE * len(self._random))

    def _scores(self) -> np.ndarray:
        """The query moves towards the matches and away from the misses, once there are both."""
        query = self._query
        if all(self._counts):
            misses, matches = self._sums / np.array(self._counts, np.float32)[:, None]
            query = query + PULL * (matches - misses)
        return self._vectors @ query

    def _random_picks_to_end_with(self) -> int:
        """0 while the index's choices are worth asking about. Where that is in doubt, more random ones settle it."""
        if len(self._chosen) < WINDOW:
            return 0
        # A model that says yes to many pictures never lets matches thin out, so its rate at random counts as thin.
        at_random = wilson(*self.at_random, ONE_SIDED)[0] if self._random else 0
        if sum(self._chosen[-WINDOW:]) <= max(THIN, WINDOW * at_random):
            return FEWEST_RANDOM if self._has_helped() else MOST_RANDOM
        return MOST_RANDOM if len(self._random) >= FEWEST_RANDOM and not self._leads(self._chosen) else 0

    def _has_helped(self) -> bool:
        return self._leads(self._chosen) or self._leads(self._chosen[:FIRST])

    def _leads(self, chosen: Sequence[bool]) -> bool:
        ours, at_random = fmean(chosen or [0]), fmean(self._random or [1])
        if ours - at_random < SMALLEST_LEAD or ours * (1 - at_random) < SMALLEST_ODDS * at_random * (1 - ours):
            return False
        return _chance_of_lead(Tally.of(chosen), self.at_random) < CHANCE


@cache
def _chance_of_lead(one: Tally, other: Tally) -> float:
    """Fisher's exact test: that `one` has this many of all the matches or more, if the two match equally often."""
    from scipy.stats import fisher_exact  # here, since it is slow to import and a short search never needs it

    table = [[tally.matched, tally.asked - tally.matched] for tally in (one, other)]
    return float(fisher_exact(table, alternative="greater").pvalue)
