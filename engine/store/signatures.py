"""Pictures' signatures, by content and region. A labelled picture's is kept with its label, and others in the cache."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from ..media.pictures import Content
from ..media.signatures import SIDE
from .database import AMONG, Database

TABLE = """CREATE TABLE IF NOT EXISTS signatures (
    digest TEXT, page INTEGER, region TEXT, pixels BLOB, PRIMARY KEY (digest, page, region)
)"""


def keep_signatures(store: Database, region: str, found: Mapping[Content, np.ndarray]) -> None:
    if found:
        store.query(TABLE)
        rows = [(*content, region, signature.tobytes()) for content, signature in found.items()]
        store.for_each("REPLACE INTO signatures VALUES (?, ?, ?, ?)", rows)


def read_signatures(store: Database, region: str, contents: Sequence[Content]) -> dict[Content, np.ndarray]:
    """Return those that it has. Other pages of the same files may come too."""
    if not (contents and store.has_table("signatures")):
        return {}
    sql = f"SELECT digest, page, pixels FROM signatures WHERE region = ? AND digest {AMONG}"
    found = store.query(sql, region, json.dumps([digest for digest, _ in contents]))
    return {(digest, page): np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3) for digest, page, pixels in found}
