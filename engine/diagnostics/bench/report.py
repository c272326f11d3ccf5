"""A side's rounds as JSON data."""

import os
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from ...runtime.hardware import Hardware
from .sides import Round


def summary(rounds: Sequence[Round], ours: Sequence[Round]) -> dict[str, Any]:
    cases = {}
    for case in rounds[0].seconds:
        times = [one.seconds[case] for one in rounds]
        cases[case] = {"best_s": min(times), "spread": max(times) / min(times) - 1, "seconds": times}
        if case in rounds[0].tokens:
            cases[case]["tokens_computed"] = rounds[0].tokens[case]
    pairs = [pair for one, our in zip(rounds, ours, strict=True) for pair in zip(one.yes, our.yes, strict=True)]
    found: dict[str, Any] = {
        "cases": cases,
        "peak_bytes": max((one.peak_bytes for one in rounds if one.peak_bytes), default=None),
        "largest_difference": max(abs(p - q) for p, q in pairs),
    }
    if rounds[0].stages:
        found["stages"] = min((one.stages for one in rounds), key=lambda stages: stages["total_s"])
    return found


def machine(hardware: Hardware) -> str:
    if hardware.kind == "cuda":
        name = torch.cuda.get_device_name(hardware.placement.devices[0])
    else:
        name = f"{os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"
    return f"{name}, torch {torch.__version__}, transformers {transformers.__version__}"
