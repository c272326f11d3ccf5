"""A least-recently-used cache with a budget in bytes."""

import math
import threading
from typing import Any

from cachetools import LRUCache

LOCK = threading.Lock()  # one for all caches, so that a fork can take it


class Cache:
    """Values have `nbytes`. One larger than the budget is kept alone: it was in memory anyway, and may be reused."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._values: LRUCache[bytes, Any] = LRUCache(math.inf, lambda value: value.nbytes)

    def get(self, key: bytes) -> Any:
        with LOCK:
            return self._values.get(key)

    def put(self, key: bytes, value: Any) -> None:
        with LOCK:
            self._values[key] = value
            while self.nbytes > self.budget and len(self._values) > 1:
                self._values.popitem()

    def clear(self) -> None:
        with LOCK:
            self._values.clear()

    @property
    def nbytes(self) -> int:
        return int(self._values.currsize)
