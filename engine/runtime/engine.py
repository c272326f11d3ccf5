"""`Engine`: one loaded model, and the path of a request through it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from ..backends.base import NO_MAPS, Attended, Backend
from ..lens import Lens
from ..prompt.plan import Plan, Prompt
from ..prompt.planner import Planner
from ..protocol import InputError, Message, ModelUnavailable, Request, Result, limits
from ..protocol.compose import compose, read_questions
from ..protocol.request import as_request
from . import forking
from .assembly import assemble, with_lessons
from .computation import Computation, ModelRunner, Outcome, Work
from .download import fingerprint
from .loading import ModelInfo, load_model
from .maps import Survey
from .scheduler import Caller, Priority, Progress, Scheduler, Task
from .settings import Settings

# Whether a model fits its wording is measured on this, so that no user's request decides it for the others.
PROBE = "The sky is blue."
PYTHON = Caller()

PathLike = str | os.PathLike[str]
Compute = Callable[[Sequence[Work]], list[Outcome]]


class Engine(Lens):
    """Answers questions about pictures. Make one with `Engine.load`; threads may share it.

    `load`, `ask`, `check`, `decide` and `close` are public. The rest serves the page and the jobs, and may change.
    """

    def __init__(self, info: ModelInfo, planner: Planner, backend: Backend) -> None:
        self.info, self.planner, self.scheduler = info, planner, Scheduler()
        self.model, self.device, self.dtype, self.warnings = info.name, info.device, info.dtype, info.warnings
        self._runner: ModelRunner | None = ModelRunner(backend, info.hardware)
        self._elsewhere: Compute | None = None
        self._label_share: float | None = None
        self._fingerprint = ""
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
        start, cache, surveys = time.perf_counter(), self.runner.answers, self._surveys(plan)
        logits = {branch.key: cache.get(branch.key) for prompt in plan.prompts for branch in prompt.branches}
        means = {
            prompt.media_key: cache.get(prompt.media_key) for prompt in plan.prompts if self._needs_sight(plan, prompt)
        }
        works, keep = [], bool(surveys) or not plan.request.once
        for prompt in plan.prompts:
            unknown = [branch for branch in prompt.branches if logits[branch.key] is None]
            with_mean = prompt.media_key in means and means[prompt.media_key] is None
            if unknown or with_mean:
                works.append(Work(prompt, unknown, keep, "answers" if unknown else "features", with_mean))
        works += [survey.work for survey in surveys]
        outcomes = self._compute(works, caller, Priority.JOB if plan.request.background else Priority.WAITING)
        attention: dict[bytes, Attended] = {}
        for work, outcome in zip(works, outcomes, strict=True):
            logits |= outcome.logits
            attention |= outcome.attention
            if work.with_mean:
                means[work.prompt.media_key] = outcome.mean_feature
                cache.put(work.prompt.media_key, outcome.mean_feature)
        looked = {name: found for survey in surveys for name, found in survey.maps(attention).items()}
        result = assemble(self.info, plan, logits, outcomes, looked, time.perf_counter() - start)
        return with_lessons(result, plan, means, self.info.lessons)

    def work_ahead(self, request: Request, with_prefix: bool, caller: Caller = PYTHON) -> None:
        """Encode the media, and perhaps run the prefix, of a request that is likely to come. All else goes first."""
        work = Work(self.plan(request).prompts[0], (), goal="prefix" if with_prefix else "features")
        self._take_turns(work, caller, Priority.AHEAD)

    def _needs_sight(self, plan: Plan, prompt: Prompt) -> bool:
        """A lesson is about one picture or video, at the model's own budget."""
        lessons, is_one = self.info.lessons, len({media.number for media in prompt.media}) == 1
        is_lowered = any(item.view.max_tokens for state in plan.request.states for item in state.media.values())
        is_wanted = plan.request.with_sight or (lessons and any(map(lessons.lesson_for, prompt.questions.values())))
        return bool(is_wanted and is_one and not is_lowered and not self.runner.backend.is_remote)

    def _surveys(self, plan: Plan) -> list[Survey]:
        if plan.request.explain and self.runner.backend.is_remote:
            raise InputError(NO_MAPS)
        return Survey.all_of(plan, self.planner) if plan.request.explain else []

    def _compute(self, works: list[Work], caller: Caller, priority: Priority) -> list[Outcome]:
        if works and self._elsewhere:
            outcomes: list[Outcome] = []
            self.scheduler.run(Task(partial(self._in_one_call, self._elsewhere, works, outcomes), caller, priority, 0))
            return outcomes
        if works and self._label_share is None:
            self._judge_fit(self._take_turns(self._probe(), caller, priority))
        return [self._take_turns(work, caller, priority) for work in works]

    def _take_turns(self, work: Work, caller: Caller, priority: Priority) -> Outcome:
        computation = Computation(self.runner, work)
        self.scheduler.run(Task(computation.step, caller, priority, work.tokens))
        return computation.outcome

    def _in_one_call(self, compute: Compute, works: list[Work], outcomes: list[Outcome]) -> Progress:
        if self._label_share is None:
            outcomes += compute([*works, self._probe()])
            self._judge_fit(outcomes.pop())
        else:
            outcomes += compute(works)
        for outcome in outcomes:  # the worker's own caches are out of reach
            for key, logits in outcome.logits.items():
                self.runner.answers.put(key, logits)
        return Progress.DONE

    def _probe(self) -> Work:
        planner = Planner(self.planner.chat, self.planner.sizer)  # without the user's limits
        (prompt,) = planner.plan(compose([], PROBE, read_questions(planner.chat.probes))).prompts
        return Work(prompt, prompt.branches, keep=False, goal="label shares")

    def _judge_fit(self, probe: Outcome) -> None:
        share = fmean(probe.label_shares)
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

    def compute_through(self, wrap: Callable[[Compute], Compute]) -> None:
        """Run the model through a wrapper, which is called once for each request that has anything new."""
        self._elsewhere = wrap(self.runner.compute)

    def close(self) -> None:
        """Let go of the model, whoever still holds this engine."""
        self._runner = self._elsewhere = None
        self.info.hardware.release_memory()

    def identity(self) -> dict[str, Any]:
        """What, besides the request and rounding, decides the answers. A batch resumes only if none of it changed."""
        self._fingerprint = self._fingerprint or fingerprint(self.info.files)
        return {
            "model": self.model,
            "checkpoint": self._fingerprint,
            "rounding of the weights": "int8" if self.info.hardware.placement.int8 else "full",
            "image budget": self.info.hardware.image_tokens,
            "calibration": dict(self.info.calibration.temperatures),
        } | ({"lessons": self.info.lessons.digests()} if self.info.lessons else {})

    def cache_use(self) -> dict[str, dict[str, int]]:
        caches = {"vision": self.runner.features, "prefixes": self.runner.prefixes, "answers": self.runner.answers}
        return {name: {"bytes": cache.nbytes, "budget": cache.budget} for name, cache in caches.items()}

    def forget(self) -> None:
        for cache in (self.runner.features, self.runner.prefixes, self.runner.answers):
            cache.clear()
