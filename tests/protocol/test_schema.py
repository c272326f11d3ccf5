import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import InputError
from engine.protocol.request import parse_request

FINE = {"q": {"type": "noul"}}
PICTURE = {"type": "image", "path": "a.png"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "not list"),
        ({"state": "x"}, 'needs "questions"'),
        ({"questions": {}}, "no question"),
        ({"questions": {"q": 7}}, '"q" must be an object with a "type"'),
        ({"questions": {"q": {"type": "box"}}}, '"q" has the type "box"'),
        ({"questions": {"q": {"type": "choice"}}}, '"q" needs "criteria"'),
        ({"questions": {"q": {"type": "choice", "criteria": ["a", "a"]}}}, '"q" has an unusable "criteria"'),
        ({"questions": {"q": {"type": "score", "criteria": []}}}, '"q" has no options'),
        ({"questions": FINE, "state": {1, 2}}, "The state holds a set"),
        ({"questions": FINE, "state": "<image:1>"}, "cites <image:1>, but the request has no such item"),
        ({"questions": FINE, "state": "<image:1><image:1>", "media": [PICTURE]}, "<image:1> twice"),
        ({"questions": FINE, "media": [PICTURE]}, 'never cites "a.png"'),
        ({"questions": FINE, "media": PICTURE}, '"media" must be a list'),
        ({"questions": FINE, "media": [{"type": "audio"}]}, "media item 1 must be"),
        ({"questions": FINE, "media": [{"type": "image", "data": "no?"}]}, "media item 1 is not base64"),
    ],
)
def test_a_bad_request_names_the_item_and_the_cause(body, message):
    with pytest.raises(InputError, match=message):
        parse_request(body)


@pytest.mark.parametrize("head", ["", "data:image/png;base64,"])
def test_data_is_base64_bare_or_in_a_uri(head):
    item = {"type": "image", "data": head + base64.encodebytes(b"x" * 100).decode()}
    assert parse_request({"state": "<image:1>", "questions": FINE, "media": [item]}).items[1].source == b"x" * 100


def test_pictures_follow_the_order_of_their_citations():
    media = [PICTURE, {"type": "image", "path": "b.png"}]
    request = parse_request({"state": "<image:2> then <image:1>", "questions": FINE, "media": media})
    assert [item.source.name for item in request.states[0].media.values()] == ["b.png", "a.png"]
    assert request.states[0].split(request.state) == [0, " then ", 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"questions": {"q": {"type": "noul", "question": "Is it?"}}}, '"q" has the unknown key "question"'),
        (
            {"questions": {"q": {"type": "choice", "instructions": "?", "options": {}}}},
            'needs "criteria", and has "options"',
        ),
        ({"questions": {"q": {"type": "noul", "criteria": {"yes": "a"}}}}, 'unknown key "criteria.yes"'),
        ({"question": FINE}, 'It has "question"'),
        ({"questions": {"q": {"type": "noul", "instructions": "a\ud83d"}}}, '"q" holds half a surrogate pair'),
        ({"questions": FINE, "state": "<video:1>", "media": [PICTURE]}, "no such item. It has <image:1>"),
        ({"questions": FINE, "media": [{"type": "video", "frames": []}]}, "at least one picture"),
        ({"questions": FINE, "media": [{"type": "video", "frames": ["a"], "fps": -1}]}, '"fps" of media item 1'),
    ],
)
def test_a_slip_that_would_change_the_answer_is_an_error(body, message):
    with pytest.raises(InputError, match=message):
        parse_request(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"stat": "x", "questions": FINE}, 'key "stat" is unknown'),
        ({"questions": {"q": {"type": "noul", "instructions": "?", "weight": 2}}}, 'unknown key "weight"'),
        ({"questions": {"q": {"type": "noul", "instructions": "Is <image:2> red?"}}}, '"q" has <image:2>'),
    ],
)
def test_a_slip_that_the_protocol_allows_is_a_warning(body, message):
    (warning,) = parse_request(body).warnings
    assert message in warning


WORDS = st.sampled_from(
    [
        "type",
        "noul",
        "choice",
        "score",
        "instructions",
        "criteria",
        "true",
        "image",
        "video",
        "frames",
        "fps",
        "data",
        "path",
        "<image:1>",
        "\ud83d",
    ]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=5) | st.binary(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.integers(0, 1), inner, max_size=3),
    max_leaves=6,
)
QUESTION = st.fixed_dictionaries(
    {"type": st.sampled_from(["noul", "choice", "score"])}, optional={"instructions": ANYTHING, "criteria": ANYTHING}
)
ITEM = st.fixed_dictionaries(
    {"type": st.sampled_from(["image", "video"])}, optional=dict.fromkeys(["data", "path", "frames", "fps"], ANYTHING)
)
BODY = st.fixed_dictionaries(
    {"questions": st.dictionaries(WORDS, QUESTION | ANYTHING, min_size=1, max_size=2) | st.just(FINE)},
    optional={
        "state": ANYTHING | st.sampled_from(["<image:1>", "<video:1>"]),
        "media": st.lists(ITEM, max_size=1) | ANYTHING,
    },
)


@settings(max_examples=800)
@given(BODY | ANYTHING)
def test_any_body_gives_a_plan_or_an_input_error(loaded_tiny, body):
    try:
        plan = loaded_tiny.local.planner.plan(parse_request(body))
    except InputError as error:
        assert str(error).encode()
    else:
        assert len(plan.prompts[0].questions) == len(body["questions"])
