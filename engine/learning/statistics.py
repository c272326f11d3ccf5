"""What keeps figures from few labels honest: held-out folds, and confidence intervals."""

import warnings
from typing import Any

import numpy as np

TWO_SIDED, ONE_SIDED = 1.96, 1.645  # for 95%


def folds(pictures: np.ndarray, most: int, labels: np.ndarray | None = None) -> np.ndarray:
    """Return a fold's number for each label, the same for all of one picture, and the same at every call.

    With `labels`, each fold gets its share of every answer."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    warnings.filterwarnings("ignore", "The least populated class")  # a rare answer may well be missing from some folds
    count = min(most, len(set(pictures)), len(pictures) if labels is None else np.bincount(labels).max())
    fold_of = np.zeros(len(pictures), int)
    if count > 1:
        splitter = GroupKFold(count, shuffle=True, random_state=0) if labels is None else StratifiedGroupKFold(count)
        for fold, (_, held_out) in enumerate(splitter.split(pictures, labels, pictures)):
            fold_of[held_out] = fold
    return fold_of


def wilson(right: Any, count: Any, z: float) -> tuple[Any, Any]:
    """Return the ends of Wilson's interval for `right` successes in `count` trials."""
    centre, spread = right + z * z / 2, z * np.sqrt(right * (count - right) / count + z * z / 4)
    return np.maximum(0, (centre - spread) / (count + z * z)), np.minimum(1, (centre + spread) / (count + z * z))
