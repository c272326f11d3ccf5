"""Jobs, and the rows by which a batch points at pictures."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from ..media.pictures import Content, Picture
from .database import AMONG, Database
from .packing import pack_message, unpack_message

Part = Literal["spec", "progress", "batch", "exported"]
RowKind = Literal["file", "request", "request with questions", "own"]  # the last is one that a person added
AT_ONCE = 500  # rows, so that no job is in memory whole, or holds the store for long
ROWS = """SELECT kind, name, path, picture, digest, page, position, is_listed, own, note, first_export, is_sampled,
    rows.id FROM rows JOIN pictures ON pictures.id = picture"""


@dataclass(slots=True)
class Row:
    kind: RowKind
    name: str
    path: str  # of its file, from the batch's base
    picture: int
    digest: str  # this and the page are the picture's
    page: int | None = None
    position: int = 0
    is_listed: bool = True  # one that has left the table keeps its own cells, in case it comes back
    own: dict[str, Any] = field(default_factory=dict)  # a person's cells that are no label of the picture
    note: str | None = None  # what has become of its file
    first_export: int | None = None
    is_sampled: bool = False
    id: int = 0  # until it is stored

    @property
    def content(self) -> Content:
        return self.digest, self.page or 0

    def as_picture(self, base: Path) -> Picture:
        return Picture(self.name, self.path, self.page, self.digest, base=base)


def read_job(store: Database, job: str, part: Part) -> Any:
    return json.loads(store.value(f"SELECT {part} FROM jobs WHERE id = ?", job) or "null")


def keep_job(store: Database, job: str, part: Part, content: Any) -> None:
    sql = f"""INSERT INTO jobs (id, {part}, used) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET {part} = ?2, used = ?3"""
    store.query(sql, job, json.dumps(content), time.time())


def job_ids(store: Database, used_before: float = 1e18) -> list[str]:
    return [job for (job,) in store.query("SELECT id FROM jobs WHERE used < ? ORDER BY used", used_before)]


def note_use(store: Database, job: str, when: float) -> None:
    """Record that a job was used, at most once a minute, since each write waits for the disk."""
    if abs((store.value("SELECT used FROM jobs WHERE id = ?", job) or when) - when) > 60:
        store.query("UPDATE jobs SET used = ? WHERE id = ?", when, job)


def delete_job(store: Database, job: str) -> None:
    store.query("DELETE FROM jobs WHERE id = ?", job)


def rename_job(store: Database, old: str, new: str) -> None:
    """Give a job another id, with its rows and outcomes. Nothing happens if that id is taken."""
    with store.transaction():
        if store.value("SELECT 1 FROM jobs WHERE id = ?", old) and not store.value(
            "SELECT 1 FROM jobs WHERE id = ?", new
        ):
            store.query(
                "INSERT INTO jobs SELECT ?, spec, progress, batch, exported, used FROM jobs WHERE id = ?", new, old
            )
            for table in ("rows", "outcomes"):
                store.query(f"UPDATE {table} SET job = ? WHERE job = ?", new, old)
            delete_job(store, old)


def delete_rows(store: Database, job: str) -> None:
    store.query("DELETE FROM exports WHERE row IN (SELECT id FROM rows WHERE job = ?)", job)
    store.query("DELETE FROM rows WHERE job = ?", job)


def unlist_rows(store: Database, job: str) -> None:
    store.query("UPDATE rows SET is_listed = 0 WHERE job = ?", job)


def all_rows(store: Database, job: str, unlisted_too: bool = False) -> Iterator[Row]:
    return chain.from_iterable(rows_in_order(store, job, unlisted_too))


def rows_in_order(store: Database, job: str, unlisted_too: bool = False) -> Iterator[list[Row]]:
    """Yield a job's rows, some at a time."""
    sql = "SELECT id FROM rows WHERE job = ? AND (is_listed OR ?) ORDER BY position, id"
    ids = [row for (row,) in store.query(sql, job, unlisted_too)]
    for start in range(0, len(ids), AT_ONCE):
        yield read_rows(store, job, ids[start : start + AT_ONCE])


def read_rows(store: Database, job: str, ids: Sequence[int]) -> list[Row]:
    """Return the rows in the order of `ids`, without those that this job lacks."""
    found = store.query(f"{ROWS} WHERE rows.id {AMONG} AND +job = ?", json.dumps(ids), job)
    by_id = {values[-1]: _row(*values) for values in found}
    return [by_id[row] for row in ids if row in by_id]


def rows_of_pictures(store: Database, job: str, pictures: Sequence[int]) -> list[Row]:
    return [_row(*row) for row in store.query(f"{ROWS} WHERE picture {AMONG} AND +job = ?", json.dumps(pictures), job)]


def keep_rows(store: Database, job: str, rows: Iterable[Row]) -> None:
    """Store rows. A new one gets its id."""
    with store.transaction():
        for row in rows:
            path = os.fsencode(row.path)
            fixed = row.id or None, job, row.position, row.kind, row.name, path, row.picture, row.is_listed
            packed = json.dumps(row.own) if row.own else None, row.note and json.dumps(pack_message(row.note))
            sql = "REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            row.id = store.insert(sql, *fixed, *packed, row.first_export)


def _row(kind: Any, name: str, path: bytes, picture: int, digest: str, page: int, *others: Any) -> Row:
    position, is_listed, own, note, *rest = others
    own, note = json.loads(own) if own else {}, note and unpack_message(json.loads(note))
    return Row(kind, name, os.fsdecode(path), picture, digest, page or None, position, is_listed, own, note, *rest)


def keep_outcome(store: Database, job: str, number: int, outcome: Any) -> None:
    """Store the outcome of a timeline's frame or an evaluation's case. A later one for the same number replaces it."""
    store.query("INSERT INTO outcomes (job, number, outcome) VALUES (?, ?, ?)", job, number, json.dumps(outcome))


def outcomes_after(store: Database, job: str, last: int) -> list[tuple[int, int, Any]]:
    """Return the outcomes after the id `last`, each with its id and its number."""
    found = store.query("SELECT id, number, outcome FROM outcomes WHERE id > ? AND job = ? ORDER BY id", last, job)
    return [(outcome_id, number, json.loads(outcome)) for outcome_id, number, outcome in found]
