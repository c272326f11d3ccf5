"""A batch's inputs and outputs."""

import csv
from pathlib import Path

from .engines import noise

QUESTIONS = ["有人", "Which? [a | b]", "How? [low < high]"]


def pictures(folder, count):
    """Writes that many, all different, and returns their names."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        noise(64, 64, seed).save(folder / f"{seed}.png")
    return [f"{seed}.png" for seed in range(count)]


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
