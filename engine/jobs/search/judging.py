"""Which of a search's pictures match: by the model's answers, the index's evidence and the labels together."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...learning.verdicts import Evidence, scores
from ...media.pictures import Content
from ...store.answers import Reading
from ...store.facts import Column, Known
from ..conditions import Filter, logit_of
from .index import Indexed
from .near_copies import NearCopies

MOST_LABELS = 500  # the newest, which act on other pictures too
LABELLED = 1000.0  # added to the merit of a picture that a label decides
LOGITS_IN_A_DEVIATION = 10  # of the index's score, in ranking the matches of a typed condition
UNLIKE_ANSWERS = 5  # logits apart. The model then sees a difference, so two pictures are no copies

Labels = Mapping[int, int]  # options by row, oldest first


class Verdicts(NamedTuple):
    """Each array has a row for each picture."""

    is_match: np.ndarray
    is_yes: np.ndarray  # by the model's answers alone
    is_match_unlabelled: np.ndarray  # if there were no labels
    is_decided: np.ndarray  # by its own label or a near copy's
    merits: np.ndarray  # higher for a better match
    doubts: np.ndarray  # 0 where a label would tell most

    @property
    def is_unsure(self) -> np.ndarray:
        return self.is_yes & ~self.is_match & ~self.is_decided

    @property
    def is_overruled(self) -> np.ndarray:
        return ~self.is_match & (self.is_decided | self.is_match_unlabelled)


class Judging:
    """It holds the answers in arrays, so that judging a whole folder again after a label takes milliseconds."""

    def __init__(
        self,
        filters: Sequence[Filter],
        rows: Mapping[Content, int],
        indexed: Indexed | None,
        near_copies: NearCopies,
        searched: int,
    ) -> None:
        """The first `searched` rows are the search's own pictures."""
        self.columns: Sequence[Column] = ()  # this and the next have one for each filter, and the search sets them
        self.labels: list[Labels] = [{} for _ in filters]
        self._filters = filters
        self._near_copies = near_copies
        self._readings = np.full((len(filters), 3, len(rows)), np.nan)  # the model's option, confidence and value
        self._indexed = indexed
        if indexed:
            self._index_scores = [indexed.vectors @ caption for caption in indexed.captions]
            self._is_in_folder = indexed.vectors.any(1) & (np.arange(len(rows)) < searched)
            self._mean_vector = self._is_in_folder.astype(np.float32) @ indexed.vectors
            self._mean_vector /= max(1, int(self._is_in_folder.sum()))
            self._by_query = indexed.vectors @ indexed.query
            self._by_query /= self._by_query.std() or 1
        self._spread: list[Labels] = [{} for _ in filters]

    def take(self, row: int, known: Known) -> None:
        answers, missing = known.answers, known.missing()
        for place, column in enumerate(self.columns):
            is_usable = column.name in answers and column not in missing
            self._readings[place, :, row] = answers[column.name][:3] if is_usable else np.nan

    def is_answered(self, row: int, place: int) -> bool:
        """Whether it has an answer or a label for the filter at this place."""
        return row in self.labels[place] or not np.isnan(self._readings[place, 0, row])

    def is_seen(self, row: int) -> bool:
        return all(self.is_answered(row, place) for place in range(len(self._filters)))

    def seen(self) -> np.ndarray:
        """Return `is_seen` for every row."""
        is_answered = ~np.isnan(self._readings[:, 0])
        for place, labels in enumerate(self.labels):
            is_answered[place, list(labels)] = True
        return is_answered.all(0)

    def is_yes(self, row: int) -> bool:
        """Whether the model's own answers match. A label stands in only for a missing one."""
        return all(map(Filter.holds, self._filters, self._readings_of(row)))

    def probabilities(self, row: int) -> tuple[float, ...]:
        return tuple(map(Filter.probability, self._filters, self._readings_of(row)))

    def verdicts(self) -> Verdicts:
        each = [self._by_one(place) for place in range(len(self._filters))]
        is_match = np.all([one.is_match for one in each], 0)
        is_ruled_out = np.any([one.is_decided & ~one.is_match for one in each], 0)
        merits = np.min([one.merits for one in each], 0)
        weakest = np.argmin([one.merits for one in each], 0)
        return Verdicts(
            is_match,
            np.all([one.is_yes for one in each], 0),
            np.all([one.is_match_unlabelled for one in each], 0),
            is_ruled_out | np.all([one.is_decided for one in each], 0),
            merits,
            np.take_along_axis(np.array([one.doubts for one in each]), weakest[None], 0)[0],
        )

    def _by_one(self, place: int) -> Verdicts:
        chosen, labels = self._filters[place], self.labels[place]
        reading = Reading(*self._readings[place])
        is_answered = ~np.isnan(self._readings[place, 0])
        is_yes = chosen.passes(reading.option, reading.value) & is_answered
        logits = logit_of(reading.value if chosen.question.type == "noul" else reading.confidence)
        spread, stand_ins = self._spread_of(labels, logits, is_answered)
        self._spread[place] = spread

        if chosen.is_plain and self._indexed:
            evidence = Evidence(
                self._index_scores[place], logits, self._indexed.vectors, self._mean_vector, self._is_in_folder
            )
            scored = scores(evidence, {row: option == 0 for row, option in stand_ins.items()}, not chosen.is_turned)
            unlabelled, final, merits = (-one if chosen.is_turned else one.copy() for one in scored)
            is_match, is_match_unlabelled = ((one >= 0) & is_answered for one in (final, unlabelled))
            doubts = np.abs(final)
        else:
            merits = np.where(is_answered, chosen.logit(reading), -LABELLED / 2)
            doubts = np.abs(merits)
            merits = merits + LOGITS_IN_A_DEVIATION * self._by_query if self._indexed else merits
            is_match, is_match_unlabelled = is_yes.copy(), is_yes

        is_decided = np.zeros(len(is_yes), bool)
        for row, option in {**spread, **labels}.items():
            is_decided[row] = True
            is_match[row] = chosen.holds(Reading.of_label(option, chosen.question))
            merits[row] += LABELLED if is_match[row] else -LABELLED
        return Verdicts(is_match, is_yes, is_match_unlabelled, is_decided, merits, doubts)

    def _spread_of(self, labels: Labels, logits: np.ndarray, is_answered: np.ndarray) -> tuple[Labels, Labels]:
        """Return the labels that near copies take over, and those to learn from.

        A near copy of pictures that are labelled apart takes none. It stands in for one that has no vector."""
        newest = list(labels)[-MOST_LABELS:]
        offered: dict[int, set[int]] = {}
        to_learn_from = {}
        copies = self._near_copies.of(newest, np.flatnonzero(is_answered).tolist()) if labels else {}
        for row in newest:
            alike = [one for one in copies.get(row, ()) if not abs(logits[one] - logits[row]) > UNLIKE_ANSWERS]
            for other in alike:
                offered.setdefault(other, set()).add(labels[row])
            with_vector = (one for one in (row, *alike) if self._indexed and self._indexed.vectors[one].any())
            if (stand_in := next(with_vector, None)) is not None:
                to_learn_from[stand_in] = labels.get(stand_in, labels[row])
        return {row: min(options) for row, options in offered.items() if len(options) == 1}, to_learn_from

    def _readings_of(self, row: int) -> list[Reading]:
        readings = []
        for place, chosen in enumerate(self._filters):
            option, confidence, value = self._readings[place, :, row].tolist()
            if np.isnan(option):
                label = self.labels[place].get(row, self._spread[place].get(row, 0))
                readings.append(Reading.of_label(label, chosen.question))
            else:
                readings.append(Reading(int(option), confidence, value))
        return readings
