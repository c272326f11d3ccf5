"""A model on a server. The first call finds out whether that is JevLens, which can give more than answers."""

import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..model import ANYONE, Abilities, Caller, Encoder, Model, Prepared
from ..protocol import Failure, ModelUnavailable, Request, Result
from ..read_ahead import BuildRequest, ReadAhead, Tag
from ..runtime.index_model import IndexModel
from ..store.lessons import Lessons
from . import system_one
from .body import Body
from .connection import Connection, NoSuchRoute

MOST_IN_FLIGHT = 12  # which leaves room within an address's share of a server's queue
OTHERS_IN_FLIGHT = 4  # another maker's server does not say how much it packs


class ServerModel(Model):
    def __init__(self, connection: Connection) -> None:
        self._server = connection
        self._is_pinned = False
        self._identity: dict[str, Any] | None = None  # as it was last fetched
        self._instance: str | None = None  # the process of a JevLens server that gave it
        self._batch_tokens = 0  # as its last answer said

    def pinned(self) -> Model:
        if self._is_pinned:
            return self
        model = ServerModel(self._server)
        model._is_pinned = True
        return model

    def identity(self) -> dict[str, Any]:
        return self._identity if self._is_pinned and self._identity else self._fetch_identity()

    @property
    def device(self) -> str:
        return system_one.DEVICE

    @property
    def batch_tokens(self) -> int:
        return self._batch_tokens

    @property
    def abilities(self) -> Abilities:
        return Abilities(maps=self._is_jevlens(), features=self._is_jevlens())

    def lessons(self) -> Lessons | None:
        if "lessons" not in self.identity():
            return None
        sent = self._server.call("GET", "v1/identity", params={"lessons": 1})
        if "lessons file" not in sent:
            raise self._server.stranger(200)
        return Lessons(**sent["lessons file"])

    def open_index(self, name: str | None = None) -> Encoder:
        return IndexModel(name)

    def plan(self, request: Request) -> Prepared:
        return Body(request) if self._is_jevlens() else system_one.JsonBodies(request)

    def answer(self, plan: Any, caller: Caller = ANYONE) -> Result:
        try:
            result, told = plan.send(self._server, caller)
        except ModelUnavailable:
            if not self._is_pinned:
                self._identity = None  # whatever starts at this address next may be another kind of server
            raise
        self._batch_tokens = told.get("batch_tokens", 0)
        if self._is_pinned and (told.get("instance") != self._instance or result.model != self.name):
            self._fetch_identity()
        return result

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Keep enough requests in flight for the server to decode one pass's pictures while it runs another's."""
        is_closed = threading.Event()
        sender = replace(caller, has_left=lambda: is_closed.is_set() or caller.has_left())
        in_flight = 1  # until the first answer, which shows that the server is there and how much it takes

        def send(request: Request) -> Result:
            return self.answer(self.plan(request), sender)

        with closing(ReadAhead(requests, send, lambda _: 0, lambda: in_flight, MOST_IN_FLIGHT)) as outcomes:
            try:
                for tag, outcome in outcomes:
                    if isinstance(outcome, Result):
                        wanted = 2 * self.requests_in_a_pass(outcome) if self._server.is_jevlens else OTHERS_IN_FLIGHT
                        in_flight = min(wanted, MOST_IN_FLIGHT)
                    yield tag, outcome
                    caller.check_is_there()
            finally:
                is_closed.set()  # the connections are cut, and the server stops their work

    def close(self) -> None:
        """Let go of the connections. The server and its model stay."""
        self._server.close()

    def _is_jevlens(self) -> bool:
        if self._identity is None:
            self._fetch_identity()
        return self._server.is_jevlens

    def _fetch_identity(self) -> dict[str, Any]:
        try:
            identity = self._server.call("GET", "v1/identity")
            self._server.is_jevlens = True
        except NoSuchRoute:
            identity = system_one.identity_of(self._server)
            self._server.is_jevlens = False
        if not {"model", "calibration"} <= identity.keys():
            raise self._server.stranger(200)
        instance = identity.pop("instance", None)
        if self._is_pinned and self._identity not in (None, identity):
            if self._server.is_behind_page:
                raise ModelUnavailable(
                    "The model's server has restarted with another model or other settings. "
                    "Restart this server too, so that it takes the new ones."
                )
            raise ModelUnavailable("{server} has restarted with another model or other settings.", self._server.name)
        self._identity = identity
        self._instance = instance
        return identity
