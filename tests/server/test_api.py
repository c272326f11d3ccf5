"""Code written for the hosted API or for upstream's server works by changing its base URL."""

import asyncio
import base64
import gzip
import json
import logging
import socket
import tracemalloc

import pytest
import qev.client
import typesafe_sdk as sdk
from hypothesis import given, settings

from engine.server import body as bodies
from engine.server.routes import REQUEST_BODY
from tests.support.clips import clip
from tests.support.engines import distance, fresh, noise, probabilities
from tests.support.pictures import saved
from tests.support.servers import FINE, message, served

PICTURE = saved(noise(96, 64), "PNG")
ENCODED = base64.b64encode(PICTURE).decode()
EXAMPLES = {name: one["value"] for name, one in REQUEST_BODY["content"]["application/json"]["examples"].items()}
TASK = "Inspect the screen. " * 60  # the SDK compresses only bodies of 1,024 bytes and more
QUESTIONS = {
    "paid": {"type": "noul", "instructions": "It is paid"},
    "app": {"type": "choice", "instructions": "Which app?", "criteria": {"微信": None, "other": "none of these"}},
    "busy": {"type": "score", "instructions": "How busy?", "criteria": ["clean", "busy", "crammed"]},
}
BODY = {
    "state": {"task": TASK, "screen": "<image:1>"},
    "questions": QUESTIONS,
    "media": [{"type": "image", "data": ENCODED}],
}


@pytest.fixture(scope="module")
def api(loaded_tiny):
    with served(fresh(loaded_tiny)) as (_, client):
        yield client


def assert_same(response, result):
    assert distance(probabilities(response), probabilities(result)) < 1e-5
    assert response["usage"] == result.to_dict()["usage"]


@pytest.mark.parametrize("compression", ["zstd", False])
@pytest.mark.parametrize("with_picture", [True, False])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_official_sdk(api, tiny, compression, with_picture, asynchronous):
    options = dict(api_key="any", base_url=str(api.base_url), compression=compression)
    state = {"task": TASK, "screen": sdk.Image(PICTURE)} if with_picture else TASK

    async def call():
        async with sdk.AsyncTypeSafeClient(**options) as client:
            return await client.system_one(state=state, questions=QUESTIONS)

    with sdk.TypeSafeClient(**options) as client:
        response = asyncio.run(call()) if asynchronous else client.system_one(state=state, questions=QUESTIONS)
    expected = tiny.decide(BODY if with_picture else {"state": TASK, "questions": QUESTIONS})
    assert_same(response.model_dump(mode="json"), expected)


def test_the_sdk_lists_models_and_understands_errors(api):
    with sdk.TypeSafeClient(api_key="any", base_url=str(api.base_url)) as client:
        assert [model.name for model in client.models.list().models] == [
            "tiny",
            "jev-latest",
            "jev-preview",
            "qev-latest",
        ]
        with pytest.raises(sdk.TypeSafeNotFoundError, match="jev-9"):
            client.system_one(state="x", questions=QUESTIONS, model="jev-9")
        with pytest.raises(sdk.TypeSafeUnprocessableEntityError, match="box"):
            client.system_one(state=[sdk.Image(PICTURE)], questions={"where": sdk.Box(instructions="The button")})


def test_upstreams_client(api, tiny):
    client = qev.client.Client(str(api.base_url), model="tiny")
    response = client.system_one(BODY["state"], QUESTIONS, media=BODY["media"], debias=3, debug=1)
    answers = {name: answer.raw for name, answer in response.answers.items()}
    assert_same({"answers": answers, "usage": response.usage}, tiny.decide(BODY, debias=3))
    assert (response.meta["prompt_version"], response.meta["branches"]) == ("qev-labels-v2", 7)
    assert len(response.meta["diagnostics"]["busy"]["slot_logits"]) == 3
    assert response.request_id and client.models()[0]["name"] == "tiny"


def test_gzip_and_a_video_as_a_files_bytes(api, tiny):
    video = clip(times=[0, 0.5])
    body = {"state": {"video": "<video:1>"}, "questions": {"q1": QUESTIONS["paid"]}}
    expected = tiny.ask(video, "", ["It is paid"])
    media = {"media": [{"type": "video", "data": base64.b64encode(video).decode()}]}
    packed = gzip.compress(json.dumps(body | media).encode())
    assert_same(api.post("/v1/systemone", content=packed, headers={"Content-Encoding": "gzip"}).json(), expected)
    parts = {
        "request": (None, json.dumps(body | {"assets": {"<video:1>": {"type": "video", "part": "v"}}})),
        "v": (None, video),
    }
    assert_same(api.post("/v1/systemone", files=parts).json(), expected)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_schemas_examples_are_answered(api, name):
    response = api.post("/v1/systemone", json=EXAMPLES[name])
    assert list(response.json()["answers"]) == list(EXAMPLES[name]["questions"])


def test_health_and_request_ids(api):
    assert (
        api.post("/v1/systemone", json=FINE, headers={"x-typesafe-request-id": "mine"}).headers["x-typesafe-request-id"]
        == "mine"
    )
    health = api.get("/health").json()
    assert (health["model"], health["device"], health["queue_length"]) == ("tiny", "cpu", 0)
    assert 0 < health["caches"]["prefixes"]["bytes"] < health["caches"]["prefixes"]["budget"]
    others = [api.get("/health"), api.get("/v1/systemone"), api.get("/v1/absent"), api.post("/v1/systemone")]
    assert [response.status_code for response in others] == [200, 405, 404, 422]
    assert len({response.headers["x-typesafe-request-id"] for response in others}) == 4


def test_a_monitor_may_ask_by_head_and_a_wrong_method_or_query_is_named(api):
    assert api.head("/health").status_code == 200
    assert api.get("/v1/systemone").headers["Allow"] == "POST"
    for name, value in (("debias", "two"), ("debias", "-1"), ("debug", "yes")):
        refusal = message(api.post("/v1/systemone", params={name: value}, json=FINE))
        assert refusal.startswith(f'422 {name} cannot be "{value}": input should be')


MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize(
    ("content", "headers", "expected"),
    [
        (b"{", {}, "422 The body is not valid JSON"),
        (b"\xff", {}, "422 The body is not UTF-8"),
        (b"[" * 10**5, {}, "422 The body is nested too deeply"),
        (b"[" + b"[]," * 10**7 + b"0]", {}, "422 The body takes the request's text over"),
        (b"{}", {"Content-Encoding": "br"}, "415 "),
        (b"{}", {"Content-Encoding": "zstd"}, "422 The body is not valid zstd"),
        (
            gzip.compress(b"{}" * 99)[:-9],
            {"Content-Encoding": "gzip"},
            "422 The body is not valid gzip, or is cut short",
        ),
        (
            b'--b\r\nContent-Disposition: form-data; name="request"\r\n\r\n{',
            MULTIPART,
            "422 The multipart body is malformed",
        ),
        (
            b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n{}\r\n--b--\r\n',
            MULTIPART,
            "422 A multipart body needs",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(api, content, headers, expected):
    assert message(api.post("/v1/systemone", content=content, headers=headers)).startswith(expected)


@pytest.mark.parametrize("encoding", ["zstd", "gzip", "identity"])
def test_a_gigabyte_is_refused_in_bounded_memory(api, encoding):
    megabyte = {"zstd": bodies.zstd.compress, "gzip": gzip.compress, "identity": bytes}[encoding](bytes(2**20))
    tracemalloc.start()
    try:
        content = iter([megabyte] * (80 if encoding == "identity" else 1024))  # with no Content-Length
        response = api.post("/v1/systemone", content=content, headers={"Content-Encoding": encoding})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert message(response).endswith("body is larger than the limit of 64 MB.")
    assert peak < 200 * 2**20


def test_a_body_just_under_the_limit_is_answered(api):
    assert api.post("/v1/systemone", content=json.dumps(FINE).encode().ljust(64 * 2**20)).status_code == 200


@pytest.mark.parametrize(("length", "status"), [(1000, b" 408 "), (10**12, b" 413 ")])
def test_a_half_sent_body_gives_up_its_place(api, monkeypatch, length, status):
    monkeypatch.setattr(bodies, "GRACE_SECONDS", 0.2)
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=60) as caller:
        caller.sendall(f"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{{".encode())
        assert status in caller.recv(100)
    assert api.get("/health").json()["queue_length"] == 0


def test_the_log_has_ids_and_times_and_none_of_the_users_words(tiny, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    caplog.set_level(logging.INFO, "jevlens")
    secret = {"state": "SECRET", "questions": {"SECRET": {"type": "noul", "instructions": "SECRET"}}}
    with served(tiny, ui=False) as (_, client):
        with monkeypatch.context() as patch:
            patch.setattr(tiny.local, "plan", lambda request: {}[request.state])
            failed = client.post("/v1/systemone", json=secret)
        bad = client.post("/v1/systemone", json=secret | {"media": "SECRET"})
        good = client.post("/v1/systemone", json=secret, headers={"x-typesafe-request-id": "third"})
    assert [response.status_code for response in (failed, bad, good)] == [500, 422, 200]
    assert "SECRET" not in caplog.text + failed.text
    assert "KeyError" in caplog.text
    assert 'POST /v1/systemone id="third" status=200 time=' in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["positive", "negative"])
def test_schemathesis_finds_no_server_error_and_no_undeclared_response(api, mode):
    import schemathesis
    from schemathesis import GenerationMode, checks

    schema = schemathesis.openapi.from_url(f"{api.base_url}openapi.json")
    schema.validate()
    checks.load_all_checks()
    chosen = checks.CHECKS.get_by_names(
        ["not_a_server_error", "status_code_conformance", "response_schema_conformance"]
    )

    @settings(max_examples=150)
    @given(schema["/v1/systemone"]["POST"].as_strategy(generation_mode=GenerationMode(mode)))
    def call(case):
        case.call_and_validate(checks=chosen)

    call()
    for path in ("/health", "/v1/models", "/v1/identity"):
        schema[path]["GET"].Case().call_and_validate(checks=chosen)
