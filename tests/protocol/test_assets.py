"""The SDK's and Ollama's ways of sending pictures."""

import base64

import pytest

from engine import InputError
from engine.protocol.request import parse_request
from tests.support.engines import distance, noise, probabilities
from tests.support.pictures import saved

A, B = (base64.b64encode(saved(noise(64, 64, seed), "PNG")).decode() for seed in (1, 2))
ASSETS = {"<b>": {"type": "image", "data_base64": B}, "<a>": {"type": "image", "data_base64": A}}


def noul(text):
    return {"type": "noul", "instructions": text}


def numbered(tiny, state, text, *pictures):
    media = [{"type": "image", "data": data} for data in pictures]
    return probabilities(tiny.decide({"state": state, "questions": {"q": noul(text)}, "media": media}))


def test_a_picture_goes_where_the_state_first_cites_it_and_is_words_elsewhere(tiny):
    state = {"before": "<a>", "after": ["<b>", "like <a>"]}
    result = tiny.decide({"state": state, "questions": {"q": noul("Is <b> newer than <a>?")}, "assets": ASSETS})
    state = {"before": "<image:1>", "after": ["<image:2>", "like image 1"]}
    assert probabilities(result) == numbered(tiny, state, "Is image 2 newer than image 1?", A, B)


@pytest.mark.parametrize(
    ("state", "shared", "extended"),
    [
        ({"s": "<a>"}, {"s": "<image:1>"}, {"s": "<image:1>", "image 2": "<image:2>"}),
        ("See <a>", "See <image:1>", "See <image:1>\nimage 2: <image:2>"),
    ],
)
def test_a_picture_that_only_a_question_cites_joins_only_that_questions_state(tiny, state, shared, extended):
    questions = {"one": noul("First"), "own": noul("Is <b> it?"), "three": noul("Third")}
    result = tiny.decide({"state": state, "questions": questions, "assets": ASSETS})
    assert (list(result.answers), result.jevlens.media_encoded) == (list(questions), 2)
    expected = (
        numbered(tiny, shared, "First", A)
        + numbered(tiny, extended, "Is image 2 it?", A, B)
        + numbered(tiny, shared, "Third", A)
    )
    assert distance(probabilities(result), expected) < 1e-6


def test_an_uncited_picture_is_left_out_with_a_warning_and_numbered_placeholders_are_text():
    request = parse_request({"state": "<a> and <image:1>", "questions": {"q": noul("<image:2>")}, "assets": ASSETS})
    assert request.states[0].split(request.states[0].content) == [0, " and <image:1>"]
    assert request.warnings == ('Nothing cites asset "<b>", so it was left out.',)


def test_images_go_ahead_of_the_state(tiny):
    result = tiny.decide(
        {"state": "Compare", "questions": {"q": noul("Same")}, "images": [A, f"data:image/png;base64,{B}"]}
    )
    assert probabilities(result) == numbered(tiny, "image 1: <image:1>\nimage 2: <image:2>\nCompare", "Same", A, B)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"assets": {}, "state": f"<image:{'0' * 32}>"}, "has no such asset"),
        ({"assets": {"<a>": {"type": "image", "part": "p"}}}, 'no part "p", which should hold asset "<a>"'),
        ({"assets": {"<a>": {"type": "audio"}}}, 'asset "<a>" must be'),
        ({"assets": {"": {}}}, '"assets" must be'),
        ({"images": A}, '"images" must be a list'),
    ],
)
def test_a_bad_asset_is_named(more, message):
    with pytest.raises(InputError, match=message):
        parse_request({"questions": {"q": noul("Fine")}} | more)
