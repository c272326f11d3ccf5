"""Whether a camera's picture has changed since the model last saw it: for timelines, `watch` and Live."""

import math
from typing import Literal

import numpy as np
from PIL import Image

CELLS = 80 * 45  # about, in a thumbnail
SMALLEST_CELL = 4  # pixels across. Fewer would not average a sensor's noise away
# A cell has changed if it differs by this share of the picture's brightness, within these levels of 255.
CONTRAST, FEWEST_LEVELS, MOST_LEVELS = 0.1, 7, 12
NOISE_FACTOR, NOISIEST = 8, 30  # or by so many times the median difference, up to so many levels
MOST_FADE = 0.12  # of the whole picture's brightness, as at dusk or when the exposure adjusts
# A cell is restless once it has changed in three looks running, and calms down within seconds.
RESTLESS, HALF_LIFE_SECONDS = 2.4, 3.0
FRINGE = 3  # cells around those, into which the same movement spills
MOST_RESTLESS = 0.25  # of the picture. With more, the camera itself is moving
# Even there, a patch of a colour that was not there in the last looks is a thing. Digits and leaves make none.
NEW_COLOUR_LEVELS, COLOUR_HALF_LIFE_LOOKS = 25, 2
CLOCK_BAND, CLOCK_HEIGHT = 0.25, 0.2  # of the picture: how near its top or bottom, and how tall
CLOCK_LEFT, CLOCK_RIGHT = 0.2, 0.04  # how far its other digits reach from the seconds
CLOCK_HALF_LIFE_SECONDS = 8.0  # longer, since some digits differ too little to see
RESTLESS_SECONDS, RESTLESS_LOOKS = 3.0, 3  # after which a restless part is asked about
HEARTBEAT_SECONDS = 60.0  # after which any frame is

Verdict = Literal["same", "ticking", "restless", "changed", "due"]
TO_ASK = ("changed", "due")


def cell_size(size: tuple[int, int]) -> int:
    """Even, so that a video's half-size colour planes have the same cells."""
    return min(max(SMALLEST_CELL, 2 * round(math.sqrt(size[0] * size[1] / CELLS) / 2)), max(1, min(size) // 2))


def thumbnail(picture: Image.Image) -> np.ndarray:
    """(3, rows, columns): brightness, and two of colour."""
    small = picture.reduce(cell_size(picture.size)).convert("YCbCr")
    return np.asarray(small).transpose(2, 0, 1).astype(np.float32, order="C")


class ChangeDetector:
    """`look` at each frame in turn, and call `note_asked` for those that the model is then given."""

    def __init__(self) -> None:
        self._asked: np.ndarray | None = None
        self._last = np.empty((3, 0, 0), np.float32)
        self._unrest: np.ndarray = np.empty((0, 0), np.float32)
        self._ticks = self._unrest  # the same, fading more slowly
        self._colours = self._last  # (2, rows, columns), as a running mean
        self._asked_at = self._last_at = 0.0
        self._looks = 0  # since the last that was asked

    def look(self, cells: np.ndarray, second: float) -> Verdict:
        """A clock is "ticking", and leaves are "restless". With "due", it is time to ask all the same."""
        before, passed = self._last, second - self._last_at
        self._last, self._last_at, self._looks = cells, second, self._looks + 1
        if before.shape != cells.shape:
            self._unrest, self._ticks = np.zeros((2, *cells.shape[1:]), np.float32)
            self._colours = cells[1:].copy()
        colour_shift = cells[1:] - self._colours
        self._colours += colour_shift * (1 - 0.5 ** (1 / COLOUR_HALF_LIFE_LOOKS))
        if self._asked is None or not before.shape == self._asked.shape == cells.shape:
            return "changed"
        changed = _changed_cells(self._asked, cells)
        moved = changed if before is self._asked else _changed_cells(before, cells)
        self._unrest *= 0.5 ** (min(passed, 1) / HALF_LIFE_SECONDS)
        self._ticks *= 0.5 ** (min(passed, 1) / CLOCK_HALF_LIFE_SECONDS)
        if moved is not None:
            moved = _widened(moved, 1)
            self._unrest += moved
            self._ticks += moved
        verdict: Verdict = "same" if changed is None else self._judge(changed, colour_shift)
        waited = second - self._asked_at + 1e-6
        if verdict == "restless" and (waited >= RESTLESS_SECONDS or self._looks >= RESTLESS_LOOKS):
            return "due"
        return "due" if verdict != "changed" and waited >= HEARTBEAT_SECONDS else verdict

    def note_asked(self) -> None:
        self._asked, self._asked_at, self._looks = self._last, self._last_at, 0

    def _judge(self, changed: np.ndarray, colour_shift: np.ndarray) -> Verdict:
        new = changed & (np.abs(colour_shift).max(0) > NEW_COLOUR_LEVELS)
        if (new[1:, 1:] & new[1:, :-1] & new[:-1, 1:] & new[:-1, :-1]).any():
            return "changed"
        changed, restless = changed & ~_clocks(self._ticks >= RESTLESS), self._unrest >= RESTLESS
        if not changed.any():
            return "ticking"
        is_elsewhere = (changed & ~_widened(restless, FRINGE)).any()
        return "changed" if is_elsewhere or restless.mean() > MOST_RESTLESS else "restless"


def _changed_cells(before: np.ndarray, now: np.ndarray) -> np.ndarray | None:
    """(rows, columns), or None if there is none."""
    difference = now - before
    if max(difference.max(), -difference.min()) <= FEWEST_LEVELS:
        return None
    brightness = float(now[0].sum()) / now[0].size
    fade = min(max((brightness + 1) / (float(before[0].sum()) / before[0].size + 1) - 1, -MOST_FADE), MOST_FADE)
    unfaded = np.abs(difference[0] - fade * before[0])
    np.abs(difference, out=difference)
    noise = min(NOISE_FACTOR * min(_typical(difference[0]), _typical(unfaded)), NOISIEST)
    np.minimum(difference[0], unfaded, out=difference[0])  # a large thing shifts the mean too, though nothing fades
    changed = difference.max(0) > max(min(max(CONTRAST * brightness, FEWEST_LEVELS), MOST_LEVELS), noise)
    return changed if changed.any() else None


def _typical(levels: np.ndarray) -> float:
    """The median of a sample."""
    sample = np.sort(levels[::3, ::3], None)
    return float(sample[len(sample) // 2])


def _clocks(restless: np.ndarray) -> np.ndarray:
    """A low restless strip near the top or the bottom is a clock's seconds. Its slower digits lie beside those."""
    rows, columns = restless.shape
    band, clocks = math.ceil(CLOCK_BAND * rows), np.zeros_like(restless)
    for edge, inner in ((slice(band), band), (slice(rows - band, rows), rows - band - 1)):
        height = np.count_nonzero(restless[edge].any(1))
        reaches_in = 0 <= inner < rows and (restless[inner] & restless[edge].any(0)).any()
        if 0 < height <= CLOCK_HEIGHT * rows + 1 and not reaches_in:
            for column in np.flatnonzero(restless[edge].any(0)).tolist():
                reach = slice(max(0, column - round(CLOCK_LEFT * columns)), column + 1 + round(CLOCK_RIGHT * columns))
                clocks[edge, reach] |= restless[edge, column, None]
    return clocks


def _widened(cells: np.ndarray, reach: int) -> np.ndarray:
    from scipy.ndimage import maximum_filter  # here, since it is slow to import and a still picture never needs it

    return maximum_filter(cells, 2 * reach + 1)
