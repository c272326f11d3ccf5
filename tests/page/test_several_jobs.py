"""Which job is on show, and finding rows in it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.batches import pictures
from tests.support.engines import fresh, noise
from tests.support.pages import LAPTOP, PHONE, fill_tab
from tests.support.servers import model_held, served

LONG_NAME = "Screenshot_" + "of_a_very_long_name_" * 8 + "7.png"


@pytest.fixture(scope="module")
def serving(loaded_tiny, tmp_path_factory):
    with served(engine := fresh(loaded_tiny), data_dir=tmp_path_factory.mktemp("data")) as (server, _):
        yield engine, server.url


def test_progress_and_cancel_belong_to_the_job_on_show_which_the_list_marks(serving, visit, tmp_path):
    page = visit(serving[1])
    tab = fill_tab(page, "Batch", ["Two jobs"], files=[tmp_path / name for name in pictures(tmp_path, 2)])
    jobs = tab.locator(".jl-job")
    with model_held(serving[0]):
        for count, region in enumerate(("0,0,40,40", "0,0,50,50"), 1):
            tab.get_by_label("Region").fill(region)
            tab.get_by_role("button", name="Run").click()
            expect(jobs).to_have_count(count)
        expect(jobs).to_have_text([re.compile("region 0,0,50,50.*On show", re.S), re.compile("region 0,0,40,40")])
        jobs.last.get_by_role("button", name="Show").click()
        expect(jobs.last).to_have_attribute("aria-current", "true")
        tab.get_by_role("button", name="Cancel").click()
        expect(tab.locator(".jl-progress")).to_contain_text("Cancelled")
    expect(jobs.first).to_contain_text("2 / 2 · Finished")
    expect(tab.locator(".jl-progress")).to_contain_text("0 / 2 · Cancelled")


def test_run_during_an_upload_asks_what_was_typed_when_it_was_pressed(serving, visit, tmp_path):
    page, held = visit(serving[1]), []
    tab = fill_tab(page, "Batch", ["As pressed"])
    page.route(re.compile(r"/upload\?"), lambda route: held.append(route))
    tab.locator("input[type=file]").set_input_files(tmp_path / pictures(tmp_path, 1)[0])
    for button in ("Run", "Cancel", "Run"):
        tab.get_by_role("button", name=button).click()
    expect(tab).to_contain_text("It starts when the files have arrived")
    tab.get_by_label("Questions").fill("Half typ")
    held[0].continue_()
    expect(tab.locator(".jl-job")).to_contain_text(re.compile("As pressed.*Finished", re.S))


@pytest.mark.parametrize("address", [r"/jobs\?", r"/jobs/\w+\?"], ids=["the list", "the results"])
def test_progress_goes_on_by_itself_after_a_poll_has_failed(serving, visit, tmp_path, address):
    page = visit(serving[1])
    tab = fill_tab(page, "Batch", [f"After {address}"], files=[tmp_path / name for name in pictures(tmp_path, 2)])
    with model_held(serving[0]):
        tab.get_by_role("button", name="Run").click()
        expect(tab).to_contain_text("0 / 2")
        page.route(re.compile(address), lambda route: route.fulfill(status=500))
    expect(tab.get_by_role("alert")).to_contain_text("500")
    page.unroute(re.compile(address))
    expect(tab.locator(".jl-verdict")).to_have_count(2)
    expect(tab.locator(".jl-progress")).to_contain_text("2 / 2 · Finished")
    expect(tab.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("screen", [LAPTOP, PHONE, {"viewport": {"width": 700, "height": 800}}], ids=str)
def test_a_long_name_leaves_the_answers_in_view_and_find_shows_its_rows(serving, visit, tmp_path, screen):
    noise(64, 64, 99).save(tmp_path / LONG_NAME)
    (tmp_path / "damaged.png").write_text("no picture")
    page = visit(serving[1], **screen)
    files = [tmp_path / name for name in (LONG_NAME, "damaged.png", *pictures(tmp_path, 3))]
    tab = fill_tab(page, "Batch", ["A", "B"], files=files)
    tab.get_by_role("button", name="Run").click()
    expect(tab).to_contain_text("5 / 5 · Finished")
    expect(tab.locator(".jl-verdict")).to_have_count(8)
    assert tab.locator(".jl-table").evaluate("box => box.scrollWidth - box.clientWidth") <= 1
    assert max(map(len, tab.locator(":is(.jl-downloads, .jl-job) span > b").all_inner_texts())) < 60
    assert tab.locator(".jl-failures").inner_text().count("damaged.png") == 1

    page.evaluate("document.querySelector('#batch-tools').scrollIntoView({block: 'end'})")
    tab.get_by_label("File name").press_sequentially("LONG_name")
    expect(tab.locator(".jl-file")).to_have_text([LONG_NAME])
    expect(tab.locator(".jl-verdict").first).to_be_in_viewport()
    expect(tab.get_by_label("File name")).to_be_in_viewport()
    page.reload()
    tab.get_by_label("Find").select_option("q1")
    expect(tab.get_by_label("File name")).to_have_value("LONG_name")
