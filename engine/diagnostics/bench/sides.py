"""One round of the benchmark for each side. Every round runs in a process of its own, so its peak memory is its own."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image, ImageChops

from ...api.engine import Engine
from ...backends.linear import multiply_rate
from ...learning.calibration import Calibration
from ...prompt.plan import Prompt
from ...protocol import parse_request
from ...runtime.hardware import Hardware
from ...runtime.settings import Settings
from ..reference import Reference
from ..scenes import APPS, home_screen, photo
from .meters import count_operations, peak_memory

NEW_PICTURE = "New picture"
PHOTO_SIZE, PHOTO_TOKENS, PHOTO_QUESTIONS = (4032, 3024), 256, 3
PHOTOS = {"cpu": 4, "mps": 32, "cuda": 64}  # in the folder: enough for several passes
Output = TypeVar("Output")


@dataclass(frozen=True)
class Workload:
    """Requests in the System One format. The cases run in order, so each finds only the caches that it names."""

    warm_up: dict[str, Any]
    cases: dict[str, dict[str, Any]]
    photos: Sequence[dict[str, Any]]  # of one folder: one to warm up, and the rest to time

    @classmethod
    def write(cls, folder: Path, size: tuple[int, int], count: int, label: str = "", photos: int = 0) -> "Workload":
        home_screen(256, 256, seed=1).save(folder / "warm-up.png")
        home_screen(*size).save(folder / "screen.png")
        photo(128, 96, seed=1).save(folder / "first.jpg")
        names, large = [f"{number}.jpg" for number in range(photos)], photo(*PHOTO_SIZE)
        for number, name in enumerate(names):
            ImageChops.offset(large, 16 * number, 0).save(folder / name, quality=92)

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
            [request(name, "Sort the photos", range(PHOTO_QUESTIONS)) for name in ("first.jpg", *names)],
        )

    def first_case_only(self) -> "Workload":
        return replace(self, cases={NEW_PICTURE: self.cases[NEW_PICTURE]})


@dataclass(frozen=True)
class Round:
    seconds: dict[str, float]
    peak_bytes: int | None  # None where another program has the model
    yes: list[float]  # the answers about the new picture
    tokens: dict[str, int] = field(default_factory=dict)
    stages: dict[str, float] = field(default_factory=dict)
    photo_seconds: float | None = None


@dataclass(frozen=True)
class MachineSurvey:
    """What our own round learns besides its times."""

    rate: float
    prompts: Sequence[
        Prompt
    ]  # of the warm-up, the new picture and the photo, from which the baselines learn their sizes
    operations: dict[str, int]
    photo_operations: int


def run_jevlens(settings: Settings, workload: Workload, count: bool) -> tuple[Round, MachineSurvey]:
    engine = Engine.from_settings(settings)
    hardware = engine.local.info.hardware
    ours = replace(time_cases(engine, workload), peak_bytes=peak_memory(hardware))
    rate = multiply_rate(
        hardware.placement.devices[0], hardware.placement.dtype, 1536 if hardware.kind == "cpu" else 4096
    )
    prompts = [
        engine.local.plan(parse_request(body)).prompts[0] for body in (workload.warm_up, workload.cases[NEW_PICTURE])
    ]
    operations = {}
    if count:  # counting is slow, so it has a pass of its own
        engine.local.clear_caches()
        operations = {case: count_operations(partial(engine.decide, body)) for case, body in workload.cases.items()}
    engine.close()
    engine = Engine.from_settings(replace(settings, max_image_tokens=PHOTO_TOKENS))
    first, *photos = (parse_request(body).with_options(once=True) for body in workload.photos)  # as a table asks
    engine.local.decide(first)
    seconds, _ = timed(lambda: list(engine.local.answer_each((None, one.with_options) for one in photos)))
    ours = replace(ours, photo_seconds=seconds / len(photos))
    engine.local.runner.answers.clear()
    photo_operations = count_operations(partial(engine.local.decide, photos[0])) if count else 0
    return ours, MachineSurvey(rate, [*prompts, engine.local.plan(photos[0]).prompts[0]], operations, photo_operations)


def time_cases(engine: Engine, workload: Workload) -> Round:
    engine.decide(workload.warm_up)
    runs = {case: timed(partial(engine.decide, body)) for case, body in workload.cases.items()}
    first = runs[NEW_PICTURE][1]
    return Round(
        seconds={case: seconds for case, (seconds, _) in runs.items()},
        peak_bytes=None,
        yes=[answer.distribution[0] for answer in first.answers.values()],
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
    yes, peak = [answer.distribution[0] for answer in answers], peak_memory(hardware)

    def about_photo() -> None:
        frame = Image.open(workload.photos[1]["media"][0]["path"]).convert("RGB")
        answer(replace(prompts[2], media=(replace(prompts[2].media[0], frames=(frame,)),)))

    return Round(dict.fromkeys(workload.cases, seconds), peak, yes, photo_seconds=timed(about_photo)[0])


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

    def see_as(prompt: Prompt) -> None:
        for edge, pixels in prompt.sizes[0].options["size"].items():
            engine.processor.image_processor.size[edge] = pixels

    see_as(prompts[1])
    engine.decide(SystemOneRequest(**workload.warm_up))
    runs = {case: timed(partial(engine.decide, SystemOneRequest(**body))) for case, body in workload.cases.items()}
    response = runs[NEW_PICTURE][1][0]
    if response.usage.input_tokens != prompts[1].input_tokens:
        raise RuntimeError(f"it read {response.usage.input_tokens} tokens, and JevLens {prompts[1].input_tokens}")
    seconds = {case: seconds for case, (seconds, _) in runs.items()}
    yes, peak = [answer.noul for answer in response.answers.values()], peak_memory(hardware)
    see_as(prompts[2])
    photo_seconds, _ = timed(partial(engine.decide, SystemOneRequest(**workload.photos[1])))
    return Round(seconds, peak, yes, photo_seconds=photo_seconds)


def timed(work: Callable[[], Output]) -> tuple[float, Output]:
    """Every side ends by reading numbers back from the device, so the device has finished."""
    start = time.perf_counter()
    output = work()
    return time.perf_counter() - start, output
