"""Alerts through Apprise. Each receiver has a thread of its own, so one that is down holds nothing up."""

import io
import logging
import re
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..jobs.watch.sensors import NO, Change, Sensor
from ..protocol import InputError
from ..store.drafts import draft_folder
from .extras import library

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 60.0  # seconds before trying a receiver again
LOST_SECONDS = 300.0  # for which a view is lost before that is worth an alert
CLOSING_SECONDS = 30.0
PICTURE_SIDE = 1920

log = logging.getLogger("jevlens")


class Alert(NamedTuple):
    change: Change  # without its picture
    jpeg: bytes | None
    missed: Change | None = None  # the first that could not be sent, if this is the state that has come since

    @classmethod
    def of(cls, change: Change, missed: Change | None = None) -> "Alert":
        """Return the alert for a change. Only the region that was asked about leaves the machine."""
        jpeg = io.BytesIO()
        if change.picture:
            picture = change.picture.crop(change.region and change.region.corners)
            picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            picture.save(jpeg, "JPEG", quality=88)
        return cls(replace(change, picture=None), jpeg.getvalue() or None, missed)

    def text(self) -> str:
        change = self.change
        sure = "The view is lost or frozen" if change.p is None else f"The model gives it {change.p:.0%}"
        text = f"{change.sensor.title}: {change.state}, at {change.when}. {sure}."
        if self.missed:
            text += f" At {self.missed.when} it was {self.missed.state}, which could not be sent then."
        return text


class Alerts:
    """One goes out when a statement comes to hold, when another question's answer changes, and for a long loss."""

    def __init__(self, address: str, number: int) -> None:
        self._apprise = library("apprise", "apprise>=1.9", "--notify")
        logging.getLogger("apprise").propagate = False  # its lines may hold the address
        if _is_ambiguous(address):
            raise InputError(
                "--notify address {number} could name two hosts. Apart from the @ before the host, "
                "write each @ as %40, and in a password write / as %2F, ? as %3F and # as %23.",
                number,
            )
        self._receiver, self._name = self._apprise.Apprise(), f"--notify address {number}"
        if not self._receiver.add(address):
            raise InputError(
                "--notify address {number} is not one that Apprise knows, such as ntfy://host/topic. "
                "It is not shown, in case it holds a password.",
                number,
            )
        self._cause = ""  # of the last failure
        self._waiting: list[Alert] = []
        self._known: dict[Sensor, int | None] = {}  # what the receiver takes each state to be
        self._latest: dict[Sensor, Change] = {}
        self._losses: dict[Sensor, tuple[float, Change]] = {}  # with when each is due
        self._wake, self._is_down, self._is_closing = threading.Condition(), False, False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def tell(self, change: Change) -> None:
        sensor = change.sensor
        with self._wake:
            self._losses.pop(sensor, None)
            self._latest[sensor] = change
            if change.option is None:
                self._losses[sensor] = time.monotonic() + LOST_SECONDS, change
            else:
                if self._is_news(change):
                    self._waiting.append(Alert.of(change))
                self._known[sensor] = change.option
            if self._is_down:
                self._keep_only_the_present()
            self._wake.notify()

    def close(self) -> None:
        """Try once more to send what is waiting, and stop."""
        with self._wake:
            self._is_closing = True
            self._wake.notify()
        count = len(self._waiting) + 1
        while self._thread.is_alive() and len(self._waiting) < count:
            count = len(self._waiting)
            self._thread.join(CLOSING_SECONDS)
        if self._waiting:
            log.warning("Warning: The last alerts could not be sent to %s. The lines above have them all.", self._name)

    def _is_news(self, change: Change) -> bool:
        sensor = change.sensor
        if sensor not in self._known:
            return sensor.is_statement and change.option != NO
        is_back = self._known[sensor] is None
        return change.option != self._known[sensor] and (is_back or not sensor.is_statement or change.option != NO)

    def _run(self) -> None:
        pause, next_try = FIRST_PAUSE, 0.0
        while True:
            with self._wake:
                while not (self._is_closing or (self._waiting and time.monotonic() >= next_try)):
                    self._wake.wait(min(1, pause))
                    self._note_long_losses()
                if not self._waiting:
                    return
                alert, is_last_try = self._waiting[0], self._is_closing
            is_sent = self._send(alert)
            with self._wake:
                if is_sent:
                    self._waiting = [other for other in self._waiting if other is not alert]
                    pause, next_try = FIRST_PAUSE, 0.0
                else:
                    self._keep_only_the_present()
                    pause, next_try = min(2 * pause, LONGEST_PAUSE), time.monotonic() + pause
                if is_sent and self._is_down:
                    log.info("%s works again.", self._name)
                elif not (is_sent or self._is_down):
                    log.warning("Warning: %s %s. Trying again until it works.", self._name, self._cause)
                self._is_down = not is_sent
            if is_last_try and not is_sent:
                return

    def _keep_only_the_present(self) -> None:
        """Keep only the present state of each sensor that the receiver is owed an alert of."""
        first = {alert.change.sensor: alert for alert in reversed(self._waiting)}
        self._waiting = []
        for sensor, alert in first.items():
            latest = self._latest[sensor]
            is_present = (latest.second, latest.option) == (alert.change.second, alert.change.option)
            self._waiting.append(alert if is_present else Alert.of(latest, alert.missed or alert.change))
            self._known[sensor] = latest.option

    def _note_long_losses(self) -> None:
        for sensor, (due, change) in list(self._losses.items()):
            if time.monotonic() >= due and self._known.get(sensor, NO) is not None:
                self._waiting.append(Alert.of(change))
                self._known[sensor] = None

    def _send(self, alert: Alert) -> bool:
        options: dict[str, Any] = {"title": alert.change.name, "body_format": self._apprise.NotifyFormat.TEXT}
        with ExitStack() as stack:
            if alert.jpeg:
                with suppress(OSError):  # on a full disk, the words alone go out
                    options["attach"] = self._attachment(alert.jpeg, stack.enter_context(draft_folder()))
            said = stack.enter_context(self._apprise.LogCapture(level=logging.WARNING, fmt="%(message)s"))
            is_sent = bool(self._receiver.notify(alert.text(), **options))
            status = re.search(r"error=(\d{3})\b", said.getvalue())
        self._cause = f"answered {status[1]}" if status else "cannot be reached, or refused the alert"
        return is_sent

    def _attachment(self, jpeg: bytes, folder: Path) -> Any:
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
