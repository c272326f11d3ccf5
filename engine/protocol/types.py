"""The one request type that the page, the command line and Python all build."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from . import limits
from .errors import InputError, quote

Kind = Literal["noul", "choice", "score"]
Source = Path | bytes | Image.Image


@dataclass(frozen=True)
class Option:
    name: str
    description: Any = None


@dataclass(frozen=True)
class Question:
    """A yes/no question has the options `yes` and `no`; a score's are named `0`, `1`, ... from the lowest level."""

    kind: Kind
    instructions: Any
    options: tuple[Option, ...]

    def texts(self) -> list[Any]:
        return [self.instructions, *(text for o in self.options for text in (o.name, o.description) if text)]

    def rotated(self, shift: int) -> "Question":
        return replace(self, options=self.options[shift:] + self.options[:shift])

    def to_dict(self) -> dict[str, Any]:
        """In the System One format."""
        described = [option.description for option in self.options]
        criteria: Any = {option.name: option.description for option in self.options}
        if self.kind == "noul":
            criteria = None if described == [None, None] else dict(zip(("true", "false"), described, strict=True))
        elif self.kind == "score":
            criteria = described
        return {"type": self.kind, "instructions": self.instructions} | ({"criteria": criteria} if criteria else {})

    @classmethod
    def yes_no(cls, instructions: Any, true: Any = None, false: Any = None) -> "Question":
        return cls("noul", instructions, (Option("yes", true), Option("no", false)))

    @classmethod
    def choice(cls, instructions: Any, options: Mapping[str, Any]) -> "Question":
        return cls("choice", instructions, tuple(Option(*option) for option in options.items()))

    @classmethod
    def score(cls, instructions: Any, levels: list[Any]) -> "Question":
        return cls("score", instructions, tuple(Option(str(i), level) for i, level in enumerate(levels)))


@dataclass(frozen=True)
class MediaItem:
    """A picture or a video that has not been decoded yet. `name` is what messages call it."""

    source: "Source | Frames"
    name: str
    kind: Literal["image", "video"] = "image"


@dataclass(frozen=True)
class Frames:
    """A video given as pictures."""

    items: tuple[MediaItem, ...]
    fps: float


@dataclass(frozen=True)
class Request:
    """`media` maps each placeholder in the state to its item, in the order in which the state cites them.

    `own_media` has the same for items that only one question cites, by that question's name.
    `debias` is the number of rotations of each question's options to average over.
    `once` says that these media will not come again, so that they need not push others out of the caches.
    """

    state: Any
    questions: Mapping[str, Question]
    media: Mapping[str, MediaItem]
    warnings: tuple[str, ...] = ()
    own_media: Mapping[str, Mapping[str, MediaItem]] = field(default_factory=dict)
    debias: int = 1
    once: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.debias, int) or self.debias < 1:
            raise InputError(f"debias must be a whole number above 0, not {quote(self.debias)}.")
        if not self.questions:
            raise InputError("There is no question. Ask at least one.")
        limits.check_count(len(self.questions), limits.QUESTIONS, "The request", "questions")
        limits.check_count(len(self.media), limits.MEDIA_ITEMS, "The request", "media items")
        texts = {f"Question {quote(name)}": question.texts() for name, question in self.questions.items()}
        limits.check_text({"The state": self.state, **texts})
        for name, question in self.questions.items():
            if not question.options:
                raise InputError(f"Question {quote(name)} has no options in its criteria.")
            limits.check_count(len(question.options), limits.OPTIONS, f"Question {quote(name)}", "options")

    def by_state(self) -> Iterator["Request"]:
        """One request for each state: a question's own media go at the end of its state."""
        groups: dict[tuple[str, ...], dict[str, Question]] = {}
        for name, question in self.questions.items():
            groups.setdefault(tuple(self.own_media.get(name, ())), {})[name] = question
        for questions in groups.values():
            own = self.own_media.get(next(iter(questions)), {})
            state = with_entries(self.state, {item.name: placeholder for placeholder, item in own.items()}, ahead=False)
            yield replace(self, state=state, questions=questions, media={**self.media, **own}, own_media={})

    def split(self, text: str) -> list[str | int]:
        """Cut a rendering of the state at its placeholders. An int is an index into `media`."""
        if not self.media:
            return [text]
        order = {placeholder: i for i, placeholder in enumerate(self.media)}
        pieces = re.split(f"({'|'.join(map(re.escape, order))})", text)
        return [order.get(piece, piece) for piece in pieces if piece]


def new_placeholder(item: MediaItem) -> str:
    """One that nobody can type by chance, so that an `<image:1>` in a user's text stays text."""
    return f"<{item.kind}:{secrets.token_hex(16)}>"


def with_entries(state: Any, entries: Mapping[str, str], ahead: bool) -> Any:
    """The state with named placeholders added at one end."""
    if not entries:
        return state
    if isinstance(state, dict) and not state.keys() & entries.keys():
        return {**entries, **state} if ahead else {**state, **entries}
    lines = [f"{name}: {placeholder}" for name, placeholder in entries.items()]
    return "\n".join(filter(None, [*lines, as_text(state)] if ahead else [as_text(state), *lines]))


def as_text(value: Any) -> str:
    """A state as OneJev reads it: a string as it is, null as nothing, anything else as indented JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def as_entry(value: Any) -> str:
    """Instructions or a description as OneJev reads them."""
    return as_text(value).strip()
