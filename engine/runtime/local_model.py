"""A model that is loaded in this process, and the path of a request through it."""

import threading
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, Self

from ..backends.base import NO_MAPS, Backend
from ..model import ANYONE, LEAST_TOKENS, Abilities, Caller, Encoder, Model, SeenInput, Stage
from ..prompt.plan import Plan, Prompt
from ..prompt.planner import Planner
from ..protocol import Failure, InputError, Message, ModelUnavailable, Question, Request, Result, attempt
from ..read_ahead import BuildRequest, Tag
from ..store.lessons import Lessons
from . import forking
from .computation import Computation
from .index_model import IndexModel
from .loading import ModelInfo, load_model
from .maps import AttentionMaps
from .passes import take_pass
from .pending import Pending
from .probe import FitProbe
from .runner import ModelRunner
from .scheduler import Priority, Scheduler, Task
from .settings import Settings
from .work import Outcome, Work, room_for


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
        return self.answer_all([plan], caller)[0]

    def answer_all(self, plans: Sequence[Plan], caller: Caller = ANYONE) -> list[Result]:
        results = []
        for outcome in self._answer_together(plans, caller):
            if isinstance(outcome, Exception):
                raise outcome
            results.append(outcome)
        return results

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Answer a job's requests in order, as many at a time as share each pass."""
        with closing(self.plan_each(requests)) as plans:
            while group := plans.take(self.batch_tokens, lambda plan: room_for(plan.prompts), LEAST_TOKENS):
                caller.check_is_there()
                outcomes = iter(self._answer_together([plan for _, plan in group if isinstance(plan, Plan)], caller))
                for tag, plan in group:
                    yield tag, plan if isinstance(plan, Failure) else next(outcomes)

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = ANYONE) -> None:
        """Encode the media of a likely request, and perhaps run its prefix. All other work goes first."""
        work = Work(self.plan(request).prompts[0], (), goal="prefix" if with_prefix else "features")
        self._compute_one(work, caller, Priority.AHEAD)

    def compute(
        self, requests: Sequence[Sequence[Work]], caller: Caller = ANYONE, priority: Priority = Priority.JOB
    ) -> list[list[Outcome] | Exception]:
        """Run each request's works, in turns and in shared passes with other callers. Returns each one's outcomes."""

        def tell_stage() -> None:
            if caller.hear:
                stages = [task.work.stage() for task in every]
                share = fmean([stage.share for stage in stages], [task.tokens for task in every])
                caller.hear(Stage(share, all(stage.is_answering for stage in stages)))

        def task_of(work: Work) -> Task:
            return Task(take_pass, Computation(self.runner, work, tell_stage), caller, priority, work.tokens)

        tasks = [list(map(task_of, works)) for works in requests]
        every = [task for own in tasks for task in own]
        try:
            self.scheduler.run(every)
        finally:
            every.clear()  # `tell_stage` closes a circle through it, which would keep the pictures until a collection
        return [
            next((one.error for one in own if one.error), None) or [one.work.outcome for one in own] for own in tasks
        ]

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
    def batch_tokens(self) -> int:
        return self.runner.batch_tokens if self.runner.backend.packs else 0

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
        self.runner.drop_tensors()
        self.runner.answers.clear()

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

    def _answer_together(self, plans: Sequence[Plan], caller: Caller) -> list[Result | Failure]:
        """Look the answers up in the caches, and wait for the model only for those that are missing."""
        start, priority = time.perf_counter(), priority_of(plans)
        pendings = list(map(self._look_up, plans))
        if any(pending.works for pending in pendings) and self.probe.is_needed():
            self.probe.record(self._compute_one(self.probe.work(), caller, priority))
        computed = self.compute([pending.works for pending in pendings], caller, priority)
        seconds = time.perf_counter() - start
        return [attempt(partial(self._result, *pair, seconds)) for pair in zip(pendings, computed, strict=True)]

    def _compute_one(self, work: Work, caller: Caller, priority: Priority) -> Outcome:
        (outcomes,) = self.compute([[work]], caller, priority)
        if isinstance(outcomes, Exception):
            raise outcomes
        return outcomes[0]

    def _result(self, pending: Pending, outcomes: Sequence[Outcome] | Exception, seconds: float) -> Result:
        if isinstance(outcomes, Exception):
            raise outcomes
        info = replace(self.info, warnings=(*self.info.warnings, *self.probe.warnings()))
        return pending.result(info, outcomes, seconds)


def priority_of(plans: Sequence[Plan]) -> Priority:
    return Priority.JOB if all(plan.request.background for plan in plans) else Priority.WAITING
