"""A model that is loaded in this process, and the path of a request through it."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from ..backends.base import NO_MAPS, Backend
from ..model import ANYONE, Abilities, Caller, Encoder, Model, SeenInput
from ..prompt.plan import Plan, Prompt
from ..prompt.planner import Planner
from ..protocol import InputError, Message, ModelUnavailable, Question, Request, Result
from ..store.lessons import Lessons
from . import forking
from .computation import Computation, ModelRunner, Outcome, Work
from .index_model import IndexModel
from .loading import ModelInfo, load_model
from .maps import AttentionMaps
from .pending import Pending
from .probe import FitProbe
from .scheduler import Priority, Scheduler, StepState, Task
from .settings import Settings


class LocalModel(Model):
    def __init__(self, info: ModelInfo, planner: Planner, backend: Backend) -> None:
        self.info = info
        self.planner = planner
        self.scheduler = Scheduler()
        self.probe = FitProbe(info, planner)
        self._runner: ModelRunner | None = ModelRunner(backend, info.hardware)
        forking.schedulers.add(self.scheduler)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(*load_model(settings))

    def plan(self, request: Request) -> Plan:
        return self.planner.plan(request)

    def answer(self, plan: Plan, caller: Caller = ANYONE) -> Result:
        """Look the answers up in the caches, and wait for the model only for those that are missing."""
        start = time.perf_counter()
        pending = self._look_up(plan)
        if pending.works and self.probe.is_needed():
            self.probe.record(self._compute(self.probe.work(), caller, priority_of(plan)))
        outcomes = [self._compute(work, caller, priority_of(plan)) for work in pending.works]
        return self._result(pending, outcomes, time.perf_counter() - start)

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = ANYONE) -> None:
        """Encode the media of a likely request, and perhaps run its prefix. All other work goes first."""
        work = Work(self.plan(request).prompts[0], (), goal="prefix" if with_prefix else "features")
        self._compute(work, caller, Priority.AHEAD)

    def identity(self) -> dict[str, Any]:
        identity = {
            "model": self.info.name,
            "checkpoint": self.info.fingerprint,
            "rounding of the weights": "int8" if self.info.hardware.placement.int8 else "full",
            "image budget": self.info.hardware.image_tokens,
            "calibration": dict(self.info.calibration.temperatures),
        }
        return identity | ({"lessons": self.info.lessons.digests()} if self.info.lessons else {})

    @property
    def device(self) -> str:
        return self.info.device

    @property
    def dtype(self) -> str:
        return self.info.dtype

    @property
    def abilities(self) -> Abilities:
        on_torch = not self.runner.backend.is_remote
        return Abilities(maps=on_torch, features=on_torch, shows_input=True, largest_input=self.planner.sizer.budget)

    @property
    def warnings(self) -> Sequence[str]:
        return self.info.warnings

    @property
    def runner(self) -> ModelRunner:
        if self._runner is None:
            raise ModelUnavailable("{model} was unloaded. Load it again.", self.name)
        return self._runner

    def lessons(self) -> Lessons | None:
        return self.info.lessons

    def doubts_about(self, questions: Iterable[Question]) -> list[Message]:
        return self.info.lessons.doubts_about(questions) if self.info.lessons else []

    def open_index(self, name: str | None = None) -> Encoder:
        """Return the index's model on this model's device, where the two take turns."""
        return IndexModel(name, self.info.hardware.device_name, self.scheduler)

    def seen_input(self, request: Request, most: int) -> SeenInput:
        sizer = self.planner.sizer
        (prompt,) = self.plan(request).prompts
        frames = [
            (frame, size.size) for media, size in zip(prompt.media, prompt.sizes, strict=True) for frame in media.frames
        ]
        pictures = [sizer.scale(frame, size) for frame, size in frames[:most]]
        return SeenInput(pictures, sum(size.count for size in prompt.sizes), sizer.image_tokens)

    def serve(self, stopping: threading.Event) -> None:
        self.scheduler.serve(stopping)

    def wait_for_step(self) -> None:
        self.scheduler.pause()
        self.scheduler.resume()

    def queue_length(self) -> int:
        return len(self.scheduler)

    def cache_use(self) -> dict[str, dict[str, int]]:
        caches = {"vision": self.runner.features, "prefixes": self.runner.prefixes, "answers": self.runner.answers}
        return {name: {"bytes": cache.nbytes, "budget": cache.budget} for name, cache in caches.items()}

    def clear_caches(self) -> None:
        for one in (self.runner.features, self.runner.openings, self.runner.prefixes, self.runner.answers):
            one.clear()

    def close(self) -> None:
        """Free the weights, even if a variable still holds this model."""
        self._runner = None
        self.info.hardware.release_memory()

    def _look_up(self, plan: Plan) -> Pending:
        if plan.request.explain and not self.abilities.maps:
            raise InputError(NO_MAPS)
        maps = AttentionMaps.all_of(plan, self.planner) if plan.request.explain else []
        with_features = [prompt for prompt in plan.prompts if self._needs_features(plan, prompt)]
        return Pending.of(plan, self.runner.answers, with_features, maps)

    def _needs_features(self, plan: Plan, prompt: Prompt) -> bool:
        """Whether to compute the picture's mean feature. Lessons are about one picture at the full image budget."""
        lessons = self.info.lessons
        is_wanted = plan.request.with_features or (lessons and any(map(lessons.lesson_for, prompt.questions.values())))
        is_one_picture = len({media.number for media in prompt.media}) == 1
        is_lowered = any(item.view.max_tokens for state in plan.request.states for item in state.media.values())
        return bool(is_wanted and is_one_picture and not is_lowered and self.abilities.features)

    def _compute(self, work: Work, caller: Caller, priority: Priority) -> Outcome:
        """Run the work a step at a time, in turns with other callers."""
        computation = Computation(self.runner, work)

        def step() -> StepState:
            if caller.hear:
                caller.hear(computation.stage())
            return computation.step()

        self.scheduler.run(Task(step, caller, priority, work.tokens))
        return computation.outcome

    def _result(self, pending: Pending, outcomes: Sequence[Outcome], seconds: float) -> Result:
        info = replace(self.info, warnings=(*self.info.warnings, *self.probe.warnings()))
        return pending.result(info, outcomes, seconds)


def priority_of(plan: Plan) -> Priority:
    return Priority.JOB if plan.request.background else Priority.WAITING
