"""A link as a page to read, and as a chat shows it."""

import io
import re
from html import unescape

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.render import card
from tests.support.engines import noise
from tests.support.pages import PHONE, ask, choose, log_in, share, verdicts
from tests.support.proxies import nginx
from tests.support.servers import served

TASK = 'Check the "<b>red</b>" one. ' * 9


def shared(page, folder, size=(300, 400)):
    Image.new("RGB", size, "red").save(folder / "red.png")
    choose(page, folder / "red.png")
    ask(page, "It is red", "哪个？[甲 | 乙]", task=TASK)
    expect(verdicts(page)).to_have_count(2)
    return share(page)


def tags_of(link):
    found = re.findall(r'<meta\s+(?:property|name)="((?:og|twitter):[\w:]+)"\s+content="([^"]*)"', httpx.get(link).text)
    assert len(dict(found)) == len(found)
    return {name: unescape(content) for name, content in found}


@pytest.mark.parametrize("size", [(300, 400), (200, 2000)], ids=["photo", "long screenshot"])
def test_on_a_phone_a_link_opens_on_its_picture_and_answers_and_one_tap_asks(url, visit, tmp_path, size):
    page = visit(shared(visit(url), tmp_path, size), **PHONE)
    expect(verdicts(page).first).to_be_in_viewport(ratio=1)
    expect(page.locator("#tray img")).to_be_in_viewport()
    expect(page.locator("#questions textarea")).to_be_hidden()
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 390]
    page.get_by_role("button", name="Ask your own").tap()
    expect(page.locator("#questions textarea")).to_be_focused()
    ask(page, "Mine")
    expect(page.locator(".jl-question")).to_have_text(["Mine"])
    page.reload()
    expect(page.get_by_role("tab")).to_have_count(4)
    expect(page.locator("#questions textarea")).to_be_visible()


def test_what_was_typed_on_a_links_page_outlasts_its_tab_and_a_long_task_can_be_read(url, visit, tmp_path):
    page = visit(link := shared(maker := visit(url), tmp_path), **PHONE)
    page.get_by_role("heading", name=TASK[:20]).tap()
    assert page.locator("#link-title h2").evaluate("title => title.scrollHeight - title.clientHeight") <= 1
    page.get_by_role("button", name="Ask your own").tap()
    page.locator("#questions textarea").fill("Typed on the link")
    for _ in range(2):
        page = page.context.new_page()
        page.goto(link)
        expect(verdicts(page).first).to_be_in_viewport()
        expect(page.locator("#questions textarea")).to_be_hidden()
    maker.get_by_role("button", name="Delete").click()
    expect(maker.locator("#notice")).to_have_text("The link is deleted.")
    page.reload()
    expect(page.get_by_text("no such link").first).to_be_visible()
    page.get_by_role("button", name="Ask your own").tap()
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("#questions textarea")).to_have_value("Typed on the link")
    expect(page.locator("#questions textarea")).to_be_visible()


def test_a_dead_link_says_so_on_the_first_screen(url, visit):
    page = visit(f"{url}?link={'0' * 32}", **PHONE)
    expect(page.get_by_text("no such link")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Ask your own").tap()
    expect(page).to_have_url(url)


@pytest.mark.parametrize("way", ["direct", "a plain proxy with a path"])
def test_a_chat_gets_a_preview_at_an_absolute_address_until_the_link_is_deleted(url, visit, tmp_path, way):
    with nginx(f"location /lens/ {{ proxy_pass {url}; }}", tmp_path) as port:
        address = url if way == "direct" else f"http://127.0.0.1:{port}/lens/"
        link = shared(maker := visit(address), tmp_path)
        tags = tags_of(link)
        assert (tags["og:title"][:30], tags["og:url"], tags["og:image"].startswith(address)) == (TASK[:30], link, True)
        assert f"It is red → {verdicts(maker).first.inner_text()}" in tags["og:description"]
        picture = Image.open(io.BytesIO(httpx.get(tags["og:image"]).content))
        assert (picture.size, picture.getpixel((280, 315))) == ((1200, 630), pytest.approx((255, 0, 0), abs=3))
        maker.get_by_role("button", name="Delete").click()
        expect(maker.locator("#notice")).to_have_text("The link is deleted.")
        assert (tags_of(link)["og:title"], httpx.get(tags["og:image"]).status_code) == ("JevLens", 404)


def test_behind_a_login_the_preview_gives_nothing_away(tiny, visit, tmp_path):
    with served(tiny, data_dir=tmp_path / "data", api_key="key") as (server, _):
        link = shared(log_in(visit(server.url), "key"), tmp_path)
        assert httpx.get(link).text == httpx.get(f"{server.url}?link={'0' * 32}").text
        assert httpx.get(f"{server.url}page/previews/{link[-32:]}.jpg").status_code == 401


def test_a_card_shows_each_verdict_and_numbers_a_question_that_no_font_can_draw(tiny, monkeypatch):
    def drawn(question, answers=None):
        result = tiny.ask(noise(64, 64), "", [question])
        result = result.model_copy(update={"answers": answers(result.answers["q1"])} if answers else {})
        return np.asarray(Image.open(io.BytesIO(card.card([result], [], "en"))), int)

    title, verdict = slice(40, 80), slice(84, 140)
    yes, no = (drawn("A", lambda one, p=p: {"q1": one.of(one.question, p)}) for p in ([0.9, 0.1], [0.1, 0.9]))
    assert (np.abs(yes - no)[title].max() < 40, np.abs(yes - no)[verdict].max() > 100) == (True, True)
    monkeypatch.setattr(card, "_system_fonts", list)
    assert np.abs(drawn("有人") - drawn("Question 1"))[title].max() < 40 < np.abs(drawn("有人") - yes)[title].max()
    assert drawn("Very " * 100)[title, -30:].min() > 240
