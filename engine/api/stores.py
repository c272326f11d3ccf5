"""What `store=` names."""

import os
from pathlib import Path

from ..protocol import InputError, quote
from ..protocol.files import JSON_LINES, writing_to
from ..sheets.sheet import locked, refusing
from ..store.store import Store
from ..upgrades.tables import open_sheet

STORE_IN_FOLDER = "table.jevlens"


def open_store(given: str | os.PathLike[str]) -> Store:
    """Open the store at this path, in this folder, or beside this batch's table, whose edits are taken in first."""
    path = Path(given).expanduser()
    if path.is_dir() or os.fspath(given).endswith(("/", os.sep)):
        path /= STORE_IN_FOLDER
    if not path.name.lower().endswith((".csv", *JSON_LINES)):
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return Store.at(path)
    if not path.with_name(f"{path.name}.jevlens").exists():
        raise InputError(
            "{name} is no batch's table. Name a store such as answers.jevlens, and write a CSV from to_pandas().",
            quote(path.name),
        )
    with locked(path), refusing(path):
        sheet = open_sheet(path)
        sheet.export()
    return sheet.store
