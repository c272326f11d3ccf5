"""A batch's time and memory by its size, and the page's times on its table, with a model that costs nothing.

python -m tools.batch_scale [FILES ...]
"""

import multiprocessing
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from tests.support.tables import ByContent, picture, run

QUESTIONS = [*(f"Statement {number}" for number in range(11)), "Which? [a | b | c]", "How? [low < mid < high]"]
REPEATS = 15


def batch() -> str:
    opened = set()
    sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".png") and opened.add(str(args[0])))
    model = ByContent()
    model.asked = deque(maxlen=0)
    seconds = timed(partial(run, QUESTIONS, model=model))
    return f"{seconds:.1f} s, peak {peak_megabytes():.0f} MB, {len(opened):,} files read"


def page() -> str:
    from tests.support.doors import Page  # here, since a server imports torch and a batch does not

    start = time.perf_counter()
    opened = Page("data", "out.csv")
    started = time.perf_counter() - start
    show = partial(opened.get, "/jobs/table")
    actions: dict[str, Callable[[], Any]] = {
        "open": lambda: (opened.get("/jobs", kind="batch"), show()),
        "sort": partial(show, column=3),
        "find": partial(show, question="q1", bound=0.5),
        "mark": opened.mark,
    }
    medians = {name: statistics.median(timed(action) for _ in range(REPEATS)) for name, action in actions.items()}
    assert re.search(rf"Checked rows: {REPEATS}\b", opened.text())
    times = ", ".join(f"{name} {1000 * seconds:.0f} ms" for name, seconds in medians.items())
    return f"{times}; started in {started:.1f} s"


def timed(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_folder(folder: str, measure: Callable[[], str]) -> str:
    os.chdir(folder)
    return measure()


def report(count: int) -> None:
    """Each measurement has a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            path = Path(folder, "in", str(number // 1000), f"IMG_{number:06}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture(number % 2) + str(number).encode())
        for name, measure in (("first run", batch), ("second run", batch), ("page", page)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print(f"{count:,} files, {name}: {process.submit(in_folder, folder, measure).result()}", flush=True)
        sizes = (f"{name} {Path(folder, name).stat().st_size / 1e6:.0f} MB" for name in ("out.csv", "out.csv.jevlens"))
        print(f"{count:,} files: {', '.join(sizes)}", flush=True)


if __name__ == "__main__":
    for files in map(int, sys.argv[1:] or [1000, 10_000, 100_000]):
        report(files)
