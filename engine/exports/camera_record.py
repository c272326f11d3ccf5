"""A watch's record in the user's data folder. If that cannot be written, the watching goes on without it."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..jobs.watch.camera import Camera
from ..jobs.watch.sensors import Change, Sensor
from ..media.signatures import signature_of
from ..media.sources import media_item
from ..protocol import InputError
from ..store import cameras, machine
from ..store.cameras import Frame
from ..store.database import Database, key_of
from ..store.store import Store, open_users_work

log = logging.getLogger("jevlens")


class CameraRecord:
    def __init__(self, work: Database | None = None) -> None:
        self._has_warned = False
        self.work = work or Database()
        if work is None:
            with self.going_on():
                self.work = open_users_work(machine.data_folder())
        with self.going_on():
            cameras.make_tables(self.work)
        self.labels = Store(self.work)

    def read(self, *key: Any) -> Any:
        with self.going_on():
            return cameras.read_fact(self.work, key_of(*key))
        return None

    def keep(self, value: Any, *key: Any) -> None:
        with self.going_on():
            cameras.keep_fact(self.work, key_of(*key), value)

    def note_picture(self, change: Change, jpeg: bytes, path: Path | None = None) -> None:
        """Remember what a picture was asked, so that labelling it needs nothing more. With no `path`, it was sent."""
        watched = change.sensor.watched
        with self.going_on():
            asked = self.work.keep_key(change.task, str(watched.view.region or ""), watched.question.to_dict())
            signature = None if path else signature_of(media_item(jpeg))
            digest = hashlib.sha256(jpeg).hexdigest()[:32]
            cameras.keep_frame(self.work, Frame(digest, asked, signature, path, len(jpeg)))

    @contextmanager
    def going_on(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._has_warned:
                log.warning("Warning: %s So a restart may alert again, and old pictures may stay.", error)
            self._has_warned = True


def sensor_key(camera: Camera, sensor: Sensor) -> int:
    """Return a key of the camera, the question and all that shapes its state. A new password does not change it."""
    source, watched = camera.source, sensor.watched
    place = source.address.channel if source.address else source.identity
    shaping = camera.task, str(watched.view.region), watched.hold_seconds, watched.above
    return key_of(camera.name, place, watched.question.to_dict(), shaping)
