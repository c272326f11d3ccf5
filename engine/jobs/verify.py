"""Checks, on this machine and model, that no shortcut changes an answer beyond rounding."""

import logging
import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil
import torch

from ..core.engine import Engine
from ..core.hardware import Hardware
from ..core.settings import Settings
from ..media.sources import media_items
from ..request.compose import compose, read_questions
from ..request.result import Answer
from ..request.types import Request
from .reference import Reference
from .scenes import home_screen

# The mean and the largest difference in probability that rounding explains. In 16 bits it can move one close call a
# long way (0.15 on SmolVLM in bfloat16), whereas a fault moves most answers, which the mean shows.
TOLERANCES = {"float32": (1e-4, 1e-4), "float16": (0.005, 0.03), "bfloat16": (0.03, 0.2)}
QUESTIONS = [
    "The Mail icon is visible",
    "Which of these is there? [a clock | a map: any kind of chart of a place | a dog | other: none of these]",
    "How cluttered is it? [clean < busy < crammed]",
    "Taking everything into account, " + "looking at it from the left and then from the right, " * 8 + "it is tidy",
]

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Check:
    """A check with no tolerance is a measurement, and cannot fail."""

    name: str
    mean: float
    largest: float
    tolerance: tuple[float, float] | None

    @classmethod
    def of(cls, name: str, ours: list[Answer], theirs: list[Answer], tolerance: tuple[float, float] | None) -> "Check":
        """A question differs by as much as its most changed option."""
        pairs = zip(ours, theirs, strict=True)
        gaps = np.array([np.abs(np.subtract(a.probabilities, b.probabilities)).max() for a, b in pairs])
        return cls(name, gaps.mean(), gaps.max(), tolerance)

    @property
    def passed(self) -> bool:
        return self.tolerance is None or (self.mean <= self.tolerance[0] and self.largest <= self.tolerance[1])


@dataclass(frozen=True)
class Verification:
    model: str
    device: str
    dtype: str
    checks: tuple[Check, ...]


def verify(settings: Settings) -> Verification:
    """The engine is let go before transformers loads, so the two models never share the memory."""
    engine = settings.load()
    hardware, tolerance = engine.hardware, TOLERANCES[engine.dtype]
    requests = [_request(pictures) for pictures in (1, 2, 0)]
    log.info("Answering batched, one at a time, and from the caches")
    fresh = [answer for request in requests for answer in _fresh(engine, request)]
    single = [answer for request in requests for answer in _one_at_a_time(engine, request)]
    cached = [answer for request in requests for answer in _from_caches(engine, request)]
    plans = [engine.planner.plan(request) for request in requests]
    model, folder, calibration, room = engine.model, engine.folder, engine.calibration, _memory_in_use(hardware)
    del engine
    hardware.release_memory()

    log.info("Answering each whole prompt with plain transformers")
    with tempfile.TemporaryDirectory() as spill:
        placement: dict[str, Any] = {"device_map": "sequential", "max_memory": room, "offload_folder": spill}
        reference = Reference(folder, hardware.placement.dtype, **placement)
        plain = [a for plan in plans for a in reference.answers(plan, calibration, hardware.placement.devices[0])]
    against_plain = Check.of("Fast path against plain transformers", fresh, plain, tolerance)
    if hardware.placement.int8:
        against_plain = replace(against_plain, name="Shift of int8 against full weights", tolerance=None)
    checks = (
        against_plain,
        Check.of("Batched against one at a time", fresh, single, tolerance),
        Check.of("Cached against fresh", fresh, cached, tolerance),
    )
    return Verification(model, hardware.device_name, hardware.dtype_name, checks)


def _request(pictures: int, task: str = "Inspect the phone screen") -> Request:
    return compose(
        media_items([home_screen(384, 256, seed) for seed in range(pictures)]), task, read_questions(QUESTIONS)
    )


def _fresh(engine: Engine, request: Request) -> list[Answer]:
    engine.forget()
    return list(engine.decide(request).answers.values())


def _one_at_a_time(engine: Engine, request: Request) -> list[Answer]:
    engine.forget(answers_only=True)
    return [engine.decide(replace(request, questions={n: q})).answers[n] for n, q in request.questions.items()]


def _from_caches(engine: Engine, request: Request) -> list[Answer]:
    """With the pictures encoded for another task, the prefix run for other questions, and one answer known."""
    engine.forget()
    engine.decide(_request(len(request.media), "Another task"))
    engine.decide(replace(request, questions={"known": request.questions["q2"]}))
    return list(engine.decide(request).answers.values())


def _memory_in_use(hardware: Hardware) -> dict[int | str, int]:
    """What the engine takes now, as accelerate's `max_memory`. transformers reads from disk what does not fit in it."""
    room: dict[int | str, int] = {}
    for device in hardware.placement.devices:
        if device.type == "cuda":
            room[device.index or 0] = torch.cuda.memory_allocated(device)
        elif device.type == "mps":
            return {"mps": torch.mps.current_allocated_memory() + psutil.Process().memory_info().rss}
    return room | {"cpu": psutil.Process().memory_info().rss}
