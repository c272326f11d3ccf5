"""Batches: a row for each file, exactly once, however the run ends."""

import fcntl
import json
import random
import shutil
import subprocess
import time

import pytest
from filelock import FileLock

from engine.protocol.errors import InputError, ModelUnavailable
from engine.runtime.local_model import LocalModel
from engine.sheets.sheet import locked
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.places import SAMPLES
from tests.support.processes import CHECKOUT
from tests.support.servers import served, until
from tests.support.tables import ByContent, run

ASK = [f"-q{question}" for question in QUESTIONS]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_folder_gives_a_row_for_each_file_and_bad_ones_do_not_stop_it(jevlens, tiny, here):
    pictures(here / "in" / "deeper", 1)
    shutil.copy(here / "in/deeper/0.png", here / "in" / "=照片, no ending")
    for name, data in {"clip.MP4": clip(), "cut.jpg": b"\xff\xd8\xff", "notes.txt": b"x", ".hidden.png": b""}.items():
        (here / "in" / name).write_bytes(data)
    done = jevlens("batch", "in", "in/deeper/../clip.MP4", "-t", "Sort", *ASK, "-o", "out.csv")
    assert (done.code, done.out) == (0, "")
    assert "3 answered, 1 with an error, 0 done before" in done.err
    assert (here / "out.csv").read_bytes().startswith("\ufefffile,有人,Which? [a | b],How? [low < high],".encode())
    first, video, cut, last = rows_of("out.csv")
    assert (first["file"], last["file"], video["error"]) == ("in/=照片, no ending", "in/deeper/0.png", "")
    assert ('"cut.jpg"' in cut["error"], cut["有人"]) == (True, "")
    yes, choice, score = tiny.ask(last["file"], "Sort", QUESTIONS).to_dict()["answers"].values()
    assert (float(last["有人"]), float(last[QUESTIONS[2]])) == pytest.approx((yes["noul"], score["score"]), abs=1e-5)
    assert last[QUESTIONS[1]] == choice["choice"]
    assert float(last[f"{QUESTIONS[1]} (confidence)"]) == pytest.approx(max(choice["probabilities"].values()), abs=1e-5)


def test_a_list_of_requests_can_grow_but_not_change(jevlens, here):
    pictures(here / "in", 1)
    own = {"state": "<image:1>", "media": [{"type": "image", "path": "0.png"}], "questions": {"x": {"type": "noul"}}}
    lines = [json.dumps(own), "", "{broken", json.dumps({"id": 7, "state": "Text"})]
    (requests := here / "in" / "r.jsonl").write_text("\n".join(lines) + "\n")
    jevlens("batch", requests, *ASK, "-o", "out.jsonl")
    requests.write_text("\n".join([*lines, '{"state": "More"}']))
    assert "1 answered, 0 with an error, 3 done before" in jevlens("batch", requests, *ASK, "-o", "out.jsonl").err
    rows = list(map(json.loads, (here / "out.jsonl").read_text().splitlines()))
    assert [(row["file"], list(row.get("answers", []))) for row in rows] == [
        ("r.jsonl:1", ["x"]),
        ("r.jsonl:3", []),
        ("7", ["q1", "q2", "q3"]),
        ("r.jsonl:5", ["q1", "q2", "q3"]),
    ]
    requests.write_text("\n".join(lines[1:]))
    assert '"r.jsonl" changed' in jevlens("batch", requests, *ASK, "-o", "out.jsonl").err


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ([*ASK[:1], "-qWhich? [b | a]", *ASK[2:]], "the list of questions changed"),
        ([*ASK, "-t", "New"], 'the task changed from "" to "New"'),
        ([*ASK, "--max-image-tokens", 9], 'the image budget changed from "1024" to "9"'),
        ([*ASK, "--model", "other/tiny"], "the checkpoint changed"),
    ],
)
def test_a_run_that_asks_something_else_overwrites_nothing(jevlens, here, tiny_folder, change, said):
    pictures(here / "in", 1)
    jevlens("batch", "in", *ASK, "-o", "out.csv")
    if "--model" in change:
        with (shutil.copytree(tiny_folder, here / "other" / "tiny") / "model.safetensors").open("r+b") as weights:
            weights.seek(2**20)
            weights.write(bytes(2**16))
    before = {path: path.read_bytes() for path in here.glob("out.*")}
    pictures(here / "in", 2)
    done = jevlens("batch", "in", *change, "-o", "out.csv")
    assert (done.code, said in done.err) == (2, True)
    assert {path: path.read_bytes() for path in here.glob("out.*")} == before


def test_a_strangers_file_and_one_in_use_are_left_alone(jevlens, here, monkeypatch):
    monkeypatch.setattr(locked.__wrapped__, "__defaults__", (0,))
    pictures(here / "in", 1)
    (here / "mine.csv").write_text("my,own")
    assert "Nothing was overwritten" in jevlens("batch", "in", *ASK, "-o", "mine.csv").err
    assert (here / "mine.csv").read_text() == "my,own"
    with FileLock(here / ".out.csv.lock"):
        assert "Another batch is writing" in jevlens("batch", "in", *ASK, "-o", "out.csv").err


def test_a_batch_that_has_opened_the_lock_still_keeps_out_the_next_once_the_first_ends(here):
    with locked(here / "out.csv"):
        second = (here / ".out.csv.lock").open()
    with second:
        fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(InputError, match="Another batch"), locked(here / "out.csv", 0):
            pass


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_an_output_cut_at_any_byte_is_completed_to_the_same_bytes(here, output):
    names = ['a "b", c.png', "line\r\nbreak.png", "=微.png", "not utf-8 \udcff.png"]
    for number, name in enumerate(names):
        (here / name).write_text(str(number))
    run("A", output, names, task="Two\nlines")
    whole = (here / output).read_bytes()
    for length in range(0, len(whole) + 1, 1 + len(whole) // 200):
        (here / output).write_bytes(whole[:length])
        assert run("A", output, names, task="Two\nlines") == []
        assert (here / output).read_bytes() == whole


def test_the_version_1_job_resumes_from_another_folder(tiny, tmp_path, monkeypatch):
    home = shutil.copytree(SAMPLES / "batch-v1", tmp_path / "moved")
    pictures(home / "in", 2)
    monkeypatch.chdir(home / "in")
    identity = json.loads((home / "out.csv.job.json").read_text())["model"]
    assert identity.keys() <= tiny.local.identity().keys()
    assert {name for name, _ in run(QUESTIONS, home / "out.csv", ["."], ByContent(identity))} == {"1.png"}
    assert [row["file"] for row in rows_of(home / "out.csv")] == ["in/0.png", str(home / "in" / "1.png")]


@pytest.mark.slow
def test_a_batch_that_is_killed_and_run_again_has_each_file_once(jevlens, tiny, here):
    names, chance, output = pictures(here / "in", 150), random.Random(0), here / "out.csv"
    output.touch()
    with served(tiny, ui=False) as (server, _):
        for _ in range(2):
            enough = output.stat().st_size + 500
            with subprocess.Popen([*CHECKOUT, "batch", "in", *ASK, "-o", output, "--server", server.url]) as process:
                until(lambda enough=enough: output.exists() and output.stat().st_size > enough)
                time.sleep(chance.uniform(0, 0.05))
                process.kill()
    assert 2 < len(rows_of(output)) < 150
    assert jevlens("batch", "in", *ASK, "-o", output).code == 0
    assert sorted(row["file"] for row in rows_of(output)) == sorted(f"in/{name}" for name in names)


def test_the_next_files_are_decoded_during_the_model_and_no_picture_is_kept(tiny, here, monkeypatch):
    names, planned, seen = pictures(here, 4), [], []
    plan, answer = tiny.local.plan, tiny.local._answer_together
    tiny.local.runner.batch_tokens = 128  # one picture in a pass, and two ahead of it

    def answering(*given):
        until(lambda: len(planned) >= min(len(seen) + 3, 4))
        seen.append(len(planned))
        return answer(*given)

    monkeypatch.setattr(tiny.local, "plan", lambda request: planned.append(request) or plan(request))
    monkeypatch.setattr(tiny.local, "_answer_together", answering)
    tiny.local.asked = None
    run("A", given=names, model=tiny.local)
    assert [row["file"] for row in rows_of("out.csv")] == names
    assert seen == [3, 4, 4, 4]
    assert tiny.local.cache_use()["vision"]["bytes"] == tiny.local.cache_use()["prefixes"]["bytes"] == 0


def test_a_model_that_is_gone_stops_the_batch_without_spoiling_rows(jevlens, here, monkeypatch):
    def gone(*_):
        raise ModelUnavailable("The model is gone.")

    pictures(here / "in", 2)
    monkeypatch.setattr(LocalModel, "_result", gone)
    assert jevlens("batch", "in", *ASK, "-o", "out.csv").code == 1
    assert rows_of("out.csv") == []
