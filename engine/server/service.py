"""What the page and the API share: an engine, and the way to it."""

import asyncio
import threading
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio

from ..jobs.batch.opened import OpenedBatch
from ..prompt.plan import Plan
from ..protocol import Cancelled, ModelUnavailable, Request, Result, limits
from ..runtime import container
from ..runtime.engine import Engine
from ..runtime.scheduler import Caller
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
    def __init__(self, engine: Engine, options: ServerOptions, opened: OpenedBatch | None = None) -> None:
        self.engine, self.options, self.opened = engine, options, opened
        self.instance = uuid.uuid4().hex  # by which a client notices a restart
        share = limits.VISITORS_SHARE if options.open_to_others else 1
        self.admission = Admission(limits.WAITING, limits.WAITING_BYTES, share)
        self.page_calls = Admission(limits.PAGE_CALLS, limits.PAGE_CALLS_BYTES, share)
        self.parsers = threading.Semaphore(PARSERS)
        self.stopping, self.guesses = threading.Event(), Guesses()

    async def decide(
        self, ticket: Ticket, build: Callable[[], Request], receive: Callable[[], Awaitable[object]]
    ) -> Result:
        """In a thread of the request's own, so that it waits for no other until it needs the model.

        `receive` is the connection's. After the body, only a disconnect is left to receive.
        """

        def in_thread() -> Result:
            plan = self.engine.plan(build())
            self.admission.charge(ticket, plan.nbytes)
            return VisitorsModel(self, ticket).decide(plan)

        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: setattr(ticket, "has_left", True))
        try:
            return await anyio.to_thread.run_sync(in_thread, limiter=anyio.CapacityLimiter(1))
        finally:
            leaving.cancel()

    def work_ahead(self, request: Request, with_prefix: bool) -> None:
        if not len(self.admission):
            self.engine.work_ahead(request, with_prefix, Caller(has_left=self.stopping.is_set))

    def serve(self) -> None:
        """Run the model in this thread until the server stops."""
        self.engine.scheduler.serve(self.stopping)

    def stop(self) -> None:
        """Returns once no step is under way."""
        self.stopping.set()
        self.engine.scheduler.pause()
        self.engine.scheduler.resume()


@dataclass(frozen=True)
class VisitorsModel:
    """The engine as one visitor has it: in turns with the others, and until they leave or the server stops."""

    service: Service
    ticket: Ticket

    def plan(self, request: Request) -> Plan:
        return self.service.engine.plan(request)

    def decide(self, request: Plan) -> Result:
        try:
            self.check_is_there()
            caller = Caller(self.ticket.visitor, self._has_left, self.ticket.reach)
            return self.service.engine.answer(request, caller)
        except Cancelled:
            if self.service.stopping.is_set():
                raise ModelUnavailable("The server is stopping.") from None
            raise

    def check_is_there(self) -> None:
        if self._has_left():
            raise Cancelled

    def _has_left(self) -> bool:
        return self.ticket.has_left or self.service.stopping.is_set()
