"""One round of the benchmark for each side. Every round runs in a process of its own, so its peak memory is its own."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ...backends.linear import multiply_rate
from ...prompt.plan import Prompt
from ...protocol import parse_request
from ...runtime.calibration import Calibration
from ...runtime.engine import Engine
from ...runtime.hardware import Hardware
from ...runtime.settings import Settings
from ..reference import Reference
from ..scenes import APPS, home_screen
from .meters import count_operations, peak_memory

NEW_PICTURE = "New picture"
Output = TypeVar("Output")


@dataclass(frozen=True)
class Workload:
    """Requests in the System One format. The cases run in order, so each finds only the caches that it names."""

    warm_up: dict[str, Any]
    cases: dict[str, dict[str, Any]]

    @classmethod
    def write(cls, folder: Path, size: tuple[int, int], count: int, label: str = "") -> "Workload":
        home_screen(256, 256, seed=1).save(folder / "warm-up.png")
        home_screen(*size).save(folder / "screen.png")

        def request(picture: str, task: str, numbers: range) -> dict[str, Any]:
            apps = APPS.split()
            texts = {f"q{i}": f"The {apps[i % len(apps)]} icon is visible in row {100 + i}" for i in numbers}
            return {
                "state": {"task": label + task, "screen": "<image:1>"},
                "media": [{"type": "image", "path": str(folder / picture)}],
                "questions": {name: {"type": "noul", "instructions": text} for name, text in texts.items()},
            }

        screen = partial(request, "screen.png")
        return cls(
            request("warm-up.png", "Warm up", range(2)),
            {
                NEW_PICTURE: screen("Inspect the phone screen", range(count)),
                "Same picture, new questions": screen("Inspect the phone screen", range(count + 1, 2 * count + 1)),
                "Same picture, new task": screen("Check the home screen", range(count)),
                "One more question": screen("Check the home screen", range(count + 1)),
            },
        )


@dataclass(frozen=True)
class Round:
    seconds: dict[str, float]
    peak_bytes: int | None  # None where another program has the model
    yes: list[float]  # the answers about the new picture
    tokens: dict[str, int] = field(default_factory=dict)
    stages: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """What our own round learns besides its times."""

    rate: float
    prompts: Sequence[Prompt]  # of the warm-up and the new picture, from which the baselines learn the picture's size
    operations: dict[str, int]


def run_jevlens(settings: Settings, workload: Workload, count: bool) -> tuple[Round, Survey]:
    engine = Engine.from_settings(settings)
    hardware = engine.info.hardware
    ours = replace(time_cases(engine, workload), peak_bytes=peak_memory(hardware))
    rate = multiply_rate(
        hardware.placement.devices[0], hardware.placement.dtype, 1536 if hardware.kind == "cpu" else 4096
    )
    prompts = [engine.plan(parse_request(body)).prompts[0] for body in (workload.warm_up, workload.cases[NEW_PICTURE])]
    operations = {}
    if count:  # counting is slow, so it has a pass of its own
        engine.forget()
        operations = {case: count_operations(partial(engine.decide, body)) for case, body in workload.cases.items()}
    return ours, Survey(rate, prompts, operations)


def time_cases(engine: Engine, workload: Workload) -> Round:
    engine.decide(workload.warm_up)
    runs = {case: timed(partial(engine.decide, body)) for case, body in workload.cases.items()}
    first = runs[NEW_PICTURE][1]
    return Round(
        seconds={case: seconds for case, (seconds, _) in runs.items()},
        peak_bytes=None,
        yes=[answer.probabilities[0] for answer in first.answers.values()],
        tokens={case: result.jevlens.tokens_computed for case, (_, result) in runs.items()},
        stages=dict(first.jevlens.timing),
    )


def run_transformers(
    folder: Path, hardware: Hardware, calibration: Calibration, workload: Workload, prompts: Sequence[Prompt]
) -> Round:
    """It keeps nothing and is slow, so it runs the new picture alone and that time stands for every case."""
    device = hardware.placement.devices[0]
    reference = Reference(folder, hardware.placement.dtype, device=device, device_map={"": device})
    answer = partial(reference.answers, calibration=calibration)
    answer(prompts[0])
    seconds, answers = timed(partial(answer, prompts[1]))
    return Round(dict.fromkeys(workload.cases, seconds), peak_memory(hardware), [a.probabilities[0] for a in answers])


def run_upstream(
    folder: Path, hardware: Hardware, calibration: Calibration, workload: Workload, prompts: Sequence[Prompt]
) -> Round:
    from qev.calibrate import Calibration as UpstreamCalibration
    from qev.mm_engine import MMDecisionEngine
    from qev.schema import SystemOneRequest

    engine = MMDecisionEngine(
        str(folder),
        device=str(hardware.placement.devices[0]),
        dtype=hardware.dtype_name,
        calibration=UpstreamCalibration(dict(calibration.temperatures)),
        fork_mode="batched",  # its fastest
    )
    for edge, pixels in prompts[1].sizes[0].options["size"].items():
        engine.processor.image_processor.size[edge] = pixels
    engine.decide(SystemOneRequest(**workload.warm_up))
    runs = {case: timed(partial(engine.decide, SystemOneRequest(**body))) for case, body in workload.cases.items()}
    response = runs[NEW_PICTURE][1][0]
    if response.usage.input_tokens != prompts[1].input_tokens:
        raise RuntimeError(f"it read {response.usage.input_tokens} tokens, and JevLens {prompts[1].input_tokens}")
    seconds = {case: seconds for case, (seconds, _) in runs.items()}
    return Round(seconds, peak_memory(hardware), [answer.noul for answer in response.answers.values()])


def timed(work: Callable[[], Output]) -> tuple[float, Output]:
    """Every side ends by reading numbers back from the device, so the device has finished."""
    start = time.perf_counter()
    output = work()
    return time.perf_counter() - start, output
