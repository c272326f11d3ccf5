"""Taking turns at the model. Work that nobody has asked for yet gives way to requests."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from torch.overrides import TorchFunctionMode


class _GaveWay(BaseException):
    """Not an Exception, so that no library on the way out takes it for its own."""


class _Interruptible(TorchFunctionMode):
    """Stops this thread's torch code between two operations, whichever model it belongs to."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        super().__init__()
        self._should_stop = should_stop

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Stopping inside torch's own switches, such as the one that leaves inference mode, would strand them.
        if getattr(function, "__name__", "").lstrip("_").startswith(("linear", "scaled_dot")) and self._should_stop():
            raise _GaveWay
        return function(*args, **(kwargs or {}))


class Turns:
    def __init__(self) -> None:
        self._model = threading.Lock()
        self._needs: dict[object, set[bytes]] = {}  # for each request in line, the cache keys that it would fill

    @contextmanager
    def take(self, needs: set[bytes]) -> Iterator[None]:
        ticket = object()
        self._needs[ticket] = needs
        try:
            with self._model:
                yield
        finally:
            del self._needs[ticket]

    @contextmanager
    def spare(self) -> Iterator[Callable[[bytes], AbstractContextManager[Any]]]:
        """A turn for speculative work. Each step of it runs in `yielding(key)`, with the key that the step fills.

        The turn ends, within one matrix product, when a request waits that has no use for the present step.
        """

        def yielding(key: bytes) -> AbstractContextManager[Any]:
            return _Interruptible(lambda: any(key not in needs for needs in list(self._needs.values())))

        with self._model, suppress(_GaveWay):
            yield yielding
