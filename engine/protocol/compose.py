"""A `Request` from what a person gives: media, a task and typed questions."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import limits
from .attachments import MediaItem
from .doubts import doubts_about
from .errors import InputError
from .messages import Message
from .questions import Question
from .request import Request, parse_request
from .states import new_placeholder
from .syntax import named_questions

Typed = str | Mapping[str, Any]
Questions = str | Sequence[Typed] | Mapping[str, Typed]


def compose(items: Sequence[MediaItem], task: str | None, questions: Mapping[str, Question]) -> Request:
    if not isinstance(task, str | None):
        raise InputError("The task must be text, not {found}.", type(task).__name__)
    limits.check_text({Message("The task"): task})
    media = {new_placeholder(item): item for item in items}
    assets = {placeholder: _entry(item) for placeholder, item in media.items()}
    return _request(questions, state=default_state(task, media), assets=assets)


def compose_with_state(items: Sequence[MediaItem], state: Any, questions: Mapping[str, Question]) -> Request:
    """The same, with a state of the user's own that cites the media as `<image:N>` and `<video:N>`."""
    return _request(questions, state=state, media=[_entry(item) for item in items])


def default_state(task: str | None, media: Mapping[str, MediaItem]) -> dict[str, Any]:
    """Pictures come before videos."""
    state: dict[str, Any] = {}
    if task and task.strip():
        state["task"] = task.strip()
    for kind, key in (("image", "screen"), ("video", "video")):
        placeholders = [placeholder for placeholder, item in media.items() if item.kind == kind]
        if len(placeholders) == 1:
            state[key] = placeholders[0]
        elif placeholders:
            state[f"{key}s"] = placeholders
    return state


def read_questions(questions: Questions, start: int = 1) -> dict[str, Question]:
    """From lines of text, or a list or a mapping of lines and question objects. Unnamed ones count from `start`."""
    limits.check_text({Message("The list of questions"): questions})
    given: Any = questions.splitlines() if isinstance(questions, str) else questions
    if not isinstance(given, dict | list | tuple):
        found = type(given).__name__
        raise InputError("The questions must be a list, or text with one to a line, not {found}.", found)
    return named_questions(given, start, strict=True)


def _entry(item: MediaItem) -> dict[str, Any]:
    return {"type": item.kind, "data": item.source, "display_name": item.name, **item.view.to_dict()}


def _request(questions: Mapping[str, Question], **body: Any) -> Request:
    body["questions"] = {name: question.to_dict() for name, question in questions.items()}
    request = parse_request(body, literal=True)
    return request.with_options(warnings=(*doubts_about(questions), *request.warnings))
