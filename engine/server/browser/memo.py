"""Small pictures that take long to make, kept in memory."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """A cache within a budget of bytes. Callers who want the same value at once wait for the first to make it."""

    def __init__(self, budget: int, size_of: Callable[[Value], int]) -> None:
        self._values: LRUCache[Hashable, Value] = LRUCache(budget, size_of)
        self._making: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            making = self._making.setdefault(key, threading.Semaphore())
        with making:
            with self._lock:
                value = self._values.get(key)
            if value is None:
                value = make()
                with self._lock:
                    if self._values.getsizeof(value) <= self._values.maxsize:
                        self._values[key] = value
            return value
