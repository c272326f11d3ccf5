"""A question's state over time. It changes only when the answer has clearly changed, and has stayed so."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import Image

from ...protocol import Answer, Question, Region, as_entry
from ...protocol.options import option_names
from ...render import words

UNKNOWN = "unknown"
LEAD = 0.3  # that another option needs over the present one: a statement turns at 0.65 and at 0.35
NO = 1  # a statement's second option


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

    @property
    def when(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M:%S}" if self.is_live else f"{words.seconds(self.second)} of the recording"

    @property
    def state(self) -> str:
        return UNKNOWN if self.option is None else str(option_names(self.sensor.question)[self.option])

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.time.isoformat(timespec="seconds"),
            "second": round(self.second, 3),
            "name": self.name,
            "question": self.sensor.title,
            "state": self.state,
            "p": self.p,
        }


class Sensor:
    def __init__(self, key: str, question: Question, hold_seconds: float) -> None:
        self.key, self.question, self._hold = key, question, hold_seconds
        self.title, self.is_statement = as_entry(question.instructions) or key, question.type == "noul"
        self.option: int | None = None
        self._is_lost = False
        self._before_loss: int | None = None
        self._leading: int | None = None
        self._since = 0.0

    def see(self, answer: Answer, second: float) -> bool:
        """Returns whether the state has changed."""
        probabilities, likeliest = answer.distribution, answer.likeliest
        if self._leading is None:
            self._leading, self._since = likeliest if self._before_loss is None else self._before_loss, second
        if probabilities[likeliest] - probabilities[self._leading] >= LEAD:
            self._leading, self._since = likeliest, second
        # With no state there is nothing to flap from, so only an alarm needs to last.
        is_harmless = self._leading == self._before_loss or (self.is_statement and self._leading == NO)
        has_lasted = second - self._since >= self._hold - 1e-6
        if self._leading == self.option or not (has_lasted or (self.option is None and is_harmless)):
            return False
        self.option, self._is_lost = self._leading, False
        return True

    def lose(self) -> bool:
        """Note that the view is lost, and return whether that is news."""
        is_news = not self._is_lost
        self._before_loss = self._before_loss if self.option is None else self.option
        self.option, self._leading, self._is_lost = None, None, True
        return is_news

    def probability(self, answer: Answer) -> float:
        """Return the probability of yes for a statement, and otherwise of the present option."""
        return answer.distribution[0 if self.is_statement else self.option or 0]
