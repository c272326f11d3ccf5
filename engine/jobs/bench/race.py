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

import torch
import transformers

from ...runtime.calibration import Calibration
from ...runtime.download import locate_model
from ...runtime.hardware import Hardware
from ...runtime.settings import Settings
from ...runtime.startup import collect_less_often
from .sides import OurRound, Round, Workload, run_jevlens, run_transformers, run_upstream

BASELINES = {"upstream": run_upstream, "transformers": run_transformers}
Output = TypeVar("Output")

log = logging.getLogger("jevlens")


def race(
    settings: Settings, size: tuple[int, int], questions: int, rounds: int, baselines: Sequence[str]
) -> dict[str, Any]:
    """The report, as JSON data."""
    hardware = Hardware.choose(settings)
    model = locate_model(settings.model, hardware.default_model)
    settings = replace(settings, model=str(model.folder))
    calibration = Calibration.given(settings) or Calibration.beside(model.folder)
    notes: list[str] = list(model.warnings)
    reason = _why_no_upstream(model.folder)
    if "upstream" in baselines and reason:
        notes.append(f"upstream was not run: {reason}.")
        baselines = [name for name in baselines if name != "upstream"]
    ours: list[OurRound] = []
    theirs: dict[str, list[Round]] = {name: [] for name in baselines}
    with tempfile.TemporaryDirectory() as folder:
        workload = Workload.write(Path(folder), size, questions)
        for number in range(1, rounds + 1):
            log.info("Round %d of %d: jevlens", number, rounds)
            ours.append(_apart(run_jevlens, settings, workload, not ours))
            for name in list(theirs):
                log.info("Round %d of %d: %s", number, rounds, name)
                try:
                    theirs[name].append(
                        _apart(BASELINES[name], model.folder, hardware, calibration, workload, ours[0].prompts)
                    )
                except Exception as error:  # other people's code, which may well not fit where ours does
                    notes.append(f"{name} failed: {str(error).partition(chr(10))[0]}")
                    del theirs[name]
    rate = max(one.rate for one in ours)
    sides = {"jevlens": _summary(ours, ours[0]), **{name: _summary(runs, ours[0]) for name, runs in theirs.items()}}
    for case, figures in sides["jevlens"]["cases"].items():
        figures["tokens_computed"], figures["operations"] = ours[0].tokens[case], ours[0].operations[case]
        figures["share_of_multiply_rate"] = figures["operations"] / figures["best_s"] / rate
    sides["jevlens"]["stages"] = min((one.stages for one in ours), key=lambda stages: stages["total_s"])
    return {
        "model": model.name,
        "device": hardware.device_name,
        "dtype": hardware.dtype_name,
        "weights": settings.weights,
        "machine": _machine(hardware.placement.devices[0]),
        "picture": {"size": size, "seen_at": ours[0].prompts[1].sizes[0].size},
        "questions": questions,
        "rounds": rounds,
        "multiply_rate": rate,
        "sides": sides,
        "notes": notes,
    }


def _summary(rounds: Sequence[Round], ours: Round) -> dict[str, Any]:
    times = {case: [one.seconds[case] for one in rounds] for case in ours.seconds}
    return {
        "cases": {case: {"best_s": min(s), "spread": max(s) / min(s) - 1, "seconds": s} for case, s in times.items()},
        "peak_bytes": max(one.peak_bytes for one in rounds),
        "largest_difference": max(abs(p - q) for one in rounds for p, q in zip(one.yes, ours.yes, strict=True)),
    }


def _apart(side: Callable[..., Output], *arguments: Any) -> Output:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), collect_less_often) as process:
        return process.submit(side, *arguments).result()


def _why_no_upstream(folder: Path) -> str | None:
    if importlib.util.find_spec("qev") is None:
        return "it is not installed (pip install onejev==0.1.1)"
    is_onejev = transformers.PreTrainedConfig.get_config_dict(folder)[0].get("model_type") == "qwen3_5"
    return None if is_onejev else "it knows only OneJev's prompt"


def _machine(device: torch.device) -> str:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"
    return f"{name}, torch {torch.__version__}, transformers {transformers.__version__}"
