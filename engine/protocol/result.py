"""Answers, and the arithmetic that turns probabilities into them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

from .types import Question

PLACES = 6


@dataclass(frozen=True)
class Answer:
    """`probabilities` follows the order of the question's options, and `logits` has a row for each rotation of them."""

    question: Question
    probabilities: tuple[float, ...]
    order_shift: float | None = None  # the most that an option's probability moved between rotations
    logits: tuple[tuple[float, ...], ...] = ()
    temperature: float = 1.0

    @property
    def likeliest(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    @property
    def expected_level(self) -> float:
        return sum(level * p for level, p in enumerate(self.probabilities))

    @property
    def confidence(self) -> float:
        """0 for a guess, 1 for certainty."""
        count = len(self.probabilities)
        if count == 1:
            return 1.0
        if self.question.kind != "score":
            return max(0.0, (max(self.probabilities) - 1 / count) / (1 - 1 / count))
        peak = self.likeliest
        distance = sum(p * abs(level - peak) for level, p in enumerate(self.probabilities))
        spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
        return max(0.0, 1 - distance / spread)

    def to_dict(self) -> dict[str, Any]:
        kind, options = self.question.kind, self.question.options
        if kind == "noul":
            return {"type": kind, "noul": round(self.probabilities[0], PLACES)}
        value: dict[str, Any] = {"choice": options[self.likeliest].name}
        if kind == "score":
            # The official client rejects a null in the legend.
            legend = {o.name: f"level {o.name}" if o.description is None else o.description for o in options}
            value = {"score": round(self.expected_level, PLACES), "legend": legend}
        probabilities = {o.name: round(p, PLACES) for o, p in zip(options, self.probabilities, strict=True)}
        return {"type": kind, **value, "probabilities": probabilities, "confidence": round(self.confidence, PLACES)}


@dataclass(frozen=True)
class Reused:
    """What came from the caches: how many media items and answers, and whether the prefix did."""

    media: int
    prefix: bool
    answers: int


@dataclass(frozen=True)
class PromptText:
    """Each question's whole prompt is the prefix followed by its own text. A picture shows as one unexpanded token."""

    prefix: str
    questions: Mapping[str, str]
    version: str

    @classmethod
    def joined(cls, prompts: Sequence["PromptText"], names: Iterable[str]) -> "PromptText":
        """For questions whose states differ. The prefix is then as much as they all share."""
        shared = commonprefix([prompt.prefix for prompt in prompts])  # noqa: RUF071 (they are not paths)
        texts = {name: p.prefix[len(shared) :] + text for p in prompts for name, text in p.questions.items()}
        return cls(shared, {name: texts[name] for name in names}, prompts[0].version)


@dataclass(frozen=True)
class Result:
    """What `Engine.ask` and `Engine.decide` return. `to_dict` is its public form."""

    model: str
    answers: Mapping[str, Answer]
    input_tokens: int
    prefix_tokens: int
    warnings: tuple[str, ...]
    tokens_computed: int
    media_encoded: int
    reused: Reused
    timing: Mapping[str, float]
    device: str
    dtype: str
    prompt: PromptText = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The System One response, with one more key, `jevlens`."""
        shifts = {name: round(a.order_shift, PLACES) for name, a in self.answers.items() if a.order_shift is not None}
        return {
            "model": self.model,
            "answers": {name: answer.to_dict() for name, answer in self.answers.items()},
            "usage": {"input_tokens": self.input_tokens, "output_tokens": len(self.answers)},
            "jevlens": {
                "warnings": list(self.warnings),
                "tokens_computed": self.tokens_computed,
                "media_encoded": self.media_encoded,
                "reused": dict(vars(self.reused)),
                "timing": {stage: round(seconds, 4) for stage, seconds in self.timing.items()},
                "device": self.device,
                "dtype": self.dtype,
                **({"order_shift": shifts} if shifts else {}),
            },
        }
