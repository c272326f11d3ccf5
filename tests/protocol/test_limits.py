"""Each limit admits what is at it, and refuses what is over it before doing the work that it guards."""

from dataclasses import replace

import pytest
from PIL import ImageFile

from engine import InputError, load_image
from engine.media.images import picture_size
from engine.protocol.attachments import MediaItem
from engine.protocol.compose import compose, read_questions
from engine.protocol.documents import read_question_file, read_request_file
from engine.protocol.request import parse_request
from tests.support.engines import noise
from tests.support.pictures import png

FINE = {"q": {"type": "noul"}}


def nested(depth):
    state = "x"
    for _ in range(depth):
        state = [state]
    return {"state": state, "questions": FINE}


def pictures(count, data=b"x"):
    state = [f"<image:{i + 1}>" for i in range(count)]
    return {"state": state, "questions": FINE, "media": [{"type": "image", "data": data}] * count}


REQUESTS = {
    "text": (lambda n: {"state": "x" * n, "questions": FINE}, 2**20 - 90, "The state .* limit of 1 MB"),
    "Chinese text": (lambda n: {"state": "微" * n, "questions": FINE}, 2**20 // 3 - 30, "The state .* limit of 1 MB"),
    "nesting": (nested, 64, "The state is nested too deeply; the limit is 64"),
    "media": (pictures, 32, "media items; the limit is 32"),
    "frames": (
        lambda n: {"state": "<video:1>", "questions": FINE, "media": [{"type": "video", "frames": [b"x"] * n}]},
        1024,
        "item 1 has .* frames; the limit is 1,024",
    ),
    "questions": (lambda n: {"questions": dict.fromkeys(map(str, range(n)), FINE["q"])}, 1000, "the limit is 1,000"),
    "options": (
        lambda n: {"questions": {"q": {"type": "score", "criteria": ["x"] * n}}},
        256,
        '"q" has .* limit is 256',
    ),
}


@pytest.mark.parametrize(("make", "most", "message"), REQUESTS.values(), ids=REQUESTS)
def test_a_request_at_just_over_and_far_over_a_limit(make, most, message):
    assert parse_request(make(most)).questions
    for count in (most + (1 if most < 10**5 else 91), most * 60):
        with pytest.raises(InputError, match=message):
            parse_request(make(count))


def test_text_counts_across_the_whole_request():
    with pytest.raises(InputError, match=r'Question "q1" .* limit of 1 MB'):
        compose([], "x" * 600_000, read_questions(["y" * 600_000]))


@pytest.mark.parametrize(("read", "megabytes"), [(read_question_file, 4), (read_request_file, 64)])
def test_a_huge_file_is_not_read_whole(tmp_path, read, megabytes):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match=f'"huge.json" is larger than the limit of {megabytes} MB'):
        read(tmp_path / "huge.json")


def test_pixels_are_counted_from_the_header():
    assert picture_size(MediaItem(png((20_000, 12_500), 1, 0, []), "it")) == (20_000, 12_500)
    for size in ((20_000, 12_501), (30_000, 30_000)):
        with pytest.raises(InputError, match="over the limit of 250 megapixels"):
            load_image(png(size, 1, 0, []))


def test_pictures_with_too_many_tokens_are_refused_undecoded(tiny, monkeypatch):
    tiny.local.planner = replace(tiny.local.planner, prompt_tokens=4000)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: pytest.fail("decoded"))
    with pytest.raises(InputError, match=r"4,1.. or more tokens; the limit is 4,000"):
        tiny.decide(pictures(4, png((1024, 1024), 1, 0, [])))


def test_tokens_in_a_prompt(tiny):
    def plan(words):
        return tiny.local.planner.plan(parse_request({"state": " a" * words, "questions": FINE}))

    room = 32_768 - plan(10).input_tokens + 10
    assert plan(room).input_tokens == 32_768
    with pytest.raises(InputError, match='question "q" has 32,769 tokens; the limit is 32,768'):
        plan(room + 1)
    with pytest.raises(InputError, match=r"The state has .* tokens; the limit is 32,768"):
        tiny.ask(noise(64, 64), " a" * 500_000, ["Fine"])


def test_tokens_in_a_request(tiny):
    def plan(last):
        return tiny.local.planner.plan(compose([], "", read_questions(["a" + " a" * 26_000] * 4 + ["a" + " a" * last])))

    room = 131_072 - plan(0).input_tokens
    assert plan(room).input_tokens == 131_072
    with pytest.raises(InputError, match="131,073 or more tokens; the limit is 131,072"):
        plan(room + 1)
