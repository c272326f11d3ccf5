"""The page reads at a glance, on a laptop and on a phone, and for everyone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.batches import QUESTIONS, pictures
from tests.support.clips import clip
from tests.support.engines import fresh
from tests.support.pages import bars, fill_tab, share, unfold, verdicts
from tests.support.servers import served

SCREENS = {
    "laptop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"},
}
# Links within a sentence are exempt, as in WCAG. A checkbox is pressed by its label.
TOO_SMALL = """() => [...document.querySelectorAll("button, summary, textarea, input, a[download]")]
    .filter((control) => control.checkVisibility({ visibilityProperty: true }))
    .filter((control) => !control.closest("[aria-hidden=true]"))
    .filter((control) => {
        const box = (control.type === "checkbox" ? control.closest("label") : control).getBoundingClientRect();
        return Math.min(box.width, box.height) < 43.5;
    })
    .map((control) => control.outerHTML.slice(0, 120))"""
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll("#batch-table .jl-table, #timeline-frame")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.id || box.className)"""


@pytest.fixture(scope="module")
def url(loaded_tiny, tmp_path_factory):
    with served(fresh(loaded_tiny), data_dir=tmp_path_factory.mktemp("data")) as (server, _):
        yield server.url


def faults(page, screen):
    page.mouse.move(0, 0)
    found = Axe().run(page).response["violations"]
    serious = [
        (f["id"], [n["html"][:150] for n in f["nodes"]]) for f in found if f["impact"] in ("serious", "critical")
    ]
    return serious + (page.evaluate(TOO_SMALL) + page.evaluate(TOO_WIDE) if screen == "phone" else [])


@pytest.mark.parametrize("screen", SCREENS)
def test_no_tab_has_a_serious_fault(url, visit, tmp_path, screen):
    page, found = visit(url, **SCREENS[screen]), {}
    page.get_by_role("button", name="Phone screen").click()
    expect(verdicts(page)).to_have_count(13)
    expect(verdicts(page).first).to_be_in_viewport()
    link = share(page)
    for title in ("Exact prompt", "Result as JSON", "State editor", "As curl and Python", "My links"):
        unfold(page, title)
    page.get_by_label("Task").first.fill("Edited")
    expect(page.locator("#links a")).to_be_visible()
    found["Ask"] = faults(page, screen)

    files = [tmp_path / name for name in pictures(tmp_path, 2)]
    (tmp_path / "clip.mp4").write_bytes(clip())
    (tmp_path / "labels.csv").write_text("file,A\n0.png,yes\n1.png,no")
    for name, questions, given, result in (
        ("Batch", QUESTIONS, {"files": [*files, tmp_path / "labels.csv"]}, ".jl-failed"),
        ("Timeline", QUESTIONS, {"video": tmp_path / "clip.mp4"}, "figure img"),
        ("Evaluate", (), {"labels": tmp_path / "labels.csv", "files": files}, ".jl-metrics"),
    ):
        panel = fill_tab(page, name, questions, **given)
        panel.get_by_role("button", name="Run").click()
        expect(panel.locator(".jl-progress")).to_contain_text("Finished")
        expect(panel.locator(".jl-progress")).to_be_in_viewport()
        expect(panel.locator(result)).to_be_visible()
        found[name] = faults(page, screen)
    assert found == {name: [] for name in found}

    page.goto(link)
    expect(verdicts(page)).to_have_count(13)
    expect(page.locator("#tray img")).to_be_in_viewport()


def test_thirteen_answers_fit_differ_by_colour_and_sort_by_keyboard(url, visit):
    page = visit(url, **SCREENS["laptop"])
    page.get_by_role("button", name="Phone screen").press("Enter")
    expect(verdicts(page)).to_have_count(13)
    assert page.locator(".jl-answers").bounding_box()["height"] < 700
    look = "pill => [getComputedStyle(pill).borderColor, getComputedStyle(pill, '::before').content]"
    yes, no = (page.locator(f".jl-{word}:not(.jl-close) .jl-verdict").first.evaluate(look) for word in ("yes", "no"))
    assert (yes[0] != no[0], yes[1] != no[1]) == (True, True)

    asked = bars(page)
    page.get_by_role("button", name="Least certain first").press("Enter")
    numbers = [int(text.strip("<>%")) for text in page.locator(".jl-number").all_text_contents()]
    assert (numbers == sorted(numbers), bars(page) != asked) == (True, True)
    page.keyboard.press("Enter")
    assert bars(page) == asked
