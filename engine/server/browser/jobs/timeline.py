"""The Timeline tab."""

from bisect import bisect_right
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from ....jobs.job import Progress
from ....jobs.timeline.log import TimelineLog
from ....jobs.timeline.moments import Timeline
from ....jobs.timeline.run import timeline
from ....media.pictures import Picture
from ....model import Model
from ....protocol import Asked, InputError, Message
from ....protocol.compose import read_questions
from ....protocol.times import seconds_in
from ....render.html import data_uri, render
from .base import Drawn, FileContent, PageJob, RowQuery, StoredJob

FILE, FRAME_SIDE = "timeline.csv", 900


class TimelineJob(PageJob):
    def __init__(self, stored: StoredJob, files: Sequence[Picture], is_users_own: bool) -> None:
        """`is_users_own` says that the page is the user's own door, which shares their cache."""
        if not files:
            raise InputError("There is no video. Choose one first.")
        spec = stored.spec
        asked = Asked(spec.task, read_questions(spec.questions), stored.debias, spec.view)
        start = seconds_in(spec.start, Message("From")) if spec.start.strip() else 0
        end = seconds_in(spec.end, Message("Until")) if spec.end.strip() else None
        self._plan = Timeline.of(Path(files[0].path), asked, spec.every_seconds, start, end)
        self._log = TimelineLog(stored.store.work, stored.id, self._plan.seconds)
        self._is_users_own = is_users_own
        for seen in list(self._log.read().values())[:1]:  # a later release may read the same lines otherwise
            questions = {name: answer.question for name, answer in seen.result.answers.items()}
            self._plan = replace(self._plan, asked=replace(asked, questions=questions))

    def prepare(self, model: Model) -> int:
        return len(self._plan.seconds)

    def steps(self, model: Model) -> Generator[Progress]:
        return timeline(model, self._plan, self._log, uses_cache=self._is_users_own).steps()

    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        view = self._plan.view(self._log)
        return Drawn(render("timeline.charts", language, view), "", [FILE]) if view.moments else Drawn("")

    def file(self, name: str, language: str, query: RowQuery) -> FileContent | None:
        return self._plan.view(self._log).csv(self._plan.asked.questions).encode() if name == FILE else None

    def frame(self, second: float, step: int, language: str) -> str:
        """Return the moment that is in force at `second`, or the one that is `step` moments from it."""
        moments = self._plan.view(self._log).moments
        if not moments:
            return ""
        index = bisect_right(moments, second + 1e-9, key=lambda moment: moment.second) - 1 + step
        moment = moments[max(0, min(index, len(moments) - 1))]
        (picture,) = self._plan.movie.frames_at([moment.second], FRAME_SIDE**2)
        return render("timeline.frame", language, moment, data_uri(picture, FRAME_SIDE))
