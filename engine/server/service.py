"""What the page and the API share: a model, and each visitor's share of it."""

import asyncio
import threading
import uuid
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any

import anyio

from ..model import ANYONE, Caller, Model, ModelProxy
from ..protocol import Cancelled, Failure, ModelUnavailable, Request, Result, limits
from ..read_ahead import BuildRequest, Tag
from ..runtime import container
from .admission import Admission, Ticket
from .login import Guesses
from .options import ServerOptions

PARSERS = 4  # each may inflate a body to its limit
DECODERS, DECODER_BYTES = 3, 600 * 2**20  # about what each takes for a photo of 48 megapixels


def decoder_count() -> int:
    """One fewer in a container that is short of memory."""
    free = container.free_memory()
    return DECODERS if free is None or free > DECODERS * DECODER_BYTES else DECODERS - 1


class Service:
    def __init__(self, model: Model, options: ServerOptions) -> None:
        self.model = model
        self.options = options
        self.instance = uuid.uuid4().hex  # by which a client notices a restart
        share = limits.VISITORS_SHARE if options.open_to_others else 1
        self.admission = Admission(limits.WAITING, limits.WAITING_BYTES, share)
        self.page_calls = Admission(limits.PAGE_CALLS, limits.PAGE_CALLS_BYTES, share)
        self.parsers = threading.Semaphore(PARSERS)
        self.stopping, self.guesses = threading.Event(), Guesses()
        self.count_jobs: Callable[[], int] = int  # those that are running, once there is a page to start them

    async def decide(
        self, ticket: Ticket, build: Callable[[], Sequence[Request]], receive: Callable[[], Awaitable[object]]
    ) -> list[Result]:
        """Answer a caller's requests in a thread of their own, so that they wait for nobody until they need the model.

        `receive` is the connection's. After the body, only a disconnect is left to receive.
        """

        def in_thread() -> list[Result]:
            plans = []
            for request in build():
                plans.append(self.model.plan(request))
                self.admission.charge(ticket, plans[-1].nbytes)
            return VisitorModel(self, ticket).answer_all(plans)

        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: setattr(ticket, "has_left", True))
        try:
            return await anyio.to_thread.run_sync(in_thread, limiter=anyio.CapacityLimiter(1))
        finally:
            leaving.cancel()

    def work_ahead(self, request: Request, with_prefix: bool) -> None:
        if not len(self.admission):
            self.model.work_ahead(request, with_prefix, Caller(has_left=self.stopping.is_set))

    def serve(self) -> None:
        """Run the model in this thread until the server stops."""
        self.model.serve(self.stopping)

    def stop(self) -> None:
        """Returns once no step is under way."""
        self.stopping.set()
        self.model.wait_for_step()


@dataclass(frozen=True)
class Payer:
    """The browser's call that pays for GPU time on ZeroGPU. The `spaces` package finds its token in the context."""

    token: str | None
    context: Context = field(default_factory=copy_context)


class VisitorModel(ModelProxy):
    """One visitor's share of the model: in turns with the others, and until they leave or the server stops."""

    def __init__(self, service: Service, ticket: Ticket, payer: Payer | None = None) -> None:
        self._service = service
        self.ticket = ticket
        self.payer = payer  # a token expires, so this is replaced whenever the browser calls again
        self.last_payer: Payer | None = None  # of the latest GPU call
        self._caller = Caller(ticket.visitor, self._has_left, ticket.reach, self._payers_context)

    @property
    def inner(self) -> Model:
        return self._service.model

    def answer(self, plan: Any, caller: Caller = ANYONE) -> Result:
        return self.answer_all([plan])[0]

    def answer_all(self, plans: Sequence[Any], caller: Caller = ANYONE) -> list[Result]:
        with self._naming_a_stop():
            self.check_is_there()
            return self.inner.answer_all(plans, self._caller)

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        with self._naming_a_stop():
            yield from self.inner.answer_each(requests, self._caller)

    def check_is_there(self) -> None:
        self._caller.check_is_there()

    @contextmanager
    def _naming_a_stop(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            if self._service.stopping.is_set():
                raise ModelUnavailable("The server is stopping.") from None
            raise

    def _has_left(self) -> bool:
        return self.ticket.has_left or self._service.stopping.is_set()

    def _payers_context(self) -> Context:
        """Return the newest payer's context. It is fetched before each call, since decoding may outlast a token."""
        self.last_payer = self.payer
        return self.payer.context.copy() if self.payer else copy_context()
