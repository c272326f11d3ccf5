"""The sides take turns, round after round, because single runs differ by tens of percent."""

import importlib.util
import logging
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from ...backends.declared import ONEJEV, checked_model_type
from ...backends.torch_internals import cpu_has_bfloat16
from ...learning.calibration import Calibration
from ...runtime.download import locate_model
from ...runtime.hardware import Hardware
from ...runtime.loading import open_checkpoint
from ...runtime.settings import Settings
from ...runtime.startup import collect_less_often, quiet_libraries
from ...runtime.tuning import tuned_for_torch
from .report import Entrant, best_dtypes, machine, summary
from .sides import PHOTOS, MachineSurvey, Round, Workload, run_jevlens, run_transformers, run_upstream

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
    calibration = Calibration.given(settings.calibration) or Calibration.beside(model.folder)
    notes: list[str] = list(model.warnings)
    reason = _why_no_upstream(model.folder)
    if "upstream" in baselines and reason:
        notes.append(f"upstream was not run: {reason}.")
        baselines = [name for name in baselines if name != "upstream"]
    dtypes = _dtypes_worth_trying(settings, hardware) if baselines else [hardware.dtype_name]
    named = {name: (name, hardware.dtype_name) if name in OTHERS else ("jevlens", name) for name in baselines}
    entrants = [*named.values(), *product(["jevlens", *(name for name in baselines if name in OTHERS)], dtypes)]
    us = "jevlens", hardware.dtype_name
    runs: dict[Entrant, list[Round]] = {entrant: [] for entrant in [us, *entrants]}
    surveys: list[MachineSurvey] = []
    with tempfile.TemporaryDirectory() as folder:
        whole = Workload.write(Path(folder), size, questions, photos=PHOTOS[hardware.kind])
        for number, entrant in product(range(1, rounds + 1), list(runs)):
            name, dtype = entrant
            if entrant not in runs:  # it has failed
                continue
            log.info("Round %d of %d: %s in %s", number, rounds, name, dtype)
            if entrant == us:
                timings, survey = _apart(run_jevlens, settings, whole, number == 1)
                runs[us].append(timings)
                surveys.append(survey)
                continue
            own, workload = (
                replace(settings, dtype=dtype),
                whole if entrant in named.values() else whole.first_case_only(),
            )
            try:
                if name in OTHERS:
                    given = model.folder, Hardware.choose(own), calibration, workload, surveys[0].prompts
                    runs[entrant].append(_apart(OTHERS[name], *given))
                else:
                    runs[entrant].append(_apart(run_jevlens, own, workload, False)[0])
            except Exception as error:  # mostly other people's code, which may well not fit where ours does
                notes.append(f"{name} failed in {dtype}: {str(error).partition(chr(10))[0]}")
                del runs[entrant]
    rate = max(survey.rate for survey in surveys)
    sides = {name: summary(runs[one], runs[us]) for name, one in ({"jevlens": us} | named).items() if one in runs}
    counted = [(figures, surveys[0].operations[case]) for case, figures in sides["jevlens"]["cases"].items()]
    for figures, operations in [*counted, (sides["jevlens"]["photo"], surveys[0].photo_operations)]:
        figures |= {"operations": operations, "share_of_multiply_rate": operations / figures["best_s"] / rate}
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
        "best_dtypes": best_dtypes(runs),
        "notes": notes,
    }


def _dtypes_worth_trying(settings: Settings, hardware: Hardware) -> list[str]:
    """Ours, and those that the silicon has. Which is the faster differs from one program to the next."""
    native = [Hardware.choose(replace(settings, dtype="auto")).dtype_name]
    if hardware.kind == "cpu" and cpu_has_bfloat16():
        native = ["float32", "bfloat16"]
    return list(dict.fromkeys([hardware.dtype_name, *native]))


def _apart(side: Callable[..., Output], *arguments: Any) -> Output:
    """A new process imports torch before anything else, so ours is given its variables from here."""
    tuning = tuned_for_torch() if side is run_jevlens else nullcontext()
    with tuning, ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_side) as process:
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
