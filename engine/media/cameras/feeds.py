"""What every live source has in common: a feed gives frames until it fails with `FeedError`, or just ends."""

import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ...protocol import InputError, MediaItem, Message, limits, message_of
from ..images import read_picture
from .shots import Shot

TIMEOUT_SECONDS = 10
THE_PICTURE = Message("its picture")

Feed = Callable[[threading.Event], Iterator[Shot | None]]  # until the event. None says that the last frame stands


class FeedError(Exception):
    """Its message is the cause alone. A library's own has the whole address, with the password."""


class LoginRefused(FeedError):
    """Cameras lock an address out after a few of these."""


def shot_of(source: Path | bytes) -> Shot:
    """Decode a picture at its full size, so that a region is in the camera's own pixels."""
    try:
        return Shot(read_picture(MediaItem(source, THE_PICTURE), limits.PIXELS).frames[0], time.monotonic())
    except InputError as error:
        raise FeedError(message_of(error)) from None
