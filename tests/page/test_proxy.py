"""The page behind a real nginx, with the configuration that the docs give."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect

from tests.support.batches import pictures, rows_of
from tests.support.loopback import free_port
from tests.support.pages import ask, bars, choose, download, fill_tab, log_in, share, unfold, verdicts
from tests.support.places import PHOTO, ROOT, unavailable
from tests.support.servers import served, until

(DOCUMENTED,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "deployment.md").read_text("utf-8"), re.DOTALL)


@contextmanager
def nginx(locations, folder):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or unavailable("nginx is not installed")
    port = free_port()
    places = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log {folder}/access.log; {places} server {{ listen 127.0.0.1:{port};\n{locations}\n}} }}"
    )

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            until(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_everything_works_under_a_path_and_behind_a_plain_proxy(tiny, visit, tmp_path):
    with served(tiny, root_path="/lens", api_key="key", data_dir=tmp_path / "data") as (server, _):
        locations = DOCUMENTED.replace("http://127.0.0.1:7860/", server.url)
        with nginx(f"{locations} location /plain/ {{ proxy_pass {server.url}; }}", tmp_path) as proxy:
            page = log_in(visit(f"{proxy}/lens"), "key")
            choose(page, PHOTO)
            ask(page, "A")
            shown, link = bars(page), share(page)
            assert link.startswith(f"{proxy}/lens/?link=")
            assert "data:image" in download(page, page.get_by_role("button", name="HTML"), tmp_path).read_text("utf-8")
            unfold(page, "As curl and Python")
            expect(page.locator("#curl")).to_contain_text(f"{proxy}/lens/v1/systemone")
            panel = fill_tab(page, "Batch", ["A"], files=[tmp_path / name for name in pictures(tmp_path, 2)])
            panel.get_by_role("button", name="Run").click()
            assert len(rows_of(download(page, panel.get_by_role("link", name="batch.csv"), tmp_path))) == 2
            assert bars(log_in(visit(link), "key")) == shown
            assert httpx.get(f"{proxy}/lens/openapi.json").json()["servers"] == [{"url": "/lens"}]
            assert httpx.get(f"{server.url}health").status_code == 200

            page, asked = visit(f"{proxy}/plain/"), []
            page.on("request", lambda request: asked.append(request.url))
            ask(log_in(page, "key"), "A")
            expect(verdicts(page)).to_have_count(1)
            assert [url for url in asked if not url.startswith(f"{proxy}/plain/")] == []
    assert re.findall(r'"[A-Z]+ (/(?!lens|plain)\S*)', (tmp_path / "access.log").read_text()) == []
