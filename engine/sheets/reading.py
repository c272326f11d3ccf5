"""A table as a person left it, with its columns under the names that we gave them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol import InputError, limits, quote
from ..protocol.files import JSON_LINES, writing_to
from ..protocol.options import folded
from ..render.sheet import BOM, CHECKED, CONFIDENCE, LEVEL, OWN_COLUMNS
from .grid import stream_grid
from .mangling import has_lost_letters

UNNAMED = re.compile(r"^\(\d+\)$")  # what a column with no heading is called, such as the index that pandas writes


class SavedCells(NamedTuple):
    columns: list[str]
    rows: Iterable[dict[str, Any]]  # which can be gone through once
    numbers: Sequence[int] = ()  # of the rows so far, as the spreadsheet counts them


def is_json(path: Path) -> bool:
    return path.name.lower().endswith(JSON_LINES)


def read_cells(path: Path, known: Sequence[str] = (), as_json: bool = False) -> SavedCells:
    """Read a saved table. `known` are the columns that it was written with."""
    if as_json:
        return SavedCells([], _json_rows(path))
    with writing_to(path), path.open("rb") as file:
        start = file.readline(limits.TEXT_BYTES)
    if not start.endswith(b"\n") and b"\r" not in start[:-1] and f"{BOM}file,".encode().startswith(start[:8]):
        return SavedCells([], [])  # it was cut short in its headings
    grid = stream_grid(path, limits.TABLE_BYTES)
    grid.headings[grid.file_column] = "file"
    columns = _as_we_spell(grid.headings, known)
    numbers: list[int] = []

    def rows() -> Iterator[dict[str, str]]:
        for number, cells in grid.rows:
            numbers.append(number)
            yield dict(zip(columns, cells, strict=True))

    return SavedCells(columns, rows(), numbers)


def _as_we_spell(titles: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return the headings as they were written, whatever became of their case, brackets or letters.

    One with no heading, or another's, is named by its place.
    """
    endings = [title + ending for title in titles for ending in (CONFIDENCE, LEVEL)]
    free = [ours for ours in dict.fromkeys([*known, *OWN_COLUMNS, CHECKED]) if ours not in titles]
    restyled = {folded(ours).replace(" ", ""): ours for ours in [*endings, *free] if ours not in titles}
    columns: list[str] = []
    for place, title in enumerate(titles, 1):
        if title not in known:
            lost = (ours for ours in free if ours not in columns and has_lost_letters(title, ours))
            title = restyled.get(folded(title).replace(" ", "")) or next(lost, title)
        columns.append(title if title and title not in columns else f"({place}) {title}".strip())
    return columns


def _json_rows(path: Path) -> Iterator[dict[str, Any]]:
    with writing_to(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                row = json.loads(line) if line.strip() else {}
            except ValueError:
                row = None if line.endswith(b"\n") else {}  # the last may have been cut short
            if row is None or (row and not (isinstance(row, dict) and isinstance(row.get("file"), str))):
                raise InputError("Line {number} of {name} is not a row of a batch.", number, quote(path.name))
            if row:
                yield row
