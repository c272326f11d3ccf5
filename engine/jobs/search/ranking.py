"""A search's pictures as they stand after one judging: its matches, the unsure, and what to label next."""

from collections.abc import Callable, Iterable

import numpy as np

from ...media.pictures import Content, Picture
from ..findings import Match
from .candidates import Candidates
from .judging import Judging

CHECK_SHARE = 0.02  # by which the possible matches grow between judgings, so that a large limit stays cheap


class Ranking:
    """Pictures go by their numbers among the candidates, best first."""

    def __init__(self, judging: Judging, candidates: Candidates, takes_unsure: bool) -> None:
        self._judging = judging
        self._candidates = candidates
        self._verdicts = verdicts = judging.verdicts()
        self._is_here = np.arange(len(verdicts.merits)) < len(candidates)
        self._is_here[list(candidates.left_out)] = False
        self.matches = self._best_first(verdicts.is_match)
        self.unsure = self._best_first(verdicts.is_unsure)
        self.overruled = self._best_first(verdicts.is_overruled & ~(verdicts.is_unsure & takes_unsure))
        if takes_unsure:
            self.matches, self.unsure = self.matches + self.unsure, []

    def others(self) -> list[int]:
        """Return the pictures that are neither matches nor unsure, asked or not."""
        return self._best_first(~self._verdicts.is_match & ~self._verdicts.is_unsure)

    def to_label(self, count: int) -> list[int]:
        """Return the pictures whose labels would tell most: those nearest to the line between match and no match."""
        numbers = np.flatnonzero(self._is_here & ~self._verdicts.is_decided)
        return numbers[np.argsort(self._verdicts.doubts[numbers], kind="stable")[:count]].tolist()

    def labelled(self) -> list[int]:
        """Return the pictures here that have a label of their own."""
        return sorted(row for row in set().union(*self._judging.labels) if self._is_here[row])

    def label_verdict(self, content: Content) -> bool | None:
        """Return whether a label makes this picture a match, its own or a near copy's. None if no label decides it."""
        number = self._candidates.numbers[content]
        return bool(self._verdicts.is_match[number]) if self._verdicts.is_decided[number] else None

    def overruled_elsewhere(self) -> list[int]:
        """Return the rows of the labelled pictures that are not in this search, and that their label rules out."""
        return np.flatnonzero(self._verdicts.is_decided & ~self._verdicts.is_match & ~self._is_here).tolist()

    def pictures(self, numbers: Iterable[int]) -> list[Picture]:
        return [picture for number in numbers for picture in self._candidates.copies[number]]

    def as_matches(self, numbers: Iterable[int]) -> list[Match]:
        is_by_label = self._verdicts.is_match & ~self._verdicts.is_match_unlabelled
        return [
            Match(picture, self._judging.probabilities(number), bool(is_by_label[number]))
            for number in numbers
            for picture in self._candidates.copies[number]
        ]

    def _best_first(self, is_chosen: np.ndarray) -> list[int]:
        numbers = np.flatnonzero(is_chosen & self._is_here)
        return numbers[np.argsort(-self._verdicts.merits[numbers], kind="stable")].tolist()


class Limit:
    """Says when enough of the pictures that a search has gone through are matches."""

    def __init__(self, count: int | None, candidates: Candidates, rank: Callable[[], Ranking]) -> None:
        self.is_reached = False
        self._count = count
        self._candidates = candidates
        self._rank = rank
        self._possible: set[int] = set()
        self._files = 0  # of those, with every copy
        self._due = float(count or 0)

    def tell(self, number: int, may_match: bool) -> None:
        if not self._count or not may_match or number in self._possible:
            return
        self._possible.add(number)
        self._files += len(self._candidates.copies[number])
        if self._files >= self._due:
            ranking = self._rank()
            missing = self._count - len(ranking.pictures(self._possible.intersection(ranking.matches)))
            self.is_reached = missing <= 0
            self._due = self._files + max(missing, CHECK_SHARE * self._files)
