"""The true share from a random sample of labels, and which rows to label."""

import numpy as np
import pytest

from engine import InputError
from engine.api.lens import Lens
from engine.learning.shares import estimate_share
from engine.learning.statistics import TWO_SIDED, wilson
from tests.support.searches import DOG, Judge, library


@pytest.mark.parametrize("labels", [20, 60, 200])
@pytest.mark.parametrize(("knows", "leans"), [(0, 1), (2, 1), (5, 0), (20, 0), (-3, 0)], ids=str)
@pytest.mark.parametrize("true_share", [0.03, 0.4])
def test_the_interval_covers_the_truth_and_is_no_wider_than_from_the_labels_alone(true_share, knows, leans, labels):
    """The model's logit is `knows` higher for a true picture than for another, and `leans` to yes for all."""
    chance = np.random.default_rng(0)
    truths = (np.arange(2000) < 2000 * true_share).astype(float)
    predicted = 1 / (1 + np.exp(-(knows * (truths - 0.5) + leans + chance.normal(size=2000))))
    samples = [chance.choice(2000, labels, replace=False) for _ in range(200)]
    _, low, high = np.array([estimate_share(predicted, sample, truths[sample]) for sample in samples]).T
    alone_low, alone_high = wilson(np.array([truths[sample].sum() for sample in samples]), labels, TWO_SIDED)
    assert ((low <= true_share) & (true_share <= high)).mean() >= 0.9
    assert (high - low).mean() <= (alone_high - alone_low).mean() * (0.7 if (knows, true_share) == (20, 0.4) else 1)


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A table whose model says yes to 60 of 100 pictures. Returns it, and the truth: yes for 40 of those."""
    monkeypatch.chdir(tmp_path)
    truly = set(sorted(library(100, 60))[:40])
    table = Lens(Judge()).table("photos", {"dog": DOG}, store="store")
    return table, [file in truly for file in table.to_pandas()["file"]]


def test_a_share_goes_by_the_random_sample_and_by_no_label_that_was_chosen(table):
    table, truth = table
    for row in [row for row, is_true in enumerate(truth) if is_true][:20]:
        table.label(row, "dog", True)
    with pytest.raises(InputError, match="picked at random"):
        table.share("dog")
    for row in table.to_label("dog", 40, random=True):
        table.label(row, "dog", truth[row])
    yes, no = table.share("dog"), table.share("dog", "no")
    assert yes.low < 0.4 < yes.high < 0.55 and no.estimate == pytest.approx(1 - yes.estimate)
    for row in table.to_label("dog", 1000):
        table.label(row, "dog", truth[row])
    assert (table.share("dog"), table.to_label("dog", 5)) == ((0.4, 0.4, 0.4), [])


def test_the_least_certain_rows_are_offered_first_and_none_twice(table):
    table, _ = table
    doubt = (table.to_pandas()["dog"] - 0.5).abs()
    first = table.to_label("dog", 5)
    assert list(doubt[first]) == pytest.approx(sorted(doubt)[:5])
    table.label(first[0], "dog", "no")
    assert table.to_label("dog", 4) == first[1:]


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda table: table.to_label("cat", 3), "no question"),
        (lambda table: table.to_label("dog", -1), "count must be a whole number"),
        (lambda table: table.share("cat"), "no question"),
        (lambda table: table.share("dog", "maybe"), "maybe"),
    ],
)
def test_a_slip_is_named(table, slip, said):
    with pytest.raises(InputError, match=said):
        slip(table[0])
