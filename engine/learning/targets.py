"""A label as an evaluation grades it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..protocol import Answer, Message, Question

# In a batch's result, a choice may be nobody's but the model's, and a mark may confirm a level that has no name there.
TargetOrigin = Literal["typed", "unmarked choice", "whichever level"]


UNTOUCHED = Message(
    "Nobody has labelled this batch result, so it would grade the model by its own answers. Put an x under "
    '"checked" in each row that you have looked at, and write the right answer over any that is wrong.'
)


@dataclass(frozen=True)
class Target:
    question: Question
    distribution: tuple[float, ...]  # for each option; they sum to one
    about: Mapping[str, Any] = field(default_factory=dict)  # a row's own id, source and the like
    origin: TargetOrigin = field(default="typed", compare=False)

    @classmethod
    def of(cls, question: Question, option: int) -> "Target":
        return cls(question, tuple(float(number == option) for number in range(len(question.options))))

    def given(self, answer: Answer) -> tuple[float, ...]:
        return (
            Target.of(self.question, answer.likeliest).distribution
            if self.origin == "whichever level"
            else self.distribution
        )
