"""The Space's files, and their upload to a Hub on loopback."""

import json

import pytest
import yaml
from huggingface_hub import constants

from tests.support.hub import receiving_hub
from tests.support.places import ROOT


@pytest.fixture
def deploy(jevlens, monkeypatch, tmp_path):
    def call(endpoint, *arguments, token="hf_test"):
        for name in ("MODEL", "DTYPE", "DEVICE"):
            monkeypatch.delenv(f"JEVLENS_{name}")
        monkeypatch.setenv("HF_TOKEN", token)
        for name, value in dict(
            ENDPOINT=endpoint, HF_TOKEN_PATH=str(tmp_path / "none"), HF_HUB_DISABLE_XET=True
        ).items():
            monkeypatch.setattr(constants, name, value)
        return jevlens("deploy", "me/lens", *arguments)

    return call


def test_the_bundle_is_uploaded_to_a_zero_gpu_space_and_replaces_the_old_package(deploy):
    with receiving_hub(present=["jevlens/gone.py", "notes.txt"]) as (endpoint, got):
        done = deploy(endpoint, "--model", "OmniJev/OneJev1.6-0.8B")
    assert f"Published at {endpoint}/spaces/me/lens" in done.out
    assert got.token == "Bearer hf_test"
    assert got.created.items() >= dict(name="lens", type="space", sdk="gradio", hardware="zero-a10g").items()
    card = yaml.safe_load(got.files["README.md"].split(b"---")[1])
    assert (card["sdk"], card["python_version"], card["app_file"] in got.files) == ("gradio", "3.12", True)
    assert json.loads(got.files["defaults.json"]) == {"JEVLENS_MODEL": "OmniJev/OneJev1.6-0.8B"}
    assert got.files["jevlens/page/pictures/phone.png"] == (ROOT / "engine/page/pictures/phone.png").read_bytes()
    assert not [path for path in got.files if "__pycache__" in path]
    assert got.deleted == ["jevlens/gone.py"]


@pytest.mark.parametrize(
    ("status", "token", "arguments", "advice"),
    [
        (200, "", [], "hf auth login"),
        (402, "hf_test", [], "may host two ZeroGPU Spaces"),
        (200, "hf_test", ["--model", ROOT], "a Space cannot read it"),
    ],
)
def test_what_stops_an_upload_gets_advice(deploy, status, token, arguments, advice):
    with receiving_hub(status) as (endpoint, got):
        done = deploy(endpoint, *arguments, token=token)
    assert (done.code, advice in done.err, got.files) == (2, True, {})


def test_a_dry_run_overwrites_only_an_earlier_bundle(jevlens, tmp_path):
    assert [jevlens("deploy", "me/lens", "--dry-run", tmp_path / "space").code for _ in range(2)] == [0, 0]
    assert "holds other files" in jevlens("deploy", "me/lens", "--dry-run", tmp_path).err
    assert "USER/SPACE" in jevlens("deploy", "lens", "--dry-run", tmp_path / "other").err
    assert [path.name for path in tmp_path.iterdir()] == ["space"]


def test_the_space_needs_what_the_project_needs():
    def lines(path):
        return {line for line in (ROOT / path).read_text().splitlines() if not line.startswith("#")}

    assert lines("spaces/requirements.txt") ^ lines("requirements.txt") == {
        "torch>=2.8",
        "torch>=2.8,<2.14",
        "spaces>=0.51",
    }
