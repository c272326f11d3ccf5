"""Many requests in a row, each decoded while the model works on the one before."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..media.sources import media_item
from ..protocol.compose import compose
from ..protocol.errors import InputError, ModelError, ModelUnavailable
from ..protocol.result import Result
from ..protocol.types import MediaItem, Question, Request

if TYPE_CHECKING:
    from ..prompt.plan import Planned

Tag = TypeVar("Tag")
Failure = InputError | ModelError
Build = Callable[[], Request]


@dataclass(frozen=True)
class Asked:
    """What a job asks of every file or frame."""

    task: str
    questions: Mapping[str, Question]
    debias: int = 1

    def check(self) -> None:
        """A slip in these would otherwise be every request's error."""
        compose([], self.task, self.questions)

    def about(self, item: MediaItem) -> Request:
        return replace(compose([item], self.task, self.questions), debias=self.debias, once=True)

    def about_file(self, path: Path) -> Request:
        return self.about(media_item(path, ""))


class Model(Protocol):
    """An engine, or a server's engine behind its queue."""

    def plan(self, request: Request) -> "Planned": ...

    def decide(self, request: "Planned") -> Result: ...


def answer_each(model: Model, asked: Iterable[tuple[Tag, Build]]) -> Iterator[tuple[Tag, Result | Failure]]:
    """In order. A request that fails gives its error, unless the fault would meet all the others too."""

    def planned(build: Build) -> "Planned":
        return model.plan(build())

    plans = ((tag, attempt(partial(planned, build))) for tag, build in asked)
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, plans, None)
        while (step := coming.result()) is not None:
            coming = decoder.submit(next, plans, None)
            tag, plan = step
            yield tag, plan if isinstance(plan, Exception) else attempt(partial(model.decide, plan))


def attempt(step: Callable[[], Tag]) -> Tag | Failure:
    try:
        return step()
    except ModelUnavailable:
        raise
    except (InputError, ModelError) as error:
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # whose frames would hold on to the pictures
