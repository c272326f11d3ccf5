"""Small heads that correct a question's answers, from the picture's features and the model's own probabilities."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from ..protocol import Answer, InputError, Message, Question, Result, quote
from ..protocol.files import parse_json, read_text
from ..protocol.questions import AnyQuestion
from ..protocol.result import PictureFeatures, Taught
from ..protocol.syntax import as_heading, as_line

VERSION = 1
SMALLEST = 1e-6
NO_FEATURES = Message("Lessons need a picture's features, which llama.cpp and other makers' servers do not give.")
TAUGHT = Message("A lesson changed some of these answers.")


class Plain(Protocol):
    """An answer before any lesson."""

    @property
    def distribution(self) -> Sequence[float]: ...
    @property
    def temperature(self) -> float: ...


def head_inputs(features: PictureFeatures, answer: Plain) -> np.ndarray:
    """Return the features, and then the answer's logits as they were before any calibration."""
    logits = np.log(np.maximum(answer.distribution, SMALLEST)) * answer.temperature
    return np.concatenate([features.mean, logits - logits.mean()])


class Lesson(BaseModel, frozen=True):
    question: AnyQuestion
    options: list[int] = Field(min_length=2)  # those that the labels had
    weights: list[list[FiniteFloat]]  # for each of those, over the head's inputs
    biases: list[FiniteFloat]
    pictures: list[str] = []  # the digests of those that it was fitted on
    held_out: dict[str, Any] = {}

    @model_validator(mode="after")
    def _has_one_shape(self) -> "Lesson":
        is_known = set(self.options) <= set(range(len(self.question.options)))
        if (
            not is_known
            or len({len(self.options), len(self.weights), len(self.biases)}) > 1
            or len(set(map(len, self.weights))) > 1
        ):
            raise ValueError("its options, weights and biases do not match")
        return self

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array(self.weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lesson) and self.digest == other.digest

    def apply(self, inputs: np.ndarray, plain: Plain) -> np.ndarray:
        """Return each option's corrected probability. An option that no label had keeps the model's."""
        if len(inputs) != len(self.weights[0]):
            raise InputError(
                "The lesson for {question} is damaged: it does not fit this model's features.",
                quote(as_line(self.question)),
            )
        logits, probabilities = self._matrix @ inputs + self.biases, np.array(plain.distribution)
        shares = np.exp(logits - logits.max())
        probabilities[self.options] = shares / shares.sum() * probabilities[self.options].sum()
        return probabilities


class Lessons(BaseModel, frozen=True):
    format: Literal["jevlens lessons"] = "jevlens lessons"
    version: int = VERSION
    model: str
    checkpoint: str
    image_budget: int
    lessons: list[Lesson]

    @classmethod
    def for_model(cls, identity: Mapping[str, Any], lessons: list[Lesson]) -> "Lessons":
        return cls(
            model=identity["model"],
            checkpoint=identity["checkpoint"],
            image_budget=identity["image budget"],
            lessons=lessons,
        )

    @classmethod
    def read(cls, path: Path) -> "Lessons":
        name = quote(path.name)
        content = parse_json(read_text(path), name)
        if not isinstance(content, dict) or content.get("format") != "jevlens lessons":
            raise InputError("{name} is not a file of lessons. `jevlens learn` writes one.", name)
        if content.get("version") != VERSION:
            found = quote(content.get("version"))
            raise InputError(
                "{name} has the format version {found}, and this release reads {ours}. Upgrade JevLens.",
                name,
                found,
                VERSION,
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            where, cause = quote(".".join(map(str, fault["loc"]))), fault["msg"].lower()
            raise InputError("{name} is damaged at {where}: {cause}.", name, where, cause) from None

    def to_json(self) -> str:
        return self.model_dump_json() + "\n"

    def check_budget(self, image_tokens: int) -> None:
        if self.image_budget != image_tokens:
            raise InputError(
                "These lessons are for an image budget of {theirs}, and this one is {ours}. "
                "Give that as --max-image-tokens, or learn again.",
                self.image_budget,
                image_tokens,
            )

    def check_model(self, name: str, checkpoint: str) -> None:
        if self.checkpoint != checkpoint:
            raise InputError(
                "These lessons are for {theirs}, and {ours} has other weights. Give that model, or learn again.",
                self.model,
                name,
            )

    def check_fits(self, identity: Mapping[str, Any]) -> None:
        self.check_budget(identity["image budget"])
        self.check_model(identity["model"], identity["checkpoint"])

    def digests(self) -> dict[str, str]:
        """Return each lesson's digest by its question."""
        return {as_heading(one.question): one.digest for one in self.lessons}

    def lesson_for(self, question: Question) -> Lesson | None:
        return next((lesson for lesson in self.lessons if lesson.question == question), None)

    def doubts_about(self, questions: Iterable[Question]) -> list[Message]:
        """Return a warning if no lesson is for these questions.

        A lesson is for its question word for word, so a slip in that would go unnoticed.
        """
        if any(map(self.lesson_for, questions)):
            return []
        return [
            Message("No lesson is for these questions. They are for: {lines}", quote("; ".join(self.digests()), 300))
        ]

    def applied(self, result: Result, features_of: Mapping[str, PictureFeatures]) -> Result:
        """Return the result with the lessons applied.

        `features_of` has the picture that each answer is about, by name.
        """
        answers, taught = dict(result.answers), {}
        for name, features in features_of.items():
            plain, lesson = answers[name], self.lesson_for(answers[name].question)
            if lesson:
                logits = np.log(np.maximum(lesson.apply(head_inputs(features, plain), plain), 1e-12))
                answers[name] = Answer.from_logits(
                    plain.question, [(logits * plain.temperature).tolist()], plain.temperature
                )
                taught[name] = Taught(before=list(plain.distribution), fitted_on=features.digest in lesson.pictures)
        if not taught:
            return result
        details = result.jevlens.model_copy(update={"taught": taught, "warnings": (*result.warnings, TAUGHT)})
        return result.model_copy(update={"answers": answers, "jevlens": details})


def plain_answer(result: Result, name: str) -> Answer:
    """Return an answer as it was before any lesson."""
    answer = result.answers[name]
    taught = (result.jevlens.taught or {}).get(name)
    if taught is None:
        return answer
    order_shift = (result.jevlens.order_shift or {}).get(name)
    return Answer.of(answer.question, taught.before, order_shift, temperature=answer.temperature)
