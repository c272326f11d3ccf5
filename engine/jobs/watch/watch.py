"""`watch`: from a camera's frames to changes of state. The model is asked only about frames that have changed."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice

from ...media.cameras.live import Lost, Refused
from ...media.cameras.shots import Shot
from ...media.change import TO_ASK, ChangeDetector
from ...media.regions import crop_of
from ...media.signatures import signature_of
from ...model import ANYONE, Caller, Model
from ...protocol import Answer, Asked, InputError, MediaItem, Message, ModelError, ModelUnavailable, Region, View, quote
from ...protocol.doubts import doubts_about
from ...store.store import Store
from .camera import Camera
from .corrections import Corrections
from .freezing import FreezeDetector
from .sensors import LOST_VIEW, NO_LOGIN, NO_MODEL, Change, Sensor

MOST_WARNINGS = 100  # that are remembered, so as not to repeat them
FROZEN = "The picture is exactly the same as it has been for a while, so the view is frozen."

log = logging.getLogger("jevlens")


class NoAnswer(Exception):
    """A look gave no answers. Its arguments are the cause for a change, and the details for the log."""


def watch(model: Model, camera: Camera, labels: Callable[[], Store | None] = lambda: None) -> "Watch":
    """Return a watch on a camera or a recording. It obeys the labels in the store, also those that come later."""
    return Watch(model, camera, labels)


def now() -> datetime:
    return datetime.now().astimezone()


class Part:
    """The questions about one region, which share each request."""

    def __init__(self, camera: Camera, view: View, sensors: Sequence[Sensor]) -> None:
        self.sensors = sensors
        self.asked = Asked(camera.task, {one.watched.key: one.question for one in sensors}, camera.debias, view)
        self.detector = ChangeDetector()
        self.freezing = FreezeDetector(camera.source.is_live, camera.frozen_seconds)
        self.answers: Mapping[str, Answer] = {}  # the model's
        self.corrected: Mapping[str, Answer] = {}
        self.region: Region | None = None  # as much of the view's as the largest frame has had
        self.trouble = ""


class Watch:
    """Unlike a `Job`, it has no end to work towards, so it gives changes in place of progress."""

    def __init__(self, model: Model, camera: Camera, labels: Callable[[], Store | None]) -> None:
        self.camera = camera
        self.sensors = list(map(Sensor, camera.questions))
        self.looks = 0
        self.calls = 0
        self._model = model
        self._began = now()
        self._name = quote(camera.name)
        self._parts = [
            Part(camera, view, [sensor for sensor in self.sensors if sensor.watched.view == view])
            for view in dict.fromkeys(watched.view for watched in camera.questions)
        ]
        for part in self._parts:
            part.asked.check()
        self._corrections = Corrections(labels, camera.task, camera.questions)
        self._said: set[str] = set()

    def check_source(self) -> None:
        """Raise an InputError if a recording cannot be read, or lacks a region."""
        if not self.camera.source.is_live:
            for shot in islice(self.camera.source.shots(), 1):
                assert isinstance(shot, Shot)
                for part in self._parts:
                    shot.cells(self._name, part.asked.view)

    def start(self) -> list[Message]:
        """Check the source and the model, so that a slip is not taken for an outage. Returns warnings.

        A live camera waits for a server that is not up yet."""
        self.check_source()
        self._model.load()
        try:
            self._model.identity()
        except ModelUnavailable:
            if not self.camera.source.is_live:
                raise
        questions = {watched.key: watched.question for watched in self.camera.questions}
        warnings = [*doubts_about(questions), *self._model.doubts_about(questions.values())]
        self._said.update([*warnings, *self._model.warnings])
        return warnings

    def changes(self, caller: Caller = ANYONE) -> Iterator[Change]:
        """Yield each change, until a recording ends or the caller leaves."""
        self._began = now()
        with closing(self.camera.source.shots()) as shots:
            for shot in shots:
                if caller.has_left():
                    return
                self.looks += isinstance(shot, Shot)
                has_new_labels = self._has_new_labels()
                for part in self._parts:
                    yield from self._changes_of(part, shot, caller, has_new_labels)

    def _changes_of(self, part: Part, shot: Shot | Lost, caller: Caller, has_new_labels: bool) -> Iterator[Change]:
        try:
            if isinstance(shot, Lost):
                raise NoAnswer(NO_LOGIN if isinstance(shot, Refused) else LOST_VIEW, "")  # the source has said why
            self._look(part, shot, caller, has_new_labels)
        except NoAnswer as failure:
            cause, trouble = failure.args
            if trouble and trouble != part.trouble:
                log.warning("Warning: %s: %s", self._name, trouble)
            part.answers, part.trouble = {}, trouble
            second = float(shot) if isinstance(shot, Lost) else shot.second
            yield from (replace(self._change(one, second), cause=cause) for one in part.sensors if one.lose(cause))
            return
        for sensor in part.sensors:
            answer = part.corrected[sensor.watched.key]
            if sensor.see(answer, shot.second):
                change = self._change(sensor, shot.second)
                yield replace(
                    change,
                    p=sensor.probability(answer),
                    picture=shot.picture,
                    region=part.region,
                    is_by_label=answer is not part.answers[sensor.watched.key],
                )

    def _change(self, sensor: Sensor, second: float) -> Change:
        camera, is_live = self.camera, self.camera.source.is_live
        time = now() if is_live else self._began + timedelta(seconds=second)
        return Change(time, second, camera.name, sensor, sensor.option, None, None, is_live, task=camera.task)

    def _look(self, part: Part, shot: Shot, caller: Caller, has_new_labels: bool) -> None:
        """Bring the part's answers up to date with a frame."""
        self._check_region(part, shot)
        cells = shot.cells(self._name, part.asked.view)
        verdict = part.detector.look(cells, shot.second)
        if part.freezing.is_frozen(cells, shot.second, is_quiet=verdict != "changed"):
            raise NoAnswer(LOST_VIEW, FROZEN)
        is_asked = verdict in TO_ASK or not part.answers
        if is_asked:
            part.answers = self._ask(part, shot, caller)
            part.detector.note_asked()
            part.trouble = ""
        if is_asked or has_new_labels:
            signature = cache(partial(signature_of, MediaItem(shot.picture, self._name, view=part.asked.view)))
            options = {key: self._corrections.option_for(key, signature) for key in part.answers}
            part.corrected = {key: _as_labelled(answer, options[key]) for key, answer in part.answers.items()}

    def _check_region(self, part: Part, shot: Shot) -> None:
        """A camera may send a small frame now and then, such as one that says "no signal"."""
        if not part.asked.view.region:
            return
        try:
            region = crop_of(
                MediaItem(shot.picture, Message("the frame"), view=part.asked.view), shot.picture.size
            ).region
        except InputError as error:
            raise NoAnswer(LOST_VIEW, str(error)) from None
        if part.region and math.prod(region[2:]) < math.prod(part.region[2:]):
            raise NoAnswer(LOST_VIEW, "The frame is {}x{} pixels, too small for the region.".format(*shot.picture.size))
        part.region = region

    def _ask(self, part: Part, shot: Shot, caller: Caller) -> Mapping[str, Answer]:
        try:
            request = part.asked.about(MediaItem(shot.picture, self._name))
            result = self._model.answer(self._model.plan(request), caller)
        except (InputError, ModelError) as error:
            if not self.camera.source.is_live and (isinstance(error, ModelError) or not self.calls):
                raise
            raise NoAnswer(NO_MODEL, f"{error} Trying again until it works.") from None
        self.calls += 1
        for warning in result.warnings:
            if warning not in self._said and len(self._said) < MOST_WARNINGS:
                log.warning("Warning: %s", warning)
                self._said.add(warning)
        return result.answers

    def _has_new_labels(self) -> bool:
        try:
            return self._corrections.refresh()
        except InputError as error:  # the labels that were read before go on counting
            if str(error) not in self._said:
                log.warning("Warning: %s", error)
                self._said.add(str(error))
            return False


def _as_labelled(answer: Answer, option: int | None) -> Answer:
    if option is None:
        return answer
    return Answer.of(answer.question, [float(place == option) for place in range(len(answer.distribution))])
