"""A timeline behind the page."""

from bisect import bisect_right
from collections.abc import Generator, Sequence
from dataclasses import replace

from ..protocol import InputError
from ..protocol.compose import read_questions
from ..render.html import data_uri, render
from ..store.database import Database
from .asking import Asked, Model
from .spec import JobSpec, NamedFile, number_in
from .timeline import Timeline, parse_time
from .timeline_answers import TimelineAnswers

FILE, FRAME_SIDE = "timeline.csv", 900


class TimelineJob:
    def __init__(self, spec: JobSpec, files: Sequence[NamedFile], debias: int, store: Database, job: str) -> None:
        if not files:
            raise InputError("There is no video. Choose one first.")
        asked = Asked(spec.task, read_questions(spec.questions), debias, spec.view)
        start = parse_time(spec.start) if spec.start.strip() else 0
        end = parse_time(spec.end) if spec.end.strip() else None
        self._timeline = Timeline.of(files[0].path, asked, number_in(spec.every), start, end)
        self._answers = TimelineAnswers(store, job, self._timeline.seconds)
        for seen in list(self._answers.read().values())[:1]:  # a later release may read the same lines otherwise
            questions = {name: answer.question for name, answer in seen.result.answers.items()}
            self._timeline = replace(self._timeline, asked=replace(asked, questions=questions))
        self.total = len(self._timeline.seconds)

    def steps(self, model: Model) -> Generator[tuple[int, int]]:
        """How many moments are done, and how many there are."""
        yield sum(moment.is_row for moment in self._timeline.view(self._answers).moments), self.total
        for done in self._timeline.steps(model, self._answers):
            yield done, self.total
        yield self.total, self.total

    def view(self, has_ended: bool, language: str) -> tuple[str, list[str]]:
        """Its HTML, and the names of its files."""
        view = self._timeline.view(self._answers)
        return (render("timeline.charts", language, view), [FILE]) if view.moments else ("", [])

    def file(self, name: str, language: str) -> bytes | None:
        return self._timeline.view(self._answers).csv(self._timeline.asked.questions).encode() if name == FILE else None

    def frame(self, second: float, step: int, language: str) -> str:
        """The moment that is in force at `second`, or one `step` moments from it."""
        moments = self._timeline.view(self._answers).moments
        if not moments:
            return ""
        index = bisect_right(moments, second + 1e-9, key=lambda moment: moment.second) - 1 + step
        moment = moments[max(0, min(index, len(moments) - 1))]
        (picture,) = self._timeline.movie.frames_at([moment.second], FRAME_SIDE**2)
        return render("timeline.frame", language, moment, data_uri(picture, FRAME_SIDE))
