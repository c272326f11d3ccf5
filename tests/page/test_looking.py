"""Regions, pages, maps and mended questions on the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.engines import probabilities
from tests.support.pages import LAPTOP, ask, bars, choose, fill_tab, share, swipe, unfold, verdicts
from tests.support.pictures import document
from tests.support.places import PHOTO
from tests.support.servers import served


@pytest.fixture
def url(tiny, tmp_path):
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        yield server.url


def corner(page, x, y):
    box = page.locator("#tray .jl-area").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def region_of(page):
    field = page.locator("#tray").get_by_label("Region")
    expect(field).not_to_have_value("")
    return [int(number) for number in field.input_value().split(",")]


def test_a_region_of_a_pdfs_page_and_its_map_are_the_same_in_a_link(url, visit, tiny, tmp_path):
    page, path = visit(url), document(tmp_path / "report.pdf")
    choose(page, path)
    page.get_by_label("Page").fill("2")
    with page.expect_response("**/files/tray"):
        page.get_by_label("Page").press("Enter")
    expect(page.locator("#tray [data-sets=page][value='2']")).to_be_visible()
    page.mouse.move(*corner(page, 0.75, 0.75))
    page.mouse.down()
    page.mouse.move(*corner(page, 0.25, 0.5), steps=3)
    page.mouse.up()
    region = region_of(page)
    assert region == pytest.approx([100, 300, 200, 150], abs=4)
    ask(page, "Green", "Red")
    assert bars(page) == pytest.approx(
        probabilities(tiny.ask(f"{path}#page=2", "", ["Green", "Red"], region=region)), abs=1e-5
    )
    expect(page.locator("#tray .jl-heat")).to_have_count(0)
    page.locator("#answers .jl-question").last.click()
    expect(page.locator("#tray .jl-heat")).to_have_count(1)
    expect(page.locator("#tray img")).to_have_count(1)
    unfold(page, "As curl and Python")
    expect(page.locator("#python")).to_contain_text(f"'region': {region}")
    expect(page.locator("#curl")).to_contain_text('"page": 2')

    other = visit(share(page))
    expect(other.locator(".jl-about")).to_contain_text("region " + ",".join(map(str, region)))
    other.get_by_role("button", name="Ask your own").click()
    assert bars(other) == bars(page)
    expect(other.locator("#tray").get_by_label("Region")).to_have_value("")
    expect(other.locator("#tray .jl-heat")).to_have_count(1)
    expect(other.locator("#tray figcaption")).to_contain_text("report (page 2).png")
    expect(other.locator(".jl-outdated")).to_have_count(0)

    page.reload()
    expect(page.locator("#tray .jl-heat")).to_have_count(1)
    page.get_by_role("button", name="Whole picture").click()
    expect(page.locator(".jl-outdated")).to_contain_text("the pictures")
    expect(page.locator("#tray .jl-heat")).to_have_count(0)


def test_a_mistyped_region_stays_and_is_not_asked_about_and_the_keys_ask_about_the_one_being_typed(url, visit, tiny):
    page = visit(url)
    choose(page, PHOTO)
    field = page.locator("#tray").get_by_label("Region")
    field.fill("10, 20, 90")
    ask(page, "Fine")
    expect(page.locator("#tray-note")).to_contain_text("four whole numbers")
    expect(field).to_be_focused()
    expect(field).to_have_value("10, 20, 90")
    field.fill("10, 20, 90, 70")
    field.press("Control+Enter")
    assert bars(page) == pytest.approx(probabilities(tiny.ask(PHOTO, "", ["Fine"], region=(10, 20, 90, 70))), abs=1e-5)
    expect(page.locator("#tray-note .jl-error, #tray [aria-invalid], .jl-outdated")).to_have_count(0)


def test_a_finger_drags_a_region_and_the_page_shows_what_the_model_gets(url, visit):
    page = visit(url, has_touch=True, viewport={"width": 400, "height": 900})
    choose(page, PHOTO)
    page.get_by_role("button", name="Draw a region").tap()
    swipe(page, page.locator("#tray .jl-area"), (0.1, 0.3), (0.7, 0.9))
    width = region_of(page)[2]
    unfold(page, "What the model gets")
    expect(page.locator("#seen img")).to_have_attribute("width", str(round(width / 32) * 32))
    page.get_by_label("Image budget").select_option("32")
    expect(page.locator("#seen img")).to_have_attribute("width", "192")


def test_thirteen_doubtful_lines_leave_the_answers_on_the_screen(url, visit):
    page = visit(url, **LAPTOP)
    ask(page, "# Checks", "---", *(f"Q{number}. Which is item {number}? (tea, coffee)" for number in range(13)))
    expect(verdicts(page)).to_have_count(13)
    expect(verdicts(page).nth(2)).to_be_in_viewport()
    expect(page.locator("#answers .jl-warning:visible").last).to_contain_text("12 more like this")
    page.get_by_text(re.compile(r"All \d+ warnings")).click()
    expect(page.locator("#answers details .jl-warning:visible", has_text="For a choice")).to_have_count(13)


def test_one_click_makes_a_list_a_choice_and_a_batch_has_a_row_for_each_page(url, visit, tmp_path):
    page = visit(url)
    ask(page, "Fine", "- Which? (tea, coffee)")
    page.get_by_role("button", name="Make it a choice").click()
    expect(page.get_by_label("Questions").first).to_have_value("Fine\nWhich? [tea | coffee]")
    expect(verdicts(page).last).to_have_text(re.compile("tea|coffee"))
    tab = fill_tab(page, "Batch", ["Which? (tea, coffee)"], files=[document(tmp_path / "report.pdf")])
    tab.get_by_label("Region").fill("0, 0, 900, 90")
    tab.get_by_role("button", name="Run").click()
    expect(tab.locator(".jl-file")).to_have_text([f"report.pdf#page={number}" for number in (1, 2, 3)])
    expect(tab).to_contain_text("clipped to 0,0,400,90")
    tab.get_by_role("button", name="Make it a choice").click()
    expect(tab.get_by_label("Questions")).to_have_value("Which? [tea | coffee]")
    expect(tab.locator(".jl-verdict")).to_have_text([re.compile("tea|coffee")] * 3)
