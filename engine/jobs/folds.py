"""Splitting labels for held-out figures, so that no picture is both learned from and tested on."""

import warnings

import numpy as np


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
