"""What is watched: a source, and the questions about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...media.cameras.sources import Source
from ...protocol import WHOLE, Asked, InputError, Question, View


@dataclass(frozen=True)
class Watched:
    """A question, with when its state changes and who is told."""

    key: str  # its name, such as q1
    question: Question
    hold_seconds: float = 0  # for which an answer must last
    view: View = WHOLE
    above: float | None = None  # the P(yes) at which a statement turns to yes
    notify: Sequence[str] = ()  # Apprise's addresses

    def __post_init__(self) -> None:
        if self.above is not None and self.question.type != "noul":
            raise InputError("Only a statement takes above, and this question has options.")
        if self.above is not None and not 0 < self.above < 1:
            raise InputError("above is a probability between 0 and 1, such as 0.9, not {found:g}.", self.above)


@dataclass(frozen=True)
class Camera:
    source: Source
    questions: Sequence[Watched]
    given_name: str | None = None
    task: str = ""
    debias: int = 1
    frozen_seconds: float | None = None  # for which the very same picture may stand

    @classmethod
    def asking(cls, source: Source, asked: Asked, hold_seconds: float = 0, notify: Sequence[str] = ()) -> "Camera":
        """Return a camera whose questions all have the same settings."""
        asked.check()
        questions = [Watched(*named, hold_seconds, asked.view, None, notify) for named in asked.questions.items()]
        return cls(source, questions, task=asked.task, debias=asked.debias)

    @property
    def name(self) -> str:
        return self.given_name or self.source.name
