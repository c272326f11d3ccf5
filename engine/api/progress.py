"""A job's steps as a progress bar, in a terminal or a notebook."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ..jobs.job import ASKING, Progress
from ..protocol import ModelUnavailable

QUIET_SECONDS = 0.3  # a stage that ends sooner shows no bar

log = logging.getLogger("jevlens")


def shown(steps: Iterable[Progress]) -> Iterator[Progress]:
    """Pass the steps on, with a bar for each stage and their warnings in the log."""
    for step in with_bars(steps):
        warn_of(step.warnings)
        for note in step.notes:
            log.info("%s", note)
        yield step


def warn_of(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        log.warning("Warning: %s", sentence)


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell."""
    is_a_cell = type(sys.stderr).__module__.startswith("ipykernel")
    return is_a_cell or (sys.stderr is not None and sys.stderr.isatty())


def with_bars(steps: Iterable[Progress], but_for: str | None = None) -> Iterator[Progress]:
    """Pass the steps on. If anyone can see it, draw a bar for each stage but one that the caller shows itself."""
    if not is_watched():
        yield from steps
        return
    bar: Any = None
    stage = None
    began = 0.0
    try:
        for step in steps:
            if step.stage != stage:
                if bar is not None:
                    bar.close()
                bar = None
                stage = step.stage
                began = time.monotonic()
            is_due = step.stage == ASKING or time.monotonic() > began + QUIET_SECONDS
            if bar is None and step.done < step.total and is_due and step.stage != but_for:
                bar = _new_bar(step)
            elif bar is not None and step.total:
                bar.total = step.total
                bar.update(step.done - bar.n)
            yield step
    finally:
        if bar is not None:
            bar.close()


def _new_bar(step: Progress) -> Any:
    if "ipykernel" in sys.modules and not find_spec("ipywidgets"):  # tqdm.auto would warn, and then draw the same text
        from tqdm import tqdm
    else:
        from tqdm.auto import tqdm  # type: ignore[assignment]
    return tqdm(
        desc=step.stage, initial=step.done, total=step.total, unit="", leave=step.stage == ASKING, smoothing=0.05
    )


@contextmanager
def saying_what_is_kept() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, ModelUnavailable) as stop:
        stop.add_note("The answers so far are kept. Call it again to go on.")
        raise
