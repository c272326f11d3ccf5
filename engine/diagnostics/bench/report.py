"""A side's rounds as JSON data."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import transformers

from ...backends.cpu import blocks_pay, cpu_name
from ...runtime.hardware import Hardware
from .sides import NEW_PICTURE, Round

Entrant = tuple[str, str]  # a program, and the dtype that it runs in


def summary(rounds: Sequence[Round], ours: Sequence[Round]) -> dict[str, Any]:
    cases = {}
    for case in rounds[0].seconds:
        cases[case] = _figures([one.seconds[case] for one in rounds])
        if case in rounds[0].tokens:
            cases[case]["tokens_computed"] = rounds[0].tokens[case]
    pairs = [pair for one, our in zip(rounds, ours, strict=True) for pair in zip(one.yes, our.yes, strict=True)]
    found: dict[str, Any] = {
        "cases": cases,
        "peak_bytes": max((one.peak_bytes for one in rounds if one.peak_bytes), default=None),
        "largest_difference": max(abs(p - q) for p, q in pairs),
    }
    if rounds[0].photo_seconds:
        found["photo"] = _figures([one.photo_seconds for one in rounds if one.photo_seconds])
    if rounds[0].stages:
        found["stages"] = min((one.stages for one in rounds), key=lambda stages: stages["total_s"])
    return found


def best_dtypes(runs: Mapping[Entrant, Sequence[Round]]) -> dict[str, Any]:
    """For each program, the dtype in which it read a new picture soonest, and its best time in each."""
    times: dict[str, dict[str, float]] = {}
    for (name, dtype), rounds in runs.items():
        times.setdefault(name, {})[dtype] = min(one.seconds[NEW_PICTURE] for one in rounds)
    return {name: {"dtype": min(own, key=own.__getitem__), "seconds": own} for name, own in times.items()}


def _figures(times: list[float]) -> dict[str, Any]:
    return {"best_s": min(times), "spread": max(times) / min(times) - 1, "seconds": times}


def machine(hardware: Hardware) -> str:
    if hardware.kind == "cuda":
        name = torch.cuda.get_device_name(hardware.placement.devices[0])
    else:
        name = f"{os.cpu_count()} cores of {cpu_name()}"
        name += ", attention by " + ("oneDNN" if blocks_pay(hardware.placement.dtype) else "torch")
    return f"{name}, torch {torch.__version__}, transformers {transformers.__version__}"
