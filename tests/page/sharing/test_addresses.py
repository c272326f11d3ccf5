"""A link's address always shows that link, whole, wherever it is pasted or framed."""

import csv
import html

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.engines import noise
from tests.support.pages import PHONE, ask, bars, choose, download, share, unfold, verdicts, waiting
from tests.support.places import PHOTO
from tests.support.servers import served, site

QUESTIONS = ["There is a cup", "Which? [a | b]", "How full? [low < high]"]
STATE = '{"order": "<b>42</b>", "photo": "<image:1>"}'
CLIPBOARD = {"permissions": ["clipboard-read", "clipboard-write"]}


@pytest.fixture
def maker(url, visit):
    choose(page := visit(url, **CLIPBOARD), PHOTO)
    ask(page, *QUESTIONS, task="Sort it")
    expect(verdicts(page)).to_have_count(3)
    return page


@pytest.fixture
def other(tmp_path):
    noise(90, 70).save(tmp_path / "mine.png")
    return tmp_path / "mine.png"


def test_a_state_is_shown_everywhere_and_is_not_applied_to_the_readers_own_picture(maker, visit, other, tmp_path):
    unfold(maker, "State editor")
    maker.locator("#state textarea").fill(STATE)
    unfold(maker, "What the model gets")
    maker.get_by_label("Image budget").select_option(index=1)
    maker.locator("#ask").click()
    expect(maker.locator("#answers pre")).to_have_text(STATE)
    (row,) = csv.DictReader(
        download(maker, maker.get_by_role("button", name="CSV"), tmp_path).read_text("utf-8-sig").splitlines()
    )
    assert (row["state"], row[f"{QUESTIONS[2]} (level)"]) == (STATE, verdicts(maker).last.inner_text())
    link = share(maker)
    for address in (
        download(maker, maker.get_by_role("button", name="HTML"), tmp_path).as_uri(),
        f"{link}&embed=1",
        link,
    ):
        page = visit(address, **PHONE)
        expect(page.locator(".jl-settings pre")).to_have_text(STATE)
        expect(page.get_by_role("heading", name="Sort it")).to_have_count(0)
        expect(page.get_by_text("The image budget was lowered")).to_be_visible()

    page.get_by_role("button", name="Ask your own").tap()
    expect(page.locator("#folded")).to_contain_text("in use: the image budget, the state editor.")
    page.get_by_role("button", name="Copy a link").tap()
    expect(page.locator("#question-link")).to_contain_text("not your state")
    choose(page, other)
    expect(page.locator("#tray-note")).to_contain_text("state that came with the other pictures was set aside")
    expect(page.locator("#folded")).to_contain_text("in use: the image budget.")
    page.get_by_role("button", name="Reset").tap()
    page.locator("#ask").tap()
    expect(page.locator(".jl-about")).to_contain_text("mine.png")
    expect(page.locator(".jl-settings, #folded p")).to_have_count(0)


def test_ones_own_work_has_another_address_and_there_is_a_way_back(maker, visit, other):
    def assert_shows_the_link():
        expect(page).to_have_url(link)
        expect(page.get_by_role("button", name="Ask your own")).to_be_visible()
        expect(page.locator(".jl-question")).to_have_count(3)
        expect(page.locator("#notice")).to_contain_text("A saved result")
        expect(page.locator("#tray img")).to_have_attribute("alt", "coffee.png")
        expect(page.locator(".jl-heat, .jl-stale")).to_have_count(0)
        assert bars(page) == bars(maker)

    page = visit(link := share(maker))
    page.get_by_role("button", name="Ask your own").click()
    choose(page, other)
    ask(page, "Mine")
    expect(page.locator(".jl-question")).to_have_text(["Mine"])
    page.get_by_role("button", name="Where the model looked").click()
    expect(page.locator(".jl-heat")).to_be_visible()
    assert share(page) != link != page.url
    page.go_back()
    assert_shows_the_link()
    page.reload()
    assert_shows_the_link()
    page.go_forward()
    expect(page.locator(".jl-question")).to_have_text(["Mine"])
    page.get_by_role("button", name="Back to the link").click()
    assert_shows_the_link()
    page.get_by_role("button", name="Ask your own").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".jl-question")).to_have_text(["Mine"])
    page.goto(link)
    assert_shows_the_link()


def test_a_map_goes_with_its_picture(maker, visit, other):
    maker.get_by_role("button", name="Where the model looked").first.click()
    expect(maker.locator(".jl-heat")).to_be_visible()
    page = visit(share(maker))
    expect(page.locator(".jl-heat")).to_be_visible()
    page.get_by_role("button", name="Ask your own").click()
    choose(page, other)
    expect(page.get_by_alt_text("mine.png")).to_be_visible()
    expect(page.locator(".jl-heat")).to_have_count(0)
    page.locator("#ask").click()
    expect(page.locator(".jl-about")).to_contain_text("mine.png")
    expect(page.locator(".jl-heat")).to_have_count(0)


def test_share_shows_that_it_works_and_a_link_whose_reply_was_lost_is_still_ones_own(maker, visit):
    held = []
    maker.route("**/links/add", lambda route: held.append(route))
    for _ in range(3):
        maker.get_by_role("button", name="Share").click()
        expect(maker.locator("#notice")).to_have_text("Making the link…")
    waiting(maker, lambda: held)
    made = [route.fetch().json()["id"] for route in held]
    ask(maker, "Something else")
    expect(verdicts(maker)).to_have_count(1)
    maker.reload()
    unfold(maker, "My links")
    expect(maker.locator("#links a")).to_have_attribute("href", f"?link={made[0]}")
    assert len(made) == 1

    maker.locator("#links").get_by_role("button", name="Copy private link").click()
    page = visit(maker.evaluate("navigator.clipboard.readText()"), **CLIPBOARD)
    page.get_by_role("button", name="Copy private link").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith(f"{page.url}#key=")
    page.get_by_role("button", name="Delete this link").click()
    expect(page.locator("#notice")).to_have_text("The link is deleted.")


def test_the_end_of_a_sentence_after_a_link_does_no_harm(maker, visit):
    link = share(maker)
    private, page = maker.get_by_role("link", name="private link").get_attribute("href"), visit("about:blank")
    for ending in (".", "。", ")", "）。然后", "].", "%20"):
        for address in (link, f"{link}&embed=1"):
            page.goto(address + ending)
            assert bars(page) == bars(maker)
        assert "Sort it" in httpx.get(link + ending).text
    page.goto(f"{private})。")
    expect(page.get_by_role("button", name="Delete this link")).to_be_visible()


def test_another_origin_frames_the_result_alone_with_the_code_that_the_page_gives(maker, visit):
    link = share(maker)
    maker.get_by_role("button", name="Embed in a page").press("Enter")
    expect(maker.get_by_role("button", name="Copied")).to_be_visible()
    expect(maker.locator("#embedding pre")).to_have_text(code := maker.evaluate("navigator.clipboard.readText()"))
    wiki = f'{code}<iframe src="{html.escape(link)}" width="900" height="600"></iframe>'
    with site({"/": (200, {"Content-Type": "text/html"}, [wiki.encode()])}) as (host, _):
        page = visit(f"http://{host}/")
        frame, whole = (page.locator("iframe").nth(number).content_frame for number in range(2))
        assert bars(frame.locator("#answers")) == bars(whole.locator("#answers")) == bars(maker)
        expect(frame.locator("script, button, input, form")).to_have_count(0)
        assert frame.locator("img").evaluate("image => image.naturalWidth") > 100
        fit = (
            "root => [root.scrollWidth <= 600, root.querySelector('.jl-answers').getBoundingClientRect().bottom < 400]"
        )
        assert frame.locator("html").evaluate(fit) == [True, True]
        maker.get_by_role("button", name="Delete this link").click()
        expect(maker.locator("#notice")).to_have_text("The link is deleted.")
        page.reload()
        expect(frame.get_by_role("alert")).to_contain_text("no such link")


def test_an_embedded_link_needs_the_login_and_a_users_text_stays_text(tiny, visit, tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    with served(tiny, data_dir=tmp_path / "data") as (server, api):
        choose(page := visit(server.url), tmp_path / "a.png")
        ask(page, "<script>1</script>", task="</title><script>2</script>")
        expect(verdicts(page)).to_have_count(1)
        address = "/?" + share(page).partition("?")[2] + "&embed=1"
        assert ("<script" in api.get(address).text, 'role="meter"' in api.get(address).text) == (False, True)
    with served(tiny, data_dir=tmp_path / "data", api_key="key") as (_, api):
        assert ('role="meter"' in api.get(address).text, 'id="login"' in api.get(address).text) == (False, True)
