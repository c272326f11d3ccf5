"""A timeline behind the page."""

from bisect import bisect_right
from collections.abc import Generator, Sequence
from typing import Any

from ..protocol import InputError
from ..protocol.compose import read_questions
from ..render.html import data_uri, render
from ..render.sheet import csv_text
from ..render.timeline import Moment, TimelineView, timeline_columns
from .asking import Asked, Model
from .outcomes import Outcomes
from .spec import JobSpec, NamedFile, number_in
from .timeline import Timeline, parse_time

FILE, FRAME_SIDE = "timeline.csv", 900


class TimelineJob:
    def __init__(self, spec: JobSpec, files: Sequence[NamedFile], debias: int, outcomes: Outcomes) -> None:
        if not files:
            raise InputError("There is no video. Choose one first.")
        asked, self._outcomes = Asked(spec.task, read_questions(spec.questions), debias, spec.view), outcomes
        start = parse_time(spec.start) if spec.start.strip() else 0
        end = parse_time(spec.end) if spec.end.strip() else None
        self._timeline = Timeline.of(files[0].path, asked, number_in(spec.every), start, end)
        self.total = len(self._timeline.seconds)

    def steps(self, model: Model) -> Generator[tuple[int, int]]:
        """How many frames are done, and how many there are. A failure stops it, so what is left is always its end."""
        done = len(self._outcomes.read())
        yield done, self.total
        for number, result in self._timeline.results(model, done):
            self._outcomes.keep(number, result)
            yield number + 1, self.total

    def view(self, has_ended: bool, language: str) -> tuple[str, list[str]]:
        """Its HTML, and the names of its files."""
        moments, end = self._moments(), self._timeline.end
        reached = [*self._timeline.seconds, end][len(moments)]
        return (
            (render("timeline.charts", language, TimelineView(moments, reached, end)), [FILE]) if moments else ("", [])
        )

    def file(self, name: str, language: str) -> bytes | None:
        columns = timeline_columns(self._timeline.asked.questions)
        return csv_text(columns, (moment.cells() for moment in self._moments())).encode() if name == FILE else None

    def frame(self, second: float, step: int, language: str) -> str:
        """The moment that is in force at `second`, or one `step` moments from it."""
        moments = self._moments()
        if not moments:
            return ""
        index = bisect_right(moments, second + 1e-9, key=lambda moment: moment.second) - 1 + step
        moment = moments[max(0, min(index, len(moments) - 1))]
        (picture,) = self._timeline.movie.frames_at([moment.second], FRAME_SIDE**2)
        return render("timeline.frame", language, moment, data_uri(picture, FRAME_SIDE))

    def _moments(self) -> list[Moment]:
        results: list[Any] = self._outcomes.read()
        return [self._timeline.moment(number, result) for number, result in enumerate(results)]
