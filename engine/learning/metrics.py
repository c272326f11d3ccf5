"""Accuracy, log loss, calibration error and Brier score, with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .statistics import ONE_SIDED, TWO_SIDED, wilson

BINS, RESAMPLES, FEWEST_PICTURES = 10, 1000, 10


@dataclass(frozen=True)
class Grades:
    """An entry for each label."""

    confidence: np.ndarray  # the probability of the likeliest option
    right: np.ndarray
    nll: np.ndarray
    brier: np.ndarray  # summed over the options, so from 0 to 2
    picture: np.ndarray

    @classmethod
    def of(
        cls, probabilities: Sequence[Sequence[float]], targets: Sequence[Sequence[float]], pictures: Sequence[Any]
    ) -> "Grades":
        rows = [
            (p.max(), p.argmax() == t.argmax(), -t @ np.log(np.maximum(p, 1e-12)), np.square(p - t).sum())
            for p, t in zip(map(np.array, probabilities), map(np.array, targets), strict=True)
        ]
        confidence, right, nll, brier = np.array(rows, dtype=float).T
        return cls(confidence, right, nll, brier, np.array(pictures))

    def __len__(self) -> int:
        return len(self.right)

    def only(self, which: Any) -> "Grades":
        return Grades(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def bins(self) -> np.ndarray:
        return np.minimum(BINS - 1, (self.confidence * BINS).astype(int))


def metrics(grades: Grades) -> dict[str, Any]:
    """With too few pictures to resample, only the accuracy has an interval."""
    gaps = np.eye(BINS)[grades.bins] * (grades.right - grades.confidence)[:, None]
    means = resampled_means(np.column_stack([grades.right, grades.nll, grades.brier, gaps]), grades.picture)
    values = {"acc": means[:, 0], "nll": means[:, 1], "ece": np.abs(means[:, 3:]).sum(1), "brier": means[:, 2]}
    intervals = {name: interval(column) for name, column in values.items()}
    bounds = [*(intervals["acc"] or ()), *wilson(grades.right.sum(), len(grades), TWO_SIDED)]
    intervals["acc"] = [float(min(bounds)), float(max(bounds))]  # resampling alone has no doubt of all-right labels
    return {"n": len(grades), **{name: float(column[0]) for name, column in values.items()}, "intervals": intervals}


def resampled_means(values: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(labels, columns) to (1 + resamples, columns), the true means first.

    Whole pictures are drawn, because the answers about one picture tend to be wrong together.
    """
    groups = np.unique(pictures, return_inverse=True)[1]
    count = groups.max() + 1
    sums = np.zeros((count, values.shape[1] + 1))
    np.add.at(sums, groups, np.column_stack([values, np.ones(len(values))]))
    chance = np.random.default_rng(0)
    draws = (
        np.bincount(chance.integers(count, size=count), minlength=count)
        for _ in range(RESAMPLES * (count >= FEWEST_PICTURES))
    )
    totals = np.array([sums.sum(0), *((draw[:, None] * sums).sum(0) for draw in draws)])
    return totals[:, :-1] / totals[:, -1:]


def interval(column: np.ndarray) -> list[float] | None:
    return np.quantile(column[1:], [0.025, 0.975]).tolist() if len(column) > 1 else None


def reliability(grades: Grades) -> list[dict[str, Any]]:
    """For each tenth of confidence that has answers, how often they were right."""
    return [
        {
            "n": len(part),
            "confidence": float(part.confidence.mean()),
            "acc": float(part.right.mean()),
            "interval": list(map(float, wilson(part.right.sum(), len(part), TWO_SIDED))),
        }
        for part in (grades.only(grades.bins == i) for i in range(BINS))
        if len(part)
    ]


def threshold(grades: Grades, target: float) -> float | None:
    """The lowest confidence above which the accuracy reaches the target with 95% certainty, if there is one."""
    order = np.argsort(-grades.confidence)
    confidence = grades.confidence[order]
    at_least = wilson(grades.right[order].cumsum(), np.arange(1, len(order) + 1), ONE_SIDED)[0]
    last_of_its_value = np.append(confidence[:-1] > confidence[1:], True)
    (reaching,) = np.nonzero((at_least >= target) & last_of_its_value)
    return float(confidence[reaching[-1]]) if len(reaching) else None
