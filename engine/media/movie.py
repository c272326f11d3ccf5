"""The picture that a video file shows at any instant."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from ..protocol import InputError, Message, limits
from .containers import video_container
from .decoders import each_decoded
from .hdr import tone_mapped
from .packets import PacketIndex
from .parts import Part, parts_of
from .playback import Decoded, on_screen
from .sources import head_of, open_source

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
    indexes: tuple[PacketIndex, ...]  # of its parts, which play one after another. Most files have one
    first_unread: float | None  # the second at which a part was left out

    @classmethod
    def scan(cls, source: Path | bytes, name: str) -> "Movie":
        """Reads through the file, and decodes only the first frame of each part."""
        with open_source(source, name) as file:
            waiting = parts_of(file, video_container(head_of(file)))
        indexes: list[PacketIndex] = []
        sizes, failures = [], []
        tried: set[Part] = set()
        while waiting:
            tried.add(part := waiting.pop(0))
            try:
                index = PacketIndex.scan(source, name, part)
                if index.next_stream is not None and part._replace(stream=index.next_stream) not in tried:
                    waiting.insert(0, part._replace(stream=index.next_stream))
                sizes.append(_first_size(source, name, index))
                indexes.append(index)
            except InputError as error:
                failures.append((sum(index.seconds for index in indexes), error))
        if not indexes:
            raise failures[0][1]
        return cls(source, name, sizes[0], tuple(indexes), failures[0][0] if failures else None)

    @property
    def seconds(self) -> float:
        return float(sum(index.clock.end * index.tick for index in self.indexes))

    @property
    def starts(self) -> list[float]:
        """Of its parts, in seconds."""
        return list(accumulate((index.seconds for index in self.indexes[:-1]), initial=0.0))

    @property
    def notes(self) -> list[Message]:
        notes = [self._damage_note(second) for second in self._known_damage()[:1]]
        if self.first_unread is not None:
            unread = Message(
                "{name} is several recordings joined together. One of them, at about {second:.1f} s, cannot be read, "
                "and the model saw nothing of it.",
                self.name,
                float(self.first_unread),
            )
            notes.append(unread)
        return [*notes, self._cut_note()] if self.indexes[-1].is_cut_short else notes

    def frames_at(self, instants: Sequence[float], pixels: int) -> Iterator[Image.Image]:
        return (still.picture for still in self.stills_at(instants, pixels))

    def stills_at(self, instants: Sequence[float], pixels: int, one_size: bool = False) -> Iterator[Still]:
        """An upright frame of at most `pixels` for each instant, in seconds from the start and in rising order.

        With `one_size`, a frame of another size than the first is fitted into the first's, between black bars."""
        return each_decoded(self._stills_at(instants, pixels, one_size))

    def decoded_at(self, instants: Sequence[float]) -> Iterator[Decoded]:
        """Yield the decoder's own frame for each instant, for a caller who needs few of them as pictures."""
        return (decoded for decoded, _ in self._on_screen(instants))

    def _stills_at(self, instants: Sequence[float], pixels: int, one_size: bool) -> Iterator[Still]:
        is_news = not self._known_damage()
        notes: tuple[Message, ...] = ()
        # PyAV's own is kept for each thread and has workers, for which a forked child would wait for ever.
        reformatter = VideoReformatter()
        for decoded, damage in self._on_screen(instants):
            own = upright_size(decoded)
            whole = self.size if one_size else own
            canvas = _scaled(whole, min(1, math.sqrt(pixels / math.prod(whole))))
            size = canvas if own == whole else _scaled(own, min(canvas[0] / own[0], canvas[1] / own[1]))
            if damage is not None and is_news:
                notes, is_news = (self._damage_note(damage),), False
            yield Still(_centred(upright(decoded, size, reformatter), canvas), notes)

    def _on_screen(self, instants: Sequence[float]) -> Iterator[tuple[Decoded, float | None]]:
        """With the second of the first damage that the part's decoder has met so far."""
        starts = self.starts
        for number, within in groupby(instants, lambda instant: max(0, bisect_right(starts, instant + 1e-9) - 1)):
            index, start = self.indexes[number], starts[number]
            ticks = [max(0, math.floor((instant - start) / index.tick + 1e-6)) for instant in within]
            for decoded, damage in on_screen(self.source, self.name, index, ticks):
                yield decoded, None if damage is None else start + damage * index.tick

    def _known_damage(self) -> list[float]:
        """In seconds and in order. A part that was cut short lacks frames where the next begins."""
        parts = zip(self.starts, self.indexes, strict=True)
        within = [start + index.first_damage * index.tick for start, index in parts if index.first_damage is not None]
        between = [end for index, end in zip(self.indexes, self.starts[1:], strict=False) if index.is_cut_short]
        return sorted(within + between)

    def _damage_note(self, second: float) -> Message:
        return Message(
            "Frames of {name} are damaged or missing, the first at about {second:.1f} s. "
            "The model saw nearby frames in their place, or what was left of them.",
            self.name,
            second,
        )

    def _cut_note(self) -> Message:
        whole = sum(index.declared_seconds or index.seconds for index in self.indexes)
        if whole < self.seconds + 0.1:
            return Message("{name} was cut short, and ends after {there:.1f} s.", self.name, self.seconds)
        return Message(
            "Only {there:.1f} s of the {whole:.1f} s of {name} are in the file.", self.seconds, whole, self.name
        )


def _first_size(source: Path | bytes, name: str, index: PacketIndex) -> Size:
    (first,) = on_screen(source, name, index, [0])
    size = upright_size(first.decoded)
    limits.check_pixels(size, name)
    return size


def _turn(decoded: Decoded) -> Image.Transpose | None:
    matrix = decoded.frame.side_data.get("DISPLAYMATRIX")
    signs = np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]).tolist() if matrix else ()
    return TURNS.get(tuple(signs))  # type: ignore[arg-type]


def upright_size(decoded: Decoded) -> Size:
    width, height = max(1, round(decoded.frame.width * decoded.pixel_aspect)), decoded.frame.height
    return (height, width) if _turn(decoded) in SIDEWAYS else (width, height)


def upright(decoded: Decoded, size: Size, reformatter: VideoReformatter) -> Image.Image:
    turn = _turn(decoded)
    width, height = size[::-1] if turn in SIDEWAYS else size
    layout = "rgb48le" if decoded.coding else "rgb24"
    frame = reformatter.reformat(decoded.frame, width, height, layout, interpolation="AREA", threads=1)
    picture = tone_mapped(frame.to_ndarray(), decoded.coding) if decoded.coding else frame.to_image()
    return picture if turn is None else picture.transpose(turn)


def _scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _centred(picture: Image.Image, size: Size) -> Image.Image:
    if picture.size == size:
        return picture
    canvas = Image.new("RGB", size)
    canvas.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    return canvas
