"""A picture's signature: a tiny thumbnail by which its near copies are known, even after its file is gone."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ..protocol import MediaItem
from .decoded import Budget
from .reading import read_media

SIDE = 48
DECODED = Budget(pixels=384 * 384, frames=3)  # a video counts as its middle frame
LEAST_CONTRAST = 4  # in levels of 255. Two plain pictures are no copies of each other
MOST_TINT = 16  # by which the mean of a colour may differ
NOISE, NOISE_FACTOR = 7, 8  # a cell's brightness may differ by so many levels, or so many times the typical difference
PATCH_NOISE = 9, 18, 18  # and a patch of 3 by 3 cells by so many, in brightness and in the two of colour
EDGE_SHARE = 0.15  # of an edge that both have, by which rounding a size may move it
MOST_FADE = 1.15  # of the brightness, as at dusk or when the exposure adjusts
CLOCK_ROWS, TEXT_LEVELS = 6, 25
FLAT_SHARE = 0.35  # of the cells having one colour, as on a page or a screen
MOST_SHIFT = 3  # in cells, by which a hand may move a camera within a burst
BURST_AGREEMENT, BURST_DETAIL_AGREEMENT = 0.9, 0.8


def signature_of(item: MediaItem) -> np.ndarray:
    """Return (SIDE, SIDE, 3) bytes, of the item's region if it has one."""
    frames = read_media(item, DECODED).frames
    return np.asarray(frames[len(frames) // 2].resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def outline_of(signature: np.ndarray) -> np.ndarray:
    """Return a short vector. The product of two is near 1 for near copies, so it finds those worth comparing."""
    coarse = signature.reshape(8, SIDE // 8, 8, -1).mean((1, 3)).ravel()
    return (coarse - coarse.mean()) / (np.linalg.norm(coarse - coarse.mean()) or 1)


def is_same_view(one: np.ndarray, other: np.ndarray, may_have_clock: bool = False) -> bool:
    """Whether they differ only as resizing, compression and noise make them, which is a little everywhere.

    A difference in one place is a thing that came or went, however small.
    With `may_have_clock`, digits may change near the top or the bottom, where both have the sharp edges of text."""
    from scipy.ndimage import maximum_filter, morphological_gradient, uniform_filter  # here, since it is slow to import

    first, second = (np.asarray(Image.fromarray(rgb).convert("YCbCr"), np.float32) for rgb in (one, other))
    fade = (first[..., 0].mean() + 1) / (second[..., 0].mean() + 1)
    second[..., 0] *= np.clip(fade, 1 / MOST_FADE, MOST_FADE)
    tint = np.median(first - second, (0, 1))
    difference = first - second - tint
    shared_edges = np.minimum(*(morphological_gradient(one, (3, 3, 1)) for one in (first, second)))
    if may_have_clock:
        is_text = maximum_filter(shared_edges[..., 0], (3, 5)) >= TEXT_LEVELS
        is_text[CLOCK_ROWS:-CLOCK_ROWS] = False
        difference[is_text, 0] = 0
    edges = EDGE_SHARE * shared_edges
    cells = np.abs(difference[..., 0])
    patches = np.abs(uniform_filter(difference, (3, 3, 1))) - edges / 3
    return bool(
        np.abs(tint).max() <= MOST_TINT
        and (cells - edges[..., 0]).max() <= max(NOISE, NOISE_FACTOR * np.quantile(cells, 0.75))
        and (patches <= PATCH_NOISE).all()
    )


def is_near_copy(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether one picture is the other resized or saved again, or the next shot of a burst."""
    first, second = one.mean(2), other.mean(2)
    if min(first.std(), second.std()) < LEAST_CONTRAST or _agreement(first, second) < 0.5:
        return False
    if is_same_view(one, other):
        return _agreement(first, second) >= BURST_AGREEMENT
    is_tinted = np.abs(one.mean((0, 1)) - other.mean((0, 1))).max() > MOST_TINT
    return not (is_tinted or _is_flat(first) or _is_flat(second)) and _is_moved(first, second)


def _is_moved(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the second is the first from a camera that has moved a little. On a fixed camera, it is not."""
    from scipy.ndimage import gaussian_filter, shift  # here, since it is slow to import

    inner = (slice(MOST_SHIFT, -MOST_SHIFT),) * 2
    middle = first[inner]
    windows = sliding_window_view(second, middle.shape)
    errors = (windows - middle).var((2, 3))
    if errors.min() > middle.var() / 2:
        return False
    whole = MOST_SHIFT - np.array(np.unravel_index(errors.argmin(), errors.shape))
    moves = [whole + half for half in product((0, -0.5, 0.5), repeat=2)]
    shifted = [shift(second, move, order=1, mode="nearest") for move in moves]
    best = np.argmax([_agreement(middle, one[inner]) for one in shifted])
    details = (gaussian_filter(one, 0.7) - gaussian_filter(one, 2) for one in (first, shifted[best]))
    return bool(
        moves[best].any()
        and _agreement(middle, shifted[best][inner]) >= BURST_AGREEMENT
        and _agreement(*(one[inner] for one in details)) >= BURST_DETAIL_AGREEMENT
    )


def _is_flat(grey: np.ndarray) -> bool:
    counts = np.bincount(grey.astype(int).ravel(), minlength=256)
    return bool(np.convolve(counts, np.ones(4)).max() >= FLAT_SHARE * grey.size)


def _agreement(one: np.ndarray, other: np.ndarray) -> float:
    """Return their correlation, or 0 if one is plain."""
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).sum() / (np.sqrt((one * one).sum() * (other * other).sum()) or 1))
