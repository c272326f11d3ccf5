"""The client behind a proxy: a real nginx, which also stands in for the Hub's."""

import os
import socket

import httpx
import pytest
from typesafe_sdk import Noul, TypeSafeClient

from engine import InputError, ModelError, connect
from engine.server.login import Guesses
from engine.testing.suite import SuiteLens
from tests.support.engines import fresh, noise
from tests.support.loopback import Quiet, free_port, listening
from tests.support.pictures import saved
from tests.support.proxies import nginx
from tests.support.servers import FINE, message, served
from tests.support.tables import IDENTITY

pytestmark = pytest.mark.slow

SPACE, OTHERS = "ann-lens.hf.space", ("lens.test", "ann-lens.hf.space.lens.test", "lens-hf.space")
TOKEN, KEY = "hf_annsToken", "key"
PNG = saved(noise(64, 64), "PNG")
PRIVATE_SPACE = """
access_log %(folder)s/tokens.log tokens;
location /moved/ { return 307 https://lens.test/v1/systemone; }
location / {
    if ($http_x_hf_authorization != "Bearer %(token)s") { return 404; }
    proxy_set_header X-HF-Authorization "";
    proxy_pass %(url)s;
}"""


@pytest.fixture(scope="module")
def url(loaded_tiny):
    with served(fresh(loaded_tiny), ui=False, api_key=KEY) as (server, _):
        yield server.url


@pytest.fixture
def tokens_sent(url, tmp_path, monkeypatch):
    """Every name leads to a private Space's stand-in on loopback. Gives the hosts that were sent a Hub token."""
    config = PRIVATE_SPACE % {"folder": tmp_path, "token": TOKEN, "url": url}
    logged = "log_format tokens '$host $http_x_hf_authorization';"
    with nginx(config, tmp_path, [SPACE, *OTHERS], logged) as port:
        look_up = socket.getaddrinfo

        def on_loopback(host, asked_port, *more, **named):
            return look_up("127.0.0.1", asked_port if host == "127.0.0.1" else port, *more, **named)

        monkeypatch.setattr(socket, "getaddrinfo", on_loopback)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", False)

        def hosts():
            httpx.get("https://lens.test/")  # nginx has logged the earlier requests once it answers this one
            return {line.split()[0] for line in (tmp_path / "tokens.log").read_text().splitlines() if "hf_" in line}

        yield hosts


def test_a_private_space_takes_the_token_beside_the_key_at_every_door(tokens_sent, jevlens, monkeypatch, tmp_path):
    assert list(connect(SPACE, KEY).decide(FINE).answers) == ["q"]
    assert jevlens("ask", "-q", "A", "--server", f"https://{SPACE}/", "--api-key", KEY).code == 0
    monkeypatch.setenv("JEVLENS_SERVER", f"https://{SPACE}")
    monkeypatch.setenv("JEVLENS_API_KEY", KEY)
    assert list(SuiteLens(tmp_path, tmp_path.with_suffix(".records")).ask(PNG, "", ["A"]).answers) == ["q1"]
    monkeypatch.setenv("HF_TOKEN", "hf_another")
    assert list(connect(SPACE, KEY, hf_token=f"{TOKEN}\n").decide(FINE).answers) == ["q"]
    assert tokens_sent() == {SPACE}


def test_a_private_spaces_refusal_is_told_apart_from_the_servers(tokens_sent, monkeypatch):
    for key, token, said in (
        (KEY, False, "is a private Space, or there is no such Space. Run `hf auth login`"),
        (KEY, "hf_another", "private Space that your Hugging Face token may not read"),
        ("wrong", TOKEN, "refused the key"),
        (None, TOKEN, "needs its key"),
    ):
        with pytest.raises(ModelError, match=said):
            connect(SPACE, key, hf_token=token).ask(PNG, "", ["A"])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    with pytest.raises(ModelError, match="Run `hf auth login`"):
        connect(SPACE, KEY).decide(FINE)
    with pytest.raises(InputError, match="Give the Space's own address"):
        connect("https://huggingface.co/spaces/ann/lens")


def test_the_token_goes_to_no_other_address_and_follows_no_redirect(tokens_sent):
    others = [f"https://{name}" for name in OTHERS]
    for address in (*others, f"http://{SPACE}", f"https://{SPACE}:8443", f"https://{SPACE}@lens.test"):
        with pytest.raises(ModelError, match="not as a System One server"):
            connect(address, KEY).decide(FINE)
        with pytest.raises(InputError, match="sent only to a Space's own address"):
            connect(address, KEY, hf_token=TOKEN)
    assert tokens_sent() == set()
    with pytest.raises(ModelError, match="has moved"):
        connect(f"https://{SPACE}/moved", KEY).decide(FINE)
    assert tokens_sent() == {SPACE}


def test_the_key_may_come_in_a_header_of_its_own_and_a_hub_token_is_no_guess(url, monkeypatch):
    guesses = []
    monkeypatch.setattr(Guesses, "wait_after_wrong", lambda *_: guesses.append(1) or 0)

    def models(**headers):
        return httpx.get(f"{url}v1/models", headers={name.replace("_", "-"): text for name, text in headers.items()})

    sdk = TypeSafeClient(base_url=url, api_key=TOKEN, headers={"X-API-Key": KEY}, timeout=120)
    assert list(sdk.system_one(state="Fine", questions={"q": Noul(instructions="A")}).answers) == ["q"]
    assert models(authorization=f"Bearer {KEY}", x_api_key="a gateway's").status_code == 200
    assert "401 Beside a Hugging Face token" in message(models(authorization=f"Bearer {TOKEN}"))
    assert guesses == []
    assert (models(authorization=f"Bearer {TOKEN}", x_api_key="wrong").status_code, guesses) == (401, [1])


def test_a_proxys_limit_and_its_lost_server_are_told_as_the_proxys(url, tmp_path):
    gone = f"location /gone/ {{ proxy_pass http://127.0.0.1:{free_port()}; }}"
    hasty = f"location /hasty/ {{ lingering_close off; proxy_pass {url}; }}"
    with nginx(f"location / {{ proxy_pass {url}; }} {gone} {hasty}", tmp_path) as port:
        for path, megabytes in (("", 2), ("", 40), ("hasty", 40)):
            with pytest.raises(InputError, match=rf"{megabytes}\.0 MB.*in nginx, client_max_body_size"):
                connect(f"127.0.0.1:{port}/{path}", KEY).ask(PNG + bytes(megabytes * 2**20), "", ["A"])
        with pytest.raises(ModelError, match="behind a proxy that answered 502"):
            connect(f"127.0.0.1:{port}/gone", KEY).decide(FINE)


@pytest.mark.parametrize(("health", "kind", "said"), [(200, InputError, "was cut"), (502, ModelError, "went away")])
def test_an_upload_that_is_cut_without_a_word_is_blamed_on_its_size_only_if_the_server_is_up(health, kind, said):
    class Cutting(Quiet):
        def do_GET(self):
            self.send_json(IDENTITY, 200 if self.path == "/v1/identity" else health)

        def do_POST(self):
            self.close_connection = True

    with listening(Cutting) as host, pytest.raises(kind, match=said):
        connect(host).ask(PNG + bytes(30 * 2**20), "", ["A"])
