"""A request in the System One format, checked and turned into a `Request`."""

import binascii
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from PIL import Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from . import limits
from .errors import InputError, quote
from .types import MediaItem, Question, Request, as_text

PLACEHOLDER = re.compile(r"<(?:image|video):\d+>")


def _entry(value: Any) -> Any:
    if isinstance(value, int | float):
        return as_text(value)
    return list(value) if isinstance(value, tuple) else value


Entry = Annotated[str | dict[Any, Any] | list[Any] | None, BeforeValidator(_entry)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Outcomes(_Keys):
    true: Entry = None
    false: Entry = None


class Noul(_Keys):
    """Is the statement true?"""

    type: Literal["noul"]
    instructions: Entry = None
    criteria: Outcomes | None = None

    def question(self) -> Question:
        outcomes = self.criteria or Outcomes()
        return Question.yes_no(self.instructions, outcomes.true, outcomes.false)


class Choice(_Keys):
    """Which one of the named options applies?"""

    type: Literal["choice"]
    instructions: Entry = None
    criteria: dict[str, Entry]

    def question(self) -> Question:
        return Question.choice(self.instructions, self.criteria)


class Score(_Keys):
    """Which level applies? The lowest comes first."""

    type: Literal["score"]
    instructions: Entry = None
    criteria: list[Entry]

    def question(self) -> Question:
        return Question.score(self.instructions, self.criteria)


AnyQuestion = Annotated[Noul | Choice | Score, Field(discriminator="type")]
_QUESTION: TypeAdapter[Noul | Choice | Score] = TypeAdapter(AnyQuestion)


def parse_request(body: Any) -> Request:
    if not isinstance(body, Mapping):
        raise InputError(f'A request is an object with "state" and "questions", not a {type(body).__name__}.')
    state, questions, media = body.get("state"), body.get("questions"), body.get("media")
    if not isinstance(questions, Mapping):
        raise InputError('The request needs "questions": an object from each question\'s name to the question.')
    if not isinstance(media, list | tuple | None):
        raise InputError('"media" must be a list of items such as {"type": "image", "path": "shot.png"}.')
    limits.check_count(len(questions), limits.QUESTIONS, "The request", "questions")
    limits.check_count(len(media or ()), limits.MEDIA_ITEMS, "The request", "media items")
    named = {f"Question {quote(name)}": question for name, question in questions.items()}
    limits.check_text({"The state": state, "A question's name": list(questions), **named})
    items = [_media_item(item, number) for number, item in enumerate(media or (), 1)]
    parsed = {str(name): parse_question(question, str(name)) for name, question in questions.items()}
    return Request(state, parsed, cite(state, items))


def parse_question(value: Any, name: str) -> Question:
    try:
        return _QUESTION.validate_python(value).question()
    except ValidationError as error:
        raise InputError(f"Question {quote(name)} {_fault(error)}.") from None


def _fault(error: ValidationError) -> str:
    fault = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")  # a misspelling explains the rest
    key = quote(".".join(map(str, fault["loc"][1:])))
    match fault["type"]:
        case "extra_forbidden":
            return f"has the unknown key {key}"
        case "missing":
            return f"needs {key}"
        case "union_tag_invalid":
            return f'has the type {quote(fault["input"]["type"])}; the model answers "noul", "choice" and "score"'
        case "union_tag_not_found" | "model_attributes_type":
            return 'must be an object with a "type": "noul" (yes or no), "choice" or "score"'
    return f"has an unusable {key}: {fault['msg'].lower()}"


def cite(state: Any, items: Sequence[MediaItem]) -> dict[str, MediaItem]:
    """Pair the state's `<image:N>` placeholders with the items that they count."""
    waiting = {f"<image:{number}>": item for number, item in enumerate(items, 1)}
    cited: dict[str, MediaItem] = {}
    for placeholder in PLACEHOLDER.findall(as_text(state)):
        if placeholder in cited:
            raise InputError(f"The state cites {placeholder} twice. Cite each picture once.")
        if placeholder not in waiting:
            raise InputError(f"The state cites {placeholder}, but the request has no such picture.")
        cited[placeholder] = waiting.pop(placeholder)
    for placeholder, item in waiting.items():
        raise InputError(f"The state never cites {item.name}. Write {placeholder} where it belongs.")
    return cited


def _media_item(item: Any, number: int) -> MediaItem:
    name = f"media item {number}"
    if not isinstance(item, Mapping) or item.get("type") != "image":
        raise InputError(f'Media item {number} must be an object with "type": "image".')
    if isinstance(path := item.get("path"), str | os.PathLike):
        return MediaItem(Path(path), quote(Path(path).name))
    if isinstance(data := item.get("data"), str | bytes):
        return MediaItem(data if isinstance(data, bytes) else _from_base64(data, name), name)
    if isinstance(image := item.get("image"), Image.Image):
        return MediaItem(image, name)
    raise InputError(f'Media item {number} needs a "path", or "data" in base64. Addresses are not fetched.')


def _from_base64(text: str, name: str) -> bytes:
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError as error:
        raise InputError(f"The data of {name} is not base64: {str(error).lower()}.") from None
