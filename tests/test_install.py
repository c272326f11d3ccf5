"""The package works outside the checkout, under its own name."""

import json
import shutil
import site
import subprocess
import sys
import venv

import pytest
from playwright.sync_api import expect

from tests.support.pages import verdicts
from tests.support.places import PHOTO, ROOT
from tests.support.processes import run, serving

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with a wheel built from a git URL. It borrows this one's dependencies."""
    home = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT, home / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info"))
    git = ["git", "-C", home / "source", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *step], check=True)
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", home, f"git+{(home / 'source').as_uri()}"], check=True)
    venv.create(home / "env", symlinks=True)
    (packages,) = (home / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    subprocess.run([*PIP, "--python", home / "env", "install", "--no-deps", *home.glob("*.whl")], check=True)
    return home / "env" / "bin" / "jevlens", packages


def test_the_wheel_carries_every_file_of_the_package(installed):
    def files(folder):
        return {f.relative_to(folder) for f in folder.rglob("*") if f.is_file() and "__pycache__" not in f.parts}

    assert files(installed[1] / "jevlens") == files(ROOT / "engine")


def test_ask_works(installed, tiny_folder, tiny, tmp_path):
    options = ["--model", tiny_folder, "--device", "cpu", "--dtype", "float32"]
    done = run("ask", PHOTO, "-q", "A cup", "--json", *options, program=installed[:1], cwd=tmp_path)
    assert json.loads(done.stdout)["answers"] == tiny.ask(PHOTO, "", ["A cup"]).to_dict()["answers"]


def test_serve_works_with_its_examples_and_stops_cleanly(installed, tiny_folder, visit):
    with serving("serve", "--model", tiny_folder, program=installed[:1]) as server:
        page = visit(server.url)
        page.get_by_role("button", name="Phone screen").click()
        expect(verdicts(page)).to_have_count(13)
        assert server.stop() == 0
        assert "Traceback" not in server.log.read_text()
