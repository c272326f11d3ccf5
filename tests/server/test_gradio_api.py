"""Gradio's endpoint /ask, through Gradio's own client."""

import base64
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError, AuthenticationError

from engine import connect
from engine.protocol import limits
from tests.support.clips import clip
from tests.support.engines import fresh
from tests.support.places import PHOTO
from tests.support.proxies import nginx
from tests.support.servers import model_held, served, site, until

LINES = "There is a cup\n哪个？[甲 | 乙]\nHow full? [low < high]"
AS_URI = "data:image/jpeg;base64," + base64.b64encode(PHOTO.read_bytes()).decode()
FILE = {"meta": {"_type": "gradio.FileData"}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def url(loaded_tiny, data):
    with served(fresh(loaded_tiny), data_dir=data) as (server, _):
        yield server.url


def answers(client, picture=None):
    return client.predict(picture or handle_file(PHOTO), "Look", LINES, api_name="/ask")["answers"]


def expected(url, picture=PHOTO, **options):
    return connect(url, **options).ask(picture, "Look", LINES).to_dict()["answers"]


def outcome(url, route, body):
    """As with curl: the event that ends a call, and its data."""
    started = httpx.post(f"{url}gradio_api/{route}", json=body)
    if started.status_code != 200:
        return started.status_code, started.text
    events = httpx.get(f"{url}gradio_api/call/ask/{started.json()['event_id']}", timeout=60).text.strip()
    kind, data = events.splitlines()[-2:]
    return kind.removeprefix("event: "), json.loads(data.removeprefix("data: "))


def test_the_client_gets_what_connect_gets_and_leaves_no_file(url, data, tmp_path):
    client = Client(url, verbose=False)
    (video := tmp_path / "片段 1.mp4").write_bytes(clip())
    assert answers(client) == answers(client, AS_URI) == expected(url)
    assert answers(client, handle_file(video)) == expected(url, video)
    assert client.predict(handle_file(PHOTO), questions="A cup", api_name="/ask")["answers"].keys() == {"q1"}
    assert list(data.glob("browsers/*")) == []
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/ask"]


def test_curl_uploads_and_calls_in_both_of_gradios_forms(url):
    for route, body in (
        ("call/ask", lambda file: {"data": [file, "Look", LINES]}),
        ("call/v2/ask", lambda file: {"picture": file, "task": "Look", "questions": LINES}),
    ):
        (path,) = httpx.post(f"{url}gradio_api/upload", files={"files": PHOTO.read_bytes()}).json()
        kind, (result,) = outcome(url, route, body(FILE | {"path": path}))
        assert (kind, result["answers"]) == ("complete", expected(url))
        assert "each upload serves one call" in str(outcome(url, route, body(FILE | {"path": path})))


def test_it_works_under_a_proxys_path(url, tmp_path):
    with nginx(f"location /lens/ {{ proxy_pass {url}; }}", tmp_path) as port:
        assert answers(Client(f"http://127.0.0.1:{port}/lens", verbose=False)) == expected(url)


def test_a_key_or_a_login_opens_it_and_nothing_else_does(tiny, tmp_path):
    with served(tiny, data_dir=tmp_path, api_key="secret") as (server, plain):
        right = expected(server.url, api_key="secret")
        for way in ({"headers": {"X-API-Key": "secret"}}, {"auth": ("anyone", "secret")}):
            assert answers(Client(server.url, verbose=False, **way)) == right
        for headers in ({}, {"X-API-Key": "wrong"}):
            with pytest.raises(AuthenticationError):
                Client(server.url, verbose=False, headers=headers)
        for route in ("upload", "queue/join", "call/ask", "call/v2/ask", "mcp/"):
            assert plain.post(f"/gradio_api/{route}", json={"data": [AS_URI, "", LINES]}).status_code == 401
        for route in ("queue/data?session_hash=a", "call/ask/a", "info", "mcp/schema"):
            assert plain.get(f"/gradio_api/{route}").status_code == 401


def test_no_argument_can_name_a_file_of_the_servers_or_an_address(url):
    with site({"/a.jpg": (200, {}, [PHOTO.read_bytes()])}) as (host, asked):
        with pytest.raises(AppError, match="reads only what you upload"):
            answers(Client(url, verbose=False), handle_file(f"http://{host}/a.jpg"))
        for target in (str(PHOTO), PHOTO.as_uri(), f"http://{host}/a.jpg", "../" * 9 + str(PHOTO), "0" * 32):
            for picture in (target, FILE | {"path": target}, FILE | {"url": target}):
                kind, said = outcome(url, "call/ask", {"data": [picture, "", "A cup"]})
                assert (kind, "reads only what you upload" in str(said)) == ("error", True)
            file = FILE | {"path": target}
            for data in ([AS_URI, file, "A cup"], [AS_URI, "", [file]], [[file], "", "A"], [{"path": file}, "", "A"]):
                assert outcome(url, "call/ask", {"data": data})[0] == 422
    assert asked == []


@pytest.mark.parametrize(
    ("picture", "lines", "said"),
    [
        ("data:image/png;base64,?", "A", "not base64"),
        ("data:image/png;base64,AAAA", "A", "the picture"),
        (AS_URI, "Which? [a | b", "closing"),
        (AS_URI, "", "question"),
    ],
    ids=["base64", "picture", "line", "none"],
)
def test_bad_input_gets_its_cause(url, picture, lines, said):
    with pytest.raises(AppError, match=f"(?i){said}"):
        Client(url, verbose=False).predict(picture, "", lines, api_name="/ask")


def test_it_waits_within_the_apis_own_limit_and_counts_in_health(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WAITING", 2)
    with served(tiny, data_dir=tmp_path) as (server, plain), ThreadPoolExecutor() as threads:
        with model_held(tiny):
            calls = [threads.submit(outcome, server.url, "call/ask", {"data": ["", f"T{n}", "A"]}) for n in range(2)]
            until(lambda: plain.get("/health").json()["queue_length"] == 2)
            assert "The server is busy" in str(outcome(server.url, "call/ask", {"data": ["", "T", "A"]}))
        assert [call.result()[0] for call in calls] == ["complete"] * 2


def test_without_the_page_it_is_closed(tiny):
    with served(tiny, ui=False) as (_, plain):
        assert plain.post("/gradio_api/call/ask", json={"data": ["", "T", "A"]}).status_code == 404


def test_the_curl_code_of_use_via_api_runs_in_bash(url):
    code = httpx.get(f"{url}gradio_api/info").json()["named_endpoints"]["/ask"]["code_snippets"]["bash"]
    printed = subprocess.check_output(["bash", "-c", code.replace("/path/to/your/file", str(PHOTO))], text=True)
    assert ("event: complete" in printed, '"noul"' in printed) == (True, True), (code, printed)
