"""A `Request` from what a person gives: media, a task and typed questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from . import limits
from .attachments import MediaItem
from .errors import InputError
from .messages import Message
from .pasted import is_pasted
from .questions import Question
from .request import Request, check_questions, with_pictures
from .states import new_placeholder
from .syntax import named_questions
from .views import WHOLE, View

Typed = str | Mapping[str, Any]
Questions = str | Sequence[Typed] | Mapping[str, Typed]


@dataclass(frozen=True)
class Asked:
    """What a job asks about every picture or frame."""

    task: str
    questions: Mapping[str, Question]
    debias: int = 1
    view: View = WHOLE

    def check(self) -> None:
        """Raise an InputError now for a slip that would otherwise fail every request."""
        compose([], self.task, self.questions).with_options(debias=self.debias)

    def about(self, item: MediaItem) -> Request:
        """Return the request about one picture, which will not be asked about again."""
        item = replace(item, view=replace(self.view, page=item.view.page))
        return compose([item], self.task, self.questions).with_options(debias=self.debias, once=True)


def compose(items: Sequence[MediaItem], task: str | None, questions: Mapping[str, Question] | None) -> Request:
    """Return a request whose state holds the task and the media.

    With None for the questions, it can only be planned and worked on ahead."""
    if not isinstance(task, str | None):
        raise InputError("The task must be text, not {found}.", type(task).__name__)
    limits.check_text({Message("The task"): task})
    assets = {new_placeholder(item): item for item in items}
    return compose_with_assets(assets, default_state(task, assets), questions)


def compose_with_assets(
    assets: Mapping[str, MediaItem], state: Any, questions: Mapping[str, Question] | None
) -> Request:
    """Return a request whose state cites each picture and video by its key in `assets`."""
    limits.check_media_count(len(assets))
    return with_pictures(_request(state, questions, assets={}), [], assets, literal=True)


def compose_with_state(items: Sequence[MediaItem], state: Any, questions: Mapping[str, Question] | None) -> Request:
    """Return a request whose state is the user's own, and cites the media as `<image:N>` and `<video:N>`."""
    limits.check_media_count(len(items))
    return with_pictures(_request(state, questions), items, {}, literal=True)


def default_state(task: str | None, media: Mapping[str, MediaItem]) -> dict[str, Any]:
    """Return the state for a task and its media, with the pictures before the videos."""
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


def _request(state: Any, questions: Mapping[str, Question] | None, **more: Any) -> Request:
    """Return a request without validating the questions again, since they were parsed already."""
    if questions is None:
        limits.check_text({Message("The state"): state}, is_free=is_pasted)
    else:
        check_questions(questions, state)
    return Request.model_construct(state=state, questions=dict(questions or {}), **more)
