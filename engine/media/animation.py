"""An animated GIF, PNG, WebP or AVIF, where a video is wanted."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from PIL import Image, ImageSequence

from ..protocol import MediaItem, Message, unreadable
from .containers import video_container
from .decoders import decodes, each_decoded
from .images import read_picture
from .motion_jpeg import is_motion_jpeg
from .movie import Movie, Still
from .opening import opened
from .signs import PICTURE_BRANDS, PICTURE_SIGNS
from .sources import head_of_source, open_source

SHORTEST_MILLISECONDS, INSTEAD_MILLISECONDS = 10, 100  # as browsers play it


@dataclass(frozen=True)
class Animation:
    source: Path | bytes
    name: str
    size: tuple[int, int]
    ends: Sequence[float]  # of its frames, in seconds
    notes: tuple[Message, ...] = ()

    @classmethod
    @decodes
    def scan(cls, source: Path | bytes, name: str) -> "Animation":
        with open_source(source, name) as file:
            if is_motion_jpeg(file):
                cause = Message("it is bare Motion JPEG, whose frames have no times; save it as AVI or MP4")
                raise unreadable(name, cause)
        with opened(MediaItem(source, name)) as image:
            if image.format in ("TIFF", "MPO") or not getattr(image, "is_animated", False):
                raise unreadable(
                    name, Message("it is {found}, not {wanted}", Message("a still picture"), Message("a video"))
                )
            lengths = []
            for frame in ImageSequence.Iterator(image):
                frame.load()  # a WebP's duration comes only with its pixels
                length = frame.info.get("duration", 0)
                lengths.append(length if length > SHORTEST_MILLISECONDS else INSTEAD_MILLISECONDS)
            return cls(source, name, image.size, [end / 1000 for end in accumulate(lengths)])

    @property
    def seconds(self) -> float:
        return self.ends[-1]

    def frames_at(self, instants: Sequence[float], pixels: int) -> Iterator[Image.Image]:
        return each_decoded(self._frames_at(instants, pixels))

    def _frames_at(self, instants: Sequence[float], pixels: int) -> Iterator[Image.Image]:
        with opened(MediaItem(self.source, self.name)) as image:
            for instant in instants:
                image.seek(min(bisect_right(self.ends, instant + 1e-9), len(self.ends) - 1))
                yield read_picture(MediaItem(image.copy(), self.name), pixels).frames[0]

    def stills_at(self, instants: Sequence[float], pixels: int, one_size: bool = False) -> Iterator[Still]:
        """As a movie's. An animation's frames always have one size."""
        return map(Still, self.frames_at(instants, pixels))


def is_animation(source: Path | bytes, name: str) -> bool:
    """Or any other picture."""
    head = head_of_source(source, name)
    is_boxed_picture = head[4:8] == b"ftyp" and head[8:11] in PICTURE_BRANDS
    is_picture = head.startswith(PICTURE_SIGNS) or head[8:12] == b"WEBP" or is_boxed_picture
    return is_picture and not video_container(head)


def open_video(source: Path | bytes, name: str) -> Movie | Animation:
    return Animation.scan(source, name) if is_animation(source, name) else Movie.scan(source, name)
