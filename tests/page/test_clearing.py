"""Clear can be undone, takes nothing from another tab, and labels go only when their owner erases them."""

import pytest
from playwright.sync_api import expect

from tests.support.batches import pictures
from tests.support.pages import ask, bars, choose, clear_for_good, fill_tab, share, verdicts, waiting
from tests.support.places import PHOTO
from tests.support.servers import served


@pytest.fixture
def page(tiny, visit, tmp_path):
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        page = visit(server.url)
        choose(page, PHOTO)
        ask(page, "Mine", task="My task")
        expect(verdicts(page)).to_have_count(1)
        yield page


def stored(tmp_path):
    return list(tmp_path.glob("data/browsers/*/[ru]*/*"))


def assert_whole(page, before):
    assert bars(page) == before
    expect(page.locator("#tray img")).to_have_count(1)
    expect(page.get_by_label("Task").first).to_have_value("My task")


def test_a_double_click_on_clear_can_be_undone_after_a_reload_and_a_second_press_deletes(page, tmp_path):
    before = bars(page)
    page.get_by_role("button", name="Clear").dblclick()
    expect(page.locator("#tray .jl-drop")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Undo").click()
    assert_whole(page, before)
    clear_for_good(page)
    waiting(page, lambda: not stored(tmp_path))


@pytest.mark.parametrize("state", ["on another page", "asleep", "a duplicate's original"])
def test_clear_spares_what_a_tab_holds_that_cannot_answer(page, tmp_path, state):
    before, address, protocol = bars(page), page.url, page.context.new_cdp_session(page)
    if state == "a duplicate's original":
        with page.expect_popup() as opened:  # which starts with a copy of the tab's storage
            page.evaluate("void open(location.href)")
        other = opened.value
    else:
        (other := page.context.new_page()).goto(address)
    assert bars(other) == before
    if state == "on another page":
        page.goto(f"{address}health")
    elif state == "asleep":
        protocol.send("Debugger.enable")
        protocol.send("Debugger.pause")
    clear_for_good(other)
    if state == "on another page":
        page.go_back()
    elif state == "asleep":
        protocol.send("Debugger.disable")
    page.reload()
    assert_whole(page, before)
    clear_for_good(page)
    waiting(page, lambda: not stored(tmp_path))


def test_whoever_has_pressed_ask_your_own_goes_on_after_the_link_is_deleted(page, visit):
    reader = visit(share(page))
    with reader.expect_response("**/prepare*"):
        reader.get_by_role("button", name="Ask your own").click()
    page.get_by_role("button", name="Delete").first.click()
    expect(page.locator("#notice")).to_contain_text("deleted")
    reader.reload()
    ask(reader, "Theirs")
    expect(reader.locator(".jl-question")).to_have_text("Theirs")
    expect(reader.locator("#tray img")).to_have_count(1)


def test_the_owner_erases_the_labels(page, tmp_path):
    panel = fill_tab(page, "Batch", ["A"], files=[tmp_path / name for name in pictures(tmp_path, 2)])
    panel.get_by_role("button", name="Run").click()
    expect(panel).to_contain_text("2 / 2 · Finished")
    panel.get_by_role("button", name="Label", exact=True).click()
    expect(page.locator(".jl-labelling")).to_be_focused()
    with page.expect_response("**/marks/*"):
        page.keyboard.press("Enter")
    expect(panel).to_contain_text("This browser's labels: 1.")
    panel.get_by_role("button", name="Erase labels and lessons").click()
    expect(panel).not_to_contain_text("This browser's labels")
    expect(panel).not_to_contain_text("your label")
    panel.get_by_role("button", name="Label", exact=True).click()
    expect(panel).to_contain_text("0 of 2 checked")
