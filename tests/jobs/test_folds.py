import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.learning.statistics import folds


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2)), min_size=1, max_size=60), st.booleans())
def test_a_picture_lies_in_one_fold_and_in_the_same_one_next_time(rows, by_label):
    pictures, labels = np.array(rows).T
    fold_of, again = (folds(pictures, 5, labels if by_label else None) for _ in range(2))
    assert fold_of.tolist() == again.tolist() and fold_of.max() < 5
    assert all(len(set(fold_of[pictures == picture])) == 1 for picture in pictures)


def test_a_rare_answer_is_spread_over_the_folds():
    labels = np.array([1] * 3 + [0] * 27)
    fold_of = folds(np.arange(30), 10, labels)
    assert (len(set(fold_of[:3])), len(set(fold_of))) == (3, 10)
