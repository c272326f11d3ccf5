"""A least-recently-used cache with a budget in bytes."""

import hashlib
import threading
from array import array
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """A value larger than the whole budget is kept alone: it was in memory anyway, and is likely to be reused."""

    def __init__(self, budget: int, size: Callable[[Value], int]) -> None:
        self._values: LRUCache[bytes, Value] = LRUCache(budget, lambda value: min(size(value), budget))
        self._lock = threading.Lock()

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            return self._values.get(key)

    def put(self, key: bytes, value: Value) -> None:
        with self._lock:
            self._values[key] = value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()

    @property
    def budget(self) -> int:
        return int(self._values.maxsize)

    @property
    def nbytes(self) -> int:
        return int(self._values.currsize)


def cache_key(*parts: bytes | Sequence[int]) -> bytes:
    """One digest for digests and runs of tokens."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else array("i", part).tobytes()
        digest.update(len(data).to_bytes(8) + data)
    return digest.digest()
