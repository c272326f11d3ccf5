"""Many visitors at once, from one address, on a server that is open to others."""

import base64
import io
import os
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from PIL import Image, ImageFile

from engine.media import decoders, movie
from engine.render import card
from engine.server import body
from engine.server.browser import sending
from engine.server.service import DECODERS
from engine.store.drafts import draft_folder
from tests.support.clips import clip
from tests.support.engines import noise
from tests.support.pictures import saved
from tests.support.places import ROOT
from tests.support.processes import serving
from tests.support.servers import message, model_held, served, until
from tests.support.visitors import Visitor

SIZE = 1100, 1000  # of an original, which nothing that is made of it has
PHOTO = saved(noise(*SIZE), "PNG")


@pytest.fixture
def open_server(tiny, tmp_path):
    with served(tiny, allow_host=["lens.example"], data_dir=tmp_path) as (server, client):
        yield server.service, client


@pytest.fixture
def pool():
    with ThreadPoolExecutor(70) as threads:
        yield threads


@contextmanager
def unfinished(url, path, length, sent=b"{"):
    """A call whose body never ends."""
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\njevlens-browser: {'a' * 32}\r\nContent-Length: {length}"
        connection.sendall(f"{head}\r\n\r\n".encode() + sent)
        yield connection


@contextmanager
def decoders_held(pool, mark=decoders.decodes, count=DECODERS):
    over, held = threading.Event(), threading.Semaphore(0)
    for _ in range(count):
        pool.submit(mark(lambda: held.release() or over.wait(60)))
    try:
        yield held
    finally:
        over.set()


def test_every_route_decodes_on_the_same_few_threads(open_server, monkeypatch):
    def noting_load(image):
        if image.size == SIZE:
            threads.add(threading.current_thread().name)
        return load(image)

    def noting_frame(*arguments):
        threads.add(threading.current_thread().name)
        return upright(*arguments)

    (_, client), threads, load, upright = open_server, set(), ImageFile.ImageFile.load, movie.upright
    monkeypatch.setattr(ImageFile.ImageFile, "load", noting_load)
    monkeypatch.setattr(movie, "upright", noting_frame)
    visitor = Visitor(client)
    photo, video = (visitor.upload(*file, for_tray=True) for file in (("a.png", PHOTO), ("a.mp4", clip())))
    form = {"pictures": [photo | {"region": [0, 0, 500, 500]}, video], "questions": "A", "budget": 64}
    for path in ("/prepare?past_task=1", "/seen", "/ask"):
        result = visitor.call(path, json=form).json().get("id")
    link, file = visitor.share(result), visitor.call(f"/results/{result}/json").content
    for path in (f"/results/{result}/html", f"/previews/{link}.jpg", f"/uploads/{video['id']}/playable"):
        visitor.call(path)
    visitor.call("/files/tray", json=visitor.call(f"/results/link-{link}").json()["form"]["pictures"])
    visitor.call("/open", json=visitor.upload("saved.json", file))
    visitor.call("/live", json={"form": {"questions": "A", "budget": 64}, "frame": base64.b64encode(PHOTO).decode()})
    for kind, fields in (("batch", {"files": [photo]}), ("timeline", {"video": [video], "every": "2"})):
        job = visitor.call("/jobs", json={"kind": kind, "questions": "A"} | fields).json()["id"]
        until(lambda kind=kind: visitor.call(f"/jobs?kind={kind}").json()["jobs"][0]["state"] == "finished")
        visitor.call(f"/jobs/{job}/{'labelling' if kind == 'batch' else 'frame'}")
    assert {name.partition("_")[0] for name in threads} == {"decoder"}
    assert len(threads) <= DECODERS


def test_while_sixty_wait_for_a_decoder_the_page_and_a_text_question_are_served(open_server, pool):
    service, client = open_server
    small = saved(noise(64, 64), "PNG")
    with decoders_held(pool) as held:
        assert all(held.acquire(timeout=60) for _ in range(DECODERS))
        uploads = [pool.submit(Visitor(client).upload, "a.png", small, for_tray=True) for _ in range(60)]
        until(lambda: len(service.page_calls) == 60)
        assert client.get("/").status_code == 200
        Visitor(client).call("/ask", json={"questions": "A"})
        assert not any(upload.done() for upload in uploads)
    assert len({upload.result()["id"] for upload in uploads}) == 1


def test_long_copies_leave_a_decoder_for_uploads(open_server, pool):
    with decoders_held(pool, decoders.copies, 2 * DECODERS) as held:
        assert all(held.acquire(timeout=60) for _ in range(DECODERS - 1))
        assert Visitor(open_server[1]).upload("a.png", PHOTO, for_tray=True)["name"] == "a.png"


def test_a_class_waits_its_turn_and_one_who_leaves_gives_up_its_place(open_server, tiny, pool):
    service, client = open_server
    with model_held(tiny):
        asks = [pool.submit(Visitor(client).send, "/ask", json={"questions": f"Item {i}"}) for i in range(30)]
        until(lambda: (len(service.page_calls), len(tiny.local.scheduler)) == (30, 16))
        with pytest.raises(httpx.ReadTimeout):
            Visitor(client).send("/ask", json={"questions": "Never wanted"}, timeout=0.5)
        until(lambda: len(service.page_calls) == 30)
        stranger = pool.submit(Visitor(client, "192.0.2.7").send, "/ask", json={"questions": "Another network"})
        until(lambda: len(tiny.local.scheduler) == 17)
    assert {ask.result().status_code for ask in [*asks, stranger]} == {200}


def test_a_links_preview_is_drawn_once_and_ends_with_the_link(open_server, pool, monkeypatch, jevlens, tmp_path):
    (_, client), drawn, draw = open_server, [], card.card
    monkeypatch.setattr(card, "card", lambda *arguments: drawn.append(1) or draw(*arguments))
    visitor = Visitor(client)
    link = visitor.share(visitor.ask([visitor.upload("a.png", saved(noise(64, 64), "PNG"))])[0])
    replies = list(pool.map(lambda _: client.get(f"/page/previews/{link}.jpg").content, range(60)))
    assert (len(drawn), len(set(replies)), Image.open(io.BytesIO(replies[0])).size) == (1, 1, card.SIZE)
    assert jevlens("links", "--data-dir", tmp_path, "--delete", f"https://lens.example/?link={link}#key=1").code == 0
    assert client.get(f"/page/previews/{link}.jpg").status_code == 404


@pytest.mark.parametrize("path", ["/page/upload?name=a.png", "/page/ask", "/login"])
def test_a_stalled_body_is_cut_off_and_leaves_nothing(open_server, monkeypatch, tmp_path, path):
    monkeypatch.setattr(body, "GRACE_SECONDS", 0.2)
    service, client = open_server
    with unfinished(client.base_url, path, 1000) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
    until(lambda: len(service.page_calls) == 0)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []


def test_unfinished_bodies_from_one_address_are_bounded_and_others_go_on(open_server):
    service, client = open_server
    with ExitStack() as calls:
        connections = [calls.enter_context(unfinished(client.base_url, "/page/ask", 7 * 2**20)) for _ in range(9)]
        until(lambda: len(service.page_calls) == len(connections))
        for _ in range(20):
            assert b" 429 " in calls.enter_context(unfinished(client.base_url, "/page/ask", 7 * 2**20)).recv(100)
        assert message(Visitor(client).send("/ask", content=b"[" + b"[]," * 10**5 + b"[]]")).startswith("429")
        Visitor(client, "192.0.2.7").call("/ask", json={"questions": "A", "state": " " * 10**6})


def test_a_reader_who_takes_nothing_is_cut_off(open_server, monkeypatch):
    monkeypatch.setattr(sending, "STALL_SECONDS", 0.2)
    monkeypatch.setattr("engine.server.browser.file_routes.playable", lambda item: bytes(50 * 2**20))
    service, client = open_server
    visitor = Visitor(client)
    path = f"/page/uploads/{visitor.upload('a.mp4', clip())['id']}/playable"
    with client.stream("GET", path, headers=visitor.headers) as reply:
        until(lambda: len(service.page_calls) == 0)
        with pytest.raises(httpx.TransportError):
            reply.read()


def test_a_large_photos_copy_is_halved_unless_the_model_looks_closer(open_server):
    visitor = Visitor(open_server[1])
    photo = visitor.upload("a.jpg", saved(Image.new("RGB", (8000, 6000)), "JPEG"))
    for region, size in ((None, (4000, 3000)), ([0, 0, 4400, 3300], (4400, 3300))):
        (copy,) = visitor.ask([photo | {"region": region}])[1].json()["saved"]["media"]
        assert Image.open(io.BytesIO(base64.b64decode(copy["data"]))).size == size


def test_one_visitor_cannot_fill_the_links_space_and_the_host_can_clear_theirs(tiny, tmp_path, jevlens):
    def share_all(visitor):
        result = visitor.ask([visitor.upload("a.png", picture)])[0]
        replies = [visitor.try_sharing(result) for _ in range(4)]
        assert "one visitor's share of this server" in message(replies[-1])
        return sum(reply.is_success for reply in replies)

    picture = saved(Image.frombytes("RGB", (190, 190), os.urandom(3 * 190**2)), "PNG")  # a little over a tenth of a MB
    options = {"allow_host": ["lens.example"], "data_dir": tmp_path, "max_data_mb": 1}
    with served(tiny, **options) as (_, client):
        assert [share_all(Visitor(client)) for _ in range(3)] == [2, 2, 0]
    with served(tiny, **options) as (_, client):
        assert [share_all(Visitor(client, address)) for address in (None, "192.0.2.7")] == [0, 2]
        visitors = [line.split()[3] for line in jevlens("links", "--data-dir", tmp_path).out.splitlines()]
        assert jevlens("links", "--data-dir", tmp_path / "typo").code == 2
        greedy = max(visitors, key=visitors.count)
        assert jevlens("links", "--data-dir", tmp_path, "--delete", greedy, "--delete", "typo").code == 2
        assert jevlens("links", "--data-dir", tmp_path, "--delete", greedy).out.startswith("Links deleted: 4,")
        assert share_all(Visitor(client)) == 2
    assert b"192.0.2.7" not in (tmp_path / "links.sqlite3").read_bytes()


KILLED = """
import os
from engine.store.drafts import draft_folder
with draft_folder() as folder:
    (folder / "copy.png").touch()
    os._exit(9)
"""


def test_what_a_kill_leaves_is_gone_at_the_next_start_and_what_is_in_use_stays(
    tiny, light_folder, tmp_path, monkeypatch
):
    def halves():
        return sorted(path.name for path in tmp_path.rglob("*.png"))

    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with (
        serving("--model", light_folder, "--data-dir", tmp_path / "data") as server,
        unfinished(server.url, "/page/upload?name=half.png", 1000),
    ):
        until(halves)
        server.process.kill()
    subprocess.run([sys.executable, "-c", KILLED], cwd=ROOT)
    with draft_folder() as in_use:
        (in_use / "in use.png").touch()
        assert halves() == ["copy.png", "half.png", "in use.png"]
        with served(tiny, data_dir=tmp_path / "data"):
            assert halves() == ["in use.png"]
