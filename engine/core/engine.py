"""`Engine`: one loaded model, and the path of a request through it."""

import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from ..backends.checkpoint import Checkpoint
from ..backends.prompter import Prompter
from ..media.sources import Given, media_items
from ..request.compose import Questions, compose, read_questions
from ..request.errors import ModelError
from ..request.result import PromptText, Result, Reused
from ..request.schema import parse_request
from ..request.types import Request
from .cache import Cache
from .calibration import Calibration, log_sum_exp
from .compute import Computer, Outcome, Work
from .download import Located, locate
from .hardware import Hardware, is_out_of_memory
from .plan import Plan, make_plan, plan_prefix

LOGIT_BYTES = 16 * 2**20
INT8_WARNING = "The weights are rounded to 8 bits, so answers shift. `jevlens verify --weights int8` measures how far."

log = logging.getLogger("jevlens")


class Engine:
    """Answers questions about pictures. Make one with `Engine.load`; threads may share it.

    `load`, `ask` and `decide` are the public interface. The rest serves the page and the jobs, and may change.
    """

    def __init__(
        self, model: Located, hardware: Hardware, prompter: Prompter, computer: Computer, calibration: Calibration
    ) -> None:
        self.model, self.device, self.dtype = model.name, hardware.device_name, hardware.dtype_name
        self.folder, self.hardware = model.folder, hardware
        self.warnings = (*model.warnings, *([INT8_WARNING] if hardware.placement.int8 else []))
        self._prompter, self._computer, self.calibration = prompter, computer, calibration
        # As Python objects, an entry costs about 300 bytes and 32 more for each logit.
        self._logits: Cache[list[float]] = Cache(LOGIT_BYTES, lambda logits: 300 + 32 * len(logits))
        self._label_share: float | None = None

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "auto",
        device: str = "auto",
        dtype: str = "auto",
        max_image_tokens: int | None = None,
        *,
        weights: str = "full",
    ) -> "Engine":
        """Load a model from a Hub id or a folder. Whatever is left at its default is chosen to suit this machine."""
        hardware = Hardware.choose(device, dtype, max_image_tokens, weights)
        located = locate(model, hardware)
        checkpoint = Checkpoint.open(located.folder, located.name)
        calibration = Calibration.beside(located.folder)
        if hardware.placement.int8:
            log.warning(INT8_WARNING)
        log.info("Loading %s on %s in %s", located.name, hardware.device_name, hardware.dtype_name)
        try:
            backend = checkpoint.backend(hardware.placement, hardware.image_tokens)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            where = f"on {hardware.device_name} in {hardware.dtype_name}"
            raise ModelError(f"{located.name} does not fit in memory {where}. Load a smaller model.") from None
        return cls(located, hardware, checkpoint.prompter(), Computer(backend, hardware), calibration)

    def ask(
        self, media: Given | Sequence[Given] | None = None, task: str | None = "", questions: Questions = ()
    ) -> Result:
        """Ask about pictures, videos or nothing. The questions, in a list or one to a line, are named q1, q2, ..."""
        return self.decide(compose(media_items(media), task, read_questions(questions)))

    def decide(self, request: Mapping[str, Any] | Request) -> Result:
        """Answer a System One request: `{"state": ..., "questions": {...}, "media": [...]}`."""
        start = time.perf_counter()
        checked = request if isinstance(request, Request) else parse_request(request)
        plan = self.plan(checked)
        known = {q.key: row for q in plan.questions.values() if (row := self._logits.get(q.key)) is not None}
        planned = time.perf_counter()

        outcome = self._compute(plan, known)

        logits = known | outcome.logits
        return Result(
            model=self.model,
            answers={name: q.answer(logits[q.key], self.calibration) for name, q in plan.questions.items()},
            input_tokens=plan.input_tokens,
            warnings=(*self.warnings, *self._misfit_warning(), *plan.warnings, *outcome.warnings),
            tokens_computed=outcome.tokens_computed,
            media_encoded=outcome.media_encoded,
            reused=Reused(
                media=max(0, len({media.digest for media in plan.prefix.media}) - outcome.media_encoded),
                prefix=not outcome.ran_prefix,
                answers=sum(q.key in known for q in plan.questions.values()),
            ),
            timing={"plan_s": planned - start, **outcome.seconds, "total_s": time.perf_counter() - start},
            device=self.device,
            dtype=self.dtype,
            prompt=plan.prompt,
        )

    def plan(self, request: Request) -> Plan:
        return make_plan(request, self._prompter, self._computer.backend)

    def prepare(self, request: Request, with_prefix: bool) -> None:
        """Encode the media, and perhaps run the prefix, of a request that is likely to come. Real ones go first."""
        prefix = plan_prefix(request, self._prompter.render(request), self._prompter, self._computer.backend)
        self._computer.prepare(prefix, with_prefix)

    def forget(self, answers_only: bool = False) -> None:
        """Empty the caches."""
        self._logits.clear()
        if not answers_only:
            self._computer.forget()

    def _compute(self, plan: Plan, known: Mapping[bytes, list[float]]) -> Outcome:
        unknown = {q.key: q.branch for q in plan.questions.values() if q.key not in known}
        if not unknown:
            return Outcome()
        # Normalizing reads the whole output head, so only the first request pays for it.
        work = Work(plan.prefix, unknown, normalize=self._label_share is None)
        outcome = self._computer.compute(work)
        for key, logits in outcome.logits.items():
            self._logits.put(key, logits)
        if work.normalize:
            self._label_share = fmean(math.exp(log_sum_exp(logits)) for logits in outcome.logits.values())
        return outcome

    def _misfit_warning(self) -> tuple[str, ...]:
        if self._label_share is None or self._label_share >= 0.5:
            return ()
        return (
            f"{self.model} puts only {self._label_share:.0%} of its probability on the answer labels. "
            "It does not fit this prompt, so its answers may mean nothing.",
        )


def prompt_text(request: Request, model: str, hardware: Hardware) -> PromptText:
    """What a model would be shown. Its weights are neither downloaded nor loaded."""
    located = locate(model, hardware, weights=False)
    return Checkpoint.open(located.folder, located.name).prompter().render(request).text()
