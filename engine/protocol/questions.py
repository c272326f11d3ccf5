"""The three types of question, in the System One format."""

import json
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, PrivateAttr, TypeAdapter, ValidationError, field_validator

from .errors import InputError
from .files import Written
from .messages import Message, quote


def as_text(value: Any) -> str:
    """A state as OneJev reads it: a string as it is, null as nothing, anything else as indented JSON."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, indent=2, ensure_ascii=False)


def as_entry(value: Any) -> str:
    """Instructions or a description as OneJev reads them."""
    return as_text(value).strip()


def _number_as_text(value: Any) -> Any:
    if isinstance(value, Written):
        return value.text
    return as_text(value) if isinstance(value, int | float) else value


def _by_name(options: Any) -> Any:
    """Turn a list of options' names into the protocol's mapping, in which none has a description."""
    if not isinstance(options, list | tuple) or not all(isinstance(one, str | int | float) for one in options):
        return options
    names = list(map(_number_as_text, options))
    if len(set(names)) < len(names):
        raise ValueError(f"the option {quote(max(names, key=names.count))} is there twice")
    return dict.fromkeys(names)


Entry = Annotated[str | dict[Any, Any] | list[Any] | None, BeforeValidator(_number_as_text)]


class Option(NamedTuple):
    name: str
    description: Any


class Doubt(NamedTuple):
    line: str  # without its mark as an item of a list
    mended: str
    stand_ins: str = ""  # what `mended` has in place of the options, if the line names none


class Question(BaseModel, frozen=True):
    type: str
    instructions: Entry = None
    criteria: Any = None
    _doubt: Any = PrivateAttr(default=None)

    @property
    def doubt(self) -> Doubt | None:
        """Of a typed line that was probably meant otherwise."""
        return self._doubt

    def doubted(self, doubt: Doubt | None) -> "Question":
        copy = self.model_copy()
        copy._doubt = doubt  # type: ignore[misc]
        return copy

    @property
    def options(self) -> tuple[Option, ...]:
        raise NotImplementedError

    def texts(self) -> list[Any]:
        return [self.instructions, *(text for option in self.options for text in option if text)]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude=set() if self.criteria else {"criteria"})

    def __eq__(self, other: object) -> bool:
        """Unlike that of a dict's keys, the order of options counts."""
        return isinstance(other, Question) and (self.to_dict(), self.options) == (other.to_dict(), other.options)


class Outcomes(BaseModel, frozen=True, extra="forbid"):
    true: Entry = None
    false: Entry = None


class Noul(Question, frozen=True):
    """Is the statement true?"""

    type: Literal["noul"]
    criteria: Outcomes | None = None

    @field_validator("criteria")
    @classmethod
    def _none_if_empty(cls, criteria: Outcomes | None) -> Outcomes | None:
        return None if criteria == Outcomes() else criteria

    @property
    def options(self) -> tuple[Option, ...]:
        outcomes = self.criteria or Outcomes()
        return Option("yes", outcomes.true), Option("no", outcomes.false)


class Choice(Question, frozen=True):
    """Which one of the named options applies?"""

    type: Literal["choice"]
    criteria: Annotated[
        dict[str, Entry], BeforeValidator(_by_name, json_schema_input_type=dict[str, Entry] | list[str])
    ]

    @property
    def options(self) -> tuple[Option, ...]:
        return tuple(Option(name, description) for name, description in self.criteria.items())


class Score(Question, frozen=True):
    """Which level applies? The lowest comes first, and is named 0."""

    type: Literal["score"]
    criteria: list[Entry]

    @property
    def options(self) -> tuple[Option, ...]:
        return tuple(Option(str(number), level) for number, level in enumerate(self.criteria))


AnyQuestion = Annotated[Noul | Choice | Score, Field(discriminator="type")]
_VALIDATOR: TypeAdapter[Question] = TypeAdapter(AnyQuestion)


def named_question(name: object) -> Message:
    return Message("Question {name}", quote(name))


def unknown_keys(value: Any) -> list[str]:
    if not isinstance(value, dict) or "type" not in value:
        return []
    return [quote(key) for key in value if key not in Question.model_fields]


def parse_question(value: Any, name: str, strict: bool = False) -> Question:
    """The protocol allows unknown keys. One is an error only if `strict`, or if it may be the missing instructions."""
    question, unknown = named_question(name), unknown_keys(value)
    if unknown and (strict or "instructions" not in value):
        raise InputError(
            '{question} has the unknown key {key}. Its keys are "type", "instructions" and "criteria".',
            question,
            unknown[0],
        )
    try:
        return _VALIDATOR.validate_python(value)
    except ValidationError as error:
        fault = _fault(error.errors()[0])
    if unknown:
        raise InputError("{question} {fault}, and has {key}.", question, fault, unknown[0])
    raise InputError("{question} {fault}.", question, fault)


def _fault(fault: Any) -> Message:
    key = quote(".".join(map(str, fault["loc"][1:3])))
    match fault["type"]:
        case "extra_forbidden":
            return Message('has the unknown key {key}; a yes/no question describes "true" and "false"', key)
        case "missing":
            return Message("needs {key}", key)
        case "union_tag_invalid":
            found = quote(fault["input"]["type"])
            return Message('has the type {found}; the model answers only "noul", "choice" and "score"', found)
        case "union_tag_not_found" | "model_attributes_type":
            found = quote(as_text(fault["input"]).replace("\n", ""), 60)
            return Message(
                'must be an object with a "type" of "noul" (yes or no), "choice" or "score", not {found}', found
            )
    return Message("has an unusable {key}: {cause}", key, fault["msg"].lower())
