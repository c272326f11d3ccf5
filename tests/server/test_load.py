"""A server under load: what may wait, who goes first, and callers who leave."""

import base64
import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.media.sources import media_items
from engine.protocol import limits
from engine.protocol.compose import compose, read_questions
from tests.support.engines import fresh, probabilities, statements
from tests.support.pages import ask
from tests.support.pictures import saved
from tests.support.processes import serving
from tests.support.servers import FINE, message, model_held, served, until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(70) as threads:
        yield threads


def post(client, state, visitor=None):
    """The visitor's address is given as a tunnel or a proxy on this machine gives it."""
    return client.post(
        "/v1/systemone", json=FINE | {"state": state}, headers={"X-Forwarded-For": visitor} if visitor else {}
    )


@contextmanager
def caller(client, body, length=None):
    """A call that is abandoned when the block ends."""
    text = json.dumps(body)
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        head = f"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(text)}\r\n\r\n"
        connection.sendall((head + text).encode())
        yield connection


def test_64_wait_and_get_their_own_answers_while_the_next_is_turned_away(tiny, pool):
    with served(tiny, ui=False) as (_, client):
        with model_held(tiny):
            calls = [pool.submit(post, client, f"Caller {i}") for i in range(64)]
            until(lambda: len(tiny.local.scheduler) == 64)
            assert client.get("/health").json()["queue_length"] == 64
            overflow = post(client, "One too many")
            assert message(overflow).startswith("429 The server is busy: 64 requests")
            assert 0 < int(overflow.headers["Retry-After"]) < 30
        alone = fresh(tiny)
        for i, call in enumerate(calls):
            expected = probabilities(alone.decide(FINE | {"state": f"Caller {i}"}))
            assert probabilities(call.result().json()) == pytest.approx(expected, abs=5e-6)


def test_what_waits_is_bounded_in_bytes_however_they_come(tiny, pool, monkeypatch):
    def busy(response):
        return message(response).startswith("429 The server is busy") and "Retry-After" in response.headers

    small, flat = json.dumps(FINE).encode(), base64.b64encode(saved(Image.new("RGB", (1024, 1024)), "PNG")).decode()
    with served(tiny, ui=False) as (server, client), ExitStack() as callers:
        for _ in range(8):
            callers.enter_context(caller(client, FINE, length=64 * 2**20 - 2**18))
        until(lambda: len(server.service.admission) == 8)
        assert b" 429 " in callers.enter_context(caller(client, FINE, length=2**22)).recv(100)
        padded = small.ljust(2**22)
        assert busy(client.post("/v1/systemone", content=iter([padded])))
        assert busy(client.post("/v1/systemone", content=gzip.compress(padded), headers={"Content-Encoding": "gzip"}))
        assert busy(client.post("/v1/systemone", json=FINE | {"images": [flat]}))  # 4 MB once it is decoded
        assert client.post("/v1/systemone", content=small).status_code == 200
        callers.close()
        until(lambda: len(server.service.admission) == 0)
        monkeypatch.setattr(limits, "WAITING_BYTES", 2**20)
        assert client.post("/v1/systemone", content=padded).status_code == 200  # alone, nothing is too much


def test_a_photo_waits_at_the_size_at_which_it_is_seen(tiny):
    assert (
        tiny.local.plan(
            compose(media_items(saved(Image.new("RGB", (4000, 3000)), "JPEG")), "", read_questions("A"))
        ).nbytes
        < 5 * 2**20
    )


def test_known_answers_and_refusals_pass_a_long_request_which_ends_when_its_caller_leaves(tiny):
    long = {"state": "Long", "questions": {line: {"type": "noul", "instructions": line} for line in statements(100)}}
    with served(tiny, ui=False) as (server, client):
        post(client, "Known")
        with model_held(tiny) as (allowed, steps):
            with caller(client, long):
                allowed.release()
                until(lambda: len(steps) == 2)
                assert [post(client, state).status_code for state in ("Known", " a" * 40_000)] == [200, 422]
                with caller(client, FINE | {"state": "Never wanted"}):
                    until(lambda: len(tiny.local.scheduler) == 2)
            until(lambda: len(server.service.admission) == 0)
            allowed.release(100)
            post(client, "Next")
        assert [f"{step.state} {step.kind}" for step in steps] == [
            "Long extend",
            "Long score",
            "Next extend",
            "Next score",
        ]
        reused = client.post("/v1/systemone", json=long).json()["jevlens"]["reused"]
        assert (reused["prefix"], 10 < reused["answers"] < 100) == (True, True)


def test_on_an_open_server_one_visitor_cannot_fill_the_line_or_keep_others_waiting(tiny, pool):
    with served(tiny, ui=False, allow_host=("lens.example",)) as (_, client), model_held(tiny) as (allowed, steps):
        calls = [pool.submit(post, client, f"greedy {i}", f"2001:db8::{i}") for i in range(16)]
        until(lambda: len(tiny.local.scheduler) == 16)
        assert message(post(client, "greedy", "2001:db8::99")).startswith("429 You have 16 requests waiting")
        calls.append(pool.submit(post, client, "patient", "192.0.2.7"))
        until(lambda: len(tiny.local.scheduler) == 17)
        allowed.release(100)
        assert {call.result().status_code for call in calls} == {200}
    assert [step.state for step in steps[2:4]] == ["patient"] * 2


def test_the_page_takes_turns_too_leaves_when_closed_and_loses_no_second_ask(tiny, pool, visit):
    with served(tiny) as (server, client):
        with model_held(tiny) as (_, steps):
            first = pool.submit(post, client, "First")
            until(lambda: steps)
            page = visit(server.url)
            ask(page, "Fine")
            until(lambda: page.wait_for_timeout(10) or len(tiny.local.scheduler) == 2)
            expect(page.locator(".jl-answer")).to_have_count(0)
            page.close()
            until(lambda: len(tiny.local.scheduler) == 1)
            assert len(steps) == 1
            page = visit(server.url)
            ask(page, "Earlier")
            until(lambda: page.wait_for_timeout(10) or len(tiny.local.scheduler) == 2)
            ask(page, "Later")
        expect(page.locator(".jl-question")).to_have_text("Later")
        assert first.result().status_code == 200


def test_ctrl_c_stops_cleanly_in_the_middle_of_work(light_folder, pool):
    arguments = ["--model", light_folder, "--name", "lens", "--api-key", "k", "--max-branch-tokens", 30_000, "--no-ui"]
    with (
        serving(*arguments) as server,
        httpx.Client(base_url=server.url, headers={"Authorization": "Bearer k"}, timeout=60) as client,
    ):
        assert post(client, "Fine").json()["model"] == "lens"
        assert "the limit is 30,000" in message(post(client, " a" * 31_000))
        calls = [pool.submit(post, client, f" {letter}" * 29_000) for letter in "abcdef"]
        until(lambda: client.get("/health").json()["queue_length"] >= 3)
        assert server.stop() == 0
        assert "503 The server is stopping." in [
            message(c.result()) for c in calls if not c.exception() and c.result().is_error
        ]
        assert "Traceback" not in server.log.read_text()
