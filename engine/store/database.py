"""The schema, and one connection to it that threads share."""

import hashlib
import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..protocol import InputError, quote
from ..protocol.files import draft_of, writing_to

VERSION = 1
CACHE_KILOBYTES = 32_000  # at most, which holds the indexes of 100,000 rows
# `setup`, `question`, `subject` and `layout` are numbers from `key_of`, and `keys` says what each stands for.
SCHEMA = """
CREATE TABLE keys (key INTEGER PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (key BLOB PRIMARY KEY, stamp TEXT, digest TEXT, pages INTEGER, is_document INTEGER) WITHOUT ROWID;
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, page INTEGER NOT NULL, region TEXT NOT NULL,
    is_sampled INTEGER NOT NULL DEFAULT 0, changed INTEGER NOT NULL DEFAULT 0, UNIQUE (digest, page, region)
);
CREATE INDEX pictures_by_change ON pictures (changed);
CREATE TABLE answers (
    picture INTEGER REFERENCES pictures ON DELETE CASCADE, setup INTEGER, question INTEGER,
    option INTEGER, confidence REAL, value REAL, odds BLOB, temperature REAL, order_shift REAL, origin TEXT,
    PRIMARY KEY (picture, setup, question)
) WITHOUT ROWID;
CREATE TABLE replies (
    picture INTEGER REFERENCES pictures ON DELETE CASCADE, setup INTEGER,
    name TEXT, details TEXT, warnings TEXT, error TEXT, final_for INTEGER, PRIMARY KEY (picture, setup)
);
CREATE TABLE features (
    picture INTEGER REFERENCES pictures ON DELETE CASCADE, setup INTEGER, mean BLOB, pixels TEXT,
    PRIMARY KEY (picture, setup)
);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY, picture INTEGER REFERENCES pictures, question INTEGER, option INTEGER, text TEXT, mark TEXT,
    action INTEGER, given TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, is_undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX labels_by_picture ON labels (picture);
CREATE TABLE lessons (subject INTEGER PRIMARY KEY, lesson TEXT, verdict TEXT);
CREATE TABLE jobs (id TEXT PRIMARY KEY, spec TEXT, progress TEXT, batch TEXT, exported TEXT, used REAL);
CREATE TABLE rows (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT REFERENCES jobs ON DELETE CASCADE, position INTEGER, kind TEXT,
    name TEXT, path BLOB, picture INTEGER REFERENCES pictures, is_listed INTEGER, own TEXT, note TEXT,
    first_export INTEGER
);
CREATE INDEX rows_in_order ON rows (job, position);
CREATE INDEX rows_by_picture ON rows (picture);
CREATE TABLE exports (
    id TEXT PRIMARY KEY, number INTEGER, row INTEGER, picture INTEGER, layout INTEGER, cells TEXT, edits TEXT
);
CREATE TABLE outcomes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT REFERENCES jobs ON DELETE CASCADE, number INTEGER, outcome TEXT
);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
"""
AMONG = "IN (SELECT value FROM json_each(?))"  # takes a JSON list, of any length


class StoreError(InputError):
    """The store's file is damaged, locked or on a disk that is full."""


class StoreDamaged(StoreError):
    """The file is no whole store."""


def key_of(*value: Any) -> int:
    """Return a key for JSON data. It is the same in every store, so that it can travel in a table."""
    return int.from_bytes(hashlib.sha256(json.dumps(value).encode()).digest()[:6])


class Database:
    """With no path it is temporary. The journal is SQLite's plain one, since WAL fails on a network share."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._lock = path, threading.RLock()
        try:
            self._connect()
        except StoreError:
            with suppress(AttributeError):  # it has no connection if the file could not be opened at all
                self.close()
            raise

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._using():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        """Return the first column of the first row, or None."""
        return next((row[0] for row in self.query(sql, *values)), None)

    def insert(self, sql: str, *values: Any) -> int:
        """Returns the new row's id. RETURNING would need SQLite 3.35, which some supported systems lack."""
        with self._using():
            return self._connection.execute(sql, values).lastrowid or 0

    def for_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a block as one transaction. One inside another is part of it."""
        with self._using():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def check(self) -> None:
        """Read the whole file, and raise `StoreDamaged` unless it is sound and has every table."""
        tables = {name for (name,) in self.query("SELECT name FROM sqlite_master")}
        if self.value("PRAGMA quick_check(1)") != "ok" or not tables.issuperset(re.findall(r"TABLE (\w+)", SCHEMA)):
            raise StoreDamaged("The store {name} is damaged.", quote(self.path.name if self.path else ""))

    def has_table(self, name: str) -> bool:
        """Whether it has one of the tables that are made only when they are first needed."""
        return bool(self.value("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def counter(self, name: str) -> int:
        return self.value("SELECT value FROM counters WHERE name = ?", name) or 0

    def count_up(self, name: str) -> int:
        with self.transaction():
            self.query("INSERT INTO counters VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET value = value + 1", name)
            return self.counter(name)

    def set_counter(self, name: str, value: int) -> None:
        self.query("REPLACE INTO counters VALUES (?, ?)", name, value)

    def keep_key(self, *value: Any) -> int:
        self.query("INSERT OR IGNORE INTO keys VALUES (?, ?)", key_of(*value), json.dumps(value))
        return key_of(*value)

    def meaning_of(self, key: int) -> list[Any]:
        return json.loads(self.value("SELECT value FROM keys WHERE key = ?", key))

    def copy_from(self, path: Path) -> None:
        with closing(Database(path)) as other, self._using():
            other._connection.backup(self._connection)

    def move_to(self, path: Path) -> None:
        """Make a temporary database this file, whole or not at all."""
        draft = draft_of(path)
        with writing_to(path), self._using():
            for leftover in (draft, path.with_name(f"{path.name}-journal")):
                leftover.unlink(missing_ok=True)
            with closing(sqlite3.connect(draft)) as copy:
                self._connection.backup(copy)
            draft.replace(path)
            self.close()
            self.path = path
            self._connect()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _connect(self) -> None:
        with self._using():
            self._connection = sqlite3.connect(
                self.path or "", timeout=60, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            self.query(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
            if not self.value("PRAGMA user_version"):
                self.query("PRAGMA auto_vacuum = FULL")  # so that deleting a job gives its room back
                tables = SCHEMA.replace("TABLE ", "TABLE IF NOT EXISTS ").replace("INDEX ", "INDEX IF NOT EXISTS ")
                self._connection.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {VERSION}; COMMIT")
            if self.value("PRAGMA user_version") > VERSION:
                raise StoreError("This was stored by a newer release. Upgrade JevLens.")

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            name = quote(self.path.name if self.path else "")
            code = getattr(error, "sqlite_errorcode", 0)
            if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StoreDamaged("Cannot use the store {name}: {cause}.", name, error) from error
            if code == sqlite3.SQLITE_READONLY_DBMOVED:
                raise StoreError("The store {name} was removed or replaced. Start JevLens again.", name) from error
            raise StoreError("Cannot use the store {name}: {cause}.", name, error) from error
