"""A live source, read in a thread of its own. Only its newest frame is kept, so there is never a backlog."""

import logging
import threading
import time
from collections.abc import Generator
from dataclasses import replace

from ...protocol import message_of
from .feeds import Feed, FeedError, LoginRefused
from .shots import Shot

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 5.0  # seconds before connecting again
FIRST_REFUSED_PAUSE, LONGEST_REFUSED_PAUSE = 600.0, 7200.0  # cameras lock an address out after five tries
LOST_SECONDS = 10.0  # without a frame, beyond the time between two looks
FRESH_SECONDS = 1.0  # beyond that time, for which a frame is the present view
WAITING_SECONDS = 0.05
REFUSED = (
    "Warning: %s refused the login (%s). Check the user and the password. "
    "The next try is in %.0f minutes, since cameras lock out whoever keeps trying."
)

log = logging.getLogger("jevlens")


class Lost(float):
    """The second at which there was no view."""


class Refused(Lost):
    """The same, because the camera has refused the login."""


def live_shots(feed: Feed, name: str, every: float) -> Generator[Shot | Lost]:
    """`every` so many seconds, or as soon after as it is asked for. Its clock starts now, and it never ends."""
    reader, start = _Reader(feed, name), time.monotonic()
    threading.Thread(target=reader.run, daemon=True).start()
    try:
        while True:
            looked_at, (shot, heard_at) = time.monotonic(), reader.newest
            is_fresh = shot is not None and looked_at < heard_at + every + FRESH_SECONDS
            if shot and is_fresh:
                yield replace(shot, second=looked_at - start)
            elif looked_at > heard_at + every + LOST_SECONDS:
                yield (Refused if reader.is_refused else Lost)(looked_at - start)
            time.sleep(max(0, looked_at + every - time.monotonic()) if is_fresh else WAITING_SECONDS)
    finally:
        reader.stopping.set()


class _Reader:
    def __init__(self, feed: Feed, name: str) -> None:
        self._feed, self._name, self.stopping = feed, name, threading.Event()
        self.is_refused = False
        self.newest: tuple[Shot | None, float] = None, time.monotonic()  # with when the source last vouched for it

    def run(self) -> None:
        pause, refused_pause, trouble = FIRST_PAUSE, FIRST_REFUSED_PAUSE, ""
        while not self.stopping.is_set():
            try:
                for shot in self._feed(self.stopping):
                    self.newest = shot or self.newest[0], time.monotonic()
                    if trouble:
                        log.info("%s is back.", self._name)
                    pause, refused_pause, trouble = FIRST_PAUSE, FIRST_REFUSED_PAUSE, ""
                cause = "it ended"
            except LoginRefused as error:
                trouble = str(error)
                log.warning(REFUSED, self._name, trouble, refused_pause / 60)
                self.is_refused = True
                self.stopping.wait(refused_pause)
                self.is_refused = False
                refused_pause = min(2 * refused_pause, LONGEST_REFUSED_PAUSE)
                continue
            except Exception as error:  # whatever a camera sends, the watching goes on
                cause = message_of(error) if isinstance(error, FeedError) else type(error).__name__
            if cause != trouble and not self.stopping.is_set():
                log.warning("Warning: Cannot read %s: %s. Trying again until it works.", self._name, cause.rstrip("."))
            self.stopping.wait(pause)
            pause, trouble = min(2 * pause, LONGEST_PAUSE), cause
