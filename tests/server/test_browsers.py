"""What the server keeps for a browser: for whom, how much, how long, and in which format."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from engine.media.pictures import names_apart
from engine.runtime.local_model import LocalModel
from engine.server.browser import storage
from engine.server.browser.app import create_page_api, take_up_stored_work
from engine.server.browser.uploads import file_name
from engine.server.options import ServerOptions
from engine.server.service import Service
from tests.support.engines import distance, noise, probabilities
from tests.support.pictures import saved
from tests.support.places import SAMPLES
from tests.support.servers import message, until

MINE, THEIRS = ({"jevlens-browser": letter * 32} for letter in "ab")
PICTURE = saved(noise(64, 64), "PNG")


def browser(engine, folder, **options):
    app = create_page_api(Service(getattr(engine, "local", engine), ServerOptions(data_dir=folder, **options)))
    take_up_stored_work(app)
    return TestClient(app, "http://localhost/page", headers=MINE)


def upload(client, name="a.png", content=PICTURE):
    return client.post("/upload", params={"name": name}, content=content)


def batch(client, *files, **order):
    job = client.post("/jobs", json={"kind": "batch", "files": files, "questions": "A"} | order).json()["id"]
    return job, status(client)


def status(client):
    until(lambda: client.get("/jobs?kind=batch").json()["jobs"][0]["state"] != "running")
    return client.get("/jobs?kind=batch").json()["status"]


def test_another_browser_gets_nothing(tiny, tmp_path):
    client = browser(tiny, tmp_path)
    file = upload(client, "../../a.png").json()
    result, job = client.post("/ask", json={"pictures": [file], "questions": "A"}).json()["id"], batch(client, file)[0]
    client.post("/forget", json=[file["id"], result], headers=THEIRS)
    client.post(f"/jobs/{job}/delete", json=[], headers=THEIRS)
    for path in (f"/uploads/{file['id']}", f"/results/{result}", f"/results/{result}/json", f"/jobs/{job}"):
        keys = MINE, THEIRS, {"jevlens-browser": ""}
        assert [client.get(path, headers=key).status_code for key in keys] == [200, 422, 403]
    assert client.get("/jobs?kind=batch", headers=THEIRS).json()["jobs"] == []
    assert [path.parent.name for path in tmp_path.rglob("a.png")] == ["content"]


def test_the_limit_and_a_full_disk_get_a_sentence_and_lose_nothing(tiny, tmp_path, monkeypatch):
    client = browser(tiny, tmp_path, max_work_mb=1)
    file, large = upload(client).json(), upload(client, "large", bytes(600_000)).json()
    assert "limit of 1 MB" in message(upload(client, "second", bytes(600_000)))
    client.post("/forget", json=[large["id"]])
    assert upload(client, "second", bytes(600_000)).status_code == 200

    monkeypatch.setattr(storage.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert message(upload(client, "b.png")).startswith("507 That could not be stored: the server's disk is full.")
    shown = client.post("/ask", json={"pictures": [file], "questions": "A"}).json()["html"]
    assert ("disk is full" in shown, "jl-verdict" in shown) == (True, True)
    assert len(list(tmp_path.glob("browsers/*/uploads/*"))) == 2


def test_what_was_not_used_for_its_time_is_removed_but_not_a_jobs_files(tiny, tmp_path):
    client = browser(tiny, tmp_path)
    _, used, of_a_job = (upload(client, name).json() for name in ("old.png", "used.png", "job.png"))
    job, _ = batch(client, of_a_job)
    for folder in tmp_path.glob("browsers/*/*/*"):
        os.utime(folder, (0, time.time() - 8 * 24 * 3600))
    client.post("/files/tray", json=[used])
    client.get(f"/jobs/{job}")
    os.utime(next(tmp_path.rglob(of_a_job["id"])), (0, 0))
    browser(tiny, tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*.png")) == ["job.png", "used.png"]


@pytest.mark.parametrize(("name", "said"), [("tiny", "2 / 2 · Finished"), ("other", "now has another model")])
def test_after_a_kill_a_job_resumes_only_on_its_model(tiny, tmp_path, name, said):
    client = browser(tiny, tmp_path)
    job, _ = batch(client, upload(client).json(), upload(client, content=saved(noise(64, 64, 1), "PNG")).json())
    whole = client.get(f"/jobs/{job}/files/batch.csv").text
    assert [line.partition(",")[0] for line in whole.splitlines()[1:]] == ["a.png", "a (2).png"]
    with closing(sqlite3.connect(*tmp_path.glob("browsers/*/work.jevlens"))) as store, store:
        store.execute("UPDATE jobs SET progress = replace(progress, 'finished', 'running')")
        store.execute("DELETE FROM answers WHERE picture = (SELECT max(picture) FROM answers)")
    client = browser(
        LocalModel(replace(tiny.local.info, name=name), tiny.local.planner, tiny.local.runner.backend), tmp_path
    )
    assert said in status(client)
    if name == "tiny":
        assert client.get(f"/jobs/{job}/files/batch.csv").text == whole


def test_a_batch_asks_only_what_this_browsers_others_have_not(tiny, tmp_path, monkeypatch):
    def rows(client, files, **order):
        asked.clear()
        job, _ = batch(client, *files, **order)
        return [json.loads(line) for line in client.get(f"/jobs/{job}/files/batch.jsonl").text.splitlines()]

    def noting(engine, plans, caller):
        asked.extend([question.instructions for question in plan.request.questions.values()] for plan in plans)
        return answer(engine, plans, caller)

    asked, answer, client = [], LocalModel._answer_together, browser(tiny, tmp_path)
    monkeypatch.setattr(LocalModel, "_answer_together", noting)
    files = [upload(client, f"{seed}.png", saved(noise(64, 64, seed), "PNG")).json() for seed in range(3)]
    first = rows(client, files[:2], questions="A\nColour? (red, blue)")
    assert "For a choice, write" in str(first[0]["jevlens"]["warnings"])

    more = rows(client, files, questions="Colour? [red | blue]\nA")
    assert asked == [["Colour?"], ["Colour?"], ["Colour?", "A"]]
    alone = browser(tiny, tmp_path / "other")
    assert [upload(alone, f"{seed}.png", saved(noise(64, 64, seed), "PNG")).json() for seed in range(3)] == files
    for ours, fresh in zip(more, rows(alone, files, questions="Colour? [red | blue]\nA"), strict=True):
        assert distance(probabilities(ours), probabilities(fresh)) < 1e-5
        assert ours["jevlens"]["warnings"] == fresh["jevlens"]["warnings"]

    assert [row["answers"]["q1"] for row in rows(client, files[::-1])] == [row["answers"]["q2"] for row in more[::-1]]
    assert asked == []
    for other in (dict(task="Another"), dict(region="0, 0, 40, 40")):
        rows(client, files, **other)
        assert asked == [["A"]] * 3


def test_the_version_1_work_and_the_released_links_and_files_open(tiny, tmp_path):
    for sample in ("work-v1", "links-v1"):
        shutil.copytree(SAMPLES / sample, tmp_path, dirs_exist_ok=True)
    (result,), (job,), (link,) = (
        list(tmp_path.glob(f)) for f in ("browsers/*/results/*", "browsers/*/jobs/*", "links/*")
    )
    client = browser(tiny, tmp_path, keep_days=1e6)
    assert "About a.png" in client.get(f"/results/{result.name}").json()["html"]
    assert "2 / 2 · Finished" in status(client)
    assert "无法读取" in client.get(f"/jobs/{job.name}", headers={"Accept-Language": "zh"}).json()["html"]
    file = upload(client, "saved.json", (SAMPLES / "result-v1.json").read_bytes()).json()
    for reply in (client.get(f"/results/link-{link.name}").json(), client.post("/open", json=file).json()):
        assert (reply["form"]["task"], reply["html"].count("jl-verdict")) == ("Sort 照片", 3)
        assert "<img" in client.post("/files/tray", json=reply["form"]["pictures"]).json()["html"]


@given(st.lists(st.sampled_from(["1.jpg", "1 (2).jpg", "a/1.jpg", "1"])), st.text(max_size=400))
def test_names_are_made_distinct_and_safe(names, any_name):
    apart = names_apart(names)
    assert (len(set(apart)), set(names) <= set(apart)) == (len(names), True)
    safe = file_name(any_name)
    assert (SAMPLES / safe).resolve().parent == SAMPLES.resolve()
    assert 0 < len(safe.encode()) <= 200


def test_what_only_a_closed_tab_holds_goes_when_its_room_is_needed(tiny, tmp_path):
    client = browser(tiny, tmp_path, max_work_mb=1)
    held = upload(client, "held", bytes(600_000)).json()
    client.post("/release", json=[held["id"]])
    assert upload(client).status_code == client.get(f"/uploads/{held['id']}").status_code == 200
    assert upload(client, "next", bytes(600_000)).status_code == 200
    assert client.get(f"/uploads/{held['id']}").status_code == 422
