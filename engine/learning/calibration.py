"""Temperatures for each kind of question: reading a `calibration.json`, and fitting one to labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..protocol import Answer, InputError, Question, quote
from ..protocol.files import parse_json, read_text

FEWEST_FOR_A_KIND, FEWEST_FOR_A_SIZE = 20, 100
WIDEST = np.log(20)  # a temperature lies between 1/20 and 20


@dataclass(frozen=True)
class Calibration:
    temperatures: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def given(cls, path: str | None) -> "Calibration | None":
        return cls.read(Path(path)) if path else None

    @classmethod
    def beside(cls, folder: Path) -> "Calibration":
        path = folder / "calibration.json"
        return cls.read(path) if path.exists() else cls()

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        content = parse_json(read_text(path), path.name)
        temperatures = content.get("temperatures") if isinstance(content, dict) else None
        if not isinstance(temperatures, dict):
            raise InputError('{name} must look like {{"temperatures": {{"noul": 1.1, "choice:4": 0.9}}}}.', path.name)
        for key, value in temperatures.items():
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
                raise InputError(
                    "{name} gives {key} the temperature {value}, not a number above 0.",
                    path.name,
                    quote(key),
                    quote(value),
                )
        return cls({key: float(value) for key, value in temperatures.items()})

    def temperature(self, question: Question) -> float:
        by_kind = self.temperatures.get(question.type, 1.0)
        return self.temperatures.get(f"{question.type}:{len(question.options)}", by_kind)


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
