"""A model on ZeroGPU, which runs only inside calls that are charged to a visitor."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from ..model import ANYONE, Abilities, BuildRequest, Caller, Tag
from ..prompt.plan import Plan
from ..protocol import Failure, Request, Result
from .computation import Outcome
from .gpu_calls import Compute, GpuCalls, GpuFunction, GpuRequest
from .local_model import LocalModel, priority_of
from .pending import Pending
from .scheduler import Scheduler, StepState, Task


class ZeroGpuModel(LocalModel):
    def __init__(self, loaded: LocalModel, as_gpu_function: Callable[[Compute], GpuFunction]) -> None:
        """Take over a loaded model. `as_gpu_function` wraps its computing in ZeroGPU's decorator."""
        super().__init__(loaded.info, loaded.planner, loaded.runner.backend)
        self.probe = loaded.probe
        weight_bytes = sum(file.stat().st_size for file in self.info.files)
        self._calls = GpuCalls(as_gpu_function(self.runner.compute), weight_bytes)
        self._single_calls = Scheduler()

    @property
    def abilities(self) -> Abilities:
        return super().abilities._replace(on_zero_gpu=True)

    def answer(self, plan: Plan, caller: Caller = ANYONE) -> Result:
        """Answer in a call of its own. Such calls take turns, and never wait for a job's, which may last a minute."""
        pending = self._look_up(plan)
        if not pending.works:
            return self._result(pending, [], 0)
        outcomes: list[Result | Failure] = []

        def step() -> StepState:
            outcomes.extend(outcome for _, outcome in self._answer_in_calls(iter([(None, plan)]), caller))
            return StepState.DONE

        self._single_calls.run(Task(step, caller, priority_of(plan), 0))
        if isinstance(outcomes[0], Exception):
            raise outcomes[0]
        return outcomes[0]

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Answer a job's requests in order, with as many in each call as fit."""
        with closing(self._answer_in_calls(self.plan_each(requests), caller)) as outcomes:
            for outcome in outcomes:
                yield outcome
                caller.check_is_there()

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = ANYONE) -> None:
        """Do nothing, since it would spend the visitor's quota, and a worker keeps no caches."""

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
                    yield GpuRequest.of([*pending.works, self.probe.work()], pending.nbytes)
                else:
                    yield GpuRequest.of(pending.works, pending.nbytes)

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
