"""The package works outside the checkout, under its own name: installed, in the notebook and on a Space."""

import json
import re
import shutil
import subprocess
import sys

import httpx
import psutil
import pytest
from nbclient.exceptions import CellExecutionError
from playwright.sync_api import expect

from engine import Engine, load_image
from engine.runtime.download import SMALL_MODEL
from tests.support.batches import pictures
from tests.support.clips import clip
from tests.support.examples import check_the_dataframe_example
from tests.support.hub import mock_hub
from tests.support.loopback import free_port
from tests.support.notebooks import (
    add_colabs_module,
    code_cells,
    copy_checkout,
    environment,
    frame_in,
    kernel,
    repository_zip,
)
from tests.support.pages import ask, bars, choose, share, verdicts
from tests.support.places import PHOTO, ROOT
from tests.support.processes import run, serving
from tests.support.servers import FINE, served

PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a git URL."""
    home = tmp_path_factory.mktemp("wheel")
    copy_checkout(home / "source")
    git = ["git", "-C", home / "source", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *step], check=True)
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", home, f"git+{(home / 'source').as_uri()}"], check=True)
    return next(home.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    packages = environment(wheel.parent / "env")
    subprocess.run([*PIP, "--python", wheel.parent / "env", "install", "--no-deps", wheel], check=True)
    return wheel.parent / "env" / "bin" / "jevlens", packages


@pytest.fixture(scope="module")
def space(installed, light_folder, tmp_path_factory):
    """The entry point of a bundle that the installed copy wrote."""
    folder = tmp_path_factory.mktemp("space")
    options = ["--model", light_folder, "--device", "cpu", "--dtype", "float32"]
    assert run("deploy", "me/lens", "--dry-run", folder, *options, program=installed[:1]).returncode == 0
    return folder / "app.py"


def test_the_wheel_carries_every_file_of_the_package(installed):
    def files(folder):
        return {f.relative_to(folder) for f in folder.rglob("*") if f.is_file() and "__pycache__" not in f.parts}

    space = {"spaces" / file for file in files(ROOT / "spaces")}
    assert files(installed[1] / "jevlens") == files(ROOT / "engine") | space


def pytest_outside(installed, folder, *arguments, **variables):
    program = [installed[0].with_name("python"), "-m", "pytest", "-p", "no:cacheprovider"]
    return run(*arguments, program=program, cwd=folder, env={"PYTEST_ADDOPTS": "-p no:schemathesis"} | variables)


PLANTED = """
from test_checkout import SHOP, page

def test_planted(page, jevlens):
    page.goto(SHOP)
    jevlens.check(page, yes=["The payment was successful"])
"""


def test_the_example_passes_an_audit_that_names_a_planted_statement_and_fails_readably_when_broken(
    installed, smolvlm_folder, browser, tmp_path
):
    shutil.copytree(ROOT / "examples" / "checkout", tmp_path, dirs_exist_ok=True)
    with served(Engine.load(smolvlm_folder, "cpu", "float32", 128)) as (server, _):
        (tmp_path / "test_planted.py").write_text(PLANTED)
        sound = pytest_outside(installed, tmp_path, "--jevlens-audit", JEVLENS_SERVER=server.url)
        strict = pytest_outside(installed, tmp_path, "--jevlens-audit-strict", JEVLENS_SERVER=server.url)
        (tmp_path / "test_planted.py").unlink()
        broken = pytest_outside(
            installed, tmp_path, "--jevlens-pictures", "kept", JEVLENS_SERVER=server.url, BROKEN="1"
        )
    print(sound.stdout, broken.stdout)
    assert (sound.returncode, strict.returncode, broken.returncode) == (0, 1, 1)
    assert "--jevlens-audit-strict fails this run" in strict.stdout and " failed" not in strict.stdout
    audit = sound.stdout.partition("Audit: ")[2]
    assert audit.startswith("1 of 2 yes statements cannot fail.\n  The payment was successful\n")
    assert re.search(r"WRONG +P\(yes\) 0\.\d+  expected no   A red error message is shown", broken.stdout)
    assert "lens.py" not in broken.stdout
    (picture,) = (tmp_path / "kept").iterdir()
    assert str(picture) in broken.stdout
    assert load_image(picture).getpixel((60, 200)) == (0xC6, 0x28, 0x28)


OTHER_SUITE = """
import sys

def test_unused():
    assert sorted(name for name in sys.modules if name.startswith("jevlens")) == ["jevlens", "jevlens.pytest_plugin"]

def test_first_use(jevlens):
    assert "torch" not in sys.modules
    assert jevlens.ask(questions="A").model == "light"

def test_one_model(jevlens):
    assert jevlens.ask(questions="A").jevlens.reused.answers == 1

def test_narrow_and_blank(jevlens):
    from PIL import Image
    blank = Image.new("RGB", (64, 64))
    p = jevlens.ask(blank, "", "A").answers["q1"].noul
    jevlens.check(blank, **{"yes" if p > 0.5 else "no": "A"}, min=max(0.5, p - 0.001, 0.999 - p))
"""


def test_the_fixture_loads_one_model_on_first_use_and_says_so_under_xdist(installed, light_folder, tmp_path):
    (tmp_path / "test_other.py").write_text(OTHER_SUITE)
    done = pytest_outside(
        installed,
        tmp_path,
        "-n",
        "1",
        "--jevlens-keep-passing",
        "--jevlens-pictures",
        "kept",
        JEVLENS_MODEL=str(light_folder),
        JEVLENS_MAX_IMAGE_TOKENS="64",
    )
    assert "4 passed" in done.stdout, done.stdout
    assert re.search(
        r"Narrow passes.*\n  holds .* A  \(test_other.py::test_narrow_and_blank\)\n.* is blank", done.stdout
    )
    assert [path.name for path in (tmp_path / "kept").iterdir()] == ["test_other.py-test_narrow_and_blank-passed-1.png"]
    assert "Each xdist worker loads a JevLens model" in done.stdout


def test_find_and_watch_run_outside_the_checkout(installed, tiny, tmp_path):
    pictures(tmp_path / "photos", 2)
    (tmp_path / "clip.mp4").write_bytes(clip())
    with served(tiny) as (server, _):
        flags = {"program": installed[:1], "cwd": tmp_path, "env": {"JEVLENS_SERVER": server.url}}
        found = run("find", "photos", "-q", "A", "--above", 0, "--xmp", "A", "--report", "found.html", **flags)
        watched = run("watch", "clip.mp4", "-q", "A", **flags)
    assert (len(found.stdout.splitlines()), len(list(tmp_path.glob("photos/*.xmp")))) == (2, 2), found.stderr
    assert (watched.returncode, json.loads(watched.stdout.splitlines()[0])["second"]) == (0, 0), watched.stderr


def test_the_dataframe_example_runs_on_the_wheel(installed, tiny, tmp_path, monkeypatch):
    check_the_dataframe_example(installed[0].with_name("python"), tiny, tmp_path, monkeypatch)


def test_the_bundle_serves_on_ordinary_hardware_and_stops_cleanly(space, visit):
    port = free_port()
    with serving(
        program=[sys.executable, space], env={"GRADIO_SERVER_PORT": str(port), "JEVLENS_NAME": "mine"}
    ) as server:
        assert server.url == f"http://127.0.0.1:{port}"
        assert httpx.post(f"{server.url}/v1/systemone", json=FINE, timeout=60).json()["model"] == "mine"
        page = visit(server.url)
        page.get_by_role("button", name="Phone screen").click()
        expect(verdicts(page)).to_have_count(13)
        assert server.stop() == 0
        assert "Traceback" not in server.log.read_text()


def test_the_bundle_serves_where_gradio_knows_that_it_is_on_a_space(space, visit, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(clip())
    port = free_port()
    variables = {"SYSTEM": "spaces", "SPACE_ID": "me/lens", "SPACE_HOST": "me-lens.hf.space", "GRADIO_SSR_MODE": "true"}
    variables |= {"GRADIO_SERVER_PORT": str(port), "JEVLENS_HOST": "127.0.0.1", "JEVLENS_MAX_IMAGE_TOKENS": "64"}
    with serving(program=[sys.executable, space], env=variables) as server:
        page = visit(server.url)
        choose(page, PHOTO, tmp_path / "clip.mp4")
        ask(page, "A cup is visible")
        assert bars(visit(share(page))) == bars(page)
        listening = [one for one in psutil.Process(server.process.pid).net_connections() if one.status == "LISTEN"]
        assert [one.laddr.port for one in listening] == [port]
        assert server.stop() == 0
        assert re.findall("Traceback|Warning|GRADIO_", server.log.read_text()) == []


READS_TEXT = """
from jevlens.protocol.files import read_text
Path("notes.txt").write_text("Café ouvert", "utf-16")
assert read_text(Path("notes.txt")) == "Café ouvert"
"""


# Building from a ZIP then needs no index.
NO_INDEX = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def test_run_all_ends_with_a_working_page_no_public_link_and_one_model(wheel, light_folder, tmp_path):
    packages = environment(tmp_path / "env")
    shutil.copy(wheel, tmp_path / wheel.name.replace(".whl", " (1).whl"))
    variables = {"HF_HOME": tmp_path / "hub", "JEVLENS_DTYPE": "float32", "JEVLENS_MAX_IMAGE_TOKENS": 200} | NO_INDEX
    with (
        mock_hub({SMALL_MODEL: light_folder}) as (hub, _),
        kernel(tmp_path / "env" / "bin" / "python", tmp_path, HF_ENDPOINT=hub, **variables) as run,
    ):
        first = "".join(map(run, code_cells()))
        assert f"The model is {SMALL_MODEL}, on cpu in" in first
        assert (first.count('role="meter"'), "Public link" in first) == (5, False)
        assert httpx.post(f"{frame_in(first)}v1/systemone", json=FINE, timeout=60).json()["model"] == SMALL_MODEL
        run("earlier = engine")
        assert frame_in("".join(map(run, code_cells()))) == frame_in(first)  # the port was given back
        run(f"assert engine is earlier\n{READS_TEXT}")
        reported = run(code_cells()[-1].replace("REPORT = False", "REPORT = True"))
        assert httpx.post(f"{frame_in(reported)}v1/systemone", json=FINE, timeout=60).status_code == 200
    assert sorted(path.name.partition("-")[0] for path in packages.iterdir()) == ["borrowed.pth", "jevlens", "jevlens"]
    assert len(re.findall(r"(?m)^ok ", reported)) >= 3
    assert re.match(r"(?s)```text\nJevLens [^`]*New picture[^`]*```\n", reported)


@pytest.mark.parametrize("way", ["Colab asks", "a ZIP with no folder", "Kaggle has unpacked it"])
def test_the_notebook_installs_the_repositorys_zip_and_holds_what_is_loaded(tmp_path, way):
    packages, install, variables = environment(tmp_path / "env"), code_cells()[0], dict(NO_INDEX)
    archive, content = repository_zip(tmp_path / "download"), tmp_path / "content"
    shutil.make_archive(content / "photos", "zip", PHOTO.parent)
    if way == "Colab asks":
        add_colabs_module(packages)
        variables |= {"COLAB_RELEASE_TAG": "any", "CHOSEN": archive}
    elif way == "a ZIP with no folder":
        shutil.make_archive(content / "main (2)", "zip", tmp_path / "download" / "jevlens-main")
    else:
        shutil.unpack_archive(archive, tmp_path / "input" / "mine")
        install = install.replace("/kaggle/input", str(tmp_path / "input"))
    with kernel(tmp_path / "env" / "bin" / "python", content, **variables) as run:
        run("import PIL, yaml, jinja2")
        run(install)
        held = {line.partition("==")[0].lower() for line in run("print(*held_versions())").split()}
    assert ({"pillow", "pyyaml", "torch"} <= held, {"jinja2", "av"} & held) == (True, set())
    assert (packages / "jevlens" / "notebook.py").is_file()


def test_the_notebook_says_what_it_needs_when_there_is_nothing_to_install(tmp_path):
    environment(tmp_path / "env")
    with (
        kernel(tmp_path / "env" / "bin" / "python", tmp_path) as run,
        pytest.raises(CellExecutionError, match=r"RuntimeError.*: No ZIP or wheel of JevLens is here"),
    ):
        run(code_cells()[0])
