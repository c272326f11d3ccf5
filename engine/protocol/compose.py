"""A `Request` from what a person gives: media, a task and typed questions."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import limits
from .attachments import cite
from .errors import InputError
from .schema import parse_question
from .syntax import is_blank, parse_line
from .types import MediaItem, Question, Request, new_placeholder

Typed = str | Mapping[str, Any]
Questions = str | Sequence[Typed] | Mapping[str, Typed]


def compose(items: Sequence[MediaItem], task: str | None, questions: Mapping[str, Question]) -> Request:
    if not isinstance(task, str | None):
        raise InputError(f"The task must be text, not {type(task).__name__}.")
    limits.check_text({"The task": task})
    media = {new_placeholder(item): item for item in sorted(items, key=lambda item: item.kind)}
    return Request(default_state(task, media), questions, media)


def compose_with_state(items: Sequence[MediaItem], state: Any, questions: Mapping[str, Question]) -> Request:
    """The same, with a state of the user's own that cites the media as `<image:N>` and `<video:N>`."""
    limits.check_text({"The state": state})
    return Request(state, questions, cite(state, items))


def default_state(task: str | None, media: Mapping[str, MediaItem]) -> dict[str, Any]:
    """Pictures come before videos."""
    state: dict[str, Any] = {"task": task.strip()} if task and task.strip() else {}
    for kind, key in (("image", "screen"), ("video", "video")):
        placeholders = [placeholder for placeholder, item in media.items() if item.kind == kind]
        if placeholders:
            state |= {key: placeholders[0]} if len(placeholders) == 1 else {f"{key}s": placeholders}
    return state


def read_questions(questions: Questions, start: int = 1) -> dict[str, Question]:
    """From lines of text, or a list or a mapping of lines and question objects. Unnamed ones count from `start`."""
    limits.check_text({"The list of questions": questions})
    entries: Any = questions.splitlines() if isinstance(questions, str) else questions
    if not isinstance(entries, list | tuple | dict):
        raise InputError(f"The questions must be a list, or text with one to a line, not {type(entries).__name__}.")
    values = enumerate(entries.values() if isinstance(entries, dict) else entries, 1)
    filled = [(n, entry) for n, entry in values if isinstance(entries, dict) or not is_blank(entry)]
    limits.check_count(len(filled), limits.QUESTIONS, "The request", "questions")
    names = map(str, entries) if isinstance(entries, dict) else (f"q{start + i}" for i in range(len(filled)))
    return {
        name: parse_line(entry, number) if isinstance(entry, str) else parse_question(entry, name, strict=True)[0]
        for name, (number, entry) in zip(names, filled, strict=True)
    }
