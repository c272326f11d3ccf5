"""A job on a model that is hired by the call, which the job's visitor pays for."""

from collections.abc import Iterator
from contextlib import closing
from contextvars import Context, copy_context
from dataclasses import dataclass, field

from ..prompt.plan import Plan
from ..protocol import InputError, ModelError, Request, Result
from .service import VisitorsModel

TOKEN = "x-ip-token"  # the header by which ZeroGPU knows a visitor


@dataclass(frozen=True)
class Payer:
    """A browser's call. The `spaces` package finds that call, and its token, in the context."""

    token: str | None
    context: Context = field(default_factory=copy_context)


@dataclass
class PaidModel:
    """A token expires, so `payer` is replaced whenever the browser calls again."""

    model: VisitorsModel
    payer: Payer
    last_used: Payer | None = None

    def plan(self, request: Request) -> Plan:
        self.model.check_is_there()
        return self.model.plan(request)

    def decide(self, request: Plan) -> Result:
        return self.payer.context.copy().run(self.model.decide, request)

    def decide_together(self, plans: Iterator[Plan]) -> Iterator[Result | InputError | ModelError]:
        with closing(self.model.service.engine.answer_together(plans, self._in_newest_context)) as outcomes:
            for outcome in outcomes:
                yield outcome
                self.model.check_is_there()

    def _in_newest_context(self) -> Context:
        """Asked just before each call, since decoding its pictures may have outlasted a token."""
        self.last_used = self.payer
        return self.last_used.context.copy()
