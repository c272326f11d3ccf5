"""The index: a vector for each picture, by its content. It is kept only in the cache folder's store."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ..media.pictures import Content
from ..protocol import quote
from ..protocol.files import writing_to
from .database import AMONG, Database, StoreDamaged
from .jobs import AT_ONCE
from .machine import cache_folder
from .packing import pack_message, unpack_message

# A sentence is kept like a picture, with its `key_of` in place of a digest.
TABLE = """CREATE TABLE IF NOT EXISTS vectors (
    encoder INTEGER, digest TEXT, page INTEGER, vector BLOB, error TEXT, PRIMARY KEY (encoder, digest, page)
)"""

log = logging.getLogger("jevlens")


def open_cache() -> Database:
    """Open the cache folder's store. A damaged one is set aside, since all of it can be worked out again.

    Its name has the version of its vectors, so that a release with others starts its own."""
    path = cache_folder() / "find-1.jevlens"
    with writing_to(cache_folder()):
        cache_folder().mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(cache_folder() / ".find.lock"):  # or a second search would set the new one aside too
            try:
                return _checked_store(path)
            except StoreDamaged:
                aside = path.replace(path.with_name(f"{path.name}.damaged"))
                path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
                log.warning(
                    "Warning: The cache is damaged, so a new one is begun. You may delete %s.", quote(aside, 200)
                )
                return _checked_store(path)


def _checked_store(path: Path) -> Database:
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(Database(path)))
        store.check()
        store.query(TABLE)
        on_failure.pop_all()
    return store


def keep_vectors(store: Database, encoder: int, found: Mapping[Content, np.ndarray | str]) -> None:
    """Store each content's vector, or why it cannot be decoded."""
    rows = [
        (encoder, *content, None, json.dumps(pack_message(one)))
        if isinstance(one, str)
        else (encoder, *content, one.astype("<f2").tobytes(), None)
        for content, one in found.items()
    ]
    store.for_each("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", rows)


def read_vectors(store: Database, encoder: int, contents: Sequence[Content]) -> Iterator[tuple[Content, Any]]:
    """Yield the stored vectors, as `keep_vectors` takes them. Other pages of the same files may come too."""
    digests = sorted({digest for digest, _ in contents})
    for start in range(0, len(digests), AT_ONCE):
        sql = f"SELECT digest, page, vector, error FROM vectors WHERE encoder = ? AND digest {AMONG}"
        for digest, page, vector, error in store.query(sql, encoder, json.dumps(digests[start : start + AT_ONCE])):
            yield (digest, page), unpack_message(json.loads(error)) if error else np.frombuffer(vector, "<f2")
