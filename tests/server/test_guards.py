"""Who gets in, and what a request can reach. Every target is a file or a loopback server that the test sets up."""

import itertools
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from engine import InputError
from engine.server import media_access
from engine.server.options import ServerOptions
from tests.support.engines import fresh, noise
from tests.support.pages import ask, choose, verdicts
from tests.support.pictures import saved
from tests.support.places import PHOTO
from tests.support.servers import FINE, message, served, site, until

PICTURE = saved(noise(64, 64), "PNG")


@pytest.fixture(scope="module")
def default(loaded_tiny):
    with served(fresh(loaded_tiny)) as (_, client):
        yield client


def send(client, **item):
    return client.post("/v1/systemone", json=FINE | {"state": "<image:1>", "media": [{"type": "image", **item}]})


def event(client, **headers):
    return client.post("/page/ask", json={"questions": "A"}, headers=headers | {"jevlens-browser": "a" * 32})


@pytest.mark.parametrize(
    ("options", "logins", "keys"),
    [
        (dict(api_key="key"), {("anyone", "key")}, {"key"}),
        (dict(auth="me:p:w"), {("me", "p:w")}, set()),
        (dict(api_key="key", auth="me:p:w"), {("anyone", "key"), ("me", "p:w")}, {"key"}),
    ],
    ids=["key", "auth", "both"],
)
def test_either_lock_closes_both_doors(tiny, options, logins, keys):
    with served(tiny, **options) as (_, client):
        assert client.get("/health").status_code == 200
        closed = [
            client.post("/v1/systemone", json=FINE),
            client.get("/v1/models"),
            client.get("/config"),
            event(client),
        ]
        closed.append(client.post("/page/upload?name=a.png", content=PICTURE))
        assert [response.status_code for response in closed] == [401] * 5
        for key in ("key", "ke", "p:w", "me:p:w", "None"):
            response = client.post("/v1/systemone", json=FINE, headers={"Authorization": f"Bearer {key}"})
            assert response.status_code == (200 if key in keys else 401)
        for login in [("anyone", "key"), ("me", "p:w"), ("anyone", "p:w"), ("me", "wrong")]:
            assert client.post("/login", data=dict(zip(("username", "password"), login, strict=True))).is_success == (
                login in logins
            )


def test_the_key_is_the_pages_password(tiny, visit):
    with served(tiny, api_key="key") as (server, _):
        page = visit(server.url)
        page.get_by_label("username").fill("me")
        page.get_by_label("password").fill("key")
        page.get_by_role("button", name="Login").click()
        choose(page, PHOTO)
        ask(page, "Fine")
        expect(verdicts(page)).to_have_count(1)
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("password")).to_be_visible()


@pytest.mark.parametrize(
    ("options", "is_open"),
    [
        ({}, False),
        (dict(host="::1"), False),
        (dict(host="0.0.0.0"), True),
        (dict(share=True), True),
        (dict(share=True, auth="a:b"), False),
    ],
)
def test_what_counts_as_open_to_others(options, is_open):
    assert ServerOptions(**options).open_to_others == is_open


def test_an_open_server_says_so_and_how_to_lock_it(tiny, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    with served(tiny, ui=False, allow_host=("lens.example",)) as (_, client):
        assert client.get("/health", headers={"Host": "lens.example"}).status_code == 200
        assert (client.get("/config").status_code, event(client).status_code) == (404, 404)
    assert "Anyone with the address can use this model. Lock it with --api-key" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        dict(api_key=""),
        dict(auth="me"),
        dict(auth="me:"),
        dict(media_root=Path("absent")),
        dict(root_path="http://a/b"),
        dict(keep_days=0),
    ],
)
def test_a_lock_or_root_that_would_not_work_is_refused(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ServerOptions(**options)


def test_by_default_neither_paths_nor_addresses_are_read(default):
    assert "has no --media-root" in message(send(default, path=str(PHOTO)))
    with site({"/a": (200, {}, [PICTURE])}) as (host, asked):
        assert "--allow-url-host" in message(send(default, url=f"http://{host}/a"))
        frames = {"state": "<video:1>", "media": [{"type": "video", "frames": [f"http://{host}/a"]}]}
        assert "--allow-url-host" in message(default.post("/v1/systemone", json=FINE | frames))
    assert asked == []


def test_paths_stay_under_the_media_root(tiny, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root-other"
    for folder in (root, outside):
        folder.mkdir()
        (folder / "a.png").write_bytes(PICTURE)
    (root / "in.png").symlink_to(root / "a.png")
    (root / "out.png").symlink_to(outside / "a.png")
    (root / "loop").symlink_to(root / "loop")
    with served(tiny, ui=False, media_root=root) as (_, client):
        assert [send(client, path=path).status_code for path in ("a.png", "in.png", str(root / "a.png"))] == [200] * 3
        for path in ("out.png", "../root-other/a.png", str(outside / "a.png"), "absent.png", "loop", "a\0", ""):
            assert message(send(client, path=path)).endswith("under this server's media root.")


def test_addresses_are_fetched_only_from_named_hosts_within_limits(tiny, monkeypatch):
    def drip():
        for _ in range(100):
            time.sleep(0.1)
            yield b"x"

    with site({"/a": (200, {}, [PICTURE])}) as (other, asked):
        moved = {"/moved": "/a", "/away": f"http://{other}/a", "/loop": "/loop", "/file": f"file://{PHOTO}"}
        pages = {path: (302, {"Location": to}, []) for path, to in moved.items()}
        pages |= {
            "/a": (200, {}, [PICTURE]),
            "/huge": (200, {}, itertools.repeat(bytes(2**20), 99)),
            "/slow": (200, {}, drip()),
        }
        with site(pages) as (host, _), served(tiny, ui=False, allow_url_host=(host,)) as (_, client):
            assert [send(client, url=f"http://{host}{path}").status_code for path in ("/a", "/moved")] == [200, 200]
            causes = {
                "/away": "--allow-url-host",
                "/file": "--allow-url-host",
                "/loop": "5 redirects",
                "/huge": "64 MB",
                "/no": "404",
            }
            for path, cause in (causes | {f"@{other}/a": "--allow-url-host"}).items():
                assert cause in message(send(client, url=f"http://{host}{path}"))
            monkeypatch.setattr(media_access, "FETCH_SECONDS", 0.3)
            assert "limit of 0.3 s" in message(send(client, url=f"http://{host}/slow"))
    assert asked == []


def test_slow_downloads_do_not_stall_other_callers(tiny):
    release = threading.Event()

    class Stalled:
        def __iter__(self):
            release.wait(60)
            yield PICTURE

    with (
        site({"/a": (200, {}, Stalled())}) as (host, asked),
        served(tiny, ui=False, allow_url_host=(host,)) as (_, client),
        ThreadPoolExecutor(10) as pool,
    ):
        calls = [pool.submit(send, client, url=f"http://{host}/a") for _ in range(10)]
        until(lambda: len(asked) == 10)
        assert client.post("/v1/systemone", json=FINE).status_code == 200
        release.set()
        assert [call.result().status_code for call in calls] == [200] * 10


def test_no_gradio_route_fetches_an_address_or_a_file(default):
    with site({"/a": (200, {}, [PICTURE])}) as (host, asked):
        for target in (f"http://{host}/a", str(PHOTO)):
            for route in ("file=", "proxy=", "file/"):
                assert (
                    message(default.get(f"/gradio_api/{route}{target.replace('..', '%2E%2E')}"))
                    == "404 There is no such route."
                )
            file = {"path": target, "meta": {"_type": "gradio.FileData"}}
            for route in ("run/ask", "api/ask", "call/predict", "cancel", "component_server", "process_recording"):
                assert (
                    default.post(f"/gradio_api/{route}", json={"data": [None, [file]], "fn_index": 0}).status_code
                    == 404
                )
    assert asked == []


def test_a_page_on_another_origin_cannot_drive_the_server(tiny, visit):
    with (
        served(tiny) as (server, client),
        site({"/": (200, {"Content-Type": "text/html"}, [b"Elsewhere"])}) as (host, _),
    ):
        page = visit(f"http://{host}/")
        with page.expect_response(f"{server.url}v1/systemone") as sent:
            call = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
            page.evaluate(call, [f"{server.url}v1/systemone", json.dumps(FINE)])
        assert sent.value.status == 403
        assert client.get("/health").json()["caches"]["answers"]["bytes"] == 0


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "rebound.example:7860"}]
)
def test_other_origins_and_rebound_names_are_refused_at_every_door(default, headers):
    doors = [default.post(path, json=FINE, headers=headers) for path in ("/v1/systemone", "/page/upload")]
    assert [response.status_code for response in (*doors, event(default, **headers))] == [403] * 3


def test_a_refused_name_is_told_its_flag_which_admits_it_on_any_port(tiny, default, monkeypatch):
    plain_proxy = {"Origin": "http://lens.example:8080"}
    assert "--allow-host" in message(event(default, **plain_proxy))
    with served(tiny, allow_host=["lens.example"]) as (_, client):
        assert event(client, **plain_proxy).status_code == 200
    colab = {"Host": "7860-x.us.codatalab-user-runtimes.internal"}
    assert "--allow-host" in message(default.get("/", headers=colab))
    monkeypatch.setenv("COLAB_RELEASE_TAG", "any")
    assert default.get("/", headers=colab).status_code == 200
    assert default.get("/", headers={"Host": "colab-user-runtimes.internal.example"}).status_code == 403


def test_a_name_given_with_its_port_may_come_without_it_but_no_other_ports_page_may(tiny):
    with served(tiny, allow_host=["lens.example:8080"]) as (_, client):
        origins = ("http://lens.example:8080", "http://lens.example", "http://lens.example:9")
        assert [event(client, Host="lens.example", Origin=one).status_code for one in origins] == [200, 403, 403]
        assert event(client, Host="lens.example:9").status_code == 403


def test_another_site_cannot_use_or_end_a_login(tiny):
    with served(tiny, api_key="key", allow_host=["lens.example"]) as (_, client):
        client.post("/login", data={"password": "key"})
        for site_is in ("cross-site", "same-site"):
            fetched = {"Sec-Fetch-Site": site_is, "Sec-Fetch-Mode": "no-cors"}
            assert client.get("/config", headers=fetched).status_code == 401
            assert event(client, Origin="https://lens.example:9", **fetched).status_code == 401
            client.get("/logout", headers=fetched)
            assert client.get("/config", headers=fetched | {"Sec-Fetch-Mode": "navigate"}).status_code == 200
        assert event(client, Origin="http://other.example").status_code == 403
        assert event(client, Origin="http://lens.example:8080").status_code == 200


def test_wrong_keys_and_passwords_wait_longer_and_longer_and_right_ones_never(tiny, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("engine.server.login.asyncio", SimpleNamespace(sleep=sleep))
    with served(tiny, api_key="key") as (_, client):
        for _ in range(8):
            assert client.get("/v1/models", headers={"Authorization": "Bearer no"}).status_code == 401
            assert client.post("/login", data={"password": "no"}).status_code == 400
        assert client.get("/v1/models", headers={"Authorization": "Bearer key"}).status_code == 200
        assert client.post("/login", data={"username": "", "password": "key"}).status_code == 200
        cookies = dict(client.cookies)
        assert event(client).status_code == 200
        client.get("/logout")
        assert httpx.get(f"{client.base_url}config", cookies=cookies).status_code == 401
    assert (len(waits), waits[:5], waits[-1], waits == sorted(waits)) == (16, [0, 0, 0, 0.5, 1], 5, True)
