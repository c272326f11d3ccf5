"""Whether a statement holds for each picture of a search, from the model's answer, the index and the labels.

The constants were chosen with `tools/search_quality.py`, on the statements that it names as tuned on.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .correction import fit_correction

# A picture's likeness is its score in the index, in robust deviations above the pictures that got no yes.
ALIKE, UNLIKE = 3.5, 1.0  # above the first, the index bears a yes out. Under the second, it speaks against one
LIKENESS_WEIGHT = 2.0
TYPICAL_LOGIT, LARGEST_LOGIT, UNASKED_LOGIT, LOGIT_WEIGHT = 4.0, 8.0, -2.0, 0.7
TRUSTED = 5.0  # the score of a trusted model's yes, which one wrong label cannot overturn
BENEFIT_OF_DOUBT = 1.5  # labels, against a trusted model. So the first few overturn little besides their own pictures
SUREST = 5.0  # of a yes that the index bears out, so that a few labels can overturn it
COMMON = 1 / 3  # of the pictures. No model says yes to so many by mistake and is still of use
RUN, RUN_SHARE = 30, 0.95  # where so many pictures in the index's order nearly all get a yes, those are true
AGREED = 2 / 3  # of the pictures that the index puts first. If fewer get a yes, it may be the one that errs
CHANCE = 0.01  # below which a pattern in the answers is no luck
TOWARDS_MATCHES, MOST_AVERAGED = 0.6, 1000
CLEAR, STRAY_WEIGHT = 2.6, 0.5  # in deviations: a clear pattern in the answers, and what a stray yes adds to it
# How far labels may move a score: by a picture's vector, for all pictures, by likeness, by logit, and for one alone.
VECTOR_REACH, BIAS_REACH, LIKENESS_REACH, LOGIT_REACH, OWN_REACH = 2.8, 0.7, 0.5, 0.7, 2.0


class Evidence(NamedTuple):
    """What is known about one statement. Each array has a row for each picture."""

    index_scores: np.ndarray
    logits: np.ndarray  # the model's, or NaN where it was not asked
    vectors: np.ndarray  # the index's, each of length 1
    mean_vector: np.ndarray
    is_in_folder: np.ndarray  # and has a vector. Other rows only carry labels, and say nothing about the folder


class Scores(NamedTuple):
    """Above 0, the statement holds."""

    unlabelled: np.ndarray  # as they would be if there were no labels
    final: np.ndarray
    merits: np.ndarray  # to rank by. Trust in the model decides what matches, but not the order


def scores(evidence: Evidence, labels: Mapping[int, bool], may_doubt: bool) -> Scores:
    """Score each picture. `labels` are by row. Unless it `may_doubt` the model, only labels overrule an answer."""
    is_yes = evidence.logits > 0
    likeness = _standardised(evidence.index_scores, ~is_yes & evidence.is_in_folder)
    folder = likeness[evidence.is_in_folder], evidence.logits[evidence.is_in_folder]
    sureness = np.nan_to_num(evidence.logits, nan=UNASKED_LOGIT).clip(-LARGEST_LOGIT, LARGEST_LOGIT) / TYPICAL_LOGIT - 1
    line = _line(*folder)
    by_evidence = LIKENESS_WEIGHT * (likeness - line) + LOGIT_WEIGHT * sureness
    by_evidence = np.where(by_evidence > 0, SUREST * np.tanh(by_evidence / SUREST), by_evidence)
    doubting = np.where(is_yes, by_evidence, np.minimum(by_evidence, -0.5))
    trusting = np.where(is_yes, TRUSTED, -TRUSTED) + np.tanh(by_evidence / 8)

    may_doubt = may_doubt and _index_sees_it(*folder)
    is_doubted = may_doubt and _says_yes_too_readily(*folder)
    unlabelled = doubting if is_doubted else trusting
    if not labels:
        return Scores(unlabelled, unlabelled, by_evidence)
    tested = [holds for row, holds in labels.items() if is_yes[row] and by_evidence[row] < 0]
    is_shown_wrong = may_doubt and tested.count(False) >= max(2, 2 * tested.count(True))
    start = doubting if is_shown_wrong else unlabelled
    # A picture that was labelled before it was asked about counts with the answer that its likeness suggests.
    unasked = [row for row in labels if np.isnan(evidence.logits[row]) and likeness[row] > line]
    expected = start.copy()
    expected[unasked] = np.maximum(by_evidence[unasked], 1) if is_doubted or is_shown_wrong else TRUSTED
    plain_inputs = np.column_stack(
        [np.full(len(start), BIAS_REACH), LIKENESS_REACH * (likeness - line).clip(-3, 3), LOGIT_REACH * sureness]
    )
    correction = _correction(evidence, plain_inputs, expected, labels)
    weight = 1 if is_doubted or is_shown_wrong else len(labels) / (len(labels) + BENEFIT_OF_DOUBT)
    return Scores(unlabelled, start + weight * correction, by_evidence + correction)


def _correction(
    evidence: Evidence, plain_inputs: np.ndarray, start: np.ndarray, labels: Mapping[int, bool]
) -> np.ndarray:
    """Return what the labels add to each score.

    A vector counts by its direction from a point near the matches' mean. Rejecting some matches then tells them
    from the others, and does not lower them all."""
    rows, mean = list(labels), evidence.mean_vector
    if len(matches := np.flatnonzero((start > 0) & evidence.is_in_folder)[:MOST_AVERAGED]):
        mean = mean + TOWARDS_MATCHES * (evidence.vectors[matches].mean(0) - mean)
    along_mean = evidence.vectors @ mean
    scales = VECTOR_REACH / np.sqrt(np.maximum(1 - 2 * along_mean + mean @ mean, 1e-4))
    centred = (evidence.vectors[rows] - mean) * scales[rows, None]
    inputs = np.column_stack([centred, plain_inputs[rows], OWN_REACH * np.eye(len(rows))])
    logits = np.column_stack([np.zeros(len(rows)), start[rows]])
    weights = fit_correction(logits, inputs, np.array(list(labels.values()), int)) @ [-1, 1]
    direction, plain_weights, _ = np.split(weights, [len(mean), -len(rows)])
    along = evidence.vectors @ direction.astype(evidence.vectors.dtype) - mean @ direction
    return along * scales + plain_inputs @ plain_weights


def _standardised(index_scores: np.ndarray, is_ordinary: np.ndarray) -> np.ndarray:
    ordinary = index_scores[is_ordinary] if is_ordinary.any() else index_scores
    middle = np.median(ordinary)
    return (index_scores - middle) / (1.4826 * np.median(np.abs(ordinary - middle)) or ordinary.std() or 1)


def _line(likeness: np.ndarray, logits: np.ndarray) -> float:
    """Return the likeness above which a doubted yes is a match: `ALIKE`, or lower if the yeses run on unbroken."""
    asked = np.flatnonzero(~np.isnan(logits))
    asked = asked[np.argsort(-likeness[asked])]
    if len(asked) < RUN:
        return ALIKE
    shares = np.convolve(logits[asked] > 0, np.ones(RUN) / RUN, "valid")
    middles = likeness[asked[RUN // 2 :][: len(shares)]]
    is_in_run = (shares >= RUN_SHARE - 1e-9) | (middles > ALIKE)
    return float(middles[np.logical_and.accumulate(is_in_run)].min(initial=ALIKE))


def _index_sees_it(likeness: np.ndarray, logits: np.ndarray) -> bool:
    """Whether the statement is rare, and the pictures that the index puts first get a yes clearly more often."""
    is_asked = ~np.isnan(logits)
    alike, unlike = (logits[is_asked & chosen] > 0 for chosen in (likeness > ALIKE, likeness < UNLIKE))
    if not (len(alike) and len(unlike)):
        return False
    if np.count_nonzero(logits > 0) + unlike.mean() * np.count_nonzero(~is_asked) > COMMON * len(logits):
        return False
    return bool(alike.mean() >= AGREED and ((unlike.sum() + 1) / (len(unlike) + 2)) ** alike.sum() < CHANCE)


def _says_yes_too_readily(likeness: np.ndarray, logits: np.ndarray) -> bool:
    """Whether it says yes to pictures that the index speaks against, or is on its way to.

    A few random picks seldom catch a rare false yes. But a model that goes by looks gives itself away: its answers
    rise as pictures look more alike, and its noes spread so widely that some must cross 0.
    """
    is_unlike = likeness < UNLIKE
    unlike = logits[is_unlike & ~np.isnan(logits)]
    strays = int(np.count_nonzero(unlike > 0))
    others = np.count_nonzero(logits[~is_unlike] > 0)
    if (strays - 1) / len(unlike) * np.count_nonzero(is_unlike) >= max(1, others / 2):
        return True
    if unlike.mean() + 4 * unlike.std() < 0 or np.count_nonzero(logits[likeness < ALIKE - 1] > 0) < 2:
        return False
    among_noes, among_yeses = (_agreement(likeness[chosen], logits[chosen]) for chosen in (logits <= 0, logits > 0))
    return max(among_noes, (among_noes + among_yeses) / np.sqrt(2)) + STRAY_WEIGHT * min(strays, 2) > CLEAR


def _agreement(likeness: np.ndarray, logits: np.ndarray) -> float:
    """Return their correlation, in standard deviations of what chance gives."""
    if len(logits) < 5 or min(logits.std(), likeness.std()) < 1e-6:
        return 0
    return float(np.corrcoef(likeness, logits)[0, 1] * np.sqrt(len(logits) - 1))
