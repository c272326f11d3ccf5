"""Models by Hub id, through the Hub's own client and a Hub on loopback."""

import errno
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest
import transformers

from engine import Engine, InputError
from engine.protocol.compose import compose, read_questions
from engine.runtime.download import FALLBACK_MODEL, LARGE_MODEL, SMALL_MODEL, locate, locate_model
from engine.runtime.loading import prompt_text
from engine.runtime.settings import Settings
from tests.support.forward_proxies import forward_proxy, set_proxies
from tests.support.hub import mock_hub, use_hub
from tests.support.loopback import free_port
from tests.support.places import ROOT
from tests.support.processes import run
from tests.support.proxies import nginx


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The repositories on offer, the files that were downloaded, and those that the Hub refuses."""
    repositories, refused = {}, set()
    with mock_hub(repositories, refused.__contains__) as (address, downloads):
        use_hub(monkeypatch, address, tmp_path / "cache")
        yield repositories, downloads, refused


def small_repository(folder, weights="old", **config):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen3_5", **config}))
    (folder / "model.safetensors").write_text(weights)
    return folder


def test_auto_takes_onejev_and_its_calibration_when_it_can(hub, variant):
    hub[0][SMALL_MODEL] = variant({"calibration.json": '{"temperatures": {"noul": 1e9}}', "unneeded.onnx": "large"})
    result = Engine.load(device="cpu").ask(questions=["Fine"]).to_dict()
    assert (result["model"], result["answers"]["q1"]["noul"]) == (SMALL_MODEL, 0.5)
    assert "unneeded.onnx" not in hub[1]


def test_a_named_model_is_never_replaced(hub, tiny_folder):
    hub[0][FALLBACK_MODEL] = tiny_folder
    with pytest.raises(InputError, match=f"Could not download {SMALL_MODEL} .*403"):
        Engine.load(SMALL_MODEL)


def test_with_no_model_to_be_had_both_are_named(hub):
    with pytest.raises(InputError, match=f"{SMALL_MODEL}.*{FALLBACK_MODEL}"):
        Engine.load(device="cpu")


def test_a_prompt_needs_no_weights_and_its_files_do_not_pass_for_the_model(hub, tiny_folder, caplog, monkeypatch):
    repositories, downloads, _ = hub
    repositories[SMALL_MODEL] = tiny_folder
    assert "<state>" in prompt_text(compose([], "", read_questions(["Fine"])), Settings(device="cpu")).prefix
    assert "model.safetensors" not in downloads
    repositories[FALLBACK_MODEL] = repositories.pop(SMALL_MODEL)
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    assert locate_model("auto", lambda: SMALL_MODEL).name == FALLBACK_MODEL
    assert "not from OneJev" in caplog.text


def test_the_fallback_shows_progress_and_is_announced_in_the_terminal_and_the_result(light_folder, tmp_path):
    with mock_hub({FALLBACK_MODEL: light_folder}) as (address, _):
        done = run(
            "ask", "-q", "Fine", "--json", "--device", "cpu", env={"HF_ENDPOINT": address, "HF_HOME": str(tmp_path)}
        )
    result = json.loads(done.stdout)
    warning = result["jevlens"]["warnings"][0]
    assert result["model"] == FALLBACK_MODEL
    assert all(words in warning for words in (SMALL_MODEL, FALLBACK_MODEL, "not from OneJev"))
    assert done.stderr.count(warning) == 1
    assert "100%" in done.stderr


def test_an_interrupted_update_leaves_the_earlier_revision_in_use(hub, tmp_path, monkeypatch):
    repositories, _, refused = hub

    def weights():
        return (locate("some/model").folder / "model.safetensors").read_text()

    repositories["some/model"] = small_repository(tmp_path / "first")
    assert weights() == "old"
    repositories["some/model"] = small_repository(tmp_path / "second", "new")
    refused.add("model.safetensors")
    assert weights() == "old"
    with monkeypatch.context() as offline:
        offline.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        assert weights() == "old"
    with pytest.raises(huggingface_hub.errors.HfHubHTTPError):  # as another program would leave the cache
        huggingface_hub.snapshot_download("some/model")
    later = repositories.pop("some/model")
    assert weights() == "old"
    repositories["some/model"] = later
    refused.clear()
    assert weights() == "new"
    del repositories["some/model"]
    assert weights() == "new"


def test_when_the_4b_fails_the_small_onejev_comes_before_smolvlm(hub, tmp_path):
    hub[0].update({name: small_repository(tmp_path / name[-4:]) for name in (LARGE_MODEL, SMALL_MODEL, FALLBACK_MODEL)})
    (hub[0][LARGE_MODEL] / "large.safetensors").write_text("refused")
    hub[2].add("large.safetensors")
    found = locate_model("auto", lambda: LARGE_MODEL)
    assert (found.name, LARGE_MODEL in found.warnings[0], "a smaller OneJev" in found.warnings[0]) == (
        SMALL_MODEL,
        True,
        True,
    )


def test_a_busy_hub_is_asked_again_unless_the_model_is_here_already(tmp_path, monkeypatch):
    busy = [429, 503, 429]
    with mock_hub({LARGE_MODEL: small_repository(tmp_path / "a")}, busy=busy) as (address, _):
        use_hub(monkeypatch, address, tmp_path / "cache")
        assert (locate_model("auto", lambda: LARGE_MODEL).warnings, busy) == ((), [])
        busy += [429] * 5
        assert (locate(LARGE_MODEL).name, len(busy)) == (LARGE_MODEL, 4)
        use_hub(monkeypatch, address, tmp_path / "empty cache")
        with pytest.raises(InputError, match="429: too many requests"):
            locate(LARGE_MODEL)


def test_a_mirror_works_where_xets_host_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", False)
    with mock_hub({"some/model": small_repository(tmp_path / "a")}, with_xet=True) as (address, _):
        use_hub(monkeypatch, address, tmp_path / "cache")
        assert (locate("some/model").folder / "model.safetensors").read_text() == "old"
    assert huggingface_hub.constants.HF_HUB_DISABLE_XET is False


def test_a_disk_that_is_full_or_cannot_be_written_is_named(hub, tmp_path, monkeypatch):
    hub[0]["some/model"] = small_repository(tmp_path / "a")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2))
        with pytest.raises(InputError, match=r"GB are free: the disk of .*cache.* is full; .*HF_HOME"):
            locate("some/model")
    assert "model.safetensors" not in hub[1]
    for code, cause in ((errno.ENOSPC, "is full"), (errno.EACCES, "cannot be written: permission denied; set HF_HOME")):
        failure = OSError(code, os.strerror(code), "blobs")
        monkeypatch.setattr(huggingface_hub.file_download, "http_get", mock.Mock(side_effect=failure))
        with pytest.raises(InputError, match=cause):
            locate("some/model")


def test_a_certificate_that_is_not_trusted_is_named(tmp_path, monkeypatch):
    with nginx("", tmp_path / "nginx", certified=["localhost"]) as port:
        use_hub(monkeypatch, f"https://localhost:{port}", tmp_path / "cache")
        with pytest.raises(InputError, match=r"the certificate of localhost is not trusted.*SSL_CERT_FILE"):
            locate_model("auto", lambda: SMALL_MODEL)


@pytest.mark.parametrize(
    ("proxy", "hub_address", "refusal", "cause"),
    [
        ("http://me:secret@{}", "https://hub.test", "403 Forbidden", "refused the connection with 403"),
        ("http://{}", "http://hub.test", "407 Log In", "refused the connection with 407"),
        ("http://{}", "http://hub.test", "403 Forbidden", "or the Hub behind it, answered 403"),
        ("socks5://{}", "https://hub.test", "", "refused the connection"),
        ("http://{1}", "https://hub.test", "", "cannot be reached"),
    ],
)
def test_a_proxys_refusal_is_named(tmp_path, monkeypatch, proxy, hub_address, refusal, cause):
    with forward_proxy({}, refusal) as (address, _):
        set_proxies(monkeypatch, all_proxy=proxy.format(address, f"127.0.0.1:{free_port()}"))
        use_hub(monkeypatch, hub_address, tmp_path)
        huggingface_hub.close_session()  # whose client has read the earlier settings
        with pytest.raises(InputError, match=f"the proxy at .*127.0.0.1.*{cause}.*check https_proxy") as failure:
            locate("some/model")
    huggingface_hub.close_session()
    assert "secret" not in str(failure.value)


def test_a_hub_that_says_nothing_is_given_up(hub, tmp_path, monkeypatch):
    hub[0]["some/model"] = small_repository(tmp_path / "first")
    cached = locate("some/model")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use_hub(monkeypatch, f"http://127.0.0.1:{silent.getsockname()[1]}", tmp_path / "cache")
        assert locate("some/model") == cached
        with pytest.raises(InputError, match=r"the mirror at http://127.* cannot be reached.*check HF_ENDPOINT"):
            locate("other/model")


def test_ctrl_c_stops_a_download_and_finished_files_are_not_fetched_again(tmp_path):
    folder, stalled, over = small_repository(tmp_path / "first"), threading.Event(), threading.Event()
    (folder / "more.safetensors").write_text("the second shard")

    def stall(name):
        if name == "more.safetensors":
            stalled.set()
            over.wait(120)

    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    program += "from engine.runtime.download import locate; locate('some/model')"
    with mock_hub({"some/model": folder}, stall) as (address, downloads):
        env = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "HF_HUB_DOWNLOAD_TIMEOUT": "120"}
        with subprocess.Popen([sys.executable, "-c", program], env=env, cwd=ROOT) as first:
            assert stalled.wait(60)
            first.send_signal(signal.SIGINT)
            assert first.wait(60) != 0
        over.set()
        subprocess.run([sys.executable, "-c", program], env=env, cwd=ROOT, check=True)
    assert downloads.count("model.safetensors") == 1


def test_offline_a_cached_onejev_of_another_size_comes_before_smolvlm_if_it_fits(hub, tmp_path):
    hub[0].update({SMALL_MODEL: small_repository(tmp_path / "a"), FALLBACK_MODEL: small_repository(tmp_path / "b")})
    locate(SMALL_MODEL)
    del hub[0][SMALL_MODEL]
    found = locate_model("auto", lambda: LARGE_MODEL)
    assert found.name == SMALL_MODEL
    assert LARGE_MODEL in found.warnings[0] and "already on this machine" in found.warnings[0]
    assert locate_model("auto", lambda: LARGE_MODEL, fits=lambda size: False).name == FALLBACK_MODEL


@pytest.mark.parametrize(
    ("gemma", "declared", "reason"),
    [
        (False, "onejev-slot-v3", 'names the prompt format "onejev-slot-v3"'),
        (True, "onejev-slot-v2", "it is a gemma4"),
        (True, None, "it is a gemma4"),
    ],
)
def test_a_model_that_would_be_answered_wrongly_is_refused_before_its_weights(hub, variant, gemma, declared, reason):
    files = {"decision_config.json": declared and json.dumps({"format_id": declared})}
    if gemma:
        files["config.json"] = transformers.Gemma4Config(vision_config={}).to_json_string()
    hub[0]["some/model"] = variant(files)
    with pytest.raises(InputError, match=reason):
        Engine.load("some/model")
    assert "config.json" in hub[1] and "model.safetensors" not in hub[1]
