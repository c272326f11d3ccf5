"""What the SOURCE of `watch` names. Only the command line and Python may call this, since it opens any address."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...protocol import InputError, Message, quote
from .addresses import Address
from .feeds import Feed
from .folder_feed import folder_feed
from .live import Lost, live_shots
from .recordings import recorded_shots
from .shots import Shot
from .trust import Trust
from .video_feeds import device_feed, stream_feed
from .web_feed import WebFeed

SCHEMES = ("rtsp", "rtsps", "http", "https")
DEVICE = re.compile(r"\d{1,2}|/dev/(video\d+|v4l/.+)|video=.+")


@dataclass(frozen=True)
class Source:
    name: str  # short, and with no secret in it
    identity: str = field(repr=False)
    is_live: bool
    shots: Callable[[], Generator[Shot | Lost]] = field(repr=False)
    address: Address | None = field(default=None, repr=False)

    @classmethod
    def of(cls, text: str, every: float, own_folder: Path | None = None, fingerprint: str | None = None) -> "Source":
        if every < 0.01:
            raise InputError("The time between looks must be 0.01 seconds or more, not {every:g}.", every)
        feed: Feed
        if "://" in text:
            address = Address.parse(text, Message("The source"), SCHEMES)
            is_http = address.scheme.startswith("http")
            trust = Trust(fingerprint)
            feed = WebFeed(address, every, trust) if is_http else partial(stream_feed, address, trust)
            return cls(address.host, address.identity, True, partial(live_shots, feed, address.shown, every), address)
        path = Path(text)
        if path.is_file():
            return cls(path.stem, str(path.resolve()), False, partial(recorded_shots, path, quote(path.name), every))
        if text and path.is_dir():
            feed = partial(folder_feed, path.resolve(), own_folder and own_folder.resolve(), every)
            return cls(path.resolve().name, str(path.resolve()), True, partial(live_shots, feed, quote(text), every))
        if DEVICE.fullmatch(text):
            return cls("camera", text, True, partial(live_shots, partial(device_feed, text), f"camera {text}", every))
        is_like_an_address = re.search(r"[@=?]|^\w+:[^\\]", text)
        raise InputError(
            "{source} is no file or folder. A camera's address starts with rtsp:// or http://, "
            "and a local camera is a number such as 0.",
            Message("The source") if is_like_an_address else quote(text, 200),
        )
