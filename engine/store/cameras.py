"""What a watch keeps over a restart: its last states, its sensors' ids, and which pictures it has put out."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..media.signatures import SIDE
from .database import Database

TABLES = (
    "CREATE TABLE IF NOT EXISTS camera_facts (key INTEGER PRIMARY KEY, value TEXT)",
    """CREATE TABLE IF NOT EXISTS camera_frames (
        id INTEGER PRIMARY KEY, digest TEXT, asked INTEGER, signature BLOB, folder BLOB, name BLOB, size INTEGER
    )""",
)
MOST_SENT = 1000  # alerts' pictures that are remembered, at 7 KB each


class Frame(NamedTuple):
    """A picture that was kept as a file, or sent with an alert."""

    digest: str  # of its JPEG
    asked: int  # the key of its task, region and question
    signature: np.ndarray | None = None  # of one that was sent, which holds only the region
    path: Path | None = None
    size: int = 0


def make_tables(store: Database) -> None:
    for table in TABLES:
        store.query(table)


def read_fact(store: Database, key: int) -> Any:
    return json.loads(store.value("SELECT value FROM camera_facts WHERE key = ?", key) or "null")


def keep_fact(store: Database, key: int, value: Any) -> None:
    store.query("REPLACE INTO camera_facts VALUES (?, ?)", key, json.dumps(value))


def keep_frame(store: Database, frame: Frame) -> None:
    signature = None if frame.signature is None else frame.signature.tobytes()
    place = (bytes(frame.path.parent), os.fsencode(frame.path.name)) if frame.path else (None, None)
    with store.transaction():
        store.query(
            "INSERT INTO camera_frames VALUES (NULL, ?, ?, ?, ?, ?, ?)", *frame[:2], signature, *place, frame.size
        )
        sent = "SELECT id FROM camera_frames WHERE folder IS NULL ORDER BY id DESC LIMIT -1 OFFSET ?"
        store.query(f"DELETE FROM camera_frames WHERE id IN ({sent})", MOST_SENT)


def frames_like(store: Database, digest: str) -> Iterator[Frame]:
    """Yield the frames with this digest, and then all that were sent. The newest come first."""
    if store.has_table("camera_frames"):
        sql = "SELECT * FROM camera_frames WHERE digest = ?1 OR folder IS NULL ORDER BY digest != ?1, id DESC"
        yield from map(_frame, store.query(sql, digest))


def frames_beyond(store: Database, folder: Path, most_bytes: float) -> list[Frame]:
    """Return the oldest frames in a folder, without which the rest fit in so many bytes."""
    sql = """SELECT * FROM (
        SELECT *, sum(size) OVER (ORDER BY id DESC) AS total FROM camera_frames WHERE folder = ?
    ) WHERE total > ?"""
    return list(map(_frame, store.query(sql, bytes(folder), most_bytes)))


def forget_file(store: Database, path: Path) -> None:
    store.query("DELETE FROM camera_frames WHERE (folder, name) = (?, ?)", bytes(path.parent), os.fsencode(path.name))


def _frame(row: Any) -> Frame:
    _, digest, asked, signature, folder, name, size, *_ = row
    pixels = np.frombuffer(signature, np.uint8).reshape(SIDE, SIDE, 3) if signature else None
    return Frame(digest, asked, pixels, Path(os.fsdecode(folder), os.fsdecode(name)) if folder else None, size)
