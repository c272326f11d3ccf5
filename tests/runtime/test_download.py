"""Models by Hub id, through the Hub's own client and a Hub on loopback."""

import json
import logging

import huggingface_hub
import pytest

from engine import Engine, InputError
from engine.protocol.compose import compose, read_questions
from engine.runtime.download import FALLBACK_MODEL, locate_model
from engine.runtime.hardware import SMALL_MODEL
from engine.runtime.loading import prompt_text
from engine.runtime.settings import Settings
from tests.support.hub import mock_hub
from tests.support.processes import run


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The repositories on offer, and the files that were downloaded."""
    repositories, download = {}, huggingface_hub.snapshot_download
    with mock_hub(repositories) as (address, downloads):
        here = dict(endpoint=address, cache_dir=tmp_path / "cache", token=False)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *a, **k: download(*a, **k, **here))
        yield repositories, downloads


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
    repositories, downloads = hub
    repositories[SMALL_MODEL] = tiny_folder
    assert "<state>" in prompt_text(compose([], "", read_questions(["Fine"])), Settings(device="cpu")).prefix
    assert "model.safetensors" not in downloads
    repositories[FALLBACK_MODEL] = repositories.pop(SMALL_MODEL)
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    assert locate_model("auto", lambda: SMALL_MODEL).name == FALLBACK_MODEL
    assert "not from OneJev" in caplog.text


def test_the_fallback_shows_progress_and_is_announced_in_the_terminal_and_the_result(tiny_folder, tmp_path):
    with mock_hub({FALLBACK_MODEL: tiny_folder}) as (address, _):
        done = run(
            "ask", "-q", "Fine", "--json", "--device", "cpu", env={"HF_ENDPOINT": address, "HF_HOME": str(tmp_path)}
        )
    result = json.loads(done.stdout)
    warning = result["jevlens"]["warnings"][0]
    assert result["model"] == FALLBACK_MODEL
    assert all(words in warning for words in (SMALL_MODEL, FALLBACK_MODEL, "not from OneJev"))
    assert done.stderr.count(warning) == 1
    assert "100%" in done.stderr
