"""The rows that `table` is given with `image=`: a DataFrame, a dataset or a list of dicts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..protocol import InputError, quote
from .pictures import as_sequence, is_missing


class Frame:
    """The given rows as they were at the call, read column by column."""

    def __init__(self, given: Any) -> None:
        self._given = given
        if hasattr(given, "iloc") and hasattr(given, "columns"):
            self._given = given.copy()
            columns = list(given.columns)
        elif hasattr(given, "to_pandas") and hasattr(given, "__len__"):  # datasets, polars and pyarrow
            columns = list(getattr(given, "column_names", None) or given.columns)
        else:
            is_rows = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
            rows = list(given) if is_rows else []
            if not is_rows or not all(isinstance(row, Mapping) for row in rows):
                raise InputError("With image=, give a DataFrame, a dataset or a list of dicts.")
            self._given = [dict(row) for row in rows]
            columns = list(dict.fromkeys(column for row in rows for column in row))
        self.columns = {str(column): column for column in columns}
        self._repeated = {name for name, count in Counter(map(str, columns)).items() if count > 1}

    def __len__(self) -> int:
        return len(self._given)

    def texts(self, column: str) -> list[str | None]:
        """Return a column's cells as text, with None for an empty one."""
        return [None if is_missing(cell) else _as_text(cell) for cell in self.cells(column)]

    def to_pandas(self) -> Any:
        if isinstance(self._given, list):
            return import_pandas().DataFrame(self._given)
        return self._given.copy() if hasattr(self._given, "iloc") else self._given.to_pandas()

    def cells(self, column: str) -> Sequence[Any]:
        if not len(self):
            return []
        if column not in self.columns:
            there = quote(", ".join(self.columns), 300)
            raise InputError("There is no column {name}. The columns are {columns}.", quote(column), there)
        if column in self._repeated:
            raise InputError("Two columns are named {name}. Rename one.", quote(column))
        if isinstance(self._given, list):
            return [row.get(self.columns[column]) for row in self._given]
        cells = self._given[self.columns[column]]
        return cells.to_pylist() if hasattr(cells, "to_pylist") else as_sequence(cells)


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("to_pandas needs pandas. Install it with: pip install pandas") from None
    return pandas


def _as_text(cell: Any) -> str:
    """Return a cell as a person reads it. pandas makes floats of whole numbers in a column that has a gap."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
