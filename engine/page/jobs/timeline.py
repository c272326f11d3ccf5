"""The Timeline tab."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ...jobs.asking import Asked, Model
from ...jobs.timeline import Timeline
from ...protocol import InputError
from ...protocol.compose import read_questions
from ...render.html import data_uri, render
from ...render.sheet import csv_text
from ...render.timeline import Moment, TimelineView, timeline_columns
from ...server.service import Service
from .. import uploads
from ..language import label, language_of
from ..parts import QUIET, downloads_html, html, question_fields, reporting_to
from .runner import Runner

FRAME_SIDE = 900


def timeline_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row():
        with gr.Column(min_width=320):
            video = gr.File(label=label("Video"), height=170, elem_id="timeline-video")
            every = gr.Number(1, label=label("Seconds between frames"), step=0.5, elem_id="timeline-every")
        with gr.Column(min_width=320):
            task, questions = question_fields("timeline-")
            runner = Runner(page, service, "timeline")
    with gr.Row():
        with gr.Column(scale=3, min_width=320):
            chart = html(elem_id="timeline-chart", js_on_load="jevlens.watchChart(element, trigger);")
        with gr.Column(scale=2, min_width=280):
            frame = html(elem_id="timeline-frame")
    job = gr.State(None)
    runner.runs(partial(TimelineJob, service.options.debias), [video, task, questions, every], [chart, frame, job])
    chart.click(reporting_to(frame, _chosen), job, frame, trigger_mode="always_last", **QUIET)


class TimelineJob:
    def __init__(
        self, debias: int, video: str | None, task: str | None, questions: str | None, every: float | None
    ) -> None:
        if not video:
            raise InputError("There is no video. Choose one first.")
        self._path = uploads.still_there(Path(video))
        self._timeline = Timeline.of(self._path, Asked(task or "", read_questions(questions or ""), debias), every or 0)
        self.total = len(self._timeline.seconds)
        self._moments: list[Moment] = []
        self._has_frame = False

    def steps(self, model: Model) -> Iterator[None]:
        for moment in self._timeline.moments(model):
            uploads.keep([self._path])
            self._moments.append(moment)
            yield

    def view(self, ended: bool, language: str) -> tuple[Any, ...]:
        if not self._moments:
            return "", "", None
        whole = self._timeline.movie.seconds
        end = [*self._timeline.seconds, whole][len(self._moments)]
        chart = render("timeline.charts", language, TimelineView(self._moments, end, whole))
        if ended:
            columns = timeline_columns(self._timeline.asked.questions)
            chart += downloads_html({"timeline.csv": csv_text(columns, (m.cells() for m in self._moments)).encode()})
        frame = gr.skip() if self._has_frame else self.frame_html(0, 0, language)
        self._has_frame = True
        return chart, frame, self

    def frame_html(self, second: float, step: int, language: str) -> str:
        """The moment that is in force at `second`, or one `step` moments from it."""
        index = bisect_right(self._moments, second + 1e-9, key=lambda moment: moment.second) - 1 + step
        moment = self._moments[max(0, min(index, len(self._moments) - 1))]
        uploads.still_there(self._path)
        (picture,) = self._timeline.movie.frames_at([moment.second], FRAME_SIDE**2)
        return render("timeline.frame", language, moment, data_uri(picture, FRAME_SIDE))


def _chosen(visitor: gr.Request, job: TimelineJob | None, click: gr.EventData) -> Any:
    return gr.skip() if job is None else job.frame_html(float(click.second), int(click.step), language_of(visitor))
