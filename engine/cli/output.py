"""Results on standard output and in files; progress and warnings on standard error."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

Step = TypeVar("Step")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(table: RenderableType) -> None:
    """In a pipe, rows are kept on one line where they can be."""
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_warnings(warnings: Iterable[str], said_while_loading: Collection[str] = ()) -> None:
    for warning in warnings:
        if warning not in said_while_loading:
            print(f"Warning: {warning}", file=sys.stderr)


def with_progress(steps: Iterable[Step], total: int) -> Iterator[Step]:
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    options: dict[str, Any] = {"speed_estimate_period": 600, "refresh_per_second": 2, "redirect_stdout": False}
    with Progress(*columns, console=Console(stderr=True), **options) as progress:
        task = progress.add_task("", total=total)
        for step in steps:
            yield step
            progress.advance(task)
