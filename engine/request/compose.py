"""A `Request` from what a person gives: pictures, a task and typed questions."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from . import limits
from .errors import InputError
from .schema import cite, parse_question
from .syntax import parse_line
from .types import MediaItem, Question, Request

Questions = str | Sequence[str | Mapping[str, Any]]


def compose(items: Sequence[MediaItem], task: str | None, questions: Questions) -> Request:
    if not isinstance(task, str | None):
        raise InputError(f"The task must be text, not a {type(task).__name__}.")
    limits.check_text({"The task": task, "The list of questions": questions})
    # Nobody can type these placeholders by chance, so an `<image:1>` in the task stays text.
    media = {f"<image:{secrets.token_hex(16)}>": item for item in items}
    return Request(default_state(task, list(media)), _questions(questions), media)


def compose_with_state(items: Sequence[MediaItem], state: Any, questions: Questions) -> Request:
    """The same, with a state of the user's own that cites the pictures as `<image:N>`."""
    limits.check_text({"The state": state, "The list of questions": questions})
    return Request(state, _questions(questions), cite(state, items))


def default_state(task: str | None, placeholders: list[str]) -> dict[str, Any]:
    state: dict[str, Any] = {"task": task.strip()} if task and task.strip() else {}
    if len(placeholders) == 1:
        state["screen"] = placeholders[0]
    elif placeholders:
        state["screens"] = placeholders
    return state


def _questions(questions: Questions) -> dict[str, Question]:
    lines = questions.splitlines() if isinstance(questions, str) else questions
    if not isinstance(lines, list | tuple):
        raise InputError(f"The questions must be a list, or text with one to a line, not a {type(lines).__name__}.")
    filled = [(number, line) for number, line in enumerate(lines, 1) if not isinstance(line, str) or line.strip()]
    limits.check_count(len(filled), limits.QUESTIONS, "The request", "questions")
    return {
        f"q{i}": parse_line(line, number) if isinstance(line, str) else parse_question(line, f"q{i}")
        for i, (number, line) in enumerate(filled, 1)
    }
