"""The Ask tab's pictures, examples and progress, on a laptop and under a finger."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.server.browser import look_routes
from tests.support.batches import rows_of
from tests.support.clips import clip
from tests.support.engines import fresh, noise, statements
from tests.support.pages import LAPTOP, PHONE, ask, choose, download, fill_tab, swipe, unfold, verdicts, waiting
from tests.support.pictures import document
from tests.support.places import PHOTO
from tests.support.servers import model_held, served

# Each timer that our scripts start, and each change to the page.
WATCH = """window.stirrings = [];
window.pending = new Set();
const stop = clearTimeout;
window.clearTimeout = (timer) => (pending.delete(timer), stop(timer));
for (const name of ["setTimeout", "setInterval", "requestAnimationFrame"]) {
    const start = window[name];
    window[name] = (act, ...rest) => {
        const ours = new Error().stack.split("\\n").find((line) => line.includes("/page/assets/"));
        if (!ours) return start(act, ...rest);
        const timer = start((...given) => (pending.delete(timer), stirrings.push(ours), act(...given)), ...rest);
        pending.add(timer);
        return timer;
    };
}
const everything = { subtree: true, attributes: true, childList: true };
new MutationObserver(() => stirrings.push("a change")).observe(document, everything);
"""


@pytest.fixture(scope="module")
def serving(loaded_tiny, tmp_path_factory):
    with served(engine := fresh(loaded_tiny), data_dir=tmp_path_factory.mktemp("data")) as (server, _):
        yield engine, server.url


@pytest.fixture
def page(serving, visit):
    return visit(serving[1], **LAPTOP)


@pytest.fixture
def long_screenshot(tmp_path):
    noise(200, 2400).save(tmp_path / "long.png")
    return tmp_path / "long.png"


def test_an_idle_page_runs_no_timer_and_changes_nothing(page):
    page.add_init_script(WATCH)
    page.reload()
    tab = fill_tab(page, "Batch", ["A"], files=PHOTO)
    tab.get_by_role("button", name="Run").click()
    expect(tab).to_contain_text("Finished")
    page.get_by_role("tab", name="Ask").click()
    page.get_by_role("button", name="Chart").click()
    expect(verdicts(page)).to_have_count(3)
    unfold(page, "As curl and Python")
    expect(page.locator("#curl")).to_be_visible()
    assert any("/page/assets/" in one for one in page.evaluate("stirrings"))
    page.wait_for_function("pending.size === 0")
    page.evaluate("stirrings.length = 0")
    page.wait_for_timeout(3500)  # longer than our longest timer
    assert page.evaluate("stirrings") == []


def test_a_swipe_over_the_picture_scrolls_and_draws_only_after_the_button(serving, visit):
    page = visit(serving[1], **PHONE)
    choose(page, PHOTO)
    field, area = page.locator("#tray").get_by_label("Region"), page.locator("#tray .jl-area")
    swipe(page, area, (0.3, 0.9), (0.4, 0.3))
    waiting(page, lambda: page.evaluate("scrollY") > 20)
    expect(field).to_have_value("")
    page.get_by_role("button", name="Draw a region").tap()
    swipe(page, area, (0.3, 0.9), (0.6, 0.5))
    expect(field).not_to_have_value("")
    expect(page.get_by_role("button", name="Draw a region")).to_have_attribute("aria-pressed", "false")


def test_answers_about_a_region_say_so_and_only_the_latest_error_stands(page, tmp_path):
    choose(page, PHOTO)
    field = page.locator("#tray").get_by_label("Region")
    field.fill("9000, 9000, 50, 50")
    ask(page, "Fine")
    expect(page.get_by_role("alert")).to_contain_text("9000")
    field.fill("10, 20")
    ask(page, "Fine")
    expect(page.get_by_role("alert")).to_have_text(["A region is four whole numbers: x, y, width and height."])
    field.fill("10, 20, 90, 70")
    ask(page, "Fine")
    expect(page.locator(".jl-about")).to_contain_text("About coffee.jpg, region 10,20,90,70")
    html, table = (download(page, page.get_by_role("button", name=k, exact=True), tmp_path) for k in ("HTML", "CSV"))
    assert ("region 10,20,90,70" in html.read_text("utf-8"), rows_of(table)[0]["region"]) == (True, "10,20,90,70")


@pytest.mark.parametrize("depth", [0.55, 0.97])
def test_on_a_long_screenshot_the_place_where_the_model_looked_is_in_view(page, long_screenshot, monkeypatch, depth):
    keep_map = look_routes._keep_map
    monkeypatch.setattr(
        look_routes, "_keep_map", lambda *given: keep_map(*given).model_copy(update={"peak": (0.5, depth)})
    )
    choose(page, long_screenshot)
    ask(page, f"It is at {depth}")
    page.get_by_label("Where the model looked").click()
    expect(page.locator("#tray .jl-heat i")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("name", "codec", "is_copied"), [("a.webm", "libvpx", False), ("a.avi", "mpeg4", True)])
def test_a_video_plays_and_its_map_is_called_an_average(page, tmp_path, name, codec, is_copied):
    (tmp_path / name).write_bytes(clip(name[2:], codec))
    choose(page, tmp_path / name)
    page.get_by_role("button", name="Play").click()
    waiting(page, lambda: page.locator("#tray video").evaluate("video => video.currentTime") > 0.2)
    facts = page.locator("#tray video").evaluate("video => [video.duration, video.videoWidth, video.videoHeight]")
    assert facts == pytest.approx([4, 96, 160], abs=0.15)
    expect(page.get_by_text("a small copy without sound")).to_have_count(int(is_copied))
    page.get_by_role("button", name="Play").click()
    ask(page, "It is red")
    page.get_by_label("Where the model looked").click()
    expect(page.locator("#map-note")).to_contain_text("average over all frames")


def test_undo_comes_round_to_what_was_typed_after_an_example(page):
    questions = page.get_by_label("Questions").first
    questions.fill("Typed before")
    page.get_by_role("button", name="Chart").click()
    expect(verdicts(page)).to_have_count(3)
    questions.fill("Typed after")
    for typed, count in (("Typed before", 0), ("Typed after", 1), ("Typed before", 0)):
        page.get_by_role("button", name="Undo").click()
        expect(questions).to_have_value(typed)
        expect(page.locator("#tray img")).to_have_count(count)
        page.reload()


@pytest.mark.parametrize(("typed", "left"), [(None, ""), ("My task", "My task")])
def test_an_examples_task_goes_with_its_picture_but_a_typed_one_stays(page, typed, left):
    page.get_by_role("button", name="Chart").click()
    expect(verdicts(page)).to_have_count(3)
    page.get_by_label("Task").first.fill(typed or "Read the chart")
    choose(page, PHOTO)
    expect(page.get_by_alt_text("coffee.jpg")).to_be_visible()
    expect(page.get_by_label("Task").first).to_have_value(left)
    expect(page.get_by_text("The example's task was emptied")).to_have_count(int(not typed))


def test_a_pdf_turns_its_pages_and_can_be_added_again_for_another(page, tmp_path):
    choose(page, path := document(tmp_path / "report.pdf"))
    for button, number in (("Previous", 1), ("Next", 2), ("Next", 3), ("Next", 3), ("Previous", 2)):
        page.get_by_role("button", name=f"{button} page").click(force=True)
        expect(page.locator(f"#tray figure[data-page='{number}']:not(.jl-turning)")).to_be_visible()
    choose(page, path, button="Add another…")
    expect(page.locator("#tray-note")).to_contain_text('"report.pdf" is now there twice')
    ask(page, "They are alike")
    expect(page.locator(".jl-about")).to_contain_text("About report.pdf#page=2; report.pdf")
    page.get_by_label("Remove report.pdf").last.click()
    expect(page.get_by_label("Page")).to_have_value("2")


def test_looking_says_how_far_it_has_come(page, serving, tmp_path):
    noise(64, 64, 77).save(tmp_path / "new.png")
    with model_held(serving[0]) as (allowed, reached):
        choose(page, tmp_path / "new.png")
        ask(page, *statements(3))
        line = page.locator("#answers .jl-progress")
        expect(line).to_contain_text("Waiting for its turn")  # behind the picture's being read ahead
        while not any(step.kind == "score" for step in reached):
            taken = len(reached)
            allowed.release()
            waiting(page, lambda taken=taken: len(reached) > taken)
        expect(line).to_contain_text("Answering the questions")
        assert 0.2 < float(line.locator("progress").get_attribute("value")) < 1
    expect(verdicts(page)).to_have_count(3)
    expect(line).to_have_count(0)


def test_on_a_small_laptop_the_questions_stay_in_sight_below_any_picture(page, long_screenshot, tmp_path):
    Image.new("RGB", (600, 800)).save(tmp_path / "upright.png")
    for path in (PHOTO, tmp_path / "upright.png", long_screenshot, document(tmp_path / "report.pdf")):
        choose(page, path)
        expect(page.get_by_alt_text(path.name)).to_be_visible()
        page.evaluate("scrollTo(0, 0)")
        top, buttons = (page.locator(one).bounding_box()["y"] for one in ("#questions textarea", "#ask"))
        assert buttons - top > 90, path.name


def test_the_enter_that_ends_a_composition_in_safari_does_not_ask(page):
    page.get_by_label("Questions").first.fill("Fine")
    task = page.get_by_label("Task").first
    for code, count in ((229, 0), (13, 1)):
        task.dispatch_event("keydown", {"key": "Enter", "keyCode": code})
        assert page.locator("#answers :is(.jl-busy, .jl-verdict)").count() == count
