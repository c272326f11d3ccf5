"""`Model`: whatever answers requests, be it here, on ZeroGPU, on a server or on Ray."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from contextvars import Context, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from .media.decoded import Budget
from .protocol import Cancelled, Failure, InputError, Message, PromptText, Question, Request, Result, attempt, joined
from .read_ahead import BuildRequest, ReadAhead, Tag
from .store.lessons import Lessons

# What any request counts for in a shared pass. A recurrent state takes memory however short its prefix is.
LEAST_TOKENS = 128
DECODERS = 4  # the threads that decode a job's pictures ahead

LARGEST_INPUT = Budget(pixels=4096 * 32 * 32, frames=64)  # what OneJev looks at by default on a GPU
HIDDEN_INPUT = Message("The model is on another server, which does not show its prompt or its pictures.")


class Stage(NamedTuple):
    """How far a request has come, as its next step begins."""

    share: float  # of its work, by tokens
    is_answering: bool  # or still reading the pictures and the task


@dataclass(frozen=True)
class Caller:
    """Who waits for an answer."""

    visitor: str = ""
    has_left: Callable[[], bool] = bool
    hear: Callable[[Stage], object] | None = None
    context: Callable[[], Context] = copy_context  # from which ZeroGPU reads whose quota to charge

    def check_is_there(self) -> None:
        if self.has_left():
            raise Cancelled


ANYONE = Caller()


class Prepared(Protocol):
    """A request that is ready for its model."""

    @property
    def request(self) -> Request: ...

    @property
    def nbytes(self) -> int:
        """The memory that it holds while it waits."""


class PlainRequest(NamedTuple):
    """A request that needed no preparing."""

    request: Request
    nbytes: int = 0


class SeenInput(NamedTuple):
    """A request's pictures, tiles and frames at the size at which the model gets them."""

    pictures: list[Image.Image]
    tokens: int
    image_budget: int


class Encoder(Protocol):
    """The model of a search's index. It gives unit vectors for pictures and for sentences."""

    fingerprint: str

    @property
    def at_once(self) -> int: ...

    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray: ...

    def sentence(self, text: str) -> np.ndarray: ...


class Abilities(NamedTuple):
    """What a model can give besides answers."""

    maps: bool = False  # of where it looked
    features: bool = False  # of a picture, which lessons need
    shows_input: bool = False  # its exact prompt, and the pictures as it gets them
    on_zero_gpu: bool = False  # each call spends its caller's quota
    largest_input: Budget = LARGEST_INPUT


class Model(ABC):
    """A subclass gives an identity and answers one request. The rest has defaults. Threads may share a model."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return all that decides the answers besides the request. Stored answers are reused only if it is equal."""

    @abstractmethod
    def answer(self, plan: Any, caller: Caller = ANYONE) -> Result:
        """Answer a request that `plan` has prepared."""

    def plan(self, request: Request) -> Prepared:
        """Do the part of a request that needs no turn at the model, such as decoding."""
        return PlainRequest(request)

    def decide(self, request: Request) -> Result:
        return self.answer(self.plan(request), ANYONE)

    def answer_all(self, plans: Sequence[Any], caller: Caller = ANYONE) -> list[Result]:
        """Answer several requests of one caller, who needs them all."""
        return [self.answer(plan, caller) for plan in plans]

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Answer a job's requests in order, planning the next ones while the model works.

        A request that fails gives its error, unless the fault would meet all the others too."""
        with closing(self.plan_each(requests)) as plans:
            for tag, plan in plans:
                caller.check_is_there()
                yield tag, plan if isinstance(plan, Failure) else attempt(partial(self.answer, plan, caller))

    def plan_each(self, requests: Iterable[tuple[Tag, BuildRequest]]) -> ReadAhead[Tag, Any]:
        """Start planning a job's requests, far enough ahead to fill the next pass."""
        most = max(2, self.batch_tokens // LEAST_TOKENS)
        return ReadAhead(requests, self.plan, lambda plan: plan.nbytes, lambda: most, min(most, DECODERS))

    def requests_in_a_pass(self, result: Result) -> int:
        """Return about how many requests like this result's share one pass."""
        return max(1, self.batch_tokens // max(result.usage.input_tokens, LEAST_TOKENS))

    # What it is and can do

    @property
    def name(self) -> str:
        return self.identity()["model"]

    @property
    def device(self) -> str:
        return ""

    @property
    def dtype(self) -> str:
        return ""

    @property
    def abilities(self) -> Abilities:
        return Abilities()

    @property
    def batch_tokens(self) -> int:
        """How many tokens of different requests share a pass. 0 if each has its own."""
        return 0

    @property
    def warnings(self) -> Sequence[str]:
        """Those that it gave while loading, which a door need not repeat."""
        return ()

    def lessons(self) -> Lessons | None:
        """Return the lessons that it was started with."""
        return None

    def doubts_about(self, questions: Iterable[Question]) -> list[Message]:
        """Return a warning if the user gave lessons, and none is for these questions."""
        return []

    def open_index(self, name: str | None = None) -> Encoder:
        """Return the model of a search's index, which always runs on this machine."""
        raise InputError("This model has no index.")

    def seen_input(self, request: Request, most: int) -> SeenInput:
        raise InputError(HIDDEN_INPUT)

    def prompt_text(self, request: Request) -> PromptText:
        raise InputError(HIDDEN_INPUT)

    # Loading, for a model that waits until it is needed

    def check(self) -> None:
        """Raise an InputError for what loading would refuse, as far as that shows without loading."""

    def load(self, first_requests: Iterable[Request] = ()) -> None:
        """Load it now. If none of `first_requests` can be read, raise that error and spare the wait."""

    def may_differ(self, identity: Mapping[str, Any]) -> bool:
        """Whether it might not be the model with this identity. False spares a finished job the loading."""
        return True

    def prefer_dtype(self, dtype: str) -> None:
        """Load in the dtype of earlier answers, so that the new ones compare, unless the user has named one."""

    def pinned(self) -> "Model":
        """Return a model that refuses to answer once its identity changes, so that a job never mixes two."""
        return self

    def close(self) -> None:
        """Free its memory or its connections."""

    # Behind a server

    def serve(self, stopping: threading.Event) -> None:
        """Do the model's work in this thread until `stopping` is set."""
        while not stopping.wait(0.5):  # on Windows, Ctrl+C cannot end a wait that has no timeout
            pass

    def wait_for_step(self) -> None:
        """Return once no work is under way on the device."""

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = ANYONE) -> None:
        """Start on a request that is likely to come."""

    def queue_length(self) -> int:
        return 0

    def cache_use(self) -> dict[str, dict[str, int]]:
        return {}


class ModelProxy(Model):
    """A model that passes a job's calls on to `inner`."""

    @property
    @abstractmethod
    def inner(self) -> Model: ...

    def identity(self) -> dict[str, Any]:
        return self.inner.identity()

    def plan(self, request: Request) -> Prepared:
        return self.inner.plan(request)

    def answer(self, plan: Any, caller: Caller = ANYONE) -> Result:
        return self.inner.answer(plan, caller)

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        return self.inner.answer_each(requests, caller)

    def answer_all(self, plans: Sequence[Any], caller: Caller = ANYONE) -> list[Result]:
        return self.inner.answer_all(plans, caller)

    @property
    def batch_tokens(self) -> int:
        return self.inner.batch_tokens

    @property
    def abilities(self) -> Abilities:
        return self.inner.abilities

    def lessons(self) -> Lessons | None:
        return self.inner.lessons()

    def open_index(self, name: str | None = None) -> Encoder:
        return self.inner.open_index(name)


def missing_abilities(model: Model) -> Message | None:
    """Return a sentence on what the page leaves out for this model, if it leaves out anything."""
    can = model.abilities
    missing = {
        Message("maps of where it looked"): can.maps,
        Message("teaching"): can.features,
        Message("its exact prompt and pictures"): can.shows_input,
    }
    names = [name for name, is_there in missing.items() if not is_there]
    return (
        Message("With {model} on this server, the page leaves out: {names}.", model.name, joined(names, Message(", ")))
        if names
        else None
    )
