"""Pictures by their content, and what is remembered of each file so that it need not be read again."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence

from ..media.pictures import Content, FileFacts
from .database import AMONG, Database

NO_CONTENT = "n"  # starts the digest of what has no bytes: a file that is gone or unreadable, or a request


def digest_without_content(*what: object) -> str:
    return NO_CONTENT + hashlib.sha256(repr(what).encode()).hexdigest()[:31]


def picture_id(store: Database, digest: str, page: int | None, region: str) -> int:
    """Add the picture if it is new. Another process may be adding it at the same time."""
    if known := known_picture(store, digest, page, region):
        return known
    with store.transaction():
        add = "INSERT INTO pictures (digest, page, region) VALUES (?, ?, ?)"
        return known_picture(store, digest, page, region) or store.insert(add, digest, page or 0, region)


def known_picture(store: Database, digest: str, page: int | None, region: str) -> int | None:
    return store.value("SELECT id FROM pictures WHERE (digest, page, region) = (?, ?, ?)", digest, page or 0, region)


def picture_ids(store: Database, contents: Sequence[Content], region: str) -> list[int]:
    """Return each picture's id, or 0 for one that the store does not have."""
    sql = f"SELECT digest, page, id FROM pictures WHERE digest {AMONG} AND region = ?"
    found = store.query(sql, json.dumps([digest for digest, _ in contents]), region)
    ids = {(digest, page): picture for digest, page, picture in found}
    return [ids.get(content, 0) for content in contents]


def touch(store: Database, pictures: Iterable[int]) -> None:
    """Mark pictures as changed, so that whoever holds their answers or labels in memory reads them again."""
    store.query(f"UPDATE pictures SET changed = ? WHERE id {AMONG}", store.count_up("changes"), json.dumps([*pictures]))


def changed_since(store: Database, count: int, region: str) -> list[Content]:
    return store.query("SELECT digest, page FROM pictures WHERE changed > ? AND region = ?", count, region)


def add_to_sample(store: Database, pictures: Iterable[int]) -> None:
    store.query(f"UPDATE pictures SET is_sampled = 1 WHERE id {AMONG}", json.dumps([*pictures]))


def forget_unused(store: Database) -> None:
    """Delete the pictures that no job has, with their answers.

    One with a label stays, since teaching needs its features.
    """
    store.query("DELETE FROM pictures WHERE id NOT IN (SELECT picture FROM rows UNION SELECT picture FROM labels)")
    store.query("DELETE FROM files WHERE digest NOT IN (SELECT digest FROM pictures)")


def read_files(store: Database) -> dict[str, FileFacts]:
    return {os.fsdecode(key): FileFacts(*facts) for key, *facts in store.query("SELECT * FROM files")}


def keep_files(store: Database, files: Mapping[str, FileFacts]) -> None:
    store.for_each(
        "REPLACE INTO files VALUES (?, ?, ?, ?, ?)", [(os.fsencode(key), *one) for key, one in files.items()]
    )


def read_file(store: Database, key: str) -> FileFacts | None:
    found = store.query("SELECT * FROM files WHERE key = ?", os.fsencode(key))
    return FileFacts(*found[0][1:]) if found else None
