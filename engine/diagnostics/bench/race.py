"""The sides take turns, round after round, because single runs differ by tens of percent."""

import importlib.util
import logging
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ...backends.declared import ONEJEV, checked_model_type
from ...backends.torch_internals import cpu_has_bfloat16
from ...runtime.calibration import Calibration
from ...runtime.download import locate_model
from ...runtime.hardware import Hardware
from ...runtime.loading import open_checkpoint
from ...runtime.settings import Settings
from ...runtime.startup import collect_less_often, quiet_libraries
from .report import machine, summary
from .sides import Round, Survey, Workload, run_jevlens, run_transformers, run_upstream

OTHERS = {"upstream": run_upstream, "transformers": run_transformers}
Output = TypeVar("Output")

log = logging.getLogger("jevlens")


def race(
    settings: Settings, size: tuple[int, int], questions: int, rounds: int, baselines: Sequence[str] | None
) -> dict[str, Any]:
    """The report, as JSON data. A baseline that is a dtype is JevLens itself in that dtype."""
    hardware = Hardware.choose(settings)
    model = locate_model(settings.model, hardware.default_model, check=open_checkpoint, fits=hardware.has_room_for)
    if baselines is None:
        baselines = [*OTHERS]
        if hardware.kind == "cpu" and cpu_has_bfloat16():
            baselines.append("float32" if hardware.dtype_name == "bfloat16" else "bfloat16")
    settings = replace(settings, model=str(model.folder), dtype=hardware.dtype_name)
    calibration = Calibration.given(settings) or Calibration.beside(model.folder)
    notes: list[str] = list(model.warnings)
    reason = _why_no_upstream(model.folder)
    if "upstream" in baselines and reason:
        notes.append(f"upstream was not run: {reason}.")
        baselines = [name for name in baselines if name != "upstream"]
    ours: list[Round] = []
    surveys: list[Survey] = []
    theirs: dict[str, list[Round]] = {name: [] for name in baselines}
    with tempfile.TemporaryDirectory() as folder:
        workload = Workload.write(Path(folder), size, questions)
        for number in range(1, rounds + 1):
            log.info("Round %d of %d: jevlens", number, rounds)
            timings, survey = _apart(run_jevlens, settings, workload, not ours)
            ours.append(timings)
            surveys.append(survey)
            for name in list(theirs):
                log.info("Round %d of %d: %s", number, rounds, name)
                try:
                    if name in OTHERS:
                        timings = _apart(OTHERS[name], model.folder, hardware, calibration, workload, survey.prompts)
                    else:
                        timings, _ = _apart(run_jevlens, replace(settings, dtype=name), workload, False)
                    theirs[name].append(timings)
                except Exception as error:  # mostly other people's code, which may well not fit where ours does
                    notes.append(f"{name} failed: {str(error).partition(chr(10))[0]}")
                    del theirs[name]
    rate = max(survey.rate for survey in surveys)
    sides = {name: summary(runs, ours) for name, runs in {"jevlens": ours, **theirs}.items()}
    for case, figures in sides["jevlens"]["cases"].items():
        figures["operations"] = surveys[0].operations[case]
        figures["share_of_multiply_rate"] = figures["operations"] / figures["best_s"] / rate
    return {
        "model": model.name,
        "device": hardware.device_name,
        "dtype": hardware.dtype_name,
        "weights": settings.weights,
        "machine": machine(hardware),
        "picture": {"size": size, "seen_at": surveys[0].prompts[1].sizes[0].size},
        "questions": questions,
        "rounds": rounds,
        "multiply_rate": rate,
        "sides": sides,
        "notes": notes,
    }


def _apart(side: Callable[..., Output], *arguments: Any) -> Output:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_side) as process:
        return process.submit(side, *arguments).result()


def _start_side() -> None:
    os.environ.setdefault("USE_HUB_KERNELS", "0")  # upstream loads for itself, and a T4 cannot run those kernels
    collect_less_often()
    quiet_libraries()


def _why_no_upstream(folder: Path) -> str | None:
    if importlib.util.find_spec("qev") is None:
        return "it is not installed (pip install onejev==0.1.1)"
    is_onejev = checked_model_type(folder, folder.name) == ONEJEV
    return None if is_onejev else "it knows only OneJev's prompt"
