"""Temperatures from a `calibration.json`, and the softmax that uses them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..protocol.errors import InputError, quote
from ..protocol.files import parse_json, read_text
from ..protocol.types import Question


@dataclass(frozen=True)
class Calibration:
    temperatures: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def beside(cls, folder: Path) -> "Calibration":
        path = folder / "calibration.json"
        return cls.read(path) if path.exists() else cls()

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        content = parse_json(read_text(path), path.name)
        temperatures = content.get("temperatures") if isinstance(content, dict) else None
        if not isinstance(temperatures, dict):
            raise InputError(f'{path.name} must look like {{"temperatures": {{"noul": 1.1, "choice:4": 0.9}}}}.')
        for key, value in temperatures.items():
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
                raise InputError(
                    f"{path.name} gives {quote(key)} the temperature {quote(value)}, not a number above 0."
                )
        return cls({key: float(value) for key, value in temperatures.items()})

    def temperature(self, question: Question) -> float:
        by_kind = self.temperatures.get(question.kind, 1.0)
        return self.temperatures.get(f"{question.kind}:{len(question.options)}", by_kind)


def softmax(logits: Sequence[float], temperature: float) -> list[float]:
    scaled = [logit / temperature for logit in logits]
    total = log_sum_exp(scaled)
    return [math.exp(logit - total) for logit in scaled]


def log_sum_exp(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))
