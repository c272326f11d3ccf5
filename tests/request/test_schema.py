import base64

import pytest

from engine import InputError
from engine.request.schema import parse_request

FINE = {"q": {"type": "noul"}}
PICTURE = {"type": "image", "path": "a.png"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "not a list"),
        ({"state": "x"}, 'needs "questions"'),
        ({"questions": {}}, "no question"),
        ({"questions": {"q": "Is it?"}}, '"q" must be an object with a "type"'),
        ({"questions": {"q": {"type": "box"}}}, '"q" has the type "box"'),
        ({"questions": {"q": {"type": "choice"}}}, '"q" needs "criteria"'),
        ({"questions": {"q": {"type": "choice", "criteria": ["a"]}}}, '"q" has an unusable "criteria"'),
        ({"questions": {"q": {"type": "score", "criteria": []}}}, '"q" has no options'),
        ({"questions": FINE, "state": {1, 2}}, "The state holds a set"),
        ({"questions": FINE, "state": "<image:1>"}, "cites <image:1>, but the request has no such picture"),
        ({"questions": FINE, "state": "<image:1><image:1>", "media": [PICTURE]}, "<image:1> twice"),
        ({"questions": FINE, "media": [PICTURE]}, 'never cites "a.png"'),
        ({"questions": FINE, "media": PICTURE}, '"media" must be a list'),
        ({"questions": FINE, "media": [{"type": "audio"}]}, "Media item 1 must be"),
        ({"questions": FINE, "media": [{"type": "image", "data": "no?"}]}, "media item 1 is not base64"),
    ],
)
def test_a_bad_request_names_the_item_and_the_cause(body, message):
    with pytest.raises(InputError, match=message):
        parse_request(body)


@pytest.mark.parametrize("head", ["", "data:image/png;base64,"])
def test_data_is_base64_bare_or_in_a_uri(head):
    item = {"type": "image", "data": head + base64.encodebytes(b"x" * 100).decode()}
    assert (
        parse_request({"state": "<image:1>", "questions": FINE, "media": [item]}).media["<image:1>"].source
        == b"x" * 100
    )


def test_pictures_follow_the_order_of_their_citations():
    media = [PICTURE, {"type": "image", "path": "b.png"}]
    request = parse_request({"state": "<image:2> then <image:1>", "questions": FINE, "media": media})
    assert [item.source.name for item in request.media.values()] == ["b.png", "a.png"]
    assert request.split(request.state) == [0, " then ", 1]
