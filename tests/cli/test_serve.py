import re
from unittest import mock

import httpx
import pytest
import segno
from gradio import networking

from engine.page import launch
from engine.server.service import Service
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
