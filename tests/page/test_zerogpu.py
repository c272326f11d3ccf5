"""A Space's bundle under the real `spaces` package, with its CUDA emulation, its packing of weights and its fork."""

import asyncio
import base64
import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version

import httpx
import httpx2
import mcp
import psutil
import pytest
from gradio_client import Client, handle_file
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from engine import Engine
from tests.support import recordings, zero_gpu
from tests.support.engines import distance, noise, probabilities
from tests.support.pages import ask, choose, download, fill_tab, verdicts, waiting
from tests.support.places import PHOTO
from tests.support.processes import run, serving
from tests.support.servers import FINE, message, site

PICTURE = {"type": "image", "data_base64": base64.b64encode(PHOTO.read_bytes()).decode()}
QUESTIONS = {"own": {"type": "noul", "instructions": "A cup is in @a"}, "plain": {"type": "noul"}}
TWO_STATES = {"state": "Look", "assets": {"@a": PICTURE}, "questions": QUESTIONS}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    assert run("deploy", "me/lens", "--dry-run", folder).returncode == 0
    return folder / "app.py"


@contextmanager
def on_a_space(bundle, folder, model, **variables):
    """Offline, and with no device named."""
    variables |= {"JEVLENS_MODEL": str(model), "JEVLENS_MAX_IMAGE_TOKENS": "128", "HF_HUB_OFFLINE": "1"}
    variables |= {"JEVLENS_DATA_DIR": str(folder / "data"), "OMP_NUM_THREADS": "2"}
    variables |= {"SYSTEM": "spaces", "SPACE_ID": "me/lens", "JEVLENS_HOST": "127.0.0.1"}
    with (
        zero_gpu.scheduler(folder) as zero,
        serving(program=[sys.executable, zero_gpu.__file__, bundle], env=zero.variables | variables) as server,
    ):
        yield server, zero


@pytest.fixture(scope="module")
def running_space(bundle, light_folder, tmp_path_factory):
    with on_a_space(bundle, tmp_path_factory.mktemp("space"), light_folder, JEVLENS_DTYPE="float32") as space:
        yield space


@pytest.fixture
def space(running_space):
    server, zero = running_space
    for kept in (zero.calls, zero.granted, zero.expired, zero.quotas):
        kept.clear()
    yield running_space
    for worker in psutil.Process(server.process.pid).children():  # as ZeroGPU does
        worker.kill()


@pytest.fixture(scope="module")
def here(light_folder):
    return Engine.load(light_folder, "cpu", "float32", 128)


def post(server, body, token):
    return httpx.post(f"{server.url}/v1/systemone", json=body, headers={"X-IP-Token": token}, timeout=120)


def tokens(calls):
    return [call.get("token") for call in calls]


def start_batch(page, folder, count, question):
    paths = [folder / f"{number:02}.png" for number in range(count)]
    for number, path in enumerate(paths):
        noise(96, 64, number).save(path)
    fill_tab(page, "Batch", [question], files=paths)
    page.locator("#batch-run").click()
    return paths


def assert_table_is_right(page, here, paths, question):
    expect(page.locator("#batch-status")).to_contain_text(f"{len(paths)} / {len(paths)} · Finished")
    table = download(page, page.get_by_role("link", name="batch.csv"), paths[0].parent)
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [(row["file"], row["error"]) for row in rows] == [(path.name, "") for path in paths]
    expected = [probabilities(here.ask(path, "", question))[0] for path in paths]
    assert distance([float(row[question]) for row in rows], expected) < 1e-4


def test_a_model_of_another_family_starts_answers_and_keeps_its_identity(bundle, smolvlm, smolvlm_folder, tmp_path):
    shutil.copytree(smolvlm_folder, copy := tmp_path / "smolvlm")
    with on_a_space(bundle, tmp_path, copy) as (server, _):
        assert not (copy / "model.safetensors").exists()
        assert httpx.get(f"{server.url}/v1/identity").json()["checkpoint"] == smolvlm.local.identity()["checkpoint"]
        health = httpx.get(f"{server.url}/health").json()
        assert (health["device"], health["dtype"]) == ("cuda", "bfloat16")
        sky = {"state": "The sky is blue.", "questions": {"q": {"type": "noul", "instructions": "The sky is blue"}}}
        assert distance(probabilities(post(server, sky, "ann").json()), probabilities(smolvlm.decide(sky))) < 0.05


def test_each_new_request_is_one_short_call_on_the_visitors_quota(space, here, visit):
    server, zero = space
    assert httpx.get(f"{server.url}/health").json()["device"] == "cuda"
    assert httpx.get(f"{server.url}/v1/identity").json()["checkpoint"] == here.local.identity()["checkpoint"]
    first, again = post(server, TWO_STATES, "ann").json(), post(server, TWO_STATES, "bob").json()
    assert distance(probabilities(first), probabilities(here.decide(TWO_STATES))) < 1e-5
    assert again["answers"] == first["answers"]
    assert post(server, {"questions": {}}, "bob").status_code == 422
    assert tokens(zero.calls) == ["ann"]
    assert 15 < int(zero.calls[0]["durationSeconds"]) < 20

    assert "ArithmeticError: a fault in the worker" in message(post(server, FINE | {"state": "long " * 2000}, "ann"))
    zero.quotas["spent"] = 3, 600
    assert message(post(server, FINE, "spent")).startswith("503 ZeroGPU quota exceeded")

    page = visit(server.url, extra_http_headers={"X-IP-Token": "cat"})
    choose(page, PHOTO)
    ask(page, "A spoon", task="Typed")
    expect(verdicts(page)).to_have_count(1)
    assert tokens(zero.calls) == ["ann", "ann", "spent", "cat"]


def test_a_connection_that_the_server_closes_is_not_held_open_by_the_worker(space):
    server, _ = space
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=30) as idle:
        idle.sendall(b"GET /health HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert idle.recv(12) == b"HTTP/1.1 200"
        assert post(server, FINE | {"state": "Idle"}, "ann").status_code == 200
        while idle.recv(4096):  # which times out unless the connection ends
            pass
        assert psutil.Process(server.process.pid).children()


def test_a_worker_closes_the_connections_that_came_too_late_for_the_package_to_see(monkeypatch):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "")  # so that what the import sets is undone
    from engine.page.zerogpu import close_connections

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as visitor,
    ):
        port, ours = listener.getsockname()[1], listener.accept()[0].detach()
        listener.detach()
        close_connections(port)
        with pytest.raises(OSError, match="Bad file descriptor"):
            os.fstat(ours)
        assert visitor.recv(1) == b""


def test_a_batch_of_twenty_files_is_one_call(space, here, visit, tmp_path):
    server, zero = space
    page = visit(server.url, extra_http_headers={"X-IP-Token": "ann"})
    paths = start_batch(page, tmp_path, 20, "A cat")
    assert_table_is_right(page, here, paths, "A cat")
    assert tokens(zero.calls) == ["ann"]
    assert int(zero.calls[0]["durationSeconds"]) <= 60


def test_a_timeline_is_one_call(space, visit, tmp_path):
    server, zero = space
    frames = [noise(64, 64, seed) for seed in range(12)]
    frames[0].save(tmp_path / "clip.gif", save_all=True, append_images=frames[1:], duration=1000)
    page = visit(server.url, extra_http_headers={"X-IP-Token": "ann"})
    fill_tab(page, "Timeline", ["A bird"], video=tmp_path / "clip.gif")
    page.locator("#timeline-run").click()
    expect(page.locator("#timeline-status")).to_contain_text("12 / 12 · Finished")
    assert tokens(zero.calls) == ["ann"]


def test_a_batch_runs_after_the_timeline_of_a_video_and_a_look_at_its_frame(space, here, visit, tmp_path):
    server, _ = space
    (tmp_path / "clip.mp4").write_bytes(recordings.recording(recordings.PAIRS, "mp4"))
    page = visit(server.url, extra_http_headers={"X-IP-Token": "ann"})
    fill_tab(page, "Timeline", ["A disc"], video=tmp_path / "clip.mp4")
    page.locator("#timeline-run").click()
    expect(page.locator("#timeline-status")).to_contain_text("6 / 6 · Finished")
    page.locator(".jl-plot").click()
    expect(page.locator("figure[data-at] img")).to_be_visible()
    assert_table_is_right(page, here, start_batch(page, tmp_path, 2, "An owl"), "An owl")


def test_a_job_outlives_an_expired_token_and_a_spent_quota(space, here, visit, tmp_path):
    server, zero = space
    zero.expired.add("old")
    zero.quotas["new"] = 3, 2 * 3600 + 300
    page = visit(server.url, extra_http_headers={"X-IP-Token": "old"})
    paths, status = start_batch(page, tmp_path, 6, "A dog"), page.locator("#batch-status")
    expect(status).to_contain_text("has expired")
    page.reload()
    expect(status).to_contain_text("0 / 6 · Paused")

    page.context.set_extra_http_headers({"X-IP-Token": "new"})
    expect(status).to_contain_text("you have 3 s left. There is more in 2 h 5 min")
    assert tokens(zero.calls) == ["old", "new"]

    zero.quotas["new"] = 3, 1
    page.get_by_role("button", name="Go on").click()
    waiting(page, lambda: len(zero.calls) > 2)
    del zero.quotas["new"]
    assert_table_is_right(page, here, paths, "A dog")
    assert tokens(zero.granted) == ["new"]


def test_a_paused_job_can_be_cancelled_and_then_stays_so(space, visit, tmp_path):
    server, zero = space
    zero.quotas["ann"] = 0, 0
    page = visit(server.url, extra_http_headers={"X-IP-Token": "ann"})
    start_batch(page, tmp_path, 2, "A fox")
    expect(page.locator("#batch-status")).to_contain_text("no GPU calls left")
    page.locator("#batch-cancel").click()
    expect(page.locator("#batch-status")).to_contain_text("Cancelled")
    assert tokens(zero.calls) == ["ann"]


def test_live_says_what_it_costs_and_stops_by_itself(space, visit):
    server, zero = space
    page = visit(server.url, extra_http_headers={"X-IP-Token": "ann"})
    page.get_by_label("Questions").first.fill("A face")
    page.get_by_role("button", name="Camera").click()
    expect(page.locator("#camera")).to_contain_text("GPU calls in your daily ZeroGPU quota")
    page.get_by_role("switch").check()
    expect(page.get_by_text("Live stopped after 3 frames")).to_be_visible()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert 1 <= len(zero.calls) <= 3


def test_gradios_client_spends_its_own_quota(space, here):
    server, zero = space
    client = Client(server.url, verbose=False, headers={"X-IP-Token": "gradio-caller"})
    result = client.predict(handle_file(PHOTO), "Through Gradio", "A cup\nA dog", api_name="/ask")
    assert distance(probabilities(result), probabilities(here.ask(PHOTO, "Through Gradio", "A cup\nA dog"))) < 1e-4
    assert tokens(zero.calls) == ["gradio-caller"]


def test_pictures_side_by_side_take_one_call(space, visit, tmp_path):
    server, zero = space
    for number in range(3):
        noise(64, 64, 70 + number).save(tmp_path / f"{number}.png")
    choose(page := visit(server.url), *sorted(tmp_path.glob("*.png")))
    page.get_by_label("Each picture on its own").check()
    ask(page, "It is noise")
    expect(verdicts(page)).to_have_count(3)
    assert len(zero.calls) == 1


@pytest.fixture(scope="module")
def as_spaces_installs(tmp_path_factory):
    """A folder with what Gradio's `mcp` extra changes in this environment, which a Space always installs."""
    pip, folder = [sys.executable, "-m", "pip", "install", "--quiet"], tmp_path_factory.mktemp("extra")
    report = subprocess.check_output([*pip, "--dry-run", "--report", "-", f"gradio[mcp]=={version('gradio')}"])
    changed = ["{name}=={version}".format(**one["metadata"]) for one in json.loads(report)["install"]]
    subprocess.check_call([*pip, "--no-deps", "--target", folder, *changed])
    return folder


def test_an_mcp_client_lists_and_calls_ask_on_the_space(bundle, light_folder, here, as_spaces_installs, tmp_path):
    async def talk(url):
        async with (
            httpx2.AsyncClient(headers={"X-API-Key": "key", "X-IP-Token": "agent"}, timeout=120) as http,
            mcp.Client(streamable_http_client(url, http_client=http)) as client,
        ):
            (tool,) = (await client.list_tools()).tools
            assert "data: URI" in tool.description
            pictures = [f"data:image/jpeg;base64,{PICTURE['data_base64']}", str(PHOTO), f"http://{host}/a.jpg"]
            return [await client.call_tool(tool.name, {"picture": one, "questions": "A cup"}) for one in pictures]

    variables = {"PYTHONPATH": str(as_spaces_installs), "JEVLENS_DTYPE": "float32", "JEVLENS_API_KEY": "key"}
    with (
        on_a_space(bundle, tmp_path, light_folder, **variables) as (server, zero),
        site({"/a.jpg": (200, {}, [PHOTO.read_bytes()])}) as (host, asked),
        ThreadPoolExecutor() as thread,  # Playwright may have an event loop in this one
    ):
        answered, *refused = thread.submit(asyncio.run, talk(f"{server.url}/gradio_api/mcp/")).result()
        assert httpx.post(f"{server.url}/gradio_api/mcp/", json={}).status_code == 401
    assert (
        distance(probabilities(json.loads(answered.content[0].text)), probabilities(here.ask(PHOTO, ["A cup"]))) < 1e-4
    )
    assert [one.is_error and "reads only what you upload" in one.content[0].text for one in refused] == [True, True]
    assert (tokens(zero.calls), asked) == (["agent"], [])
