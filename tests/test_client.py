"""`connect` and `--server` give what a local engine gives."""

import json
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate

import pytest
from PIL import Image

from engine import InputError, ModelError, connect
from engine.api.engine import Engine
from engine.api.lens import Lens
from engine.backends.qwen35.backend import Qwen35Backend
from engine.client import connection
from engine.learning.calibration import Calibration
from engine.protocol import ModelUnavailable
from engine.protocol.compose import compose, read_questions
from engine.runtime.local_model import LocalModel
from engine.runtime.scheduler import Priority
from engine.testing.suite import SuiteLens
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.engines import fresh, noise, probabilities
from tests.support.loopback import Quiet, free_port, listening
from tests.support.pictures import saved
from tests.support.places import PHOTO, ROOT
from tests.support.processes import run
from tests.support.servers import FINE, model_held, served, site, until

KEY = "kéy"
ASK = [f"-q{question}" for question in QUESTIONS]
PNG = saved(noise(64, 64), "PNG")


@pytest.fixture(scope="module")
def remote(loaded_tiny):
    with served(engine := fresh(loaded_tiny), ui=False, api_key=KEY, debias=3) as (server, _):
        yield engine, server.url


@pytest.fixture
def lens(remote):
    remote[0].local.clear_caches()
    with connect(remote[1], KEY) as client:
        yield client


@pytest.fixture
def flags(remote, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    remote[0].local.clear_caches()
    return ["--server", remote[1], "--api-key", KEY]


def comparable(result):
    content = result.to_dict()
    del content["jevlens"]["timing"]
    return content, [answer.distribution for answer in result.answers.values()]


def turned():
    picture = Image.new("RGBA", (1900, 900), (255, 0, 0, 128))
    picture.getexif()[0x0112] = 6
    return picture


OWN_PICTURE = {
    "own": {"type": "score", "instructions": "Is @a it?", "criteria": ["like @a", 1.5]},
    "q": {"type": "noul"},
}
FRAMES = [{"type": "video", "frames": [PHOTO, PNG, noise(64, 64)] * 23, "fps": 2}]
CALLS = {
    "a path": lambda lens: lens.ask(PHOTO, "Sort", QUESTIONS),
    "bytes, a video and PIL": lambda lens: lens.ask([clip(), PNG, turned()], "", "\n".join(QUESTIONS), debias=2),
    "text like a placeholder": lambda lens: lens.ask(None, f"<image:1> <image:{'0' * 32}>", {"mine": "Is <image:1>?"}),
    "media": lambda lens: lens.decide(FINE | {"state": ["<video:1>"], "media": FRAMES}),
    "assets": lambda lens: lens.decide({"questions": OWN_PICTURE, "assets": {"@a": {"type": "image", "data": PNG}}}),
    "images and a stray key": lambda lens: lens.decide(FINE | {"images": [PNG], "model": "any", "stat": {1}}),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_results_are_the_engines_to_the_last_digit(lens, tiny, call):
    result = call(lens)
    assert comparable(result) == comparable(call(tiny))
    assert 'role="meter"' in pickle.loads(pickle.dumps(result))._repr_html_()


@pytest.mark.parametrize(
    "slip",
    [
        lambda lens: lens.ask("absent.png", "", ["A"]),
        lambda lens: lens.ask(ROOT / "LICENSE", "", ["A"]),
        lambda lens: lens.ask([PNG, PNG[:99]], "", ["A"]),
        lambda lens: lens.ask(None, "", ["A", "B [c | d"]),
        lambda lens: lens.ask(None, " a" * 40_000, ["A"]),
        lambda lens: lens.ask(None, "", ["A"], debias=0),
        lambda lens: lens.decide(FINE | {"state": "<image:1>", "media": [{"type": "image", "path": "absent.png"}]}),
    ],
)
def test_errors_are_the_engines(lens, tiny, slip):
    errors = set()
    for model in (lens, tiny):
        with pytest.raises(InputError) as caught:
            slip(model)
        errors.add((caught.type, str(caught.value)))
    assert len(errors) == 1


def test_a_failing_model_and_a_file_over_the_limit(lens, remote, monkeypatch, tmp_path):
    monkeypatch.setattr(remote[0].local.runner.backend, "score", lambda *_: bytes(2**60))
    with pytest.raises(ModelError, match=r"^Out of memory on cpu"):
        lens.ask(questions=["A"])
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match=r'"huge\.png", the request is larger than the 64 MB'):
        lens.ask(tmp_path / "huge.png", "", ["A"])


def test_an_address_as_people_type_it(remote, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    bare = remote[1].removeprefix("http://").rstrip("/")
    for url in (bare, f" http://{bare}/v1/ ", f"http://{bare}/v1/systemone", f"http://{bare}/?link=1"):
        assert connect(url, KEY + "\n")._model.identity() == remote[0].local.identity()
    for url in ("", "ftp://127.0.0.1", "http://", "127.0.0.1:port", "127.0.0.1:99999", "two words"):
        with pytest.raises(InputError, match="is not an address"):
            connect(url)


def test_a_server_that_is_down_locked_or_something_else_gets_one_sentence(remote):
    with site({}) as (other, _):
        for url, key, said in (
            (f"127.0.0.1:{free_port()}", None, r"does not answer \(connection refused\)"),
            (remote[1], "wrong", "refused the key"),
            (remote[1], None, "needs its key"),
            (other, None, "not as a System One server does"),
        ):
            with pytest.raises(ModelError, match=rf"^The server at http://127\.0\.0\.1:\d+ .*{said}[^.]*\.$"):
                connect(url, key).ask(PNG, "", ["A"])


def test_a_busy_server_is_waited_for_as_long_as_it_asks_up_to_a_limit(tiny, monkeypatch):
    waits, asked = [], ["7", formatdate(time.time() + 60, usegmt=True), None, "100", "100"]
    reply = tiny.ask(questions=["A"]).to_dict()

    class Busy(Quiet):
        def do_GET(self):
            self.send_json(tiny.local.identity())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            delay = asked.pop(0)
            self.send_json({"detail": "Busy."} if delay else reply, 429 if delay else 200, {"Retry-After": delay or ""})

    monkeypatch.setattr(connection, "_wait", lambda seconds, caller: waits.append(seconds))
    with listening(Busy) as host:
        assert probabilities(connect(host).ask(questions=["A"])) == probabilities(reply)
        with pytest.raises(ModelError, match="answered 429: Busy"):
            connect(host).ask(questions=["A"])
    assert (waits[0], 0 < waits[1] <= 60, waits[2:]) == (7, True, [100])


def test_a_job_that_is_closed_does_not_sit_out_a_busy_servers_wait(tiny):
    reply, posts = tiny.ask(questions=["A"]).to_dict(), []

    class BusyAfterOne(Quiet):
        def do_GET(self):
            self.send_json(tiny.local.identity())

        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_json(*(({"detail": "Busy."}, 429, {"Retry-After": "119"}) if posts[1:] else (reply,)))

    request = compose([], "", read_questions("A"))
    with listening(BusyAfterOne) as host:
        outcomes = connect(host)._model.answer_each((number, request.with_options) for number in range(9))
        next(outcomes)
        until(lambda: posts[1:])
        closing = threading.Thread(target=outcomes.close, daemon=True)
        closing.start()
        closing.join(60)
        assert not closing.is_alive()


def test_ask_as_a_process_gives_the_local_answers_without_torch_transformers_or_gradio(remote, tiny):
    program = sys.executable, "-X", "importtime", ROOT / "app.py"
    done = run("ask", PHOTO, *ASK, "--json", program=program, env={"JEVLENS_SERVER": remote[1], "JEVLENS_API_KEY": KEY})
    assert json.loads(done.stdout)["answers"] == tiny.ask(PHOTO, "", QUESTIONS).to_dict()["answers"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "httpx" in imported and not imported & {"torch", "transformers", "gradio"}


@pytest.mark.slow
def test_the_jobs_write_the_same_files_through_a_server_and_give_way_there(
    jevlens, flags, remote, tmp_path, monkeypatch
):
    monkeypatch.setattr(Qwen35Backend, "packs", False)  # a shared pass would round otherwise, and change last digits
    pictures(tmp_path / "in", 3)
    (tmp_path / "in" / "cut.png").write_bytes(PNG[:99])
    (tmp_path / "clip.mp4").write_bytes(clip())
    (tmp_path / "labels.csv").write_text("file,A\nin/0.png,yes\nin/1.png,no")
    outputs = []
    for name, more in (("local", []), ("remote", flags)):
        assert jevlens("batch", "in", *ASK, "-o", f"{name}.csv", *more).code == 0
        spans = jevlens("timeline", "clip.mp4", *ASK, "-o", f"{name}-time.csv", *more).out
        assert remote[0].local.cache_use()["prefixes"]["bytes"] == 0
        files = [(tmp_path / f"{name}{end}").read_bytes() for end in (".csv", "-time.csv")]
        outputs.append([*files, spans, json.loads(jevlens("eval", "labels.csv", "--json", *more).out)])
    assert outputs[0] == outputs[1]


@pytest.mark.slow
def test_a_batch_stops_when_the_server_goes_and_resumes_on_the_same_model_only(jevlens, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("engine.client.server_model.MOST_IN_FLIGHT", 1)  # so that the steps can be counted
    names, port = pictures(tmp_path / "in", 4), free_port()
    command = "batch", "in", *ASK, "-o", "out.csv", "--server", f"127.0.0.1:{port}"

    def stop_in_the_third_file():
        allowed.release(8)
        until(lambda: len(steps) == 9)
        assert [priority for priority, _ in tiny.local.scheduler._queues] == [Priority.JOB]
        server.service.stopping.set()

    with served(tiny, ui=False, port=port) as (server, _), model_held(tiny) as (allowed, steps):
        stopper = ThreadPoolExecutor(1).submit(stop_in_the_third_file)
        done = jevlens(*command)
        stopper.result()
    assert (done.code, "run this again to go on" in done.err, len(rows_of("out.csv"))) == (1, True, 2)
    assert (jevlens(*command).code, len(rows_of("out.csv"))) == (1, 2)
    other = Engine(LocalModel(replace(tiny.local.info, name="other"), tiny.local.planner, tiny.local.runner.backend))
    with served(other, ui=False, port=port):
        assert 'the model changed from "tiny" to "other"' in jevlens(*command).err
    with served(fresh(tiny), ui=False, port=port):
        assert "2 answered, 0 with an error, 2 done before" in jevlens(*command).err
    assert [row["file"] for row in rows_of("out.csv")] == [f"in/{name}" for name in names]


@pytest.mark.parametrize(
    "command",
    [
        ["ask", "--model", "auto"],
        ["ask", "--show-prompt"],
        ["ask", "--calibration", "c.json"],
        ["batch", "--ray", "local", ".", "-o", "out.csv"],
        ["timeline", "--max-image-tokens", 9, "clip.mp4"],
        ["eval", "--dtype", "float32", "labels.csv"],
    ],
)
def test_a_flag_for_a_local_model_is_refused_by_name(jevlens, flags, command):
    done = jevlens(*command, "-q", "A", *flags)
    assert (done.code, done.err.startswith(f"{command[1]} is only for a local model")) == (2, True)


def test_a_key_without_a_server_is_refused_but_an_empty_server_means_here(jevlens, monkeypatch):
    assert "--api-key goes with --server" in jevlens("ask", "-q", "A", "--api-key", "k").err
    monkeypatch.setenv("JEVLENS_SERVER", f"127.0.0.1:{free_port()}")
    assert [jevlens("ask", "-q", "A", *more).code for more in ([], ["--server", ""])] == [1, 0]


def test_a_job_goes_on_through_a_restart_but_never_with_another_model(tiny):
    port, other = free_port(), fresh(tiny)
    other.local.info = replace(other.local.info, calibration=Calibration({"noul": 2.0}))
    lens = Lens(connect(f"127.0.0.1:{port}")._model.pinned())
    with served(tiny, port=port, ui=False):
        assert lens._model.identity() == tiny.local.identity()
    with served(tiny, port=port, ui=False):
        assert list(lens.decide(FINE).answers) == ["q"]
    with served(other, port=port, ui=False), pytest.raises(ModelUnavailable, match="restarted with another model"):
        lens.decide(FINE)


def test_check_and_the_fixture_take_their_turn_as_ask_does(jevlens, flags, remote, monkeypatch, tmp_path):
    engine, plan, in_background = remote[0], remote[0].local.plan, []
    monkeypatch.setattr(engine.local, "plan", lambda request: in_background.append(request.background) or plan(request))
    pictures(tmp_path / "shots", 2)
    (tmp_path / "shots" / "cut.png").write_bytes(PNG[:99])
    done = jevlens("check", "shots", "--yes", "A", "--min", 1, *flags)
    assert done.out.endswith("3 files: 2 unsure, 1 not checked\n")
    monkeypatch.setenv("JEVLENS_SERVER", remote[1])
    monkeypatch.setenv("JEVLENS_API_KEY", KEY)
    with pytest.raises(AssertionError, match="did not hold"):
        SuiteLens(tmp_path, tmp_path / "records").check(PNG, "A", min=1)
    assert in_background == [False] * 4
