"""The picture that a video file shows at any instant."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..protocol import Message, limits
from .hdr import tone_mapped
from .packets import PacketIndex
from .playback import Decoded, on_screen

Size = tuple[int, int]

# The signs in a display matrix, for each of the seven ways in which it can turn or mirror a frame.
TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}
SIDEWAYS = [turn for signs, turn in TURNS.items() if signs[0] == 0]


class Still(NamedTuple):
    picture: Image.Image
    notes: tuple[Message, ...] = ()  # of what came to light only in decoding


@dataclass(frozen=True)
class Movie:
    source: Path | bytes
    name: str
    size: Size  # of its first frame, upright and in square pixels
    index: PacketIndex

    @classmethod
    def scan(cls, source: Path | bytes, name: str) -> "Movie":
        """Reads through the file, and decodes only its first frame."""
        index = PacketIndex.scan(source, name)
        (first,) = on_screen(source, name, index, [0])
        size = _upright_size(first.decoded)
        limits.check_pixels(size, name)
        return cls(source, name, size, index)

    @property
    def seconds(self) -> float:
        return float(self.index.clock.end * self.index.tick)

    @property
    def notes(self) -> list[Message]:
        notes = [] if self.index.first_damage is None else [self._damage_note(self.index.first_damage)]
        return [*notes, self._cut_note()] if self.index.is_cut_short else notes

    def frames_at(self, instants: Sequence[float], pixels: int) -> Iterator[Image.Image]:
        return (still.picture for still in self.stills_at(instants, pixels))

    def stills_at(self, instants: Sequence[float], pixels: int, one_size: bool = False) -> Iterator[Still]:
        """An upright frame of at most `pixels` for each instant, in seconds from the start and in rising order.

        With `one_size`, a frame of another size than the first is fitted into the first's, between black bars."""
        ticks = [math.floor(instant / self.index.tick + 1e-6) for instant in instants]
        for decoded, damage in on_screen(self.source, self.name, self.index, ticks):
            own = _upright_size(decoded)
            whole = self.size if one_size else own
            canvas = _scaled(whole, min(1, math.sqrt(pixels / math.prod(whole))))
            size = canvas if own == whole else _scaled(own, min(canvas[0] / own[0], canvas[1] / own[1]))
            is_news = damage is not None and self.index.first_damage is None
            notes = (self._damage_note(damage or 0),) if is_news else ()
            yield Still(_centred(_upright(decoded, size), canvas), notes)

    def _damage_note(self, time: int) -> Message:
        return Message(
            "Frames of {name} are damaged or missing, the first at about {second:.1f} s. "
            "The model saw nearby frames in their place, or what was left of them.",
            self.name,
            float(time * self.index.tick),
        )

    def _cut_note(self) -> Message:
        whole = self.index.declared_seconds
        if whole is None or whole < self.seconds + 0.1:
            return Message("{name} was cut short, and ends after {there:.1f} s.", self.name, self.seconds)
        return Message(
            "Only {there:.1f} s of the {whole:.1f} s of {name} are in the file.", self.seconds, whole, self.name
        )


def _turn(decoded: Decoded) -> Image.Transpose | None:
    matrix = decoded.frame.side_data.get("DISPLAYMATRIX")
    signs = np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]).tolist() if matrix else ()
    return TURNS.get(tuple(signs))  # type: ignore[arg-type]


def _upright_size(decoded: Decoded) -> Size:
    width, height = max(1, round(decoded.frame.width * decoded.pixel_aspect)), decoded.frame.height
    return (height, width) if _turn(decoded) in SIDEWAYS else (width, height)


def _upright(decoded: Decoded, size: Size) -> Image.Image:
    turn = _turn(decoded)
    width, height = size[::-1] if turn in SIDEWAYS else size
    scaling = {"width": width, "height": height, "interpolation": "AREA"}
    if decoded.coding:
        picture = tone_mapped(decoded.frame.to_ndarray(format="rgb48le", **scaling), decoded.coding)
    else:
        picture = decoded.frame.to_image(**scaling)
    return picture if turn is None else picture.transpose(turn)


def _scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _centred(picture: Image.Image, size: Size) -> Image.Image:
    if picture.size == size:
        return picture
    canvas = Image.new("RGB", size)
    canvas.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    return canvas
