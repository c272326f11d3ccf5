"""Results on standard output and in files; progress and warnings on standard error."""

import json
import logging
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any

from rich.console import Console, RenderableType

from ..api.progress import is_watched, with_bars
from ..jobs.job import ASKING, Progress

# In a log, the wait between lines of progress doubles from the first to the second.
FIRST_LINE_SECONDS, LINE_SECONDS = 2.0, 60.0

log = logging.getLogger("jevlens")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(table: RenderableType) -> None:
    """Print a table. In a pipe, rows are kept on one line where they can be."""
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_warnings(warnings: Iterable[str], said_while_loading: Collection[str] = ()) -> None:
    for warning in warnings:
        if warning not in said_while_loading:
            print(f"Warning: {warning}", file=sys.stderr)


def with_progress(steps: Iterable[Progress], describe: Callable[[Progress], str] | None = None) -> Iterator[Progress]:
    """Pass a job's steps on. Their notes are printed, with a bar on a terminal and elsewhere a line now and then.

    A caller that shows the asking itself on a terminal gives `describe`, which words that stage's line."""
    first = None  # of the present stage
    began = due = 0.0
    for step in with_bars(steps, but_for=ASKING if describe else None):
        for note in step.notes:
            log.info("%s", note)
        print_warnings(step.warnings)
        if first is None or first.stage != step.stage:
            first = step
            began = time.monotonic()
            due = FIRST_LINE_SECONDS
        spent = time.monotonic() - began
        if spent >= due and first.done < step.done < step.total and not is_watched():
            due = spent + min(spent, LINE_SECONDS)
            left = timedelta(seconds=round(spent / (step.done - first.done) * (step.total - step.done)))
            title = "" if step.stage == ASKING else f"{step.stage} "
            line = f"{title}{step.done:,}/{step.total:,}, about {left} left"
            print(describe(step) if describe and step.stage == ASKING else line, file=sys.stderr, flush=True)
        yield step
