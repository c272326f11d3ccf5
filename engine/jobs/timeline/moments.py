"""Which frames of a video to ask about: one every so many seconds where the picture has changed, and at each edge."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from PIL import Image

from ...media.animation import Animation, open_video
from ...media.change import TO_ASK, ChangeDetector, thumbnail
from ...media.movie import Movie, Still
from ...media.regions import crop_of
from ...media.sources import media_item
from ...model import Model
from ...protocol import Asked, InputError, MediaItem, Message, Request, limits
from ...protocol.times import Time, seconds_in
from ...render.html import data_uri
from ...render.timeline import Moment, TimelineView
from ..job import REFINING, Progress
from .log import SeenFrame, TimelineLog

FRAME_PIXELS = 3840 * 2160
MOST_PICTURES, PICTURE_SIDE = 1000, 360


@dataclass(frozen=True)
class Timeline:
    movie: Movie | Animation
    asked: Asked
    seconds: list[float]
    end: float
    every: float
    asks_all: bool  # changed or not, and nothing between them

    @classmethod
    def of(
        cls,
        video: Path | MediaItem,
        asked: Asked,
        every: Time,
        start: Time = 0,
        end: Time | None = None,
        asks_all: bool = False,
    ) -> "Timeline":
        every, start = seconds_in(every, "every"), seconds_in(start, "start")
        end = None if end is None else seconds_in(end, "end")
        if not 0.001 <= every < math.inf:
            raise InputError("The time between frames must be 0.001 seconds or more, not {every:g}.", every)
        every, start = float(every), float(start)  # or 1 and 1.0 would be stored as two timelines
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
        return cls(movie, asked, [round(start + i * every, 6) for i in range(count)], end, every, asks_all)

    def ask(self, model: Model, log: TimelineLog) -> Generator[Progress]:
        """Ask about the frames that the log lacks, and yield after each answer.

        The last moment never counts as done here, since it is not known how many frames the edges will take.
        """
        total = len(self.seconds)
        if not log.is_through:
            for second in self._ask(model, log, self._changes(set(log.read()))):
                yield Progress(min(bisect_right(self.seconds, second), total - 1), total)
            log.note_through()
        while not self.asks_all and (halves := self._halves(log.read())):
            stills = self._stills(list(halves))
            for _ in self._ask(model, log, zip(halves, stills, halves.values(), strict=True), is_for_an_edge=True):
                yield Progress(total - 1, total, REFINING)

    def view(self, log: TimelineLog) -> TimelineView:
        """Return the timeline as far as it has come. Frames between the moments are in it, but are no rows."""
        is_through, seen = log.is_through, log.read()
        count = len(self.seconds) if is_through else bisect_right(self.seconds, max(seen, default=-1))
        rows, moments = set(self.seconds[:count]), []
        for second in sorted(rows | seen.keys()):
            if second in seen:
                result = seen[second].result
                last = Moment(second, result.answers, (*self.movie.notes, *result.warnings))
            moments.append(last._replace(second=second, is_asked=second in seen, is_row=second in rows))
        return TimelineView(moments, [*self.seconds, self.end][count], self.end)

    def pictures_of_spans(self, view: TimelineView) -> dict[float, str]:
        """Return a picture for each span by its second, as a data URI. Of very many spans, only the longest get one."""
        spans = [span for name in self.asked.questions for span in view.spans(name)]
        longest = sorted(spans, key=lambda span: span.start - span.end)[:MOST_PICTURES]
        seconds = sorted(set(map(view.middle, longest)))
        frames = (self._part_of(still.picture) for still in self._stills(seconds))
        return {second: data_uri(frame, PICTURE_SIDE) for second, frame in zip(seconds, frames, strict=True)}

    def _changes(self, known: set[float]) -> Iterator[tuple[float, Still, float]]:
        """Yield the frames to ask about. The `known` ones are looked at again, so that a resumed run decides alike."""
        last_whole = float(math.ceil(self.end - 1e-6) - 1)  # an edge may lie after the last moment too
        has_tail = self.every > 1 and last_whole > self.seconds[-1] and not self.asks_all
        instants = [*self.seconds, last_whole] if has_tail else self.seconds
        if self.asks_all:
            instants = [second for second in instants if second not in known]
        detector, same_until, notes = ChangeDetector(), 0.0, ()
        for second, still in zip(instants, self._stills(instants), strict=True):
            verdict = "due" if self.asks_all else detector.look(thumbnail(self._part_of(still.picture)), second)
            if verdict in TO_ASK or still.notes != notes:
                detector.note_asked()
                if second not in known:
                    yield second, still, same_until if verdict == "changed" else 0
                notes = still.notes  # type: ignore[assignment]
            elif verdict == "same":
                same_until = second

    def _halves(self, seen: dict[float, SeenFrame]) -> dict[float, float]:
        """Return the next second to ask about between each two answers that disagree, and where the doubt begins."""
        halves = {}
        for (start, before), (end, after) in pairwise(seen.items()):
            if any(
                one.likeliest != after.result.answers[name].likeliest for name, one in before.result.answers.items()
            ):
                start = max(start, after.same_until)
                between = self.seconds[bisect_right(self.seconds, start) : bisect_left(self.seconds, end)]
                if between and not after.is_for_an_edge:  # most often the change was seen as soon as it came
                    between = between[-1:]
                elif self.every > 1:
                    between = sorted({*between, *map(float, range(math.floor(start) + 1, math.ceil(end)))})
                if between:
                    halves[between[len(between) // 2]] = start
        return halves

    def _ask(
        self,
        model: Model,
        log: TimelineLog,
        frames: Iterable[tuple[float, Still, float]],
        is_for_an_edge: bool = False,
    ) -> Iterator[float]:
        """Ask about frames, each given with its second and its `same_until`. Yields each second once it is stored."""
        requests = (((at, still.notes, same), partial(self._request, still.picture)) for at, still, same in frames)
        for (second, notes, same_until), outcome in model.answer_each(requests):
            if isinstance(outcome, Exception):
                raise outcome
            log.keep(second, SeenFrame(outcome.with_warnings(notes), same_until, is_for_an_edge))
            yield second

    def _stills(self, instants: Sequence[float]) -> Iterator[Still]:
        """Decode the frames at these seconds. A region is drawn on the first frame, so with one all take its size."""
        has_region = bool(self.asked.view.region)
        return self.movie.stills_at(instants, limits.PIXELS if has_region else FRAME_PIXELS, one_size=has_region)

    def _part_of(self, frame: Image.Image) -> Image.Image:
        item = MediaItem(frame, self.movie.name, view=self.asked.view)
        return frame.crop(crop_of(item, frame.size).region.corners) if self.asked.view.region else frame

    def _request(self, frame: Image.Image) -> Request:
        return self.asked.about(MediaItem(frame, self.movie.name))
