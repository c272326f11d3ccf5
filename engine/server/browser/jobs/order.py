"""What a job's tab holds when Run is pressed."""

from typing import Literal

from pydantic import BaseModel

from ....protocol import View
from ..form import File

Kind = Literal["batch", "timeline", "evaluate"]


class Order(BaseModel):
    kind: Kind
    files: list[File] = []
    labels: list[File] = []  # one at most, as is the video
    video: list[File] = []
    task: str = ""
    questions: str = ""
    region: str = ""
    every: str = ""  # the numbers are as typed
    start: str = ""
    end: str = ""
    target: str = ""
    fit: bool = False
    export: bool = False

    @property
    def uploads(self) -> list[File]:
        return [*self.labels, *self.video, *self.files]

    @property
    def view(self) -> View:
        return View.of(self.region)


def number_in(typed: str) -> float:
    """A number field gives a number or nothing."""
    try:
        return float(typed)
    except ValueError:
        return 0.0
