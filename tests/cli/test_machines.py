"""`serve` on machines that are not like ours: it starts and answers, or refuses before its model loads."""

import errno
import os
import socket
import sys
import tempfile
from unittest import mock

import httpx
import pytest
from gradio import routes

from engine.page import launch
from engine.runtime.download import SMALL_MODEL
from tests.support.forward_proxies import forward_proxy, set_proxies
from tests.support.hub import mock_hub
from tests.support.loopback import free_port
from tests.support.processes import serving
from tests.support.servers import FINE, served


def has_ipv6():
    try:
        return socket.create_server(("::1", 0), family=socket.AF_INET6).close() is None
    except OSError:
        return False


@pytest.mark.parametrize(
    ("variables", "host"),
    [
        ({"http_proxy": "http://{}"}, "127.0.0.1"),
        ({"ALL_PROXY": "socks://{}/", "no_proxy": "localhost,[::1]"}, "::1" if has_ipv6() else "localhost"),
    ],
    ids=["http", "socks"],
)
def test_behind_a_proxy_the_model_comes_through_it_and_the_server_answers(light_folder, tmp_path, variables, host):
    with (
        mock_hub({SMALL_MODEL: light_folder}) as (hub, downloads),
        forward_proxy({"hub.test": httpx.URL(hub).port}) as (proxy, asked),
    ):
        env = {name: value.format(proxy) for name, value in variables.items()}
        env |= {"HF_ENDPOINT": "http://hub.test", "HF_HOME": str(tmp_path), "JEVLENS_DEVICE": "cpu"}
        with serving("--host", host, env=env) as server, httpx.Client(base_url=server.url, timeout=60) as client:
            assert client.post("/v1/systemone", json=FINE).json()["model"] == SMALL_MODEL
            assert client.get("/").status_code == 200
    assert (set(asked), "model.safetensors" in downloads) == ({"hub.test"}, True)


@pytest.mark.parametrize("host", ["::1", "[::1]", "127.0.0.2"])
def test_any_address_of_loopback_is_served_and_not_called_through_a_proxy(tiny, monkeypatch, host):
    if ":" in host and not has_ipv6():
        pytest.skip("this machine has no IPv6")
    with forward_proxy({}) as (proxy, asked):
        set_proxies(monkeypatch, http_proxy=f"http://{proxy}")
        with served(tiny, host=host) as (server, client):
            assert (client.get("/").status_code, httpx.URL(server.url).host, asked) == (200, host.strip("[]"), [])


def test_gradios_temporary_folder_may_be_unusable(tiny, monkeypatch, tmp_path):
    (tmp_path / "gradio").touch()  # which stops even root, as another user's folder stops others
    monkeypatch.setattr(routes, "DEFAULT_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    with served(tiny) as (_, client):
        assert client.get("/").status_code == 200


@pytest.fixture
def refusal(jevlens, monkeypatch):
    """What `serve` says as it exits with 2, having loaded no model."""

    def run(*arguments):
        monkeypatch.setattr(sys.modules["engine.cli.serve"], "load_quickly", loading := mock.Mock())
        done = jevlens("serve", *arguments)
        assert (done.code, loading.called) == (2, False)
        return done.err

    return run


def failing_with(code):
    return mock.Mock(side_effect=OSError(code, os.strerror(code)))


def test_each_reason_for_not_listening_is_told_apart(refusal, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        assert "the port is taken" in refusal("--port", rival.getsockname()[1])
    monkeypatch.setattr(socket, "create_server", failing_with(errno.EACCES))
    assert "127.0.0.1:80: the system reserves that port" in refusal("--port", 80)
    monkeypatch.setattr(socket, "create_server", failing_with(errno.EADDRNOTAVAIL))
    assert "the host is not this machine" in refusal("--host", "127.0.0.9")


def test_another_failure_at_launch_is_not_called_a_taken_port(jevlens, monkeypatch):
    monkeypatch.setattr(launch, "start_server", failing_with(errno.EMFILE))
    done = jevlens("serve", "--port", free_port())
    assert (done.code, "Too many open files" in done.err, "taken" in done.err) == (2, True, False)


def test_a_data_folder_that_cannot_be_written_is_refused(refusal, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    assert "not a directory. Uploads and links" in refusal("--data-dir", tmp_path / "file" / "data")
    monkeypatch.setattr(tempfile, "TemporaryFile", failing_with(errno.EROFS))
    assert f'"{tmp_path}": read-only file system' in refusal("--data-dir", tmp_path)


def test_a_proxy_of_a_kind_that_cannot_be_used_is_refused(refusal, monkeypatch):
    set_proxies(monkeypatch, all_proxy="socks4://127.0.0.1:1")
    assert "all_proxy names no HTTP or SOCKS 5 proxy" in refusal()
