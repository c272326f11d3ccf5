"""A batch's inputs and outputs."""

import csv
from pathlib import Path

from PIL import Image

from .engines import noise

QUESTIONS = ["有人", "Which? [a | b]", "How? [low < high]"]


def pictures(folder, count):
    """Writes that many, all different, and returns their names."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        noise(64, 64, seed).save(folder / f"{seed}.png")
    return [f"{seed}.png" for seed in range(count)]


def tinted(folder, count):
    """Writes that many, red and blue by turns, and returns whether each is red."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        tint = Image.new("RGB", (64, 64), ["red", "blue"][seed % 2])
        Image.blend(noise(64, 64, seed), tint, 0.5).save(folder / f"{seed:02}.png")
    return {f"{seed:02}.png": ["yes", "no"][seed % 2] for seed in range(count)}


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
