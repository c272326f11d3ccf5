"""The true share of pictures that have some answer, from the model's answers and a random sample of labels."""

from typing import NamedTuple

import numpy as np

from .statistics import TWO_SIDED, wilson

FEWEST_SAMPLED = 5  # labels, below which a figure for the whole table says nothing
UNSEEN_ERRORS = 2  # that the model is taken to make besides those in the sample. A rare subject shows too few


class Share(NamedTuple):
    """An estimate, and the ends of its 95% interval."""

    estimate: float
    low: float
    high: float


def sampling_lot(digest: str, page: int | None) -> float:
    """Return a picture's place in the random order, from 0 to 1. It is the same at every door."""
    return (int(digest[-12:], 16) + (page or 0) * 0x9E3779B97F4B) % 16**12 / 16**12


def estimate_share(predicted: np.ndarray, sampled: np.ndarray, truths: np.ndarray) -> Share:
    """Correct the labels' mean by how far the sample's predictions are from everyone's: prediction-powered inference.

    `predicted` has the model's probability for every picture, and `truths` is 1 or 0 for those at the places `sampled`.
    The model counts only as far as it agrees with the labels, so a useless one leaves Wilson's interval.
    """
    count = len(sampled)
    if count == len(predicted):
        return Share(*[float(truths.mean())] * 3)
    off_mean, truths_off_mean = predicted[sampled] - predicted[sampled].mean(), truths - truths.mean()
    weight = np.clip(off_mean @ truths_off_mean / max(off_mean @ off_mean, 1e-12), 0, 1)
    estimate = np.clip(truths.mean() + weight * (predicted.mean() - predicted[sampled].mean()), 0, 1)
    errors = truths_off_mean - weight * off_mean
    variance_left = (errors @ errors + UNSEEN_ERRORS) / (truths_off_mean @ truths_off_mean + UNSEEN_ERRORS)
    worth = count / variance_left / (1 - count / len(predicted))  # as many labels alone would be as sure
    low, high = wilson(estimate * worth, worth, TWO_SIDED)
    return Share(float(estimate), float(low), float(high))
