"""What an engine and a client have in common: every way of asking comes down to `decide`."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .checking import Checked, check_items, passing_among
from .media.browsers import BoxOnScreen, is_live
from .media.sources import Given, media_item, media_items
from .protocol import InputError, MediaItem, Message, Question, Request, Result, View, quote
from .protocol.checks import Lines, Statements
from .protocol.compose import Questions, compose, read_questions
from .protocol.request import as_request

PAUSE_SECONDS = 0.25
LONGEST_SECONDS = 900  # Playwright's timeouts are in milliseconds, and 5000 is then no wait that anyone means

GivenRegion = Sequence[float] | Mapping[str, float] | None


class Lens:
    def ask(
        self,
        media: Given | Sequence[Given] | None = None,
        task: str | None = "",
        questions: Questions = (),
        *,
        debias: int = 1,
        region: GivenRegion = None,
        tiles: bool = True,
        explain: bool = False,
    ) -> Result:
        """Ask about pictures, videos or nothing. The questions, in a list or one to a line, are named q1, q2, ...

        `region` is x, y, width and height in pixels. With a browser's page or element, it may be a box that the
        browser measured, in CSS pixels. `explain` adds a map of where the model looked for each answer.
        """
        request = compose(_Subject(media, region, tiles).items(), task, read_questions(questions))
        return self.decide(request, debias=debias, explain=explain)

    def check(
        self,
        media: Given | Sequence[Given] | None,
        yes: Lines = (),
        no: Lines = (),
        task: str | None = "",
        min: float = 0.8,
        *,
        region: GivenRegion = None,
        tiles: bool = True,
        timeout: float | None = None,
        unlike: Given | Sequence[Given] | None = None,
    ) -> Result:
        """Raise an AssertionError unless each `yes` is true, and each `no` false, with a probability of `min` or more.

        With a browser's page or element, `timeout` takes new screenshots for that many seconds until they all hold.
        `unlike` are pictures on which the check as a whole must not pass, such as the screen before a click.
        """
        __tracebackhide__ = True
        statements, subject = Statements.of(yes, no, min), _Subject(media, region, tiles)
        others = _unlike(unlike)

        def ask(items: Sequence[MediaItem], questions: Mapping[str, Question]) -> Result:
            return self.decide(compose(items, task, questions))

        deadline, looks = time.monotonic() + _patience(timeout, media), 0
        while True:
            is_last, looks = time.monotonic() >= deadline, looks + 1  # a slow answer may be about a screen long gone
            items = subject.items()
            if not items and not task:
                raise InputError("There is no picture to check.")
            checked = check_items(ask, items, statements)
            if checked.verdict == "holds" or is_last:
                break
            time.sleep(PAUSE_SECONDS)
        view = items[0].view if items else View.of(region, tiles=tiles)
        others = [replace(one, view=replace(view, page=one.view.page)) for one in others]
        if checked.verdict == "holds":
            checked = checked.despite(passing_among(ask, others, statements))
        kept = self._note(checked, statements, task or "", others)
        if checked.verdict == "holds":
            return checked.result.with_warnings(checked.warnings)
        failed, count = sum(one.verdict != "holds" for one in checked.judged), len(checked.judged)
        lines = [
            checked.doubt or f"{failed} of {count} statements did not hold, at min={min:g} on {checked.result.model}:"
        ]
        lines += [f"  {one}" for one in checked.judged]
        if timeout and not checked.doubt:
            lines.append(f"That was the last of {looks} looks in {timeout:g} s.")
        raise AssertionError("\n".join([*lines, *(f"Note: {note}" for note in checked.warnings), *kept]))

    def _note(self, checked: Checked, statements: Statements, task: str, unlike: Sequence[MediaItem]) -> list[str]:
        """Of a check that has ended. Returns lines for the message of a failure."""
        return []

    def decide(
        self, request: Mapping[str, Any] | Request, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        raise NotImplementedError


class LazyLens(Lens):
    """Opens its model at the first sound request."""

    def __init__(self, open_lens: Callable[[], Any]) -> None:
        self._open, self._lock = open_lens, threading.Lock()
        self._opened: Any = None

    def decide(
        self, request: Mapping[str, Any] | Request, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        checked = as_request(request, debias, explain)
        return self.opened().decide(checked)

    def opened(self) -> Any:
        """The engine or the client."""
        with self._lock:
            if self._opened is None:
                self._opened = self._open()
        return self._opened

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()


class _Subject:
    """What is asked about, which may be looked at more than once."""

    def __init__(self, media: Any, region: GivenRegion, tiles: bool) -> None:
        self._view = View.of(region, tiles=tiles)
        self._media = _listed(media)
        self._boxes: dict[int, BoxOnScreen] = {}  # by place among the media
        if isinstance(region, Mapping):
            self._boxes = {place: BoxOnScreen(one, region) for place, one in enumerate(self._media) if is_live(one)}

    def items(self) -> list[MediaItem]:
        media, regions = list(self._media), {}
        for place, box in self._boxes.items():
            media[place], regions[place] = box.capture()
        items = media_items(media, self._view)
        for place, region in regions.items():
            items[place] = replace(items[place], view=replace(self._view, region=region))
        return items


def _unlike(given: Any) -> list[MediaItem]:
    return [media_item(one, Message("unlike picture {number}", place)) for place, one in enumerate(_listed(given), 1)]


def _listed(media: Any) -> list[Any]:
    if media is None:
        return []
    return list(media) if isinstance(media, list | tuple) else [media]


def _patience(timeout: Any, media: Any) -> float:
    if timeout is None:
        return 0
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 <= timeout <= LONGEST_SECONDS:
        raise InputError("timeout is in seconds, from 0 to {most}, not {found}.", LONGEST_SECONDS, quote(timeout))
    if not any(map(is_live, _listed(media))):
        raise InputError(
            "A timeout needs a browser's page or element to look at again, and this picture cannot change."
        )
    return timeout
