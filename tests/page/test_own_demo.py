"""The page under one's own name, with one's own examples, and links that hand questions on."""

import json
import shutil
from urllib.parse import urlencode

import pytest
import yaml
from playwright.sync_api import expect

from engine import InputError, __version__
from engine.server.options import ServerOptions
from engine.server.preflight import check_can_serve
from tests.support.batches import pictures
from tests.support.engines import noise
from tests.support.pages import PHONE, ask, choose, fill_tab, log_in, verdicts, waiting
from tests.support.places import PHOTO
from tests.support.processes import run
from tests.support.servers import model_held, served

TITLE = "</title><b>退货</b> & {name}"


@pytest.fixture
def examples(tmp_path):
    (folder := tmp_path / "examples").mkdir()
    shutil.copy(PHOTO, folder / "cup #1.JPG")
    (folder / "cup #1.txt").write_bytes("There is a cup\r\n哪个？[甲 | 乙]\r\n".encode("utf-16"))
    noise(64, 64).save(folder / "torn_box.png")
    (folder / "torn_box.yaml").write_text("- The box is torn\n")
    (folder / "torn_box.zh_CN.txt").write_text("盒子破了\n", encoding="utf-8")
    (folder / "._torn_box.png").write_bytes(b"\0\5\26\7")
    return folder


def test_a_title_and_examples_replace_ours_need_no_translation_and_stay_behind_the_login(tiny, visit, examples):
    with served(tiny, data_dir=examples.parent / "data", title=TITLE, examples=examples, api_key="k") as (server, api):
        assert api.get("/page/examples/torn_box.png").status_code == 401
        page = visit(server.url)
        expect(page.get_by_role("heading")).to_have_text(TITLE)
        expect(log_in(page, "k").locator("#examples button")).to_have_text(["cup #1", "torn box"])
        expect(page.locator("#header h1")).to_have_text(TITLE)
        expect(page).to_have_title(TITLE)
        page.get_by_role("button", name="torn box").click()
        expect(page.locator(".jl-question")).to_have_text(["The box is torn"])
        chinese = visit(server.url, locale="zh-CN")
        chinese.locator("[name=password]").fill("k")
        chinese.keyboard.press("Enter")
        for name, questions in (("cup #1", ["There is a cup", "哪个？"]), ("torn box", ["盒子破了"])):
            chinese.get_by_role("button", name=name).click()
            expect(chinese.locator(".jl-question")).to_have_text(questions)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("cup #1.txt", None, r'example "cup #1.JPG" cannot be used. It has no questions. Put them in "cup #1.txt"'),
        ("cup #1.txt", b"Which? [a | b", r'example "cup #1.JPG" cannot be used.*Which\?'),
        ("cup #1.txt", b"\n", r'"cup #1.txt" has no questions'),
        ("torn_box.png", b"text", r'example "torn_box.png" cannot be used'),
    ],
)
def test_an_example_that_would_not_work_is_named_before_a_model_loads(examples, name, content, said):
    (examples / name).unlink() if content is None else (examples / name).write_bytes(content)
    with pytest.raises(InputError, match=said):
        check_can_serve(ServerOptions(examples=examples))


def test_a_spaces_bundle_takes_the_title_and_only_the_examples_files(examples, tmp_path):
    (examples / "notes.md").write_text("private")
    done = run("deploy", "me/lens", "--dry-run", tmp_path / "out", "--title", TITLE, "--examples", examples)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "out" / "defaults.json").read_text()) == {"JEVLENS_TITLE": TITLE}
    assert yaml.safe_load((tmp_path / "out" / "README.md").read_text("utf-8").split("---")[1])["title"] == TITLE
    copied = {path.name for path in (tmp_path / "out" / "jevlens" / "own_examples").iterdir()}
    assert copied == {"cup #1.JPG", "cup #1.txt", "torn_box.png", "torn_box.yaml", "torn_box.zh_CN.txt"}


def test_the_version_is_printed():
    assert run("--version").stdout == f"JevLens {__version__}\n"


def test_the_page_names_its_model_before_any_ask_and_health_counts_a_job(tiny, visit, tmp_path):
    with served(tiny, data_dir=tmp_path / "data") as (server, api):
        page = visit(server.url)
        expect(page.locator("#model")).to_have_text("tiny will answer, on cpu in float32.")
        with model_held(tiny):
            fill_tab(page, "Batch", ["It is red"], files=[tmp_path / name for name in pictures(tmp_path, 2)])
            page.locator("#batch-run").click()
            waiting(page, lambda: api.get("/health").json()["running_jobs"] == 1)
        waiting(page, lambda: api.get("/health").json()["running_jobs"] == 0)


def test_a_link_of_questions_opens_on_any_server_and_sets_ones_own_work_aside(url, visit):
    task, questions = "50% & more? #1 + <b>", ["It ends (here).", "哪个？[甲 | 乙]"]
    maker = visit(url, permissions=["clipboard-read", "clipboard-write"], **PHONE)
    maker.get_by_role("button", name="Copy a link").tap()
    expect(maker.locator("#question-link")).to_have_text("Type a task or a question first.")
    maker.get_by_label("Task").first.fill(task)
    maker.get_by_label("Questions").first.fill("\n\n".join(questions))
    maker.get_by_role("button", name="Copy a link").press("Enter")
    link = maker.get_by_label("Link to these questions").input_value()
    assert maker.evaluate("navigator.clipboard.readText()") == link
    assert maker.evaluate("document.documentElement.scrollWidth") == 390

    page = visit(url)
    choose(page, PHOTO)
    ask(page, "Mine")
    expect(verdicts(page)).to_have_count(1)
    page.goto(f"{link})。")
    expect(page.locator("#questions textarea")).to_have_value("\n".join(questions))
    expect(page.get_by_label("Task").first).to_have_value(task)
    expect(page.locator("#tray img, #answers .jl-verdict")).to_have_count(0)
    page.locator("#questions textarea").fill("Typed over")
    page.reload()
    expect(page.locator("#questions textarea")).to_have_value("Typed over")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".jl-question")).to_have_text(["Mine"])
    page.goto(f"{url}?{urlencode({'q': 'Alone'})}")
    expect(page.locator("#questions textarea")).to_have_value("Alone")
