"""A question's state over time. It changes only when the answer has clearly changed, and has stayed so."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import Image

from ...protocol import Answer, Region, as_entry
from ...protocol.options import option_names
from ...render import words
from ...store.database import key_of
from .camera import Watched

UNKNOWN = "unknown"
LEAD = 0.3  # that another option needs over the present one: a statement turns at 0.65 and at 0.35
YES, NO = 0, 1  # a statement's options
LOST_VIEW = "The view is lost or frozen"
NO_LOGIN = "The camera refuses the login"
NO_MODEL = "The model does not answer"


@dataclass(frozen=True)
class Change:
    time: datetime
    second: float
    name: str  # the camera's
    sensor: "Sensor"
    option: int | None  # None if the state is unknown
    p: float | None
    picture: Image.Image | None
    is_live: bool = True
    region: Region | None = None  # the part of the picture that was asked about
    cause: str = LOST_VIEW  # of an unknown state
    task: str = ""
    is_by_label: bool = False  # a frame like this one was labelled, so `p` is not the model's

    @property
    def when(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M:%S}" if self.is_live else f"{words.seconds(self.second)} of the recording"

    @property
    def state(self) -> str:
        return UNKNOWN if self.option is None else str(option_names(self.sensor.question)[self.option])

    @property
    def stamp(self) -> str:
        """A mark for its JPEG, so that equal frames that were asked otherwise are known apart. It reveals nothing."""
        watched = self.sensor.watched
        return str(key_of(self.task, str(watched.view.region), watched.question.to_dict()))

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.time.isoformat(timespec="seconds"),
            "second": round(self.second, 3),
            "name": self.name,
            "question": self.sensor.title,
            "state": self.state,
            "p": self.p,
        } | ({"cause": self.cause} if self.option is None else {"by_label": True} if self.is_by_label else {})


class Sensor:
    def __init__(self, watched: Watched) -> None:
        self.watched = watched
        self.question = watched.question
        self.title = as_entry(self.question.instructions) or watched.key
        self.is_statement = self.question.type == "noul"
        self.option: int | None = None
        self._loss = ""  # its cause, while the state is unknown
        self._before_loss: int | None = None
        self._leading: int | None = None
        self._since = 0.0

    def see(self, answer: Answer, second: float) -> bool:
        """Returns whether the state has changed."""
        if self._leading is None:
            self._leading, self._since = self._first(answer), second
        if (leader := self._clear_leader(answer, self._leading)) != self._leading:
            self._leading, self._since = leader, second
        # With no state there is nothing to flap from, so only an alarm needs to last.
        is_harmless = self._leading == self._before_loss or (self.is_statement and self._leading == NO)
        has_lasted = second - self._since >= self.watched.hold_seconds - 1e-6
        if self._leading == self.option or not (has_lasted or (self.option is None and is_harmless)):
            return False
        self.option, self._loss = self._leading, ""
        return True

    def lose(self, cause: str = LOST_VIEW) -> bool:
        """Note that there is no answer, and return whether that is news."""
        is_news = cause != self._loss
        self._before_loss = self._before_loss if self.option is None else self.option
        self.option, self._leading, self._loss = None, None, cause
        return is_news

    def resume_from(self, option: int) -> None:
        """Take the state that it had before a restart, which then holds unless the answer has clearly changed."""
        self._before_loss = option

    def probability(self, answer: Answer) -> float:
        """Return the probability of yes for a statement, and otherwise of the present option."""
        return answer.distribution[0 if self.is_statement else self.option or 0]

    def _first(self, answer: Answer) -> int:
        if self._before_loss is not None:
            return self._before_loss
        return answer.likeliest if self.watched.above is None else NO

    def _clear_leader(self, answer: Answer, present: int) -> int:
        probabilities, above = answer.distribution, self.watched.above
        if above is None:
            return answer.likeliest if probabilities[answer.likeliest] - probabilities[present] >= LEAD else present
        if probabilities[YES] >= above:
            return YES
        return NO if probabilities[YES] <= max(above - LEAD, above / 2) else present
