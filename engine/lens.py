"""What an engine and a client have in common: every way of asking comes down to `decide`."""

from collections.abc import Mapping, Sequence
from typing import Any

from .media.sources import Given, media_items
from .protocol import Request, Result, View
from .protocol.compose import Questions, compose, read_questions


class Lens:
    def ask(
        self,
        media: Given | Sequence[Given] | None = None,
        task: str | None = "",
        questions: Questions = (),
        *,
        debias: int = 1,
        region: Sequence[float] | None = None,
        tiles: bool = True,
        explain: bool = False,
    ) -> Result:
        """Ask about pictures, videos or nothing. The questions, in a list or one to a line, are named q1, q2, ...

        `region` is x, y, width and height in pixels. `explain` adds a map of where the model looked for each answer.
        """
        request = compose(media_items(media, View.of(region, tiles=tiles)), task, read_questions(questions))
        return self.decide(request, debias=debias, explain=explain)

    def decide(
        self, request: Mapping[str, Any] | Request, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        raise NotImplementedError
