"""A camera that has hung often goes on sending its last picture."""

import numpy as np

# A view is lively after so many looks in a row that show noise in this share of it, or a clock's tick of these levels.
LIVELY_LOOKS, NOISY_SHARE, TICK_LEVELS = 10, 0.1, 12
LIVELY_SECONDS, PLAIN_SECONDS, GAPS = 30.0, 60.0, 3


class FreezeDetector:
    """A source that was not lively may only be slow or smooth, so it gets longer, and a recording for ever."""

    def __init__(self, is_live: bool, seconds: float | None) -> None:
        self._is_live, self._given = is_live, seconds
        self._last = np.empty(0)
        self._changed_at = self._gap = 0.0
        self._lively_looks, self._stands = 0, False

    def is_frozen(self, cells: np.ndarray, second: float, is_quiet: bool) -> bool:
        """Whether the picture has stood still for too long.

        `is_quiet` says that the change detector sees nothing happen.
        """
        before, self._last = self._last, cells
        if before.shape == cells.shape:
            difference = cells - before
            count = np.count_nonzero(difference)
            if not count:
                self._stands = True
                return second - self._changed_at >= self._patience()
            is_lively = count >= NOISY_SHARE * cells[0].size or difference.max() >= TICK_LEVELS
            self._lively_looks = self._lively_looks + is_quiet if is_lively and not self._stands else 0
            self._gap = second - self._changed_at
        self._changed_at, self._stands = second, False
        return False

    def _patience(self) -> float:
        if self._given is not None:
            return self._given
        if self._lively_looks >= LIVELY_LOOKS:
            return LIVELY_SECONDS
        return max(PLAIN_SECONDS, GAPS * self._gap) if self._is_live else np.inf
