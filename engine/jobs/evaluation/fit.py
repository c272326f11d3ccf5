"""What is learned from labels: temperatures, and the confidence above which an answer needs no check."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ...protocol import Answer
from ...runtime.calibration import Calibration
from ..intervals import ONE_SIDED, wilson
from .metrics import Grades

FEWEST_FOR_A_KIND, FEWEST_FOR_A_SIZE = 20, 100
WIDEST = np.log(20)  # a temperature lies between 1/20 and 20


def fit_calibration(answers: Sequence[Answer], targets: Sequence[Sequence[float]], before: Calibration) -> Calibration:
    """A kind of question that has too few labels keeps the temperatures that it had."""
    groups: dict[tuple[str, int], list[int]] = defaultdict(list)
    for i, answer in enumerate(answers):
        groups[answer.question.type, len(answer.question.options)].append(i)
    arrays = {
        key: (np.array([answers[i].logits[0] for i in rows]), np.array([targets[i] for i in rows]))
        for key, rows in groups.items()
    }
    temperatures = dict(before.temperatures)
    for kind, count in Counter(answer.question.type for answer in answers).items():
        if count >= FEWEST_FOR_A_KIND:
            sizes = {size: pair for (its_kind, size), pair in arrays.items() if its_kind == kind}
            temperatures = {key: value for key, value in temperatures.items() if key.partition(":")[0] != kind}
            temperatures[kind] = _temperature(list(sizes.values()))
            for size, pair in sizes.items():
                if len(sizes) > 1 and len(pair[0]) >= FEWEST_FOR_A_SIZE:
                    temperatures[f"{kind}:{size}"] = _temperature([pair])
    return Calibration(temperatures)


def _temperature(groups: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """Return the temperature with the least log loss. A weak pull towards 1 keeps perfect labels from giving 0."""
    from scipy.optimize import minimize_scalar

    def loss(log_temperature: float) -> float:
        total = log_temperature**2 / 2
        for logits, targets in groups:
            scaled = logits / np.exp(log_temperature)
            total += (np.logaddexp.reduce(scaled, axis=1) - (scaled * targets).sum(1)).sum()
        return total

    best = minimize_scalar(loss, bounds=(-WIDEST, WIDEST), method="bounded").x
    return round(float(np.exp(best)), 4)


def threshold(grades: Grades, target: float) -> float | None:
    """The lowest confidence above which the accuracy reaches the target with 95% certainty, if there is one."""
    order = np.argsort(-grades.confidence)
    confidence = grades.confidence[order]
    at_least = wilson(grades.right[order].cumsum(), np.arange(1, len(order) + 1), ONE_SIDED)[0]
    last_of_its_value = np.append(confidence[:-1] > confidence[1:], True)
    (reaching,) = np.nonzero((at_least >= target) & last_of_its_value)
    return float(confidence[reaching[-1]]) if len(reaching) else None
