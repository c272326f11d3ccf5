"""Many requests in a row, on an engine, a client or a server's scheduler alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from ..protocol import WHOLE, InputError, MediaItem, ModelError, ModelUnavailable, Question, Request, Result, View
from ..protocol.compose import compose

Tag = TypeVar("Tag")
Failure = InputError | ModelError
Build = Callable[[], Request]


@dataclass(frozen=True)
class Asked:
    """What a job asks of every file or frame."""

    task: str
    questions: Mapping[str, Question]
    debias: int = 1
    view: View = WHOLE

    def check(self) -> None:
        """A slip in these would otherwise be every request's error."""
        compose([], self.task, self.questions)

    def about(self, item: MediaItem) -> Request:
        item = replace(item, view=replace(self.view, page=item.view.page))
        return compose([item], self.task, self.questions).with_options(debias=self.debias, once=True)


class Model(Protocol):
    """If it also has `plan`, the next request is planned while it decides the present one.

    If it has `decide_together`, that is handed all the plans, and gives their outcomes in order.
    """

    def decide(self, request: Any) -> Result: ...


def answer_each(model: Model, asked: Iterable[tuple[Tag, Build]]) -> Iterator[tuple[Tag, Result | Failure]]:
    """In order. A request that fails gives its error, unless the fault would meet all the others too."""
    plan = getattr(model, "plan", lambda request: request)

    def prepare(build: Build) -> Any:
        return plan(build().with_options(background=True))

    prepared = ((tag, attempt(partial(prepare, build))) for tag, build in asked)
    if hasattr(model, "decide_together"):
        yield from _answered_together(model.decide_together, prepared)
        return
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, prepared, None)
        while coming.result() is not None:
            tag, request = coming.result()  # type: ignore[misc]
            coming = decoder.submit(next, prepared, None)
            yield tag, request if isinstance(request, Failure) else attempt(partial(model.decide, request))


def _answered_together(
    decide: Callable[[Iterator[Any]], Iterator[Result | Failure]], prepared: Iterator[tuple[Tag, Any]]
) -> Iterator[tuple[Tag, Result | Failure]]:
    """`decide` reads ahead. A request that could not be planned keeps its place among the others."""
    read: deque[tuple[Tag, Failure | None]] = deque()

    def plans() -> Iterator[Any]:
        for tag, plan in prepared:
            read.append((tag, plan if isinstance(plan, Failure) else None))
            if not isinstance(plan, Failure):
                yield plan

    for outcome in decide(plans()):
        tag, failure = read.popleft()
        while failure:
            yield tag, failure
            tag, failure = read.popleft()
        yield tag, outcome
    yield from ((tag, failure) for tag, failure in read if failure)


def attempt(step: Callable[[], Tag]) -> Tag | Failure:
    try:
        return step()
    except ModelUnavailable:
        raise
    except (InputError, ModelError) as error:
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # whose frames would hold on to the pictures
