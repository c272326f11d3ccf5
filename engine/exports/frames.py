"""The frame of each change, as a file. The oldest of ours make room for new ones."""

import io
import logging
import re
import threading
from itertools import count
from pathlib import Path

from ..jobs.watch.sensors import Change
from ..media.pictures import read_facts
from ..protocol import InputError
from ..protocol.files import writing_to
from ..store import cameras, labels
from .camera_record import CameraRecord

log = logging.getLogger("jevlens")


class KeptFrames:
    def __init__(self, folder: Path, most_bytes: float, record: CameraRecord) -> None:
        self._folder = folder
        self._most_bytes = most_bytes
        self._record = record
        self._lock = threading.Lock()

    def keep(self, change: Change) -> str | None:
        """Returns its path. No file is overwritten, and a full disk does not stop the watching."""
        if change.picture is None:
            return None
        words = re.findall(r"\w+", f"{change.name[:20]} {change.sensor.title[:30]} {change.state[:15]}")
        stem = "-".join([f"{change.time:%Y%m%d-%H%M%S}", *words])
        paths = (self._folder / (f"{stem}-{number}.jpg" if number > 1 else f"{stem}.jpg") for number in count(1))
        jpeg = io.BytesIO()
        change.picture.save(jpeg, "JPEG", quality=90, comment=change.stamp)
        try:
            with self._lock, writing_to(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                self._make_room(jpeg.tell())
                path = next(path for path in paths if not path.exists())
                with path.open("xb") as file:
                    file.write(jpeg.getvalue())
                self._record.note_picture(change, jpeg.getvalue(), self._folder.resolve() / path.name)
        except InputError as error:
            log.warning("Warning: %s", error)
            return None
        return str(path)

    def _make_room(self, size: int) -> None:
        """Remove only files that we wrote and that nobody has changed or labelled."""
        work = self._record.work
        with self._record.going_on():
            for frame in cameras.frames_beyond(work, self._folder.resolve(), self._most_bytes - size):
                assert frame.path
                if read_facts(str(frame.path)).digest == frame.digest and not labels.was_ever_labelled(
                    work, frame.digest
                ):
                    frame.path.unlink()
                cameras.forget_file(work, frame.path)
