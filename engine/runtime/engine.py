"""`Engine`: one loaded model, and the path of a request through it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from ..media.sources import Given, media_items
from ..prompt.plan import Plan, Planned, Planner
from ..protocol import limits
from ..protocol.compose import Questions, compose, read_questions
from ..protocol.errors import ModelUnavailable
from ..protocol.result import PromptText, Result, Reused
from ..protocol.schema import parse_request
from ..protocol.types import Request
from ..render.html import DrawnResult
from .cache import Cache
from .compute import Compute, Computer, Outcome, Work
from .download import fingerprint
from .hardware import Hardware
from .loading import Source, load
from .settings import Settings

LOGIT_BYTES = 16 * 2**20

PathLike = str | os.PathLike[str]


class Engine:
    """Answers questions about pictures. Make one with `Engine.load`; threads may share it.

    `load`, `ask`, `decide` and `close` are public. The rest serves the page and the jobs, and may change.
    """

    def __init__(self, source: Source, hardware: Hardware, planner: Planner, computer: Computer) -> None:
        self.source, self.hardware = source, hardware
        self.model, self.device, self.dtype = source.name, source.device, source.dtype
        self.warnings, self.calibration = source.warnings, source.calibration
        self._parts: tuple[Planner, Computer] | None = planner, computer
        self._elsewhere: Compute | None = None
        # As Python objects, an entry costs about 300 bytes and 32 more for each logit.
        self._logits: Cache[list[float]] = Cache(LOGIT_BYTES, lambda logits: 300 + 32 * len(logits))
        self._label_share: float | None = None

    @property
    def planner(self) -> Planner:
        return self._loaded()[0]

    @property
    def _computer(self) -> Computer:
        return self._loaded()[1]

    def _loaded(self) -> tuple[Planner, Computer]:
        if self._parts is None:
            raise ModelUnavailable(f"{self.model} was unloaded. Load it again.")
        return self._parts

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
    ) -> "Engine":
        """Load a model from a Hub id or a folder. Whatever is left at its default is chosen to suit this machine."""
        paths = {
            "calibration": calibration,
            "adapter": adapter,
            "gguf": gguf,
            "mmproj": mmproj,
            "llama_server": llama_server,
        }
        given = {key: os.fspath(path) for key, path in paths.items() if path is not None}
        settings = Settings(os.fspath(model), device, dtype, max_image_tokens, weights, llama_url=llama_url, **given)
        hardware = settings.hardware()
        source, prompter, backend = load(settings, hardware, max_branch_tokens)
        planner = Planner(prompter, backend, max_branch_tokens, max_request_tokens)
        return cls(replace(source, name=name or source.name), hardware, planner, Computer(backend, hardware))

    def ask(
        self,
        media: Given | Sequence[Given] | None = None,
        task: str | None = "",
        questions: Questions = (),
        *,
        debias: int = 1,
    ) -> Result:
        """Ask about pictures, videos or nothing. The questions, in a list or one to a line, are named q1, q2, ..."""
        return self.decide(compose(media_items(media), task, read_questions(questions)), debias=debias)

    def decide(self, request: Mapping[str, Any] | Request | Planned, *, debias: int | None = None) -> Result:
        """Answer a System One request. `debias` averages over that many rotations of each question's options."""
        if not isinstance(request, Planned):
            checked = request if isinstance(request, Request) else parse_request(request)
            request = self.plan(checked if debias is None else replace(checked, debias=debias))
        start = time.perf_counter()
        keys = [rotation.key for plan in request.plans for rotation in plan.rotations]
        known = {key: row for key in keys if (row := self._logits.get(key)) is not None}
        outcomes = self._compute(request, known)
        stages = {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in outcomes[0].seconds}
        timing = {"plan_s": request.seconds, **stages, "total_s": request.seconds + time.perf_counter() - start}
        return self._assemble(request.request, request.plans, known, outcomes, timing)

    def plan(self, request: Request) -> Planned:
        """The first step of `decide`. It leaves the model alone, so a job takes it for the next request meanwhile."""
        start = time.perf_counter()
        plans: list[Plan] = []
        for part in request.by_state():
            plans.append(self.planner.plan(part, spent=sum(plan.input_tokens for plan in plans)))
        return Planned(request, plans, time.perf_counter() - start)

    def _compute(self, planned: Planned, known: Mapping[bytes, list[float]]) -> list[Outcome]:
        works = [
            Work(plan.prefix, unknown, with_share=self._label_share is None, keep=not planned.request.once)
            for plan in planned.plans
            if (unknown := {r.key: r.branch for r in plan.rotations if r.key not in known})
        ]
        if not works:
            return [Outcome()]
        outcomes = (self._elsewhere or self._computer.compute)(works)
        for outcome in outcomes:
            for key, logits in outcome.logits.items():
                self._logits.put(key, logits)
            if outcome.label_shares:
                self._label_share = fmean(outcome.label_shares)
        return outcomes

    def _assemble(
        self,
        request: Request,
        plans: Sequence[Plan],
        known: dict[bytes, list[float]],
        outcomes: list[Outcome],
        timing: dict[str, float],
    ) -> Result:
        logits = known | {key: row for outcome in outcomes for key, row in outcome.logits.items()}
        questions = {name: question for plan in plans for name, question in plan.questions.items()}
        notes = [*(n for plan in plans for n in plan.warnings), *(n for outcome in outcomes for n in outcome.warnings)]
        encoded = sum(outcome.media_encoded for outcome in outcomes)
        return DrawnResult(
            model=self.model,
            answers={name: questions[name].answer(logits, self.calibration) for name in request.questions},
            input_tokens=sum(plan.input_tokens for plan in plans),
            prefix_tokens=sum(len(plan.prefix.tokens) for plan in plans),
            warnings=tuple(dict.fromkeys([*self.warnings, *self._misfit_warning(), *notes])),
            tokens_computed=sum(outcome.tokens_computed for outcome in outcomes),
            media_encoded=encoded,
            reused=Reused(
                media=max(0, len({media.digest for plan in plans for media in plan.prefix.media}) - encoded),
                prefix=not any(outcome.ran_prefix for outcome in outcomes),
                answers=sum(all(r.key in known for r in question.rotations) for question in questions.values()),
            ),
            timing=timing,
            device=self.device,
            dtype=self.dtype,
            prompt=PromptText.joined([plan.prompt for plan in plans], request.questions),
        )

    def prepare(self, request: Request, with_prefix: bool) -> None:
        """Encode the media, and perhaps run the prefix, of a request that is likely to come. Real ones go first."""
        self._computer.prepare(self.planner.prefix(request, self.planner.prompter.render(request)), with_prefix)

    def compute_through(self, wrap: Callable[[Compute], Compute]) -> None:
        """Run the model through a wrapper, which is called once for each request that has anything new."""
        self._elsewhere = wrap(self._computer.compute)

    def close(self) -> None:
        """Let go of the model, whoever still holds this engine."""
        self._parts = self._elsewhere = None
        self.hardware.release_memory()

    def stop_working_ahead(self) -> None:
        self._computer.stop_working_ahead()

    def identity(self) -> dict[str, Any]:
        """What, besides the request and rounding, decides the answers. A batch resumes only if none of it changed."""
        return {
            "model": self.model,
            "checkpoint": fingerprint(self.source.files),
            "rounding of the weights": "int8" if self.hardware.placement.int8 else "full",
            "image budget": self.hardware.image_tokens,
            "calibration": dict(self.calibration.temperatures),
        }

    def cache_use(self) -> dict[str, dict[str, int]]:
        caches: dict[str, Cache[Any]] = {
            "vision": self._computer.features,
            "prefixes": self._computer.prefixes,
            "answers": self._logits,
        }
        return {name: {"bytes": cache.nbytes, "budget": cache.budget} for name, cache in caches.items()}

    def forget(self, answers_only: bool = False) -> None:
        """Empty the caches."""
        self._logits.clear()
        if not answers_only:
            self._computer.forget()

    def _misfit_warning(self) -> tuple[str, ...]:
        if self._label_share is None or self._label_share >= 0.5:
            return ()
        return (
            f"{self.model} puts only {self._label_share:.0%} of its probability on the answer labels. "
            "It does not fit this prompt, so its answers may mean nothing.",
        )
