"""Proxy settings as people and desktops write them."""

import os

import httpx
import pytest

from engine import InputError
from engine.protocol import proxies
from engine.protocol.proxies import proxy_for, use_proxy_settings
from tests.support.forward_proxies import forward_proxy, set_proxies
from tests.support.servers import site

NO_PROXY = ["", "localhost,[::1]", "[::1]:8080; *.corp.test <local>", "::1/128,fe80::/10,10.0.0.0/8", "内网,a:b:c, ,"]


@pytest.mark.parametrize("exempt", NO_PROXY)
@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("http_proxy", "http://"), ("HTTP_PROXY", ""), ("all_proxy", "socks5://"), ("ALL_PROXY", "socks://")],
)
def test_loopback_is_called_directly_and_the_rest_through_the_proxy(monkeypatch, variable, scheme, exempt):
    with site({"/": (200, {}, [b"here"])}) as (host, _):
        port = int(host.partition(":")[2])
        with forward_proxy({"far.test": port}) as (proxy, asked):
            set_proxies(monkeypatch, **{variable: f"{scheme}{proxy}/", "NO_PROXY": exempt})
            use_proxy_settings()
            with httpx.Client(verify=False) as client:  # which spares it loading the certificates
                replies = [client.get(f"http://{name}:{port}").text for name in ("127.0.0.1", "localhost", "far.test")]
    assert (replies, asked) == (["here"] * 3, ["far.test"])


def test_what_the_user_exempts_stays_exempt(monkeypatch):
    set_proxies(monkeypatch, https_proxy="http://me:secret@127.0.0.1:1", no_proxy="*.corp.test;[::1]")
    use_proxy_settings("192.0.2.7")
    hosts = "hub.corp.test", "[::1]", "192.0.2.7", "far.test"
    assert [proxy_for(f"https://{host}") for host in hosts] == [None, None, None, "http://127.0.0.1:1"]


def test_a_machine_without_a_proxy_is_left_alone_and_a_macs_own_setting_is_kept(monkeypatch):
    set_proxies(monkeypatch)
    use_proxy_settings()
    assert "no_proxy" not in os.environ
    monkeypatch.setattr(proxies, "getproxies", lambda: {"https": "http://127.0.0.1:7890"})
    use_proxy_settings()
    assert (os.environ["https_proxy"], "::1" in os.environ["no_proxy"]) == ("http://127.0.0.1:7890", True)


@pytest.mark.parametrize("address", ["socks4://127.0.0.1:1", "http://me:secret@127.0.0.1:port", "http://", "a:99999"])
def test_a_setting_that_cannot_work_is_named_without_its_password(monkeypatch, address):
    set_proxies(monkeypatch, all_proxy=address)
    with pytest.raises(InputError, match="all_proxy names no HTTP or SOCKS 5 proxy") as refusal:
        use_proxy_settings()
    assert "secret" not in str(refusal.value)
    monkeypatch.setenv("no_proxy", "*")
    use_proxy_settings()
