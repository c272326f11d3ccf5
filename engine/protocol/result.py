"""The one result that every door gives, and the arithmetic that turns logits into its answers."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WrapValidator, computed_field
from pydantic.json_schema import SkipJsonSchema

from .messages import Message
from .questions import Question

PLACES = 6
ALWAYS_TRUE = "A result is always true, whatever it answers. To assert on the answers, use check(media, yes=[...])."

Probability = Annotated[float, Field(ge=0, le=1), PlainSerializer(lambda value: round(value, PLACES), float)]
Seconds = Annotated[float, Field(allow_inf_nan=False), PlainSerializer(lambda value: round(value, 4), float)]
# pydantic would make a plain str of a Message.
Sentence = Annotated[str, WrapValidator(lambda value, check: value if isinstance(value, Message) else check(value))]


class Answer(BaseModel):
    """Its fields are what is known. What is sent is computed from them, by the subclass for the question's type."""

    model_config = ConfigDict(frozen=True)

    question: Question = Field(exclude=True)
    distribution: tuple[Probability, ...] = Field(exclude=True, min_length=1)  # in the order of the options
    order_shift: Probability | None = Field(exclude=True)  # the most that one of them moved between rotations
    logits: tuple[tuple[float, ...], ...] = Field(default=(), exclude=True)  # a row for each rotation
    temperature: float = Field(default=1.0, exclude=True)

    @staticmethod
    def of(question: Question, probabilities: Iterable[float], order_shift: float | None = None, **more: Any) -> Any:
        kind: Any = {"noul": NoulAnswer, "choice": ChoiceAnswer, "score": ScoreAnswer}[question.type]
        return kind(type=question.type, question=question, distribution=probabilities, order_shift=order_shift, **more)

    @staticmethod
    def from_logits(question: Question, logits: Sequence[Sequence[float]], temperature: float) -> Any:
        """Each row starts one option later than the one before."""
        rows = []
        for shift, row in enumerate(logits):
            rotated = softmax(row, temperature)
            rows.append(rotated[-shift:] + rotated[:-shift])
        by_option = list(zip(*rows, strict=True))
        moved = max(max(column) - min(column) for column in by_option) if len(rows) > 1 else None
        return Answer.of(question, map(fmean, by_option), moved, logits=logits, temperature=temperature)

    @property
    def likeliest(self) -> int:
        return self.distribution.index(max(self.distribution))

    @property
    def expected_level(self) -> float:
        return sum(level * p for level, p in enumerate(self.distribution))

    def _by_name(self) -> dict[str, float]:
        pairs = zip(self.question.options, self.distribution, strict=True)
        return {option.name: round(p, PLACES) for option, p in pairs}


class NoulAnswer(Answer):
    type: Literal["noul"]

    @computed_field(description="The probability of yes")
    def noul(self) -> float:
        return round(self.distribution[0], PLACES)

    @property
    def probabilities(self) -> dict[str, float]:
        return self._by_name()


class ChoiceAnswer(Answer):
    type: Literal["choice"]

    @computed_field
    def choice(self) -> str:
        return self.question.options[self.likeliest].name

    @computed_field
    def probabilities(self) -> dict[str, float]:
        return self._by_name()

    @computed_field(description="0 for a guess, 1 for certainty")
    def confidence(self) -> float:
        guess = 1 / len(self.distribution)
        if guess == 1:
            return 1.0
        return round(max(0.0, (max(self.distribution) - guess) / (1 - guess)), PLACES)


class ScoreAnswer(Answer):
    type: Literal["score"]

    @computed_field(description="The expected level")
    def score(self) -> float:
        return round(self.expected_level, PLACES)

    @computed_field
    def legend(self) -> dict[str, Any]:
        # The official client rejects a null here.
        return {name: f"level {name}" if text is None else text for name, text in self.question.options}

    @computed_field
    def probabilities(self) -> dict[str, float]:
        return self._by_name()

    @computed_field(description="0 for a guess, 1 for certainty")
    def confidence(self) -> float:
        count, peak = len(self.distribution), self.likeliest
        if count == 1:
            return 1.0
        distance = sum(p * abs(level - peak) for level, p in enumerate(self.distribution))
        spread = fmean(abs(level - (count - 1) / 2) for level in range(count))
        return round(max(0.0, 1 - distance / spread), PLACES)


class Usage(BaseModel, frozen=True):
    input_tokens: int = Field(description="The prefix once, plus every question")
    output_tokens: int = Field(description="The number of questions")


class Reused(BaseModel, frozen=True):
    """What came from the caches: how many media items and answers, and whether the prefix did."""

    media: int
    prefix: bool
    answers: int


class Timing(BaseModel, frozen=True):
    plan_s: Seconds = 0
    vision_s: Seconds = 0
    prefix_s: Seconds = 0
    questions_s: Seconds = 0
    total_s: Seconds


class Looked(BaseModel, frozen=True):
    """Where the model looked for one answer. It is no detection."""

    media: int = Field(ge=1, description="The item that holds the peak, from 1")
    peak: tuple[Probability, Probability] = Field(description="x and y, in fractions of the whole upright picture")
    grid: list[list[Probability]] = Field(description="Rows of cells over the whole picture; the highest is 1")

    def within(self, box: Sequence[float]) -> "Looked":
        """The same map over a part of the picture, whose left, top, right and bottom are given in fractions."""
        left, top, right, bottom = box
        rows = [
            row[cells_between(left, right, len(row))] for row in self.grid[cells_between(top, bottom, len(self.grid))]
        ]
        x, y = (self.peak[0] - left) / (right - left), (self.peak[1] - top) / (bottom - top)
        return Looked(media=self.media, peak=(min(max(x, 0), 1), min(max(y, 0), 1)), grid=rows)


class Taught(BaseModel, frozen=True):
    """Of an answer that a lesson changed."""

    before: list[Probability] = Field(description="The plain model's probabilities, in the order of the options")
    fitted_on: bool = Field(description="Whether this picture is one that the lesson was fitted on")


class PictureFeatures(NamedTuple):
    """A picture as lessons know it."""

    mean: Any  # an array: the mean of the vision tower's features
    digest: str  # of its pixels


class Details(BaseModel, frozen=True):
    warnings: tuple[Sentence, ...]
    tokens_computed: int
    media_encoded: int
    reused: Reused
    timing: Timing
    device: str
    dtype: str
    order_shift: dict[str, Probability] | None = None
    looked: dict[str, Looked] | None = None
    taught: dict[str, Taught] | None = None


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


class Result(BaseModel, frozen=True):
    """The System One response, with one more key, `jevlens`."""

    model: str
    answers: dict[str, NoulAnswer | ChoiceAnswer | ScoreAnswer]
    usage: Usage
    jevlens: Details
    # A server does not send these.
    prefix_tokens: int = Field(default=0, exclude=True)
    prompt: PromptText = Field(default=PromptText("", {}, ""), exclude=True, repr=False)
    features: Annotated[Any, SkipJsonSchema()] = Field(default=None, exclude=True, repr=False)  # `PictureFeatures`

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.jevlens.warnings

    def __bool__(self) -> bool:
        warnings.warn(ALWAYS_TRUE, stacklevel=2)
        return True

    def with_warnings(self, more: Iterable[str]) -> Self:
        """After those that it has."""
        whole = tuple(dict.fromkeys([*self.warnings, *more]))
        if whole == tuple(self.warnings):
            return self
        return self.model_copy(update={"jevlens": self.jevlens.model_copy(update={"warnings": whole})})

    def with_maps_within(self, boxes: Mapping[int, Sequence[float]]) -> Self:
        """For pictures that were cut to these parts. Each is given by its media item's number."""
        if not self.jevlens.looked:
            return self
        looked = {name: one.within(boxes.get(one.media, (0, 0, 1, 1))) for name, one in self.jevlens.looked.items()}
        return self.model_copy(update={"jevlens": self.jevlens.model_copy(update={"looked": looked})})

    def to_dict(self) -> dict[str, Any]:
        content = self.model_dump(exclude_none=True)
        content["jevlens"]["warnings"] = list(map(str, self.warnings))
        for looked in content["jevlens"].get("looked", {}).values():
            looked["peak"] = list(looked["peak"])
        return content

    @classmethod
    def from_dict(cls, content: Any, questions: Mapping[str, Question]) -> Self:
        """Undoes `to_dict`. Anything else raises a ValueError, LookupError, TypeError or AttributeError."""
        answers, shifts = {}, content["jevlens"].get("order_shift") or {}
        for name, question in questions.items():
            sent = content["answers"][name]
            if question.type == "noul":
                probabilities = [sent["noul"], 1 - sent["noul"]]
            else:
                probabilities = [sent["probabilities"][option.name] for option in question.options]
            answers[name] = Answer.of(question, probabilities, shifts.get(name))
        return cls(model=content["model"], answers=answers, usage=content["usage"], jevlens=content["jevlens"])


def cells_between(start: float, end: float, cells: int) -> slice:
    """Which of a map's rows or columns lie between two fractions of its side. There is always one."""
    first = min(math.floor(start * cells + 0.5), cells - 1)
    return slice(first, max(first + 1, math.floor(end * cells + 0.5)))


def softmax(logits: Sequence[float], temperature: float) -> list[float]:
    scaled = [logit / temperature for logit in logits]
    total = log_sum_exp(scaled)
    return [math.exp(logit - total) for logit in scaled]


def log_sum_exp(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))
