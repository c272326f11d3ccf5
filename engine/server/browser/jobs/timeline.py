"""The same questions about a video's frames."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from ....jobs.asking import Asked, Model
from ....jobs.timeline import Timeline, parse_time
from ....protocol import InputError
from ....protocol.compose import read_questions
from ....render.html import data_uri, render
from ....render.sheet import csv_text
from ....render.timeline import Moment, TimelineView, timeline_columns
from ..uploads import PREVIEW_SIDE, Upload
from .order import Order, number_in
from .steps import Step

FILE = "timeline.csv"


class TimelineWork:
    def __init__(self, order: Order, uploads: list[Upload], model: dict[str, Any], debias: int) -> None:
        if not uploads:
            raise InputError("There is no video. Choose one first.")
        asked = Asked(order.task, read_questions(order.questions), debias, order.view)
        start = parse_time(order.start) if order.start.strip() else 0
        end = parse_time(order.end) if order.end.strip() else None
        self._timeline = Timeline.of(uploads[0].path, asked, number_in(order.every), start, end)
        self.total = len(self._timeline.seconds)

    def steps(self, model: Model, numbers: Sequence[int]) -> Iterator[tuple[int, Step]]:
        """A failure stops a timeline, so what is left to do is always its end."""
        for number, result in self._timeline.results(model, self.total - len(numbers)):
            yield number, Step(result)

    def view(self, steps: Sequence[Step], has_ended: bool, language: str) -> tuple[str, list[str]]:
        end = self._timeline.end
        reached = [*self._timeline.seconds, end][len(steps)]
        return render("timeline.charts", language, TimelineView(self._moments(steps), reached, end)), [FILE]

    def file(self, name: str, steps: Sequence[Step], language: str) -> bytes | None:
        columns = timeline_columns(self._timeline.asked.questions)
        return csv_text(columns, (moment.cells() for moment in self._moments(steps))).encode() if name == FILE else None

    def frame(self, steps: Sequence[Step], second: float, step: int, language: str) -> str:
        """The moment that is in force at `second`, or one `step` moments from it."""
        moments = self._moments(steps)
        index = bisect_right(moments, second + 1e-9, key=lambda moment: moment.second) - 1 + step
        moment = moments[max(0, min(index, len(moments) - 1))]
        (picture,) = self._timeline.movie.frames_at([moment.second], PREVIEW_SIDE**2)
        return render("timeline.frame", language, moment, data_uri(picture, PREVIEW_SIDE))

    def _moments(self, steps: Sequence[Any]) -> list[Moment]:
        return [self._timeline.moment(number, step.outcome) for number, step in enumerate(steps)]
