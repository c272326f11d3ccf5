"""From a camera's frames to changes of state. The model is asked only about frames that have changed."""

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
from ...protocol import Answer, MediaItem, ModelError, quote
from ..asking import Asked, Model
from .freezing import FreezeDetector
from .sensors import Change, Sensor

log = logging.getLogger("jevlens")


class Watch:
    def __init__(
        self, source: Source, name: str, asked: Asked, hold_seconds: float = 0, frozen_seconds: float | None = None
    ) -> None:
        self.source, self.name, self._asked = source, name, asked
        self.sensors = [Sensor(key, question, hold_seconds) for key, question in asked.questions.items()]
        self.looks = self.calls = 0
        self._detector, self._freezing = ChangeDetector(), FreezeDetector(source.is_live, frozen_seconds)
        self._answers: Mapping[str, Answer] = {}
        self._said: set[str] = set()
        self._trouble = ""

    def check_recording(self) -> None:
        """Before the model loads: that it can be read, and has the region."""
        if not self.source.is_live:
            for shot in islice(self.source.shots(), 1):
                assert isinstance(shot, Shot)
                shot.cells(quote(self.name), self._asked.view)

    def changes(self, model: Model) -> Iterator[Change]:
        """Until a recording ends. On a live source, a model that fails makes the state unknown for a while."""
        began, name = datetime.now().astimezone(), quote(self.name)

        def change(second: float, sensor: Sensor, p: float | None = None, picture: Image.Image | None = None) -> Change:
            is_live = self.source.is_live
            time = datetime.now().astimezone() if is_live else began + timedelta(seconds=second)
            region = crop_of(MediaItem(picture, name, view=self._asked.view), picture.size).region if picture else None
            return Change(time, second, self.name, sensor, sensor.option, p, picture, is_live, region)

        for shot in self.source.shots():
            if isinstance(shot, Lost) or not self._look(model, shot, name):
                second = float(shot) if isinstance(shot, Lost) else shot.second
                self._answers = {}
                for sensor in filter(Sensor.lose, self.sensors):
                    yield change(second, sensor)
                continue
            for sensor in self.sensors:
                answer = self._answers[sensor.key]
                if sensor.see(answer, shot.second):
                    yield change(shot.second, sensor, sensor.probability(answer), shot.picture)

    def _look(self, model: Model, shot: Shot, name: str) -> bool:
        """Returns whether the answers hold for this frame."""
        cells, self.looks = shot.cells(name, self._asked.view), self.looks + 1
        verdict = self._detector.look(cells, shot.second)
        if self._freezing.is_frozen(cells, shot.second, is_quiet=verdict != "changed"):
            return self._fail("The picture is exactly the same as it has been for a while, so the view is frozen.")
        if verdict in TO_ASK or not self._answers:
            try:
                result = model.decide(self._asked.about(MediaItem(shot.picture, name)))
            except ModelError as error:
                if not self.source.is_live:
                    raise
                return self._fail(f"{error} Trying again until it works.")
            self._detector.note_asked()
            self._answers, self.calls, self._trouble = result.answers, self.calls + 1, ""
            for warning in [
                one for one in result.warnings if one not in {*self._said, *getattr(model, "warnings", ())}
            ]:
                log.warning("Warning: %s", warning)
                self._said.add(warning)
        return True

    def _fail(self, trouble: str) -> bool:
        if trouble != self._trouble:
            log.warning("Warning: %s", trouble)
        self._trouble = trouble
        return False
