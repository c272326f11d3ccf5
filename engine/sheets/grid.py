"""A spreadsheet file as rows of text, starting from the row that has the `file` heading."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from ..media.sources import head_of, open_source
from ..protocol import InputError, Message, limits, quote
from ..protocol.files import read_text, unescaped_name
from ..protocol.lists import INVISIBLE
from ..protocol.options import folded
from ..protocol.views import split_page
from ..render.sheet import ROW_ID, as_written

FILE_HEADINGS = ("file", "filename", "file name", "file_name", "path", "image", "文件", "文件名")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
END = "\ue000"
OUR_HEADER = re.compile(rb"\xef\xbb\xbffile,[^\r\n]* \(confidence\)[^\r\n]*\r\n")
HEADING_WITHIN = 50  # rows


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    file_column: int
    rows: Iterable[tuple[int, list[str]]]  # each with its number in the spreadsheet, and as long as the headings


def read_grid(path: Path) -> Grid:
    grid = stream_grid(path, limits.BODY_BYTES)
    return replace(grid, rows=list(grid.rows))


def stream_grid(path: Path, limit: int) -> Grid:
    """Return a grid whose rows can be gone through once."""
    name = quote(path.name)
    with open_source(path, name) as file:
        is_workbook = head_of(file).startswith(WORKBOOKS)
    if is_workbook:
        tables = _sheets(path, name)
    else:  # only the right separator gives a cell that is just the `file` heading
        tables = list(map(partial(_rows, read_text(path, limit, _without_torn_row)), ",;\t|"))
    grids = list(filter(None, (_from_heading(table, name, path.parent) for table in tables)))
    if not grids:
        raise InputError('{name} has no row of headings with "file" and a question in it.', name)
    if is_workbook and len(grids) > 1:
        raise InputError(
            '{name} has {count} sheets with a "file" column. Save the one with the labels by itself.', name, len(grids)
        )
    return grids[0]


def _without_torn_row(data: bytes) -> bytes:
    """Drop a last row that was cut short. A cell may hold line breaks, so a row ends at even quotes."""
    header, end, quotes = OUR_HEADER.match(data), len(data), data.count(b'"')
    for _ in range(2) if header and (quotes % 2 or not data.endswith(b"\n")) else ():
        start = max(0, data.rfind(b"\r\n", 0, end))
        end, quotes = start, quotes - data.count(b'"', start, end)
        if header and start and quotes % 2 == 0:
            lines = (" ".join(line.decode(errors="replace").split()) for line in (data[end:], header[0]))
            last, whole = (next(csv.reader([line]), []) for line in lines)
            return data[:end] if len(last) < len(whole) else data
    return data


def _sheets(path: Path, name: str) -> list[Iterator[list[str]]]:
    limits.check_bytes(path.stat().st_size, limits.BODY_BYTES, name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        found = (book.get_sheet_by_name(sheet, load_merged_cells=False) for sheet in book.sheet_names)
        sheets = [sheet.to_python(skip_empty_area=False) for sheet in found]
    except CalamineError as error:
        raise InputError("Cannot read the workbook {name}: {in_english}.", name, error) from None
    return [(list(map(_text, row)) for row in sheet) for sheet in sheets]


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    """Yield the rows of a CSV.

    A quote that is never closed would take in all later rows, and so the last line, which is added to see that.
    """
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))  # a StringIO would copy it
    for row in csv.reader(chain(lines, [END]), delimiter=separator, skipinitialspace=True):
        if row and row[-1].endswith(END):
            if row != [END]:
                raise csv.Error(Message("a cell never ends. Is a quote missing?"))
            return
        yield row


def _from_heading(table: Iterator[list[str]], name: str, folder: Path) -> Grid | None:
    stripped = ([as_written(cell.strip().strip(INVISIBLE).strip()) for cell in row] for row in table)
    with suppress(csv.Error):
        for number, cells in enumerate(islice(stripped, HEADING_WITHIN), 1):
            words = list(map(folded, cells))
            column = next((words.index(heading) for heading in FILE_HEADINGS if heading in words), None)
            if column is not None and sum(map(bool, cells)) > 1:
                return Grid(cells, column, _below(list(cells), column, stripped, number, name, folder))
    return None


def _below(
    headings: list[str], column: int, table: Iterator[list[str]], start: int, name: str, folder: Path
) -> Iterator[tuple[int, list[str]]]:
    number = start
    try:
        for number, row in enumerate(table, start + 1):
            if any(row[len(headings) :]):
                raise InputError(
                    "Row {number} of {name} has more cells than there are headings. Is a quote missing?", number, name
                )
            cells = (row + [""] * len(headings))[: len(headings)]
            if _has_run_on(cells[column], folder) and not (ROW_ID in headings and cells[headings.index(ROW_ID)]):
                raise InputError(
                    "The file in row {number} of {name} runs over several lines. Is a quote missing?", number, name
                )
            if any(cells) and cells != headings:
                yield number, cells
    except csv.Error as error:
        raise InputError("Cannot read row {number} of {name}: {in_english}", number + 1, name, error) from None


def _has_run_on(file: str, folder: Path) -> bool:
    """Whether a name has taken in later rows.

    A line break in a name comes from a stray quote, unless a file beside the table, or here, really has it.
    """
    if "\n" not in file and "\r" not in file:
        return False
    name = unescaped_name(split_page(file)[0])
    return not (os.path.lexists(folder / name) or os.path.lexists(name))
