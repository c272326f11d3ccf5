"""Each row as it was written into a table, under the id that it had there. An edit is whatever differs from that."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .database import AMONG, Database


class Exported(NamedTuple):
    id: str
    number: int  # of the first export that had it
    row: int
    picture: int
    layout: int  # the key of its columns
    cells: Sequence[str]
    edits: dict[str, str]  # those that have come in already, which a sheet that stays open saves again


def keep_exported(store: Database, rows: Sequence[Exported]) -> None:
    with store.transaction():
        sql = "INSERT INTO exports VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL) ON CONFLICT (id) DO UPDATE SET row = ?3"
        store.for_each(sql, [(*row[:5], json.dumps(row.cells, separators=(",", ":"))) for row in rows])
        sql = "UPDATE rows SET first_export = ? WHERE id = ? AND first_export IS NULL"
        store.for_each(sql, [(row.number, row.row) for row in rows])
        if number := max(row.number for row in rows):
            store.set_counter("exports", number)


def read_exported(store: Database, ids: Sequence[str]) -> dict[str, Exported]:
    found = store.query(f"SELECT * FROM exports WHERE id {AMONG}", json.dumps(ids))
    return {row[0]: Exported._make([*row[:5], json.loads(row[5]), json.loads(row[6] or "{}")]) for row in found}


def ids_by_name(store: Database) -> dict[str, list[str]]:
    """Return the exported rows' ids by their files' names."""
    found: dict[str, list[str]] = defaultdict(list)
    for name, exported in store.query("SELECT json_extract(cells, '$[0]'), id FROM exports ORDER BY number"):
        found[name].append(exported)
    return found


def rows_of(store: Database, ids: Sequence[str]) -> dict[str, int]:
    return dict(store.query(f"SELECT id, row FROM exports WHERE id {AMONG}", json.dumps(ids)))


def keep_edits(store: Database, exported: str, edits: dict[str, str]) -> None:
    store.query("UPDATE exports SET edits = ? WHERE id = ?", json.dumps(edits), exported)


def edited_ids(store: Database) -> set[str]:
    return {exported for (exported,) in store.query("SELECT id FROM exports WHERE edits IS NOT NULL")}


def forget_edits(store: Database, ids: Iterable[str]) -> None:
    """Forget these rows' edits. Once these rows are in the table afresh, the same edit would be a new one."""
    store.query(f"UPDATE exports SET edits = NULL WHERE id {AMONG}", json.dumps([*ids]))


def move_exports(store: Database, old_picture: int, new_picture: int) -> None:
    store.query("UPDATE exports SET picture = ? WHERE picture = ?", new_picture, old_picture)
