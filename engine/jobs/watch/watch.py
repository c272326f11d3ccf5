"""`watch`: from a camera's frames to changes of state. The model is asked only about frames that have changed."""

import logging
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice

from PIL import Image

from ...media.cameras.live import Lost
from ...media.cameras.shots import Shot
from ...media.cameras.sources import Source
from ...media.change import TO_ASK, ChangeDetector
from ...media.regions import crop_of
from ...model import Model
from ...protocol import Answer, Asked, MediaItem, Message, ModelError, quote
from ...protocol.doubts import doubts_about
from .freezing import FreezeDetector
from .sensors import Change, Sensor

log = logging.getLogger("jevlens")


def watch(
    model: Model,
    source: Source,
    asked: Asked,
    name: str | None = None,
    hold_seconds: float = 0,
    frozen_seconds: float | None = None,
) -> "Watch":
    """Return a watch on a camera or a recording. A state changes once its answer has lasted for `hold_seconds`."""
    asked.check()
    return Watch(model.pinned(), source, name or source.name, asked, hold_seconds, frozen_seconds)


class Watch:
    """Unlike a `Job`, it has no end to work towards, so it gives changes in place of progress."""

    def __init__(
        self, model: Model, source: Source, name: str, asked: Asked, hold_seconds: float, frozen_seconds: float | None
    ) -> None:
        self.source = source
        self.name = name
        self.sensors = [Sensor(key, question, hold_seconds) for key, question in asked.questions.items()]
        self.looks = 0
        self.calls = 0
        self._model = model
        self._asked = asked
        self._detector = ChangeDetector()
        self._freezing = FreezeDetector(source.is_live, frozen_seconds)
        self._answers: Mapping[str, Answer] = {}
        self._said: set[str] = set()
        self._trouble = ""

    def start(self) -> list[Message]:
        """Check the source and the model, so that a slip is not taken for an outage. Returns warnings."""
        self._check_recording()
        self._model.identity()
        warnings = [*doubts_about(self._asked.questions), *self._model.doubts_about(self._asked.questions.values())]
        self._said.update([*warnings, *self._model.warnings])
        return warnings

    def _check_recording(self) -> None:
        """Raise an InputError if a recording cannot be read, or lacks the region."""
        if not self.source.is_live:
            for shot in islice(self.source.shots(), 1):
                assert isinstance(shot, Shot)
                shot.cells(quote(self.name), self._asked.view)

    def changes(self) -> Iterator[Change]:
        """Yield each change until a recording ends. On a live source, a model that fails makes the state unknown."""
        began = datetime.now().astimezone()
        name = quote(self.name)

        def change(second: float, sensor: Sensor, p: float | None = None, picture: Image.Image | None = None) -> Change:
            is_live = self.source.is_live
            time = datetime.now().astimezone() if is_live else began + timedelta(seconds=second)
            region = crop_of(MediaItem(picture, name, view=self._asked.view), picture.size).region if picture else None
            return Change(time, second, self.name, sensor, sensor.option, p, picture, is_live, region)

        for shot in self.source.shots():
            if isinstance(shot, Lost) or not self._look(shot, name):
                second = float(shot) if isinstance(shot, Lost) else shot.second
                self._answers = {}
                for sensor in filter(Sensor.lose, self.sensors):
                    yield change(second, sensor)
                continue
            for sensor in self.sensors:
                answer = self._answers[sensor.key]
                if sensor.see(answer, shot.second):
                    yield change(shot.second, sensor, sensor.probability(answer), shot.picture)

    def _look(self, shot: Shot, name: str) -> bool:
        """Ask about a frame if it has changed. Returns whether the present answers hold for it."""
        cells = shot.cells(name, self._asked.view)
        self.looks += 1
        verdict = self._detector.look(cells, shot.second)
        if self._freezing.is_frozen(cells, shot.second, is_quiet=verdict != "changed"):
            return self._fail("The picture is exactly the same as it has been for a while, so the view is frozen.")
        if verdict in TO_ASK or not self._answers:
            try:
                result = self._model.decide(self._asked.about(MediaItem(shot.picture, name)))
            except ModelError as error:
                if not self.source.is_live:
                    raise
                return self._fail(f"{error} Trying again until it works.")
            self._detector.note_asked()
            self._answers = result.answers
            self.calls += 1
            self._trouble = ""
            for warning in [one for one in result.warnings if one not in self._said]:
                log.warning("Warning: %s", warning)
                self._said.add(warning)
        return True

    def _fail(self, trouble: str) -> bool:
        if trouble != self._trouble:
            log.warning("Warning: %s", trouble)
        self._trouble = trouble
        return False
