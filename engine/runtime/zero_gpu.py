"""A model on ZeroGPU, which runs only inside calls that are charged to a visitor."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from ..model import ANYONE, Abilities, Caller
from ..prompt.plan import Plan
from ..protocol import Failure, Request, Result
from ..read_ahead import BuildRequest, Tag
from .gpu_calls import GpuCalls, GpuFunction, GpuRequest, Worker, run_requests
from .local_model import LocalModel, priority_of
from .pending import Pending
from .scheduler import Scheduler
from .work import Outcome


class ZeroGpuModel(LocalModel):
    def __init__(self, loaded: LocalModel, as_gpu_function: Callable[[Worker], GpuFunction]) -> None:
        """Take over a loaded model. `as_gpu_function` wraps its computing in ZeroGPU's decorator."""
        super().__init__(loaded.info, loaded.planner, loaded.runner.backend)
        self.probe = loaded.probe
        weight_bytes = sum(file.stat().st_size for file in self.info.files)
        self._calls = GpuCalls(
            as_gpu_function(partial(run_requests, self.compute, lambda: self.batch_tokens)), weight_bytes
        )
        self._single_calls = Scheduler()

    @property
    def abilities(self) -> Abilities:
        return super().abilities._replace(on_zero_gpu=True)

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Answer a job's requests in order, with as many in each call as fit."""
        with closing(self.plan_each(requests)) as plans, closing(self._answer_in_calls(plans, caller)) as outcomes:
            for outcome in outcomes:
                yield outcome
                caller.check_is_there()

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = ANYONE) -> None:
        """Do nothing, since it would spend the visitor's quota, and a worker keeps no caches."""

    def _answer_together(self, plans: Sequence[Plan], caller: Caller) -> list[Result | Failure]:
        """Answer in a call of their own. Such calls take turns, and never wait for a job's, which may last a minute."""

        def answer() -> list[Result | Failure]:
            return [outcome for _, outcome in self._answer_in_calls(enumerate(plans), caller)]

        if any(self._look_up(plan).works for plan in plans):
            return self._single_calls.call(answer, priority_of(plans), caller)
        return answer()

    def _answer_in_calls(
        self, plans: Iterator[tuple[Tag, Any]], caller: Caller
    ) -> Generator[tuple[Tag, Result | Failure]]:
        waiting: deque[tuple[Tag, Pending | Failure]] = deque()

        def gpu_requests() -> Iterator[GpuRequest]:
            needs_probe = self.probe.is_needed()
            for tag, plan in plans:
                caller.check_is_there()
                pending = plan if isinstance(plan, Failure) else self._look_up(plan)
                waiting.append((tag, pending))
                if isinstance(pending, Failure):
                    yield GpuRequest.of([], 0)  # which only keeps its place among the others
                elif pending.works and needs_probe:
                    needs_probe = False
                    yield GpuRequest.of([*pending.works, self.probe.work()], plan.nbytes)
                else:
                    yield GpuRequest.of(pending.works, plan.nbytes)

        with closing(self._calls.run(gpu_requests(), caller.context)) as results:
            for outcomes, seconds in results:
                tag, pending = waiting.popleft()
                if isinstance(pending, Failure):
                    yield tag, pending
                elif isinstance(outcomes, Failure):
                    yield tag, outcomes
                else:
                    yield tag, self._take_in(pending, outcomes, seconds)

    def _take_in(self, pending: Pending, outcomes: list[Outcome], seconds: float) -> Result:
        """Cache a worker's logits in this process, since the worker's own caches end with it, and make the result."""
        if len(outcomes) > len(pending.works):
            self.probe.record(outcomes.pop())
        for outcome in outcomes:
            for key, logits in outcome.logits.items():
                self.runner.answers.put(key, logits)
        return self._result(pending, outcomes, seconds)
