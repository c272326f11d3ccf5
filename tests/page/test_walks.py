"""Seeded random walks in two tabs of one browser. Answers stand beside their inputs, and no work is lost."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.support.engines import noise
from tests.support.pages import choose, waiting

STEPS = 45
ON_SHOW = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    return {
        isReady: Boolean(document.querySelector("#header h1") && document.querySelector("#answers [data-slot] > div"))
            && !document.querySelector(".jl-busy, .jl-loading"),
        isReading: document.documentElement.classList.contains("jl-reading"),
        picture: all("#tray img").map((image) => image.alt).join(),
        typed: document.querySelector("#questions textarea")?.value,
        about: /\\d\\.png/.exec(document.querySelector(".jl-about b")?.textContent)?.[0] ?? "",
        question: all("#answers .jl-question").map((one) => one.textContent).join(),
        yes: Number(document.querySelector("#answers [role=meter]")?.ariaValueNow),
        peak: all(".jl-heat i").flatMap(({ style }) => [parseFloat(style.left) / 100, parseFloat(style.top) / 100]),
        isStale: Boolean(document.querySelector(".jl-outdated")),
        error: document.querySelector(".jl-error")?.textContent ?? "",
        canUndo: Boolean(document.querySelector("[data-do=undo]")),
    };
}"""


def on_show(page):
    """Once it has stopped changing."""
    seen = [None]

    def is_settled():
        try:
            page.wait_for_timeout(80)
            seen.append(page.evaluate(ON_SHOW))
        except Exception:  # the page is being replaced
            seen.append(None)
        return seen[-1] and seen[-1]["isReady"] and str(seen[-1]) == str(seen[-2])

    waiting(page, is_settled)
    return seen[-1]


def place_of(page):
    """Work on a link is apart from that on the plain page, and on other links."""
    return "".join(re.findall("[0-9a-f]{32}", page.url))


class Walk:
    def __init__(self, seed, tabs, url, lens, folder):
        self.random, self.tabs, self.url, self.lens, self.folder = random.Random(seed), tabs, url, lens, folder
        self.links = {}  # the picture and the question that each shows
        self.work = {}  # by tab and place: the picture and the question of each draft that must be recoverable
        self.log = []
        self.maps_seen = 0

    def step(self, number):
        page = self.random.choice(self.tabs)
        before, key = on_show(page), (self.tabs.index(page), place_of(page))
        possible = ["reload", "home", *["open"] * bool(self.links), *["back"] * bool(place_of(page))]
        possible += ["look"] * 2 * bool(before["about"])
        if before["isReading"]:
            possible += ["ask_your_own"] * 4
        else:
            possible += ["edit", "edit", "choose", *["ask"] * 3 * bool(before["typed"]), *["undo"] * before["canUndo"]]
            possible += ["share"] * 3 * bool(before["question"]) + ["clear"] * bool(before["typed"])
        name = self.random.choice(possible)
        self.log.append((key, name))
        getattr(self, name)(page, number, before)
        after = on_show(page)
        if name in ("edit", "choose"):  # which change the present draft, on purpose
            drafts = self.work.setdefault(key, set())
            drafts.discard((before["picture"], before["typed"]))
            drafts.add((after["picture"], after["typed"]))
        self.check(page, after)

    def check(self, page, shown):
        assert not shown["error"], self.log
        if shown["question"]:
            is_beside = (shown["about"], shown["question"]) == (shown["picture"], shown["typed"])
            assert is_beside or shown["isStale"], (shown, self.log)
            asked = self.lens.ask(self.folder / shown["about"] if shown["about"] else None, [shown["question"]])
            assert shown["yes"] == pytest.approx(asked.answers["q1"].noul, abs=1e-4), self.log
        if shown["peak"]:
            mapped = self.lens.ask(self.folder / shown["picture"], [shown["question"]], explain=True)
            assert shown["about"] == shown["picture"], self.log
            assert shown["peak"] == pytest.approx(mapped.jevlens.looked["q1"].peak, abs=0.01), self.log
            self.maps_seen += 1
        if "?link=" in page.url:
            assert (shown["about"], shown["question"], shown["isStale"]) == (*self.links[page.url], False), self.log

    def check_nothing_is_lost(self):
        for (tab, place), drafts in self.work.items():
            page = self.tabs[tab]
            page.goto(self.url + (f"?from={place}" if place else ""))
            found = set()
            for _ in range(STEPS):
                shown = on_show(page)
                self.check(page, shown)
                found.add((shown["picture"], shown["typed"]))
                if drafts <= found or not shown["canUndo"]:
                    break
                self.undo(page)
            assert drafts <= found, self.log

    def edit(self, page, number, _):
        page.locator("#questions textarea").fill(f"Question {number}")

    def choose(self, page, *_):
        choose(page, self.folder / (name := f"{self.random.randrange(3)}.png"))
        expect(page.get_by_alt_text(name)).to_be_visible()

    def ask(self, page, *_):
        with page.expect_response("**/page/ask"):
            page.locator("#ask").click()

    def share(self, page, _, shown):
        with page.expect_response("**/links/add"):
            page.get_by_role("button", name="Share").click()
        self.links[page.get_by_label("Link", exact=True).input_value()] = shown["about"], shown["question"]

    def look(self, page, *_):
        page.get_by_role("button", name="Where the model looked").click()

    def open(self, page, *_):
        page.goto(self.random.choice(list(self.links)))

    def ask_your_own(self, page, *_):
        page.get_by_role("button", name="Ask your own").click()

    def clear(self, page, *_):
        page.get_by_role("button", name="Clear").click()

    def undo(self, page, *_):
        page.get_by_role("button", name="Undo").click()

    def back(self, page, *_):
        page.evaluate("history.back()")
        page.wait_for_timeout(300)

    def reload(self, page, *_):
        page.reload()

    def home(self, page, *_):
        page.goto(self.url)


@pytest.mark.parametrize("seed", [2, 3])
def test_a_random_walk(visit, url, lens, tmp_path, seed):
    for number in range(3):
        noise(256, 192, number).save(tmp_path / f"{number}.png")
    first = visit(url)
    (second := first.context.new_page()).goto(url)
    walk = Walk(seed, [first, second], url, lens, tmp_path)
    for number in range(STEPS):
        walk.step(number)
    walk.check_nothing_is_lost()
    assert walk.maps_seen
    assert len({name for _, name in walk.log}) >= 9
