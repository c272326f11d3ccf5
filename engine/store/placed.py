"""What searches have put out, so that a label can take it back: copies, links and keywords."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from .database import Database

# `written` has each copy, link and sidecar as we last left it. One that differs now has been edited.
TABLES = (
    """CREATE TABLE IF NOT EXISTS claims (
        place INTEGER, search INTEGER, path BLOB, source BLOB, digest TEXT, is_by_label INTEGER,
        PRIMARY KEY (place, search, path)
    )""",
    "CREATE TABLE IF NOT EXISTS written (path BLOB PRIMARY KEY, fingerprint TEXT)",
)


class Claim(NamedTuple):
    """One search's reason for a copy or a link, or for a photo's keyword."""

    search: int  # the key of its conditions
    path: Path
    source: Path  # the file that matched
    digest: str
    is_by_label: bool  # without labels it would not have matched


def make_tables(store: Database) -> None:
    for table in TABLES:
        store.query(table)


def read_claims(store: Database, place: int) -> list[Claim]:
    """`place` is the key of a folder or of a keyword."""
    found = store.query("SELECT search, path, source, digest, is_by_label FROM claims WHERE place = ?", place)
    return [
        Claim(search, Path(os.fsdecode(path)), Path(os.fsdecode(source)), digest, bool(is_by_label))
        for search, path, source, digest, is_by_label in found
    ]


def keep_claims(store: Database, place: int, claims: Iterable[Claim]) -> None:
    rows = [(place, one.search, bytes(one.path), bytes(one.source), one.digest, one.is_by_label) for one in claims]
    store.for_each("REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?)", rows)


def drop_claim(store: Database, place: int, claim: Claim) -> None:
    store.query("DELETE FROM claims WHERE (place, search, path) = (?, ?, ?)", place, claim.search, bytes(claim.path))


def read_fingerprint(store: Database, path: Path) -> str | None:
    return store.value("SELECT fingerprint FROM written WHERE path = ?", bytes(path))


def keep_fingerprints(store: Database, found: Mapping[Path, str | None]) -> None:
    """None is for a file that is no longer ours."""
    with store.transaction():
        store.for_each("REPLACE INTO written VALUES (?, ?)", [(bytes(path), one) for path, one in found.items()])
        store.query("DELETE FROM written WHERE fingerprint IS NULL")
