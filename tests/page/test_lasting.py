"""Nothing is lost to a reload, a lost connection, a restart or the end of a login."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.batches import pictures, rows_of
from tests.support.clips import clip
from tests.support.engines import distance, fresh, probabilities
from tests.support.loopback import free_port
from tests.support.pages import ask, bars, choose, clear_for_good, download, fill_tab, log_in, verdicts, waiting
from tests.support.places import PHOTO, SAMPLES
from tests.support.servers import model_held, served


class Restartable:
    """A locked server whose model takes a step only when it is allowed one."""

    def __init__(self, engine, data):
        self._engine, self.data, self._port, self._stack = engine, data, free_port(), ExitStack()
        self.start()

    def start(self):
        engine = fresh(self._engine)
        engine.local.runner.batch_tokens = 255  # too few for two pictures, so that a job can be held after its first
        self.allowed, self.reached = self._stack.enter_context(model_held(engine))
        options = {"data_dir": self.data, "port": self._port, "api_key": "key", "work_ahead": False}
        self.running, _ = self._stack.enter_context(served(engine, **options))

    def stop(self):
        self.running.service.stopping.set()
        self.allowed.release(9)
        self._stack.close()


@pytest.fixture
def server(tiny, tmp_path):
    yield (restartable := Restartable(tiny, tmp_path / "data"))
    restartable.stop()


@pytest.fixture
def page(server, visit):
    return log_in(visit(server.running.url), "key")


def reload(page, server):
    page.reload()


def go_offline(page, server):
    page.context.set_offline(True)
    if page.locator("#ask").is_visible():
        page.locator("#ask").click()
    expect(page.locator("#away")).to_be_visible()
    page.context.set_offline(False)


def restart(page, server):
    server.stop()
    server.start()
    log_in(page, "key")


def end_the_login(page, server):
    page.context.clear_cookies()
    if page.locator("#ask").is_visible():
        page.locator("#ask").click()
    expect(page.get_by_role("dialog")).to_contain_text("Your login has ended")
    log_in(page, "key")


MISHAPS = [reload, go_offline, restart, end_the_login]


def test_an_ask_is_answered_after_each_mishap(page, server, tiny):
    choose(page, PHOTO)
    for mishap in MISHAPS:
        question, taken = f"It survives {mishap.__name__}", len(server.reached)
        task = f"Try {mishap.__name__}"  # a new prefix, so that the step under way is not the last
        ask(page, question, task=task)
        waiting(page, lambda taken=taken: len(server.reached) > taken)
        mishap(page, server)
        server.allowed.release(99)
        expect(page.locator(".jl-question")).to_have_text(question)
        while server.allowed.acquire(blocking=False):
            pass
        expect(page.locator("#tray img")).to_have_count(1)
        expect(page.get_by_label("Task").first).to_have_value(task)
        expect(page.locator("#away, .jl-stale")).to_have_count(0)
        assert distance(bars(page), probabilities(fresh(tiny).ask(PHOTO, task, [question]))) < 1e-5

    before, other_tab = bars(page), page.context.new_page()
    other_tab.goto(page.url)
    assert bars(other_tab) == before
    expect(other_tab.get_by_label("Questions").first).to_have_value(question)
    clear_for_good(other_tab)
    page.reload()
    assert bars(page) == before
    expect(page.locator("#tray img")).to_have_count(1)


@pytest.mark.parametrize("name", ["Batch", "Timeline"])
def test_a_job_goes_on_through_each_mishap_and_a_closed_tab(page, server, tiny, tmp_path, name):
    (tmp_path / "clip.mp4").write_bytes(clip())
    files = [tmp_path / file for file in pictures(tmp_path, 8)]
    panel = fill_tab(page, name, ["A"], **({"files": files} if name == "Batch" else {"video": tmp_path / "clip.mp4"}))
    if name == "Timeline":
        panel.get_by_label("Seconds between frames").fill("0.5")
    panel.get_by_role("button", name="Run").click()
    status = page.locator(f"#{name.lower()}-status")
    server.allowed.release(4)  # the steps of one picture
    expect(status).to_contain_text(re.compile(r"[1-7] / 8"))
    for mishap in MISHAPS:
        mishap(page, server)
        expect(status).to_contain_text(re.compile(r"[1-7] / 8"))
        expect(panel.get_by_label("Questions")).to_have_value("A")
        expect(panel.locator(".file-preview li")).to_have_count(8 if name == "Batch" else 1)

    later, address = page.context.new_page(), page.url
    page.close()
    server.allowed.release(99)
    later.goto(address)
    panel = fill_tab(later, name)
    expect(panel.locator(".jl-progress")).to_have_text("8 / 8 · Finished.")
    rows = rows_of(download(later, panel.get_by_role("link", name=".csv"), tmp_path))
    if name == "Batch":
        assert [step.kind for step in server.reached].count("encode") == 7  # the first was not asked again
        assert [float(row["A"]) for row in rows] == pytest.approx(
            [probabilities(fresh(tiny).ask(file, "", ["A"]))[0] for file in files], abs=1e-5
        )
    else:
        assert [float(row["second"]) for row in rows] == [0.5 * number for number in range(8)]
        assert rows[0]["A"] != rows[-1]["A"]


def test_an_example_can_be_undone_a_lost_picture_is_not_asked_about_and_clear_spares_a_job(page, server, tmp_path):
    server.allowed.release(999)
    own, shared = (tmp_path / name for name in pictures(tmp_path, 2))
    panel = fill_tab(page, "Batch", ["A"], files=shared)
    panel.get_by_role("button", name="Run").click()
    expect(panel).to_contain_text("1 / 1 · Finished")
    panel.get_by_label("Remove 1.png").click()
    page.get_by_role("tab", name="Ask").click()
    choose(page, own, shared)
    ask(page, "Mine")
    expect(verdicts(page)).to_have_count(1)
    for example, count in (("Chart", 3), ("Checkout", 4)):
        page.get_by_role("button", name=example).click()
        expect(verdicts(page)).to_have_count(count)
        page.get_by_label("Task").first.fill(f"Edited {example}")
    page.get_by_role("button", name="Clear").click()
    for task in ("Edited Checkout", "Edited Chart"):
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_label("Task").first).to_have_value(task)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".jl-question")).to_have_text("Mine")
    expect(page.locator("#tray img")).to_have_count(2)

    next(server.data.rglob("0.png")).unlink()
    ask(page, "Again")
    for place in ("#answers", "#tray"):
        expect(page.locator(place)).to_contain_text('"0.png" is no longer on the server')
    expect(verdicts(page)).to_have_count(0)

    for _ in range(2):  # the second takes what Undo had set aside
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#tray .jl-drop")).to_be_visible()
    waiting(page, lambda: [path.parent.name for path in server.data.glob("browsers/*/[ru]*/*")] == ["uploads"])
    page.reload()
    expect(page.locator("#tray .jl-drop")).to_be_visible()
    expect(page.get_by_label("Questions").first).to_have_value("")
    fill_tab(page, "Batch").get_by_role("button", name="Delete").click()
    waiting(page, lambda: not list(server.data.glob("browsers/*/*/*")))


def test_a_clear_is_not_lost_while_the_server_has_yet_to_answer_an_earlier_one(page, server, tmp_path):
    server.allowed.release(999)
    choose(page, *(tmp_path / name for name in pictures(tmp_path, 1)))
    ask(page, "Mine")
    expect(verdicts(page)).to_have_count(1)
    page.get_by_role("button", name="Chart").click()
    expect(verdicts(page)).to_have_count(3)
    held = []
    page.route("**/forget", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Clear").click()
    waiting(page, lambda: held)
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    held[0].continue_()
    waiting(page, lambda: not list(server.data.glob("browsers/*/*/*")))


def test_what_version_1_kept_in_the_browser_and_on_the_server_comes_back(tiny, visit, tmp_path):
    shutil.copytree(SAMPLES / "work-v1", tmp_path, dirs_exist_ok=True)
    kept = [
        {"name": name, "value": value} for name, value in json.loads((SAMPLES / "browser-v1.json").read_bytes()).items()
    ]
    with served(tiny, data_dir=tmp_path, keep_days=1e6) as (running, _):
        page = visit(running.url, storage_state={"origins": [{"origin": running.url, "localStorage": kept}]})
        expect(verdicts(page)).to_have_count(3)
        expect(page.locator("#tray img")).to_have_count(1)
        expect(page.get_by_label("Task").first).to_have_value("Sort 照片")
        panel = fill_tab(page, "Batch")
        expect(panel.locator(".file-preview li")).to_have_count(2)
        expect(panel.locator(".jl-file")).to_have_text(["a.png", "bad.png"])
        expect(panel.locator(".jl-table")).to_contain_text("(the plain model: ")
