"""Results on standard output and in files; progress and warnings on standard error."""

import json
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from typing import Any, TypeVar

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

Step = TypeVar("Step")
FIRST_LINE_SECONDS, LINE_SECONDS = (
    2.0,
    60.0,
)  # in a log, the wait between lines of progress doubles from one to the other


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(table: RenderableType) -> None:
    """In a pipe, rows are kept on one line where they can be."""
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_warnings(warnings: Iterable[str], said_while_loading: Collection[str] = ()) -> None:
    for warning in warnings:
        if warning not in said_while_loading:
            print(f"Warning: {warning}", file=sys.stderr)


def reading_files(files: Sequence[str]) -> Iterable[str]:
    return with_progress(files, len(files), "Reading files", is_brief=True)


def with_progress(
    steps: Iterable[Step],
    total: int,
    title: str = "",
    count: Callable[[Step], int] | None = None,
    is_brief: bool = False,
) -> Iterator[Step]:
    """A bar on a terminal, and elsewhere a line now and then. One that `is_brief` leaves no bar behind."""
    console, done, start = Console(stderr=True), 0, time.monotonic()
    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    options: dict[str, Any] = {"speed_estimate_period": 600, "refresh_per_second": 2, "redirect_stdout": False}
    progress, due = Progress(*columns, console=console, transient=is_brief, **options), FIRST_LINE_SECONDS
    with progress if console.is_terminal and total else nullcontext():
        task = progress.add_task("", total=total)
        for step in steps:
            yield step
            done, spent = min(total, done + (count(step) if count else 1)), time.monotonic() - start
            if console.is_terminal:
                progress.update(task, completed=done)
            elif spent >= due and done < total:
                due, left = spent + min(spent, LINE_SECONDS), timedelta(seconds=round(spent / done * (total - done)))
                print(f"{title} {done:,}/{total:,}, about {left} left".lstrip(), file=sys.stderr, flush=True)
