import asyncio
import itertools
import re
import socket
import time
from types import SimpleNamespace
from unittest import mock

import httpx
import pytest
import segno
import uvicorn
from gradio import http_server, networking

from engine.page import launch
from engine.server.service import Service
from tests.support.libraries import dog
from tests.support.loopback import free_port


@pytest.mark.parametrize(
    ("arguments", "zero_gpu", "works_ahead"), [([], "", True), (["--no-work-ahead"], "", False), ([], "true", False)]
)
def test_working_ahead_is_off_where_gpu_time_is_rationed(jevlens, monkeypatch, arguments, zero_gpu, works_ahead):
    import spaces  # noqa: F401 (before the variable is set, or it would patch this process's torch)

    monkeypatch.setenv("SPACES_ZERO_GPU", zero_gpu)
    monkeypatch.setattr(launch, "running", running := mock.MagicMock())
    assert jevlens("serve", *arguments).code == 0
    assert running.call_args.args[1].work_ahead == works_ahead


@pytest.mark.parametrize("tunnel", [["https://example.gradio.live"], ConnectionError()], ids=["made", "failed"])
def test_share_prints_the_link_with_its_code_and_the_local_page_serves_either_way(jevlens, monkeypatch, tunnel):
    monkeypatch.setattr(networking, "setup_tunnel", mock.Mock(side_effect=tunnel))
    port, pages = free_port(), []
    monkeypatch.setattr(Service, "serve", lambda _: pages.append(httpx.get(f"http://127.0.0.1:{port}")))
    done = jevlens("serve", "--share", "--port", port)
    assert (done.code, [page.status_code for page in pages]) == (0, [200])
    assert not re.findall(r'<script[^>]*src="https?:', pages[0].text)
    if isinstance(tunnel, Exception):
        assert "The local page still serves" in done.out
        return
    assert "Public link: https://example.gradio.live\nIt lasts while this process runs" in done.out
    lines = [line for line in done.out.splitlines() if "█" in line or "▀" in line]
    dark = [[c not in light for c in line[4:-4]] for line in lines for light in ("█▀", "█▄")][4:-5]
    assert dark == [list(map(bool, row)) for row in segno.make(tunnel[0], micro=False).matrix]


@pytest.fixture
def slow_machine(monkeypatch):
    """uvicorn starts only after Gradio's clock has run out, and Gradio's own look at the page times out."""
    startup = uvicorn.Server.startup

    async def late(server, sockets=None):
        await asyncio.sleep(0.3)
        await startup(server, sockets)

    monkeypatch.setattr(uvicorn.Server, "startup", late)
    monkeypatch.setattr(http_server, "time", SimpleNamespace(time=itertools.count().__next__, sleep=time.sleep))
    monkeypatch.setattr(networking, "url_ok", lambda url: False)


def test_a_slow_start_is_waited_for(jevlens, slow_machine, monkeypatch):
    port, pages = free_port(), []
    monkeypatch.setattr(Service, "serve", lambda _: pages.append(httpx.get(f"http://127.0.0.1:{port}", timeout=60)))
    assert (jevlens("serve", "--port", port).code, [page.status_code for page in pages]) == (0, [200])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # uvicorn ends with sys.exit
@pytest.mark.parametrize("when", ["before", "during the start"])
def test_a_port_that_is_taken_is_still_told(jevlens, slow_machine, monkeypatch, when):
    port, startup = free_port(), uvicorn.Server.startup
    with socket.socket() as rival:

        def take():
            rival.bind(("127.0.0.1", port))
            rival.listen()

        if when == "before":
            take()
        else:
            monkeypatch.setattr(uvicorn.Server, "startup", lambda server, sockets: take() or startup(server, sockets))
        done = jevlens("serve", "--port", port)
    assert (done.code, f"Cannot listen on 127.0.0.1:{port}: the port is taken" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "is_locked"), [(["--share"], True), (["--allow-host", "lens.example"], True), ([], False)]
)
def test_an_opened_folder_that_others_can_reach_gets_a_key(jevlens, monkeypatch, capsys, tmp_path, flags, is_locked):
    def look(_):
        printed, browser = capsys.readouterr().out, {"jevlens-browser": "a" * 32}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=browser) as client:
            statuses.append(client.get("/page/jobs?kind=batch").status_code)
            for key in re.findall(r"Its password is (\S+)", printed):
                client.post("/login", data={"password": key}).raise_for_status()
                statuses.append(client.get("/page/jobs?kind=batch").status_code)

    dog(tmp_path / "photos/a.png")
    monkeypatch.setattr(networking, "setup_tunnel", mock.Mock(side_effect=ConnectionError()))
    monkeypatch.setattr(Service, "serve", look)
    port, statuses = free_port(), []
    assert jevlens("open", tmp_path / "photos", "--port", port, *flags).code == 0
    assert statuses == ([401, 200] if is_locked else [200])
