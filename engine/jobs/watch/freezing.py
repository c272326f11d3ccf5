"""A camera that has hung often goes on sending its last picture."""

import numpy as np

LIVELY_LOOKS = 10  # in a row that differ though nothing happens, as a real sensor's do
LIVELY_SECONDS, PLAIN_SECONDS, GAPS = 30.0, 60.0, 3


class FreezeDetector:
    """A source that has shown no noise may only be slow or drawn, so it gets longer, and a recording for ever."""

    def __init__(self, is_live: bool, seconds: float | None) -> None:
        self._is_live, self._given = is_live, seconds
        self._last: np.ndarray | None = None
        self._changed_at = self._gap = 0.0
        self._lively_looks, self._is_lively = 0, False

    def is_frozen(self, cells: np.ndarray, second: float, is_quiet: bool) -> bool:
        """`is_quiet` says that the change detector sees nothing happen."""
        if self._last is None or not np.array_equal(cells, self._last):
            self._gap = 0 if self._last is None else second - self._changed_at
            self._last, self._changed_at = cells, second
            self._lively_looks = self._lively_looks + 1 if is_quiet else 0
            self._is_lively |= self._lively_looks >= LIVELY_LOOKS
            return False
        self._lively_looks = 0
        return second - self._changed_at >= self._patience()

    def _patience(self) -> float:
        if self._given is not None:
            return self._given
        if self._is_lively:
            return LIVELY_SECONDS
        return max(PLAIN_SECONDS, GAPS * self._gap) if self._is_live else np.inf
