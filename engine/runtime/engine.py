"""`Engine`: one loaded model, and the path of a request through it."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from contextvars import Context, copy_context
from dataclasses import replace
from statistics import fmean
from typing import Any

from ..backends.base import NO_MAPS, Backend
from ..lens import Lens
from ..prompt.plan import Plan, Prompt, cache_key
from ..prompt.planner import Planner
from ..protocol import InputError, Message, ModelError, ModelUnavailable, Request, Result, limits
from ..protocol.compose import compose, read_questions
from ..protocol.request import as_request
from ..store import machine
from . import forking
from .computation import Computation, ModelRunner, Outcome, Work
from .gpu_calls import Call, Compute, Errand, GpuCalls
from .index_model import IndexModel
from .lessons import Lessons
from .loading import ModelInfo, load_model
from .maps import Survey
from .pending import Pending
from .scheduler import Caller, Priority, Progress, Scheduler, Task
from .settings import Settings

# Whether a model fits its wording is measured on this, so that no user's request decides it for the others.
PROBE = "The sky is blue."
PYTHON = Caller()

PathLike = str | os.PathLike[str]


class Engine(Lens):
    """Answers questions about pictures. Make one with `Engine.load`; threads may share it.

    `load`, `ask`, `check`, `decide` and `close` are public. The rest serves the page and the jobs, and may change.
    """

    def __init__(self, info: ModelInfo, planner: Planner, backend: Backend) -> None:
        self.info, self.planner, self.scheduler = info, planner, Scheduler()
        self.model, self.device, self.dtype, self.warnings = info.name, info.device, info.dtype, info.warnings
        self._runner: ModelRunner | None = ModelRunner(backend, info.hardware)
        self._gpu_calls: GpuCalls | None = None
        self._single_calls = Scheduler()
        self._label_share: float | None = None
        forking.schedulers.add(self.scheduler)

    @classmethod
    def load(
        cls,
        model: PathLike = "auto",
        device: str = "auto",
        dtype: str = "auto",
        max_image_tokens: int | None = None,
        *,
        weights: str = "full",
        calibration: PathLike | None = None,
        adapter: PathLike | None = None,
        gguf: PathLike | None = None,
        mmproj: PathLike | None = None,
        llama_url: str | None = None,
        llama_server: PathLike | None = None,
        name: str | None = None,
        max_branch_tokens: int = limits.PROMPT_TOKENS,
        max_request_tokens: int = limits.REQUEST_TOKENS,
        lessons: PathLike | None = None,
    ) -> "Engine":
        """Load a model from a Hub id or a folder. Whatever is left at its default is chosen to suit this machine."""
        given = {key: value for key, value in locals().items() if key != "cls"}
        paths = {key: os.fspath(value) for key, value in given.items() if isinstance(value, os.PathLike)}
        return cls.from_settings(Settings(**given | paths))

    @classmethod
    def from_settings(cls, settings: Settings) -> "Engine":
        return cls(*load_model(settings))

    def decide(
        self, request: Mapping[str, Any] | Request | Plan, *, debias: int | None = None, explain: bool = False
    ) -> Result:
        """Answer a System One request. `debias` averages over that many rotations of each question's options."""
        if isinstance(request, Plan):
            return self.answer(request)
        return self.answer(self.plan(as_request(request, debias, explain)))

    def plan(self, request: Request) -> Plan:
        return self.planner.plan(request)

    def answer(self, plan: Plan, caller: Caller = PYTHON) -> Result:
        """Only questions whose answers are not known wait for the model."""
        start, pending = time.perf_counter(), self._look_up(plan)
        priority = Priority.JOB if plan.request.background else Priority.WAITING
        if pending.works and self._gpu_calls:
            return self._in_one_call(plan, caller, priority)
        if pending.works and self._needs_probe():
            self._take_probe(self._take_turns(self._probe(), caller, priority))
        outcomes = [self._take_turns(work, caller, priority) for work in pending.works]
        return pending.result(self.info, outcomes, time.perf_counter() - start)

    @property
    def is_hired_by_the_call(self) -> bool:
        return self._gpu_calls is not None

    def answer_together(
        self, plans: Iterator[Plan], context: Callable[[], Context] = copy_context
    ) -> Generator[Result | InputError | ModelError]:
        """For a model that is hired by the call: in order, and with as many in each call as fit.

        Each call is made in a new `context`, from which ZeroGPU reads whose quota to charge.
        """
        assert self._gpu_calls
        waiting: deque[Pending] = deque()

        def errands() -> Iterator[Errand]:
            needs_probe = self._needs_probe()
            for plan in plans:
                waiting.append(pending := self._look_up(plan))
                if pending.works and needs_probe:
                    needs_probe = False
                    yield Errand.of([*pending.works, self._probe()], pending.nbytes)
                else:
                    yield Errand.of(pending.works, pending.nbytes)

        with closing(self._gpu_calls.run(errands(), context)) as results:
            for outcomes, seconds in results:
                pending = waiting.popleft()
                if not isinstance(outcomes, list):
                    yield outcomes
                    continue
                if len(outcomes) > len(pending.works):
                    self._take_probe(outcomes.pop())
                for outcome in outcomes:  # the worker's own caches are out of reach
                    for key, logits in outcome.logits.items():
                        self.runner.answers.put(key, logits)
                yield pending.result(self.info, outcomes, seconds)

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = PYTHON) -> None:
        """Encode the media, and perhaps run the prefix, of a request that is likely to come. All else goes first."""
        work = Work(self.plan(request).prompts[0], (), goal="prefix" if with_prefix else "features")
        self._take_turns(work, caller, Priority.AHEAD)

    def index_model(self) -> IndexModel:
        """A search's index on this model's device, where the two take turns."""
        return IndexModel(None, self.info.hardware.device_name, self.scheduler)

    def _needs_features(self, plan: Plan, prompt: Prompt) -> bool:
        """A lesson is about one picture or video, at the model's own budget."""
        lessons, is_one = self.info.lessons, len({media.number for media in prompt.media}) == 1
        is_lowered = any(item.view.max_tokens for state in plan.request.states for item in state.media.values())
        is_wanted = plan.request.with_features or (lessons and any(map(lessons.lesson_for, prompt.questions.values())))
        return bool(is_wanted and is_one and not is_lowered and not self.runner.backend.is_remote)

    def _surveys(self, plan: Plan) -> list[Survey]:
        if plan.request.explain and self.runner.backend.is_remote:
            raise InputError(NO_MAPS)
        return Survey.all_of(plan, self.planner) if plan.request.explain else []

    def _look_up(self, plan: Plan) -> Pending:
        with_features = [prompt for prompt in plan.prompts if self._needs_features(plan, prompt)]
        return Pending.of(plan, self.runner.answers, with_features, self._surveys(plan))

    def _take_turns(self, work: Work, caller: Caller, priority: Priority) -> Outcome:
        computation = Computation(self.runner, work)

        def step() -> Progress:
            if caller.hear:
                caller.hear(computation.stage())
            return computation.step()

        self.scheduler.run(Task(step, caller, priority, work.tokens))
        return computation.outcome

    def _in_one_call(self, plan: Plan, caller: Caller, priority: Priority) -> Result:
        """Single requests take turns for their calls, and do not wait for a job's, which may take a minute."""
        found: list[Result | InputError | ModelError] = []

        def step() -> Progress:
            found.extend(self.answer_together(iter([plan])))
            return Progress.DONE

        self._single_calls.run(Task(step, caller, priority, 0))
        if isinstance(found[0], Exception):
            raise found[0]
        return found[0]

    def _probe(self) -> Work:
        planner = Planner(self.planner.chat, self.planner.sizer)  # without the user's limits
        (prompt,) = planner.plan(compose([], PROBE, read_questions(planner.chat.probes))).prompts
        return Work(prompt, prompt.branches, keep=False, goal="label shares")

    def _needs_probe(self) -> bool:
        """It takes as long as a small request, so what it found of these weights at an earlier start is used."""
        if self._label_share is None and self.info.files and (share := machine.recall(self._probe_name(), float)):
            self._judge_fit(share)
        return self._label_share is None

    def _probe_name(self) -> str:
        keys = cache_key(self.info.fingerprint.encode(), *(branch.key for branch in self._probe().branches))
        return f"the labels' share for the weights and wording {keys.hex()[:16]}"

    def _take_probe(self, probe: Outcome) -> None:
        share = fmean(probe.label_shares)
        self._judge_fit(machine.remember(self._probe_name(), share) if self.info.files else share)

    def _judge_fit(self, share: float) -> None:
        if share < 0.5:
            misfit = Message(
                "{model} puts only {share:.0%} of its probability on the answer labels. "
                "It does not fit this prompt, so its answers may mean nothing.",
                self.model,
                share,
            )
            self.info = replace(self.info, warnings=(*self.warnings, misfit))
        self._label_share = share

    @property
    def runner(self) -> ModelRunner:
        if self._runner is None:
            raise ModelUnavailable("{model} was unloaded. Load it again.", self.model)
        return self._runner

    def compute_through(self, wrap: Callable[[Compute], Call]) -> None:
        """From now on the model runs only inside the calls that `wrap` makes of it."""
        self._gpu_calls = GpuCalls(wrap(self.runner.compute), sum(file.stat().st_size for file in self.info.files))

    def close(self) -> None:
        """Let go of the model, whoever still holds this engine."""
        self._runner = self._gpu_calls = None
        self.info.hardware.release_memory()

    def identity(self) -> dict[str, Any]:
        """What, besides the request and rounding, decides the answers. A batch resumes only if none of it changed."""
        return {
            "model": self.model,
            "checkpoint": self.info.fingerprint,
            "rounding of the weights": "int8" if self.info.hardware.placement.int8 else "full",
            "image budget": self.info.hardware.image_tokens,
            "calibration": dict(self.info.calibration.temperatures),
        } | ({"lessons": self.info.lessons.digests()} if self.info.lessons else {})

    def lessons(self) -> Lessons | None:
        return self.info.lessons

    def cache_use(self) -> dict[str, dict[str, int]]:
        caches = {"vision": self.runner.features, "prefixes": self.runner.prefixes, "answers": self.runner.answers}
        return {name: {"bytes": cache.nbytes, "budget": cache.budget} for name, cache in caches.items()}

    def forget(self) -> None:
        for cache in (self.runner.features, self.runner.openings, self.runner.prefixes, self.runner.answers):
            cache.clear()
