"""The same questions about a video's frame at every so many seconds."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PIL import Image

from ..media.animation import Animation, open_video
from ..media.movie import Movie
from ..media.regions import crop_of
from ..media.sources import media_item
from ..protocol import InputError, MediaItem, Message, Request, Result, limits, quote
from ..render.timeline import Moment
from .asking import Asked, Build, Model, answer_each

FRAME_PIXELS = 3840 * 2160


def parse_time(text: str) -> float:
    """Seconds, or as a player shows them: 1:30 or 1:02:03.5."""
    found = re.fullmatch(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,7}(?:\.\d*)?|\.\d+)\s*s?", text.strip())
    if found is None:
        raise InputError("A time is in seconds from the start, such as 90 or 1:30, not {found}.", quote(text))
    return 3600 * int(found[1] or 0) + 60 * int(found[2] or 0) + float(found[3])


@dataclass(frozen=True)
class Timeline:
    movie: Movie | Animation
    asked: Asked
    seconds: list[float]
    end: float

    @classmethod
    def of(
        cls, video: Path | MediaItem, asked: Asked, every: float, start: float = 0, end: float | None = None
    ) -> "Timeline":
        if not 0.001 <= every < math.inf:
            raise InputError("The time between frames must be 0.001 seconds or more, not {every:g}.", every)
        asked.check()
        item = media_item(video) if isinstance(video, Path) else video
        assert isinstance(item.source, Path | bytes)
        movie = open_video(item.source, item.name)
        if end is not None and end <= start:
            raise InputError("The end, {end:g} s, must come after the start, {start:g} s.", end, start)
        if start and start >= movie.seconds:
            raise InputError(
                "The start, {start:g} s, is past the end of {name}, which is {length:g} s long.",
                start,
                movie.name,
                movie.seconds,
            )
        end = min(end or math.inf, movie.seconds)
        count = max(1, math.ceil((end - start) / every - 1e-6))
        advice = Message("Leave more seconds between them.")
        limits.check_count(count, limits.MOMENTS, Message("The timeline"), Message("moments"), advice)
        if asked.view.region:
            crop_of(replace(item, view=asked.view), next(movie.frames_at([0], limits.PIXELS)).size)
        return cls(movie, asked, [round(start + i * every, 6) for i in range(count)], end)

    def moments(self, model: Model) -> Iterator[Moment]:
        return (self.moment(number, result) for number, result in self.results(model, 0))

    def results(self, model: Model, first: int) -> Iterator[tuple[int, Result]]:
        notes: dict[int, tuple[Message, ...]] = {}
        for number, outcome in answer_each(model, self._requests(first, notes)):
            if isinstance(outcome, Exception):
                raise outcome
            yield number, _with_warnings(outcome, notes.pop(number, ()))

    def moment(self, number: int, result: Result) -> Moment:
        return Moment(self.seconds[number], result.answers, (*self.movie.notes, *result.warnings))

    def _requests(self, first: int, notes: dict[int, tuple[Message, ...]]) -> Iterator[tuple[int, Build]]:
        """What decoding finds out about a frame goes into `notes`, under the same number."""
        if self.seconds[first:]:
            pixels = limits.PIXELS if self.asked.view.region else FRAME_PIXELS
            # A region is drawn on the first frame, so with one the others take that frame's size.
            stills = self.movie.stills_at(self.seconds[first:], pixels, one_size=bool(self.asked.view.region))
            for number, still in enumerate(stills, first):
                notes[number] = still.notes
                yield number, partial(self._request, still.picture)

    def _request(self, frame: Image.Image) -> Request:
        return self.asked.about(MediaItem(frame, self.movie.name))


def _with_warnings(result: Result, more: tuple[Message, ...]) -> Result:
    details = result.jevlens.model_copy(update={"warnings": (*result.warnings, *more)})
    return result.model_copy(update={"jevlens": details}) if more else result
