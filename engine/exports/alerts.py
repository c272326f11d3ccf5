"""Alerts through Apprise. Each camera has a thread for each receiver, so one that is down holds nothing up."""

import hashlib
import logging
import re
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..jobs.watch.camera import Camera
from ..jobs.watch.sensors import Change, Sensor
from ..protocol import InputError, Message
from ..store.drafts import draft_folder
from .camera_record import CameraRecord, sensor_key
from .extras import library
from .outbox import Alert, Outbox

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 60.0  # seconds before trying a receiver again
REPLY_SECONDS = 120.0  # Apprise waits 4, after which an alert that a slow receiver has taken would be sent again
THE_ADDRESS = Message("The address")

log = logging.getLogger("jevlens")


class Receiver:
    """One of Apprise's addresses. Only its `name` may be shown."""

    def __init__(self, address: str, name: str = THE_ADDRESS) -> None:
        self.name = name
        self.identity = hashlib.sha256(address.encode(errors="replace")).hexdigest()
        self._apprise = library("apprise", "apprise>=2.5", "--notify")
        logging.getLogger("apprise").propagate = False  # its lines may hold the address
        if _is_ambiguous(address):
            raise InputError(
                "{name} could name two hosts. Apart from the @ before the host, "
                "write each @ as %40, and in a password write / as %2F, ? as %3F and # as %23.",
                name,
            )
        # With a time limit of its own, Apprise sends from a pool of threads that Python waits for at exit.
        self._service = self._apprise.Apprise(asset=self._apprise.AppriseAsset(service_timeout=0))
        if not self._service.add(address):
            raise InputError(
                "{name} is not one that Apprise knows, such as ntfy://host/topic. "
                "It is not shown, in case it holds a password.",
                name,
            )
        for service in self._service if "rto=" not in address else ():
            service.socket_read_timeout = REPLY_SECONDS

    def send(self, alert: Alert) -> str | None:
        """Returns why it failed, if it did."""
        options: dict[str, Any] = {"title": alert.change.name, "body_format": self._apprise.NotifyFormat.TEXT}
        with ExitStack() as stack:
            if alert.jpeg:
                with suppress(OSError):  # on a full disk, the words alone go out
                    options["attach"] = _attachment(alert.jpeg, stack.enter_context(draft_folder()))
            said = stack.enter_context(self._apprise.LogCapture(level=logging.WARNING, fmt="%(message)s"))
            if self._service.notify(alert.text(), **options):
                return None
            status = re.search(r"error=(\d{3})\b", said.getvalue())
        return f"answered {status[1]}" if status else "cannot be reached, or refused the alert"


class Alerts:
    """Sends some sensors' alerts to one receiver. For a live camera, the record keeps what that has been told."""

    def __init__(self, receiver: Receiver, camera: Camera, sensors: Sequence[Sensor], record: CameraRecord) -> None:
        self._receiver = receiver
        self._camera = camera
        self._record = record
        self._outbox = Outbox(sensors)
        self._wake = threading.Condition()
        self._is_down = False
        self._is_closing = False
        self._pause, self._next_try = FIRST_PAUSE, 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)
        for sensor in sensors if camera.source.is_live else ():
            if saved := record.read(*self._key(sensor)):
                self._outbox.restore(sensor, saved)

    def start(self) -> None:
        self._thread.start()

    def tell(self, change: Change) -> None:
        if change.sensor in self._outbox:
            with self._wake:
                self._outbox.tell(change, time.monotonic())
                self._save(change.sensor)
                self._wake.notify()

    def finish(self) -> None:
        """Start the last try to send what waits."""
        with self._wake:
            self._is_closing = True
            self._wake.notify()

    def close(self, seconds: float | None) -> str | None:
        """Wait so long for that. Returns a sentence on what never went out."""
        self._thread.join(seconds)
        if not self._outbox.is_owing:
            return None
        later = " The next start sends them." if self._camera.source.is_live else ""
        return f"The last alerts could not be sent to {self._receiver.name}.{later}"

    def send_next(self) -> bool:
        """Send one alert, if one is due. Returns whether it went out."""
        with self._wake:
            is_time = self._is_closing or time.monotonic() >= self._next_try
            alert = self._outbox.next(time.monotonic()) if is_time else None
        if alert is None:
            return False
        if alert.jpeg and not self._is_down:
            self._record.note_picture(alert.change, alert.jpeg)
        cause = self._receiver.send(alert)
        with self._wake:
            if cause:
                self._outbox.failed()
                self._pause, self._next_try = min(2 * self._pause, LONGEST_PAUSE), time.monotonic() + self._pause
            else:
                self._outbox.sent(alert)
                self._pause, self._next_try = FIRST_PAUSE, 0.0
            self._save(alert.change.sensor)
        if self._is_down and not cause:
            log.info("%s works again.", self._receiver.name)
            if alert.jpeg:
                self._record.note_picture(alert.change, alert.jpeg)
        elif cause and not self._is_down:
            log.warning("Warning: %s %s. Trying again until it works.", self._receiver.name, cause)
        self._is_down = bool(cause)
        return not cause

    def _run(self) -> None:
        while True:
            is_last = self._is_closing
            if self.send_next():
                continue
            if is_last:
                return
            with self._wake:
                if not self._is_closing:
                    self._wake.wait(min(1, self._pause))

    def _save(self, sensor: Sensor) -> None:
        if self._camera.source.is_live:
            self._record.keep(self._outbox.saved(sensor), *self._key(sensor))

    def _key(self, sensor: Sensor) -> tuple[Any, ...]:
        return "told", self._receiver.identity, sensor_key(self._camera, sensor)


def _attachment(jpeg: bytes, folder: Path) -> Any:
    """Return the picture as a real file, since several services open an attachment by its path."""
    from apprise.attachment.file import AttachFile

    (folder / "picture.jpg").write_bytes(jpeg)
    return AttachFile(str(folder / "picture.jpg"), mimetype="image/jpeg")


def _is_ambiguous(address: str) -> bool:
    """Whether an address could be misread.

    Apprise would take part of a password with one of those signs in it for the host, and send the picture there.
    """
    login, at, rest = re.sub(r"\?\w+=.*", "", address.partition("://")[2]).partition("@")
    return bool(at and ":" in login and ("@" in rest or re.search("[/?#]", login)))
