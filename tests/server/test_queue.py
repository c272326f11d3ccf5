"""One bounded line in front of the model."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.engines import distance, fresh, probabilities
from tests.support.pages import ask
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


def test_64_wait_and_get_their_own_answers_while_the_next_is_turned_away(tiny, pool):
    with served(tiny, ui=False) as (server, client):
        with model_held(tiny) as reached:
            calls = [pool.submit(post, client, "Caller 0")]
            until(lambda: reached)
            calls += [pool.submit(post, client, f"Caller {i}") for i in range(1, 65)]
            until(lambda: len(server.service.queue) == 64)
            assert client.get("/health").json()["queue_length"] == 64
            overflow = post(client, "One too many")
            assert message(overflow).startswith("429 The server is busy: 64 requests")
            assert 0 < int(overflow.headers["Retry-After"]) < 30
        alone = fresh(tiny)
        for i, call in enumerate(calls):
            expected = alone.decide(FINE | {"state": f"Caller {i}"})
            assert distance(probabilities(call.result().json()), probabilities(expected)) < 1e-6


def test_a_caller_who_left_is_dropped_and_a_retry_computes_nothing(tiny, pool):
    with served(tiny, ui=False) as (server, client):

        def caller(state):
            body, connection = (
                json.dumps(FINE | {"state": state}),
                socket.create_connection(("127.0.0.1", client.base_url.port)),
            )
            head = f"POST /v1/systemone HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall((head + body).encode())
            return connection

        with model_held(tiny) as reached:
            with caller("In progress"):
                until(lambda: reached)
                with caller("Never wanted"):
                    until(lambda: len(server.service.queue) == 1)
            until(lambda: len(server.service.queue) == 0)
            retry = pool.submit(post, client, "In progress")
            until(lambda: len(server.service.queue) == 1)
        assert retry.result().json()["jevlens"]["tokens_computed"] == 0
        assert post(client, "Never wanted").json()["jevlens"]["tokens_computed"] > 0


def test_on_an_open_server_one_visitor_cannot_fill_the_line_or_keep_others_waiting(tiny, pool, monkeypatch):
    order, decide = [], tiny.decide
    with served(tiny, ui=False, host_names=("lens.example",)) as (server, client):
        with model_held(tiny) as reached:
            calls = [pool.submit(post, client, "greedy", "2001:db8::1")]
            until(lambda: reached)
            calls += [pool.submit(post, client, "greedy", f"2001:db8::{i}") for i in range(2, 18)]
            until(lambda: len(server.service.queue) == 16)
            assert message(post(client, "greedy", "2001:db8::99")).startswith("429 You have 16 requests waiting")
            calls.append(pool.submit(post, client, "patient", "192.0.2.7"))
            until(lambda: sum(place.work is not None for place in server.service.queue._places) == 17)
            monkeypatch.setattr(type(tiny), "decide", lambda _, r: order.append(r.state) or decide(r))
        assert {call.result().status_code for call in calls} == {200}
    assert order.index("patient") <= 1


def test_the_page_waits_in_the_same_line_and_leaves_it_when_closed(tiny, pool, visit):
    with served(tiny) as (server, client), model_held(tiny) as reached:
        pool.submit(post, client, "First")
        until(lambda: reached)
        page = visit(server.url)
        ask(page, "Fine")
        until(lambda: page.wait_for_timeout(10) or len(server.service.queue) == 1)
        expect(page.locator(".jl-answer")).to_have_count(0)
        page.close()
        until(lambda: len(server.service.queue) == 0)
        assert reached == ["First"]


def test_asking_again_during_an_answer_is_not_lost(tiny, visit):
    with served(tiny) as (server, _):
        with model_held(tiny) as reached:
            page = visit(server.url)
            ask(page, "First")
            until(lambda: page.wait_for_timeout(10) or reached)
            ask(page, "Second")
        expect(page.locator(".jl-question")).to_have_text("Second")


def test_ctrl_c_stops_cleanly_in_the_middle_of_work(tiny_folder, pool):
    arguments = ["--model", tiny_folder, "--name", "lens", "--api-key", "k", "--max-branch-tokens", 30_000, "--no-ui"]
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
