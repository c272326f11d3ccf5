"""Whatever is on show on the Ask tab belongs with what stands beside it."""

import base64
import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.media.reading import even_grid
from engine.protocol import Answer
from engine.protocol.compose import read_questions
from engine.render.html import render
from tests.support.clips import clip, clock, read_clock
from tests.support.engines import noise
from tests.support.pages import LAPTOP, PHONE, ask, bars, choose, unfold, verdicts, waiting
from tests.support.pictures import document
from tests.support.places import PHOTO
from tests.support.servers import model_held

IS_FILMING = "() => window.streams.some((stream) => stream.active)"
HIDE_TAB = """Object.defineProperty(document, "hidden", {value: true});
    document.dispatchEvent(new Event("visibilitychange"))"""
WATCH_CAMERA = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.streams = [];
    navigator.mediaDevices.getUserMedia = async (wanted) => {
        if (window.fault) throw new DOMException("", window.fault);
        window.streams.push(await open(wanted));
        return window.streams.at(-1);
    };
}"""


@pytest.fixture
def page(visit, url):
    return visit(url, **LAPTOP)


def picture_in(image):
    return Image.open(io.BytesIO(base64.b64decode(image.get_attribute("src").partition(",")[2])))


def start_camera(page):
    page.get_by_role("button", name="Camera", exact=True).click()
    page.get_by_role("button", name="Click to Access Webcam").click()
    expect(page.get_by_role("button", name="capture photo")).to_be_visible()


def test_back_on_page_one_its_picture_and_answers_return_and_no_region_travels(page, lens, tmp_path):
    def turn(button, number):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#tray figure")).to_have_attribute("data-page", str(number))

    def answered_about(suffix):
        page.locator("#ask").click()
        expect(page.locator(".jl-stale, .jl-busy")).to_have_count(0)
        assert bars(page) == pytest.approx(
            lens.ask(f"{pdf}{suffix}", ["It is red"]).answers["q1"].distribution, abs=1e-5
        )

    choose(page, pdf := document(tmp_path / "a.pdf"))
    ask(page, "It is red")
    answered_about("")
    first = page.locator("#tray img").get_attribute("src")
    turn("Next page", 2)
    turn("Previous page", 1)
    expect(page.locator(".jl-stale")).to_have_count(0)
    page.get_by_label("Region").first.fill("1, 2, 30, 40")
    turn("Next page", 2)
    expect(page.get_by_label("Region").first).to_have_value("")
    answered_about("#page=2")
    assert page.locator("#tray img").get_attribute("src") != first
    turn("Previous page", 1)
    expect(page.locator("#tray img")).to_have_attribute("src", first)
    expect(page.locator(".jl-outdated")).to_contain_text("the pictures")
    answered_about("")
    expect(page.locator("#answers")).not_to_contain_text("Only page 1")
    page.get_by_label("Page", exact=True).fill("3")
    expect(page.locator("#tray figure")).to_have_attribute("data-page", "3")
    expect(page.locator(".jl-outdated")).to_be_visible()


def test_a_videos_preview_has_only_frames_that_the_model_sees(page, lens, tmp_path):
    def assert_among(frames):
        sheet, (width, height) = picture_in(page.locator("#tray img")), clock(0).size
        cells = [(x, y) for y in (0, sheet.height - height) for x in (0, sheet.width - width)]
        shown = [read_clock(sheet.crop((x, y, x + width, y + height))) for x, y in cells[: min(4, frames)]]
        seen = even_grid(11, frames)
        assert all(min(abs(second - one) for one in seen) < 0.11 for second in shown), (shown, seen)

    (tmp_path / "a.mp4").write_bytes(clip(times=[n / 10 for n in range(110)], draw=clock))
    choose(page, tmp_path / "a.mp4")
    assert_among(lens.local.abilities.largest_input.frames)
    before = page.locator("#tray img").get_attribute("src")
    unfold(page, "What the model gets")
    (budget,) = page.get_by_label("Image budget").select_option(index=1)
    expect(page.locator("#tray img")).not_to_have_attribute("src", before)
    assert_among(lens.local.abilities.largest_input.within(int(budget)).frames)


def test_what_the_model_gets_stays_with_the_answers_and_live_hides_the_old_picture(page, tmp_path):
    noise(64, 128).save(tmp_path / "tall.png")
    choose(page, PHOTO)
    ask(page, "It is red")
    unfold(page, "What the model gets")
    asked_about = page.locator("#seen img").get_attribute("src")
    expect(verdicts(page)).to_have_count(1)
    choose(page, tmp_path / "tall.png")
    expect(page.locator("#seen")).to_contain_text("the pictures of the answers above")
    expect(page.locator("#seen img")).to_have_attribute("src", asked_about)
    page.locator("#ask").click()
    expect(page.locator("#seen img")).not_to_have_attribute("src", asked_about)
    page.get_by_role("button", name="Camera").click()
    page.get_by_role("switch").check()
    expect(page.locator(".jl-live")).to_be_visible()
    expect(page.locator("#tray img")).to_be_hidden()
    expect(page.locator("#seen")).to_contain_text("frames are not kept")


def test_the_exact_prompt_says_that_other_orders_were_asked(page):
    unfold(page, "Exact prompt")
    ask(page, "Which? [a | b]", task="Plain")
    expect(page.locator("#prompt pre")).to_be_visible()
    expect(page.locator("#prompt")).not_to_contain_text("other orders")
    page.get_by_label("in other orders").check()
    page.locator("#ask").click()
    expect(page.locator("#prompt")).to_contain_text("also asked in other orders")


def test_least_certain_first_puts_every_close_call_above_a_steady_answer(page, lens):
    questions = read_questions(["Steady", "Swayed by the order", "Sure", "Which? [a | b | c | d]"])
    given = [([0.7, 0.3], 0.01), ([0.85, 0.15], 0.4), ([0.99, 0.01], 0), ([0.5, 0.2, 0.2, 0.1], 0)]
    answers = {name: Answer.of(questions[name], *one) for name, one in zip(questions, given, strict=True)}

    def with_those_answers(route):
        reply = route.fetch().json()
        html = re.sub(r"(?s)<ol.*</ol>", lambda _: render("result.answers", "en", answers), reply["html"])
        route.fulfill(json=reply | {"html": html})

    page.route("**/page/ask", with_those_answers)
    ask(page, "A", "B", "C", "D")
    page.get_by_role("button", name="Least certain first").click()
    expect(page.locator(".jl-question")).to_have_text(["Swayed by the order", "Which?", "Steady", "Sure"])


def test_nothing_is_out_of_date_while_that_very_ask_runs_and_a_phone_stays_where_it_was_scrolled(visit, url, lens):
    choose(page := visit(url, **PHONE), PHOTO)
    ask(page, "First")
    expect(verdicts(page)).to_be_in_viewport()
    with model_held(lens):
        ask(page, "Second, which is slow")
        expect(page.locator("#answers .jl-busy")).to_be_visible()
        expect(page.locator(".jl-outdated")).to_have_count(0)
        page.evaluate("scrollTo(0, 0)")
    expect(page.locator(".jl-question")).to_have_text("Second, which is slow")
    assert page.evaluate("scrollY") == 0
    with model_held(lens):
        ask(page, "Third, which is slow")
        page.locator("#questions textarea").fill("Typed meanwhile")
        expect(page.locator(".jl-outdated")).to_be_visible()


@pytest.mark.parametrize("slow", ["**/examples/coffee.jpg", "**/upload?name=coffee.jpg*"])
def test_of_two_examples_the_one_pressed_last_wins(page, slow):
    held = []
    page.route(slow, lambda route: held.append(route) if route.request.resource_type == "fetch" else route.continue_())
    page.get_by_role("button", name="Photo").click()
    waiting(page, lambda: held)
    page.get_by_role("button", name="Chart").click()
    page.wait_for_timeout(1000)
    with page.expect_response(slow):
        held[0].continue_()
    expect(page.locator(".jl-about")).to_contain_text("chart.png")
    page.wait_for_timeout(500)
    expect(page.locator("#tray img")).to_have_attribute("alt", "chart.png")


def test_only_a_lowered_budget_is_said_to_be_raised(page, tmp_path):
    noise(1500, 1200).save(tmp_path / "large.png")
    choose(page, tmp_path / "large.png")
    ask(page, "It is red")
    expect(page.locator("#answers")).to_contain_text("Ask about a region to look closer")
    unfold(page, "What the model gets")
    page.get_by_label("Image budget").select_option(index=1)
    page.locator("#ask").click()
    expect(page.locator("#answers")).to_contain_text("raise the image budget")


def test_a_cameras_fault_is_named_and_goes_once_it_works(page):
    page.evaluate(WATCH_CAMERA)
    page.get_by_role("button", name="Camera").click()
    for fault, said in (
        ("NotAllowedError", "permission"),
        ("NotFoundError", "No camera"),
        ("NotReadableError", "Another program"),
    ):
        page.evaluate("(name) => { window.fault = name }", fault)
        page.get_by_role("button", name="Click to Access Webcam").click()
        expect(page.get_by_role("alert")).to_contain_text(said)
    page.evaluate("window.fault = null")
    page.get_by_role("button", name="Click to Access Webcam").click()
    expect(page.locator("#camera video")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_camera_ends_with_stop_with_clear_and_behind_any_other_tab(page):
    page.evaluate(WATCH_CAMERA)
    for end in (
        page.get_by_role("button", name="Stop").click,
        page.get_by_role("button", name="Clear").click,
        page.get_by_role("tab", name="Batch").click,
        lambda: page.evaluate(HIDE_TAB),
    ):
        page.get_by_role("tab", name="Ask").click()
        start_camera(page)
        assert page.evaluate(IS_FILMING)
        end()
        waiting(page, lambda: not page.evaluate(IS_FILMING))


@pytest.mark.parametrize(("tab", "target"), [("Ask", "#tray"), ("Batch", "#batch-files")])
def test_a_dragged_address_is_said_to_be_no_picture(page, tab, target):
    page.get_by_role("tab", name=tab).click()
    expect(page.locator(f"{target} .jl-drop")).to_be_visible()
    box, protocol = page.locator(target).bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [{"mimeType": "text/uri-list", "data": "http://127.0.0.1/a.png"}], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        protocol.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        )
    expect(page.get_by_role("alert")).to_contain_text("Only the picture's address arrived")


def test_nothing_is_drawn_through_the_sticky_button(visit, url):
    choose(page := visit(url, viewport={"width": 1000, "height": 480}), PHOTO)
    expect(page.locator("#tray img")).to_be_visible()
    on_top = """() => {
        const box = document.querySelector("#ask").getBoundingClientRect();
        const found = [];
        for (let x = box.left + 10; x < box.right - 10; x += 10)
            for (let y = box.top + 6; y < box.bottom - 6; y += 4) found.push(document.elementFromPoint(x, y)?.id);
        return [...new Set(found)];
    }"""
    for top in range(0, 200, 20):
        page.evaluate("(top) => scrollTo(0, top)", top)
        assert page.evaluate(on_top) == ["ask"]
