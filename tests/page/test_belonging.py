"""An answer is shown as current only beside the inputs that it is about."""

import random

import pytest
from playwright.sync_api import expect

from engine import connect
from tests.support.batches import pictures
from tests.support.engines import distance, fresh, probabilities
from tests.support.pages import ask, bars, choose, share, verdicts, waiting
from tests.support.servers import model_held, served

# In one go, so that all of it is of one moment.
ON_SCREEN = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    return {
        isDrawn: ["#tray :is(.jl-drop, img)", "#task :is(input, textarea)", "#questions textarea", "#debias input"]
            .every((selector) => all(selector).length > 0),
        pictures: all("#tray img").map((image) => image.alt),
        task: all("#task :is(input, textarea)")[0]?.value,
        questions: all("#questions textarea")[0]?.value,
        debias: all("#debias input")[0]?.checked,
        current: all("#answers:not(.jl-stale) [role=meter]").map((meter) => Number(meter.ariaValueNow)),
        // Grey answers say why: their inputs have changed, or the new ones are being asked.
        isMarked: all("#answers.jl-stale").length
            ? all("#answers :is(.jl-outdated, .jl-busy)").length > 0
            : all("#answers .jl-outdated").length === 0,
    };
}"""


@pytest.fixture(scope="module")
def serving(loaded_tiny, tmp_path_factory):
    with served(engine := fresh(loaded_tiny), data_dir=tmp_path_factory.mktemp("data")) as (server, _):
        yield engine, server.url


def test_a_picture_that_is_swapped_during_ask_does_not_get_the_others_answers(serving, visit, tmp_path):
    first, second = (tmp_path / name for name in pictures(tmp_path, 9)[7:])
    page = visit(serving[1])
    with model_held(serving[0]):
        choose(page, first)
        with page.expect_request("**/page/ask"):
            ask(page, "A")
        choose(page, second)
        expect(page.get_by_alt_text("8.png")).to_be_visible()
    expect(page.locator("#answers .jl-outdated")).to_contain_text("Changed since these answers: the pictures.")
    expect(page.locator(".jl-about")).to_contain_text("About 7.png")
    choose(page, first)
    expect(page.locator(".jl-outdated, .jl-stale")).to_have_count(0)


def test_earlier_answers_are_grey_while_other_inputs_are_being_asked(serving, visit):
    page = visit(serving[1])
    ask(page, "Asked first")
    expect(verdicts(page)).to_have_count(1)
    with model_held(serving[0]):
        ask(page, "Asked second")
        expect(page.locator("#answers.jl-stale .jl-busy")).to_be_visible()
        seen = page.evaluate(ON_SCREEN)
        assert seen["isMarked"]
        assert seen["current"] == []
    expect(page.locator(".jl-busy, .jl-stale")).to_have_count(0)


@pytest.mark.parametrize("seed", [1, 2])
def test_whatever_is_done_the_current_answers_are_the_apis_for_the_inputs_on_screen(serving, visit, tmp_path, seed):
    chance, names = random.Random(seed), pictures(tmp_path, 3)
    page, lens, checked, links = visit(serving[1]), connect(serving[1]), 0, {}

    def press_ask():
        page.locator("#ask").click()
        if chance.random() < 0.7:
            expect(page.locator("#answers .jl-busy")).to_have_count(0)

    def press_share():
        expect(page.locator("#answers .jl-busy")).to_have_count(0)
        links[share(page)] = bars(page)

    def remove_a_picture():
        page.evaluate("document.querySelector('#tray .jl-remove')?.click()")

    moves = [
        lambda: choose(page, tmp_path / chance.choice(names)),
        lambda: choose(page, tmp_path / chance.choice(names), button="Add another…"),
        lambda: page.get_by_label("Task").first.fill(chance.choice(["", "One"])),
        lambda: page.get_by_label("Questions").first.fill(chance.choice(["A", "A\nB? [x | y]"])),
        lambda: page.get_by_label("other orders").click(),
        *[remove_a_picture, press_share, page.reload],
        *[press_ask] * 4,
    ]
    ask(page, "A")
    expect(verdicts(page)).to_have_count(1)
    for move in chance.sample(3 * moves, 3 * len(moves)):
        move()
        waiting(page, lambda: page.evaluate(ON_SCREEN)["isDrawn"])
        seen = page.evaluate(ON_SCREEN)
        assert seen["isMarked"]
        if seen["current"] and seen["isDrawn"]:
            files = [tmp_path / name for name in seen["pictures"]]
            theirs = lens.ask(files, seen["task"], seen["questions"], debias=4 if seen["debias"] else 1)
            assert distance(seen["current"], probabilities(theirs)) < 1e-5
            checked += 1
    assert checked >= 9
    for link, shown in links.items():
        page.goto(link)
        assert bars(page) == pytest.approx(shown, abs=2e-6)
