"""Engines for tests, and their results as numbers."""

import copy

import numpy as np
from PIL import Image


def fresh(engine):
    """The same weights, as if just loaded."""
    loaded = engine.local
    if loaded.probe.label_share is None:
        engine.ask(questions=["Measure the share on the labels once, for all tests"])
    twin = type(loaded)(loaded.info, loaded.planner, loaded.runner.backend)
    twin.probe = copy.copy(loaded.probe)
    twin.runner.batch_tokens = max(twin.runner.batch_tokens, 1024)  # as on a GPU, 13 questions are then one batch
    return type(engine)(twin)


def probabilities(response):
    """Every probability of a result, or of a response in the System One format, in order."""
    answers = (response if isinstance(response, dict) else response.to_dict())["answers"].values()
    return [p for a in answers for p in ([a["noul"], 1 - a["noul"]] if "noul" in a else a["probabilities"].values())]


def distance(ours, theirs):
    return max(abs(a - b) for a, b in zip(ours, theirs, strict=True))


def noise(width, height, seed=0):
    """A picture in which every patch differs."""
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 8 + 1, width // 8 + 1, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def statements(count, start=0):
    return [f"Item {i} is {'really ' * (i % 4)}visible" for i in range(start, start + count)]
