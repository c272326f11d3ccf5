"""Many requests in a row, each decoded while the model works on the one before."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..request.errors import InputError, ModelError, ModelUnavailable
from ..request.result import Result
from ..request.types import Request

if TYPE_CHECKING:
    from ..core.plan import Planned

Tag = TypeVar("Tag")
Failure = InputError | ModelError
Build = Callable[[], Request]


class Model(Protocol):
    """An engine, or a server's engine behind its queue."""

    def plan(self, request: Request) -> "Planned": ...

    def decide(self, request: "Planned") -> Result: ...


def answer_each(model: Model, asked: Iterable[tuple[Tag, Build]]) -> Iterator[tuple[Tag, Result | Failure]]:
    """In order. A request that fails gives its error, unless the fault would meet all the others too."""
    plans = ((tag, attempt(lambda: model.plan(build()))) for tag, build in asked)  # noqa: B023 (called at once)
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, plans, None)
        while (step := coming.result()) is not None:
            coming = decoder.submit(next, plans, None)
            tag, planned = step
            yield tag, planned if isinstance(planned, Exception) else attempt(lambda: model.decide(planned))  # noqa: B023


def attempt(step: Callable[[], Tag]) -> Tag | Failure:
    try:
        return step()
    except ModelUnavailable:
        raise
    except (InputError, ModelError) as error:
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # whose frames would hold on to the pictures
