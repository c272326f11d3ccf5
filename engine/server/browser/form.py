"""What the Ask tab's fields hold, and the request that this makes."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from ...protocol import InputError, MediaItem, Message, Question, Request, View
from ...protocol.compose import compose, compose_with_state, read_questions
from ...protocol.documents import parse_state
from ...protocol.questions import Doubt

STATE_IN_USE = Message("The state comes from the state editor, so the task was not used. Empty the editor to use it.")
NO_PICTURE = Message("There is no picture, so nothing was looked at. These answers come from the text alone.")
ROTATIONS = 4  # what the checkbox asks for, unless the server's --debias is higher


class UploadRef(BaseModel):
    """An upload as the browser remembers it. The name is for saying that it is gone."""

    id: str
    name: str
    region: tuple[int, int, int, int] | None = None
    page: int | None = None

    @property
    def view(self) -> View:
        return View.of(self.region, self.page)


class Form(BaseModel):
    pictures: list[UploadRef] = []
    task: str = ""
    questions: str = ""
    state: str = ""
    debias: bool = False
    tiles: bool = True
    budget: int | None = None  # in tokens, if below the server's

    def parsed_questions(self) -> dict[str, Question]:
        return read_questions(self.questions)

    def request(
        self, items: Sequence[MediaItem], questions: Mapping[str, Question] | None, servers_debias: int
    ) -> Request:
        warnings = [] if items else [NO_PICTURE]
        items = [replace(one, view=View.of(one.view.region, one.view.page, self.tiles, self.budget)) for one in items]
        if self.state.strip():
            state, task = parse_state(self.state), self.task.strip()
            request = compose_with_state(items, state, questions)
            if task and not _holds(state, task):
                warnings.append(STATE_IN_USE)
        else:
            request = compose(items, self.task, questions)
        rotations = max(ROTATIONS, servers_debias) if self.debias else 1
        return request.with_options(debias=rotations, warnings=(*warnings, *request.warnings))


def _holds(state: object, task: str) -> bool:
    """Whether the task is a whole value of the state, or whole lines of one."""
    if isinstance(state, dict | list):
        return any(_holds(part, task) for part in (state.values() if isinstance(state, dict) else state))
    text = state if isinstance(state, str) else json.dumps(state)
    return f"\n{task}\n" in f"\n{text.strip()}\n"


def doubts_in(lines: str) -> list[Doubt]:
    with suppress(InputError):  # a file's lines may be anything
        return [question.doubt for question in read_questions(lines).values() if question.doubt]
    return []
