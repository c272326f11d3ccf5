"""Checks, on this machine and model, that no shortcut changes an answer beyond rounding."""

import importlib.util
import logging
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch

from ..api.engine import Engine
from ..media.sources import media_items
from ..prompt.plan import Plan
from ..protocol import Answer, InputError
from ..protocol.compose import compose, read_questions
from ..runtime.download import locate
from ..runtime.hardware import Hardware
from ..runtime.loading import ModelInfo
from ..runtime.settings import Settings
from .reference import Reference
from .scenes import home_screen, two_things

# The mean and the largest difference in probability that rounding explains. In 16 bits it can move one close call a
# long way (0.15 on SmolVLM in bfloat16), whereas a fault moves most answers, which the mean shows.
TOLERANCES = {"float32": (1e-4, 1e-4), "float16": (0.005, 0.03), "bfloat16": (0.03, 0.2), "gguf": (0.03, 0.2)}
# llama.cpp stretches the vision tower's table of positions in its own way, at any size but the table's own.
SMALL, NATIVE = (384, 256), (768, 768)
SCENES, NEAR = 4, 1 / 16
TASK = "Inspect the phone screen"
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
        gaps = np.array([np.abs(np.subtract(a.distribution, b.distribution)).max() for a, b in pairs])
        return cls(name, gaps.mean(), gaps.max(), tolerance)

    @property
    def passed(self) -> bool:
        return self.tolerance is None or (self.mean <= self.tolerance[0] and self.largest <= self.tolerance[1])


def verify(settings: Settings) -> tuple[ModelInfo, list[Check], str]:
    """The engine is let go before transformers loads, so the two models never share the memory."""
    if settings.adapter and not importlib.util.find_spec("peft"):
        raise InputError("verify checks an adapter against PEFT. Install it with: pip install peft")
    engine = Engine.from_settings(settings)
    info, placement, tolerance = engine.local.info, engine.local.info.hardware.placement, TOLERANCES[engine.dtype]
    cases = [_pictures(sizes) for sizes in ([NATIVE if settings.on_llama else SMALL], [SMALL, SMALL], [])]
    log.info("Answering batched, one at a time, and from the caches")
    fresh = [answer for pictures in cases for answer in _fresh(engine, pictures)]
    single = [answer for pictures in cases for answer in _one_at_a_time(engine, pictures)]
    cached = [answer for pictures in cases for answer in _from_caches(engine, pictures)]
    plans = [engine.local.plan(compose(media_items(pictures), TASK, read_questions(QUESTIONS))) for pictures in cases]
    packed = _packed(engine, plans)
    room: dict[str, Any] = {"device_map": "sequential", "max_memory": _memory_in_use(info.hardware)}
    if info.adapter or settings.on_llama:  # PEFT needs the weights in memory, and a server's is not ours to measure
        room = {"device_map": {"": placement.devices[0]}}
    about_maps = _judge_maps(engine)
    engine.close()

    log.info("Answering each whole prompt with plain transformers")
    plain = []
    with tempfile.TemporaryDirectory() as spill:
        reference = Reference(
            locate(info.checkpoint).folder,
            placement.dtype,
            info.adapter,
            placement.devices[0],
            offload_folder=spill,
            **room,
        )
        for plan in plans:
            plain += reference.answers(plan.prompts[0], info.calibration)
    return (
        info,
        [
            *_against_plain(settings, info.name, fresh, plain, tolerance),
            Check.of("Batched against one at a time", fresh, single, tolerance),
            Check.of("Cached against fresh", fresh, cached, tolerance),
            *([Check.of("Sharing passes against alone", packed, fresh, tolerance)] if packed else []),
        ],
        about_maps,
    )


def _judge_maps(engine: Engine) -> str:
    """A peak at random would be on the thing one time in seven."""
    hits = []
    for picture, boxes in map(two_things, range(SCENES)):
        try:
            result = engine.ask(picture, "", [f"A {thing} is visible" for thing in boxes], explain=True)
        except InputError as error:
            return str(error)
        for looked, box in zip((result.jevlens.looked or {}).values(), boxes.values(), strict=True):
            hits.append(all(box[axis] - NEAR <= looked.peak[axis] <= box[axis + 2] + NEAR for axis in (0, 1)))
    verdict = "they point at the right place" if 3 * sum(hits) >= 2 * len(hits) else "do not rely on this model's maps"
    return f"the peak is on the thing for {sum(hits)} of {len(hits)} drawn ones, so {verdict}"


def _against_plain(
    settings: Settings, name: str, ours: list[Answer], plain: list[Answer], tolerance: tuple[float, float]
) -> list[Check]:
    """Weights that were rounded on purpose are measured, and not judged."""
    if settings.on_llama:
        judged = None if re.search(r"(?<![a-z0-9])i?q[1-6]", name.lower()) else tolerance  # under 8 bits, by its name
        native, other, text = (slice(i * len(QUESTIONS), (i + 1) * len(QUESTIONS)) for i in range(3))
        return [
            Check.of("Against transformers: text", ours[text], plain[text], judged),
            Check.of("Against transformers: 768x768", ours[native], plain[native], judged),
            Check.of("Against transformers: other sizes", ours[other], plain[other], None),
        ]
    if settings.weights == "int8":
        return [Check.of("Shift of int8 against full weights", ours, plain, None)]
    return [Check.of("Fast path against plain transformers", ours, plain, tolerance)]


def _pictures(sizes: list[tuple[int, int]]) -> list[Any]:
    return [home_screen(*size, seed) for seed, size in enumerate(sizes)]


def _fresh(engine: Engine, pictures: list[Any]) -> Iterable[Answer]:
    engine.local.clear_caches()
    return engine.ask(pictures, TASK, QUESTIONS).answers.values()


def _one_at_a_time(engine: Engine, pictures: list[Any]) -> Iterable[Answer]:
    engine.local.runner.answers.clear()
    return [engine.ask(pictures, TASK, [question]).answers["q1"] for question in QUESTIONS]


def _packed(engine: Engine, plans: list[Plan]) -> list[Answer]:
    """Return the answers with all the requests in the same passes, or none if this model shares no pass."""
    model = engine.local
    if not model.batch_tokens:
        return []
    model.clear_caches()
    model.runner.batch_tokens = max(model.batch_tokens, sum(plan.input_tokens for plan in plans))
    return [answer for result in model.answer_all(plans) for answer in result.answers.values()]


def _from_caches(engine: Engine, pictures: list[Any]) -> Iterable[Answer]:
    """With the pictures encoded for another task, the prefix run for other questions, and one answer known."""
    engine.local.clear_caches()
    engine.ask(pictures, "Another task", QUESTIONS)
    engine.ask(pictures, TASK, QUESTIONS[1:2])
    return engine.ask(pictures, TASK, QUESTIONS).answers.values()


def _memory_in_use(hardware: Hardware) -> dict[int | str, int]:
    """What the engine takes now, as accelerate's `max_memory`. transformers reads from disk what does not fit in it."""
    room: dict[int | str, int] = {}
    for device in hardware.placement.devices:
        if device.type == "cuda":
            room[device.index or 0] = torch.cuda.memory_allocated(device)
        elif device.type == "mps":
            return {"mps": torch.mps.current_allocated_memory() + psutil.Process().memory_info().rss}
    return room | {"cpu": psutil.Process().memory_info().rss}
