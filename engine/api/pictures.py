"""The many pictures that Python is given: a folder, a list, a column, or rows that hold one each."""

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..jobs.findings import Match
from ..jobs.inputs import Inputs, check_are_there
from ..media.browsers import is_live
from ..media.sources import Given
from ..protocol import InputError
from ..protocol.attachments import is_address
from ..store.files import FileIndex
from ..store.store import Store


class GivenPictures:
    """A folder or one picture, or a sequence of anything that `ask` takes. One in memory is read only when needed."""

    def __init__(self, given: Any, is_column: bool = False) -> None:
        """Each entry of a column is one row, even if it names a folder."""
        if hasattr(given, "columns") or hasattr(given, "column_names"):
            raise InputError(
                'Give the column that holds the pictures, as in rows["photo"]. '
                'Only table takes whole rows, with image="COLUMN".'
            )
        if hasattr(getattr(given, "source", None), "cast_column"):
            given = dataset_column(given.source, given.column_name)
        given = [given] if isinstance(given, Match) else given
        self._base = Path.cwd().resolve()
        self._is_one = _is_one(given)
        self._items: Sequence[Any] = [given] if self._is_one else as_sequence(given)
        self._is_column = is_column
        self._names: list[str] = []
        self._in_memory: dict[int, Callable[[], Given]] = {}
        for place, item in enumerate(self._items):
            self._take(place, item)
        if not (is_column or self._in_memory):
            check_are_there(self._names, may_be_missing=True)

    def inputs(self, store: Store) -> Inputs:
        """Return every picture that was given: all that a folder holds, and each page of a PDF."""
        index = FileIndex(store, self._base)
        if self._in_memory:
            return Inputs(index, self._names, in_memory=self._in_memory)
        return Inputs.gather(index, self._names, may_be_missing=True)

    def rows(self, store: Store) -> Inputs:
        """Return one picture for each entry of a list. A folder, or one file alone, gives all that it holds."""
        if not (self._is_column or self._in_memory) and (self._is_one or any(map(os.path.isdir, self._names))):
            return self.inputs(store)
        return Inputs(FileIndex(store, self._base), self._names, in_memory=self._in_memory, one_each=True)

    def _take(self, place: int, item: Any) -> None:
        item = _unwrapped(item)
        path = item.get("path") if _is_entry(item) else item
        is_file = not (_is_entry(item) and item.get("bytes")) and isinstance(path, str | os.PathLike) and path != ""
        if is_file and not is_address(os.fspath(path)):
            self._names.append(os.path.expanduser(path))  # noqa: PTH111 (a Path would drop "./")
        else:
            self._names.append(path if isinstance(path, str) and path else f"picture {place + 1}")
            self._in_memory[place] = partial(self._read, place)

    def _read(self, place: int) -> Given:
        item = _unwrapped(self._items[place])
        if _is_entry(item):
            item = item.get("bytes") or item.get("path")
        if is_missing(item):
            raise InputError("This row has no picture.")
        return item


def dataset_column(dataset: Any, column: str) -> Sequence[Any]:
    """Return a dataset's pictures as their files, which spares decoding them and tells which they are."""
    feature = dataset.features[column]
    is_decoded = getattr(feature, "decode", False)
    return (dataset.cast_column(column, replace(feature, decode=False)) if is_decoded else dataset)[column]


def as_sequence(given: Any) -> Sequence[Any]:
    """Return a list of the entries. A dataset's column stays as it is, since it decodes each picture on demand."""
    if isinstance(given, Sequence):
        return list(given) if isinstance(given, list) else given
    if not isinstance(given, Iterable):
        raise InputError("Give the pictures as a folder or a list, not as {found}.", type(given).__name__)
    return list(given)


def is_missing(cell: Any) -> bool:
    """Whether a cell is empty: None, NaN, blank text, or one of pandas's own marks for that."""
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _is_entry(item: Any) -> bool:
    """Whether this is a picture as `datasets` keeps it."""
    return isinstance(item, Mapping) and bool(item) and item.keys() <= {"bytes", "path"}


def _is_one(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return given.dtype.kind in "buif" and given.ndim < 4
    is_file = isinstance(given, str | os.PathLike | bytes | bytearray | io.IOBase)
    return is_file or isinstance(given, Image.Image) or _is_entry(given) or is_live(given)


def _unwrapped(item: Any) -> Any:
    """A search's match stands for its picture."""
    if not isinstance(item, Match):
        return item
    return item.picture.in_memory() if item.picture.in_memory else item.file
