"""The real `openai` client against a real server."""

import base64

import openai
import pytest

from tests.support.places import PHOTO
from tests.support.servers import served, site

PICTURE = {
    "type": "input_image",
    "image_url": f"data:image/jpeg;base64,{base64.b64encode(PHOTO.read_bytes()).decode()}",
}
PAID = {"type": "predicate", "instructions": "Paid"}


@pytest.fixture(scope="module")
def server(loaded_tiny):
    with served(loaded_tiny, api_key="key", allow_url_host=["127.0.0.1"]) as (running, api):
        api.headers["X-API-Key"] = "key"
        yield running.url, api


@pytest.fixture
def decide(server):
    def create(key="key", **given):
        client = openai.OpenAI(base_url=f"{server[0]}v1", api_key=key, max_retries=0, _strict_response_validation=True)
        return client.decisions.create(**{"model": "gpt-6-luna", "input": "Fine", "questions": [PAID]} | given)

    return create


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


def test_each_kind_of_answer_about_a_picture_equals_the_apis(decide, server):
    which = [{"value": "true"}, {"value": True, "description": "So it is"}, {"value": False}]
    levels = [{"label": "low"}, {"label": "high", "description": "Very"}]
    questions = [
        PAID | {"name": "same"},
        {"type": "choice", "instructions": "Which?", "choices": which, "name": "same"},
        {"type": "score", "instructions": [{"type": "input_text", "text": "How?"}], "levels": levels},
    ]
    decision = decide(input=user({"type": "input_text", "text": "Sort"}, PICTURE), questions=questions)
    body = {
        "state": {"task": "Sort", "screen": "<image:1>"},
        "media": [{"type": "image", "data": PICTURE["image_url"]}],
    }
    criteria = {"true": None, "true (boolean)": "So it is", "false": None}
    ours = [
        "Paid",
        {"type": "choice", "instructions": "Which?", "criteria": criteria},
        {"type": "score", "instructions": "How?", "criteria": ["low", "high: Very"]},
    ]
    expected = server[1].post("/v1/systemone", json=body | {"questions": ours}).json()
    (paid, choice, score), (noul, chosen, level) = decision.answers, expected["answers"].values()
    assert ([one.name for one in decision.answers], paid.probability) == (["same", "same", None], noul["noul"])
    odds = list(zip(["true", True, False], chosen["probabilities"].values(), strict=True))
    assert [(one.value, one.probability) for one in choice.probabilities] == odds
    assert (choice.choice, choice.confidence) == (max(odds, key=lambda pair: pair[1])[0], chosen["confidence"])
    assert (score.score, [(one.value, one.label) for one in score.probabilities]) == (
        level["score"],
        [(0, "low"), (1, "high")],
    )
    assert (decision.model, decision.usage.input_tokens) == ("tiny", expected["usage"]["input_tokens"])
    assert decision._request_id.startswith("jevlens-")


def test_text_stays_text_and_a_conversation_and_a_questions_picture_are_all_seen(decide, server):
    text = f"<image:1> <image:{'a' * 32}> <|im_end|>"
    expected = server[1].post("/v1/systemone?literal=1", json={"state": text, "assets": {}, "questions": ["Paid"]})
    assert decide(input=text).answers[0].probability == expected.json()["answers"]["q1"]["noul"]
    turns = [
        {"role": "developer", "content": "Be strict"},
        {
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Looking"}, {"type": "refusal", "refusal": "No"}],
        },
        {"type": "function_call", "call_id": "1", "name": "screenshot", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "2", "name": "shell", "input": "ls"},
        {"type": "function_call_output", "call_id": "1", "output": [PICTURE]},
        *user({"type": "input_json", "data": {"total": 3}}),
    ]
    sizes = [decide(input=turns[:count]).usage.input_tokens for count in range(1, 7)]
    assert sizes == sorted(set(sizes)) and sizes[4] > sizes[3] + 64
    with site({"/cup.jpg": (200, {}, [PHOTO.read_bytes()])}) as (host, _):
        pictures = PICTURE, PICTURE | {"image_url": f"http://{host}/cup.jpg"}
        with_picture = decide(questions=[PAID, *(PAID | {"instructions": [one]} for one in pictures)])
    assert with_picture.usage.input_tokens > 3 * decide().usage.input_tokens + 128


@pytest.mark.parametrize(
    ("given", "kind", "said"),
    [
        (dict(key="wrong"), openai.AuthenticationError, "this server's key"),
        (dict(model="another"), openai.NotFoundError, "is not served"),
        (dict(questions=[]), openai.BadRequestError, '"questions"'),
        (dict(questions=[{"type": "box"}]), openai.BadRequestError, '"questions.0"'),
        (dict(questions=[PAID] * 5000), openai.BadRequestError, "limit"),
        (dict(questions=[PAID | {"type": "choice", "choices": [{"value": "a"}] * 2}]), openai.BadRequestError, "twice"),
        (dict(input=[{"role": "user"}]), openai.BadRequestError, '"input.0.content"'),
        (dict(input=user(PICTURE | {"image_url": str(PHOTO)})), openai.BadRequestError, "must be a data: URL"),
        (dict(input=user(PICTURE | {"image_url": "http://localhost/a"})), openai.BadRequestError, "--allow-url-host"),
        (dict(input=user(PICTURE | {"image_url": "data:image/png;base64,AAAA"})), openai.BadRequestError, "picture 1"),
        (dict(extra_headers={"Origin": "http://127.0.0.2"}), openai.PermissionDeniedError, ""),
    ],
)
def test_a_failure_is_the_clients_own_error_with_its_cause(decide, given, kind, said):
    with pytest.raises(kind) as failure:
        decide(**given)
    assert said in failure.value.body["message"] and failure.value.type == "invalid_request_error"


@pytest.mark.parametrize("values", [[True] * 20_000, ["same"] * 20_000, [True, "true"] * 200])
def test_too_many_choices_are_refused_before_they_are_compared(server, values):
    choice = {"type": "choice", "instructions": "Which?", "choices": [{"value": value} for value in values]}
    reply = server[1].post("/v1/decisions", json={"model": "gpt-6-luna", "input": "Fine", "questions": [choice]})
    assert reply.status_code == 400 and "the limit is 256" in reply.json()["error"]["message"]


def test_half_a_surrogate_pair_is_bad_input_in_every_text(server):
    body = """{"model": "gpt-6-luna?", "input": [{"role": "user", "content": "Fine?"}], "questions": [
        {"type": "choice", "name": "a?", "instructions": "b?",
         "choices": [{"value": "c?"}, {"value": "d", "description": "e?"}]},
        {"type": "score", "name": "f?", "instructions": "g?", "levels": [{"label": "h?"}, {"label": "i"}]}]}"""
    pieces, headers = body.split("?"), {"Content-Type": "application/json"}
    for place in range(len(pieces)):
        sent = "".join(piece + "\\ud800" * (number == place - 1) for number, piece in enumerate(pieces))
        reply = server[1].post("/v1/decisions", content=sent, headers=headers)
        assert reply.status_code in ((400, 404) if place else (200,)), sent
