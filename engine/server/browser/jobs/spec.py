"""What a job's tab holds when Run is pressed."""

from typing import Literal

from pydantic import BaseModel

from ....protocol import Asked, Message, View
from ....protocol.compose import read_questions
from ....protocol.times import seconds_in
from ..form import UploadRef

Kind = Literal["batch", "timeline", "evaluate"]


class JobSpec(BaseModel):
    kind: Kind
    files: list[UploadRef] = []
    labels: list[UploadRef] = []  # one at most, as is the video
    video: list[UploadRef] = []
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
    def uploads(self) -> list[UploadRef]:
        return [*self.labels, *self.video, *self.files]

    @property
    def view(self) -> View:
        return View.of(self.region)

    @property
    def every_seconds(self) -> float:
        return seconds_in(self.every, Message("Seconds between frames"))

    def asked(self, debias: int) -> Asked:
        asked = Asked(self.task.strip(), read_questions(self.questions), debias, self.view)
        asked.check()
        return asked


def typed_number(typed: str) -> float:
    """Return the number in a number field, or 0 if it is empty."""
    try:
        return float(typed)
    except ValueError:
        return 0.0
