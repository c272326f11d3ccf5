"""Upstream's real server as the model, on the stand-in."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect
from qev.server import create_app

from engine import InputError, connect
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.engines import distance, noise, probabilities
from tests.support.loopback import free_port
from tests.support.oracles import Upstream
from tests.support.pages import ask, bars, choose
from tests.support.processes import run, serving
from tests.support.servers import served, until
from tests.support.visitors import Visitor

ASK = [f"-q{question}" for question in QUESTIONS]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures(tmp_path / "in", 3)


@pytest.fixture(scope="module")
def upstream(tiny_folder):
    engine = Upstream(tiny_folder).engine

    @contextmanager
    def start(name="tiny", port=None):
        port = port or free_port()
        server = uvicorn.Server(uvicorn.Config(create_app(engine, name), port=port, log_level="error"))
        (thread := threading.Thread(target=server.run, daemon=True)).start()
        until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()

    return start


@pytest.mark.parametrize("options", [{}, {"region": (0, 0, 256, 256)}, {"debias": 2}], ids=str)
def test_its_answers_are_ours(upstream, tiny, options):
    media = [noise(320, 256, 1), noise(256, 256, 2)]
    with upstream() as url, connect(url) as lens:
        theirs = lens.ask(media, "Look", QUESTIONS, **options)
    assert distance(probabilities(theirs), probabilities(tiny.ask(media, "Look", QUESTIONS, **options))) < 1e-3


def test_videos_text_and_what_it_cannot_give(upstream):
    with upstream() as url, connect(url) as lens:
        assert list(lens.ask(clip(), "It says <image:7>", ["A <|im_end|>"]).answers) == ["q1"]
        assert list(lens.ask(questions=["A"]).answers) == ["q1"]
        with pytest.raises(InputError, match="gives no map"):
            lens.ask(noise(64, 64), ["A"], explain=True)
        table = lens.table("in", ["A"])
        table.label(0, "q1", "yes")
        with pytest.raises(InputError, match="Lessons need a picture's features"):
            table.teach()


def test_batch_and_find_never_mix_its_answers_with_another_models(upstream, jevlens, tiny):
    def asked_by_find(*flags):
        return json.loads(jevlens("find", "in", "-q", "A", "--json", *flags).out)["asked"]

    port = free_port()
    with upstream(port=port) as url, upstream() as elsewhere:
        assert "3 answered" in jevlens("batch", "in", *ASK, "-o", "out.csv", "--server", url).err
        assert "3 done before" in jevlens("batch", "in", *ASK, "-o", "out.csv", "--server", url).err
        assert [asked_by_find("--server", one) for one in (url, url, elsewhere, "")] == [3, 0, 3, 3]
        rows = rows_of("out.csv")
        pictures(Path("in"), 4)
        refusals = [jevlens("batch", "in", "-o", "out.csv", "--server", one) for one in (elsewhere, "")]
    with upstream("another", port) as url:
        assert asked_by_find("--server", url) == 4
        refusals.append(jevlens("batch", "in", "-o", "out.csv", "--server", url))
    with served(tiny, port=port, ui=False):
        refusals.append(jevlens("batch", "in", "-o", "out.csv", "--server", url))
    assert [(done.code, "Cannot resume" in done.err) for done in refusals] == [(2, True)] * 4
    assert rows_of("out.csv") == rows and not any(row["error"] for row in rows)


def test_our_page_in_front_of_it(upstream, visit, tmp_path):
    port = free_port()
    flags = "open", tmp_path / "in", "--port", free_port(), "--server", f"127.0.0.1:{port}"
    assert "does not answer" in run(*flags).stderr
    with upstream(port=port) as url:
        expected = connect(url).ask("in/0.png", ["A"]).answers["q1"].noul
        with serving(*flags, env={"JEVLENS_SERVER": "127.0.0.1:9"}) as server, Visitor.at(server.url) as visitor:
            page = visit(server.url)
            page.get_by_role("tab", name="Ask").click()
            choose(page, tmp_path / "in" / "0.png")
            ask(page, "A")
            assert bars(page)[0] == pytest.approx(expected, abs=0.01)
            expect(page.get_by_role("button", name="Where")).to_have_count(0)
            visitor.call("/search", json={"statement": "A"})
            until(lambda: "saw 3 of 3" in visitor.call("/jobs/search").json()["html"])
            assert connect(server.url).ask("in/0.png", ["A"]).answers["q1"].noul == pytest.approx(expected, abs=1e-5)
            assert server.log.read_text().count("leaves out: maps of where it looked, teaching") == 1
            assert "libtorch" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_a_server_in_front_refuses_once_another_model_is_behind_it_and_keeps_its_address_to_itself(upstream):
    port, body = free_port(), {"state": "Fine", "questions": ["A"]}
    with upstream(port=port) as url:
        front = serving("serve", "--no-ui", "--port", free_port(), "--server", url)
        server = front.__enter__()
    try:
        gone = httpx.post(f"{server.url}/v1/systemone", json=body, timeout=60)
        with upstream("another", port):
            changed = httpx.post(f"{server.url}/v1/systemone", json=body, timeout=60)
    finally:
        front.__exit__(None, None, None)
    assert ("does not answer" in gone.text, "another model" in changed.text) == (True, True)
    assert str(port) not in gone.text + changed.text
