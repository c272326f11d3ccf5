"""What the Ask tab's fields hold, and the request that this makes."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, Field

from ...protocol import InputError, MediaItem, Message, Question, Request, View
from ...protocol.compose import compose, compose_with_state, read_questions
from ...protocol.documents import parse_state
from ...protocol.questions import Doubt

STATE_IN_USE = Message("The state comes from the state editor, so the task was not used. Empty the editor to use it.")
NO_PICTURE = Message("There is no picture, so nothing was looked at. These answers come from the text alone.")
MOST_COMPARED = 8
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


@dataclass(frozen=True)
class Shown:
    """How the page presents a field."""

    name: Message  # in a sentence, such as the one that says what has changed
    checkbox: Message | None = None
    fold: str | None = None  # the id of its control, if that can be folded out of sight


class Fields(BaseModel):
    """Each field is declared here alone. The page's scripts, its checkboxes, links and files all follow this class."""

    task: Annotated[str, Shown(Message("the task"))] = ""
    questions: Annotated[str, Shown(Message("the questions"))] = ""
    state: Annotated[str, Shown(Message("the state editor"), fold="state")] = ""
    each: Annotated[bool, Shown(Message("whether each picture is on its own"), Message("Each picture on its own"))] = (
        False
    )
    debias: Annotated[
        bool, Shown(Message("the order of the options"), Message("Also try the options in other orders (slower)"))
    ] = False
    tiles: Annotated[bool, Shown(Message("the tiles"), fold="seen")] = True
    # In tokens, if below the server's.
    budget: Annotated[int | None, Field(ge=1), Shown(Message("the image budget"), fold="seen")] = None


class Form(Fields):
    pictures: Annotated[list[UploadRef], Shown(Message("the pictures"))] = []

    @classmethod
    def shown(cls) -> dict[str, Shown]:
        return {name: field.metadata[-1] for name, field in cls.model_fields.items()}

    @property
    def is_comparison(self) -> bool:
        return self.each and len(self.pictures) > 1

    @property
    def used_task(self) -> str:
        """The task, unless a state took its place."""
        task = self.task.strip()
        with suppress(InputError):  # a file's state may be anything
            if not self.state.strip() or _holds(parse_state(self.state), task):
                return task
        return ""

    def parts(self) -> list["Form"]:
        """Return the form for each request: one for every picture of a comparison, and otherwise this one."""
        if not self.is_comparison:
            return [self]
        if len(self.pictures) > MOST_COMPARED:
            raise InputError(
                "Up to {limit} pictures go side by side, and there are {count}. Remove some, or use the Batch tab.",
                MOST_COMPARED,
                len(self.pictures),
            )
        paged = {one.id for one in self.pictures if one.page}  # whose first page is then no oversight to warn of
        pictures = [one.model_copy(update={"page": one.page or 1}) if one.id in paged else one for one in self.pictures]
        return [self.model_copy(update={"pictures": [picture]}) for picture in pictures]

    def parsed_questions(self) -> dict[str, Question]:
        return read_questions(self.questions)

    def request(
        self, items: Sequence[MediaItem], questions: Mapping[str, Question] | None, servers_debias: int
    ) -> Request:
        warnings = [] if items else [NO_PICTURE]
        items = [replace(one, view=View.of(one.view.region, one.view.page, self.tiles, self.budget)) for one in items]
        if self.state.strip():
            state = self.state
            if self.each and len(items) == 1:  # one state serves the pictures and the videos of a comparison
                state = re.sub("<(image|video):1>", f"<{items[0].kind}:1>", state)
            request = compose_with_state(items, parse_state(state), questions)
            if self.task.strip() != self.used_task:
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
