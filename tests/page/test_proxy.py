"""The page behind a real nginx: as the docs configure it, as people do, and in another site's frame."""

import re
import shutil
import sys

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.batches import pictures, rows_of
from tests.support.browser import PROGRAMS
from tests.support.engines import fresh
from tests.support.pages import ask, bars, choose, download, fill_tab, log_in, share, unfold, verdicts
from tests.support.places import PHOTO, ROOT, unavailable
from tests.support.processes import run
from tests.support.proxies import nginx
from tests.support.servers import served

# Over plain HTTP, a browser sends Sec-Fetch-Site to loopback's names only, so the proxy needs another.
NAMES = ["lens.test", "hub.test"]
NO_THIRD_PARTY_COOKIES = {
    "enableThirdPartyCookieRestriction": True,
    "disableThirdPartyCookieMetadata": True,
    "disableThirdPartyCookieHeuristics": True,
}
(DOCUMENTED,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "deployment.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def browser():
    """It finds the names on loopback."""
    path = next(filter(None, map(shutil.which, PROGRAMS)), None) or unavailable("Chromium is not on the PATH")
    rules = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[rules, "--no-proxy-server"])


@pytest.fixture
def visit(browser):
    """Opens an address in a new profile, which takes any certificate, and drops other sites' cookies as Safari does."""
    faults = []

    def open_page(url):
        page = browser.new_page(reduced_motion="reduce", ignore_https_errors=True)
        page.on("pageerror", lambda error: faults.append(error))
        protocol = page.context.new_cdp_session(page)
        protocol.send("Network.enable")
        protocol.send("Network.setCookieControls", NO_THIRD_PARTY_COOKIES)
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def url(loaded_tiny, tmp_path_factory):
    options = dict(api_key="key", allow_host=["lens.test"], data_dir=tmp_path_factory.mktemp("data"))
    with served(fresh(loaded_tiny), **options) as (server, _):
        yield server.url


def test_everything_works_under_a_path_and_behind_a_plain_proxy(tiny, visit, tmp_path):
    options = dict(root_path="/lens", api_key="key", allow_host=["lens.test"], data_dir=tmp_path / "data")
    with served(tiny, **options) as (server, _):
        locations = DOCUMENTED.replace("http://127.0.0.1:7860/", server.url)
        with nginx(f"{locations} location /plain/ {{ proxy_pass {server.url}; }}", tmp_path) as port:
            proxy = f"http://lens.test:{port}"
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
            assert httpx.get(f"http://127.0.0.1:{port}/lens/openapi.json").json()["servers"] == [{"url": "/lens"}]
            assert httpx.get(f"{server.url}health").status_code == 200

            page, asked = visit(f"{proxy}/plain/"), []
            page.on("request", lambda request: asked.append(request.url))
            ask(log_in(page, "key"), "A")
            expect(verdicts(page)).to_have_count(1)
            assert [url for url in asked if not url.startswith(f"{proxy}/plain/")] == []
    assert re.findall(r'"[A-Z]+ (/(?!lens|plain)\S*)', (tmp_path / "access.log").read_text()) == []


@pytest.mark.parametrize(
    ("scheme", "path", "headers"),
    [
        ("http", "/", ""),
        ("http", "/", "proxy_set_header Host $host;"),
        ("https", "/", ""),
        ("https", "/a/b/", "proxy_set_header Host $host; proxy_set_header X-Forwarded-Proto $scheme;"),
    ],
    ids=["plain", "with the host but not its port", "HTTPS", "HTTPS under a path"],
)
def test_a_visitor_logs_in_asks_shares_and_opens_the_link(url, visit, tmp_path, scheme, path, headers):
    with nginx(f"location {path} {{ proxy_pass {url}; {headers} }}", tmp_path, NAMES * (scheme == "https")) as port:
        page = log_in(visit(address := f"{scheme}://lens.test:{port}{path}"), "key")
        choose(page, PHOTO)
        ask(page, "A")
        shown, link = bars(page), share(page)
        assert link.startswith(f"{address}?link=")
        assert bars(log_in(visit(link), "key")) == shown


def framing(url):
    frame = '<iframe src="$arg_page" width=1200 height=700></iframe>'
    return f"location /around {{ default_type text/html; return 200 '{frame}'; }} location / {{ proxy_pass {url}; }}"


@pytest.mark.parametrize("like", ["a Space", "a notebook"])
def test_a_login_holds_in_another_sites_frame_until_log_out(url, visit, tmp_path, like):
    with nginx(framing(url), tmp_path, NAMES * (like == "a Space")) as port:
        if like == "a Space":
            page = visit(f"https://hub.test:{port}/around?page=https://lens.test:{port}/")
        else:
            page = visit(f"http://hub.test:{port}/around?page={url}")
        frame = log_in(page.frame_locator("iframe"), "key")
        ask(frame, "A")
        expect(verdicts(frame)).to_have_count(1)
        kept = "document.cookie = 'usual=1; SameSite=None; Secure', document.cookie"
        assert "usual" not in page.frames[1].evaluate(kept), "this browser does not block other sites' cookies"
        page.reload()
        frame.get_by_role("button", name="Log out").click()
        expect(frame.get_by_label("password")).to_be_visible()
        page.reload()
        expect(frame.get_by_label("password")).to_be_visible()


def test_a_login_that_the_browser_does_not_keep_is_told(url, visit, tmp_path):
    with nginx(framing(url), tmp_path) as port:
        page = visit(f"http://hub.test:{port}/around?page=http://lens.test:{port}/")
        alert = log_in(page.frame_locator("iframe"), "key").get_by_role("alert")
        expect(alert).to_contain_text("the browser did not keep the login")
        with page.expect_popup() as opened:
            alert.get_by_role("link").click()
        expect(log_in(opened.value, "key").get_by_role("button", name="Log out")).to_be_visible()


@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        ("", 'A proxy in front of the server refused "large.jpg" as too large'),
        ("error_page 413 = /cut;", 'The connection was cut each time that "large.jpg" was sent'),
    ],
    ids=["with 413", "by cutting the connection"],
)
def test_an_upload_that_the_proxy_refuses_is_named_and_the_next_one_arrives(url, visit, tmp_path, refusal, said):
    (tmp_path / "large.jpg").write_bytes(PHOTO.read_bytes() + bytes(3 * 2**20))
    with nginx(f"location / {{ proxy_pass {url}; {refusal} }} location /cut {{ return 444; }}", tmp_path) as port:
        page = log_in(visit(f"http://lens.test:{port}/"), "key")
        choose(page, tmp_path / "large.jpg", PHOTO)
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(page.get_by_role("alert")).to_contain_text("client_max_body_size")
        expect(page.locator("#tray img")).to_have_count(1)
        expect(page.locator("#away")).to_have_count(0)


@pytest.mark.parametrize("header", ["proxy_set_header Host $http_host;", ""], ids=["name kept", "name replaced"])
def test_under_a_name_that_was_not_allowed_the_page_says_which_flag_mends_it(tiny, visit, tmp_path, header):
    with (
        served(tiny, data_dir=tmp_path / "data") as (server, _),
        nginx(f"location / {{ proxy_pass {server.url}; {header} }}", tmp_path) as port,
    ):
        page = visit(f"http://lens.test:{port}/")
        expect(page.get_by_role("alert")).to_contain_text("--allow-host")
        page.close()  # before nginx goes, from which it may still be loading


def test_use_via_api_gives_code_that_runs_at_the_address_by_which_one_came(url, visit, tmp_path):
    with nginx(f"location /lens/ {{ proxy_pass {url}; }}", tmp_path) as port:
        for address in (url, f"http://127.0.0.1:{port}/lens/"):
            log_in(page := visit(address), "key").get_by_text("Use via API").click()
            code = page.locator("pre", has_text="client.predict").first.inner_text()
            assert f'Client("{address.rstrip("/")}")' in code
        shutil.copy(PHOTO, tmp_path / "photo.jpg")
        code = code.replace('")\nresult', '", headers={"X-API-Key": "key"})\nresult')
        assert "'noul'" in run(program=[sys.executable, "-c", code], cwd=tmp_path).stdout
