import pytest

from engine.protocol.result import Answer
from tests.support import questions as make


def test_a_yes_no_answer_is_the_probability_of_yes_to_six_places():
    assert Answer.of(make.yes_no("?"), (1 / 3, 2 / 3)).model_dump() == {"type": "noul", "noul": 0.333333}


def test_a_choice_is_the_likeliest_name():
    answer = Answer.of(make.choice("?", dict.fromkeys("abcd")), (0.1, 0.7, 0.15, 0.05)).model_dump()
    assert (answer["choice"], answer["confidence"]) == ("b", 0.6)


@pytest.mark.parametrize(
    ("odds", "score", "confidence"), [((0.1, 0.2, 0.7), 1.6, 0.4), ((0.5, 0, 0.5), 1, 0), ((1.0,), 0, 1)]
)
def test_a_score_is_the_expected_level(odds, score, confidence):
    answer = Answer.of(make.score("?", [None, "b", "c"][: len(odds)]), odds).model_dump()
    assert (answer["score"], answer["confidence"], answer["legend"]["0"]) == (score, confidence, "level 0")
