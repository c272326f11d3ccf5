"""Results on standard output."""

import json
import sys
from typing import Any

from rich.console import Console, RenderableType


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(table: RenderableType) -> None:
    """In a pipe, rows are kept on one line where they can be."""
    Console(width=None if sys.stdout.isatty() else 200).print(table)
