"""Temperatures from a `calibration.json`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..protocol import InputError, Question, quote
from ..protocol.files import parse_json, read_text
from .settings import Settings


@dataclass(frozen=True)
class Calibration:
    temperatures: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def given(cls, settings: Settings) -> "Calibration | None":
        return cls.read(Path(settings.calibration)) if settings.calibration else None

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
