"""Links and downloads in Chromium."""

import csv
import json
import sqlite3
from contextlib import closing

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.clips import clip
from tests.support.engines import fresh, noise
from tests.support.loopback import free_port
from tests.support.pages import ask, bars, choose, clear_for_good, download, log_in, share, unfold, verdicts, waiting
from tests.support.places import SAMPLES
from tests.support.servers import served

QUESTIONS = ["<script>document.title = 'ran'</script>", "=1+1 [@a | -b]", "有多乱？[低 < 高]"]


@pytest.fixture
def photo(tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "CameraMaker"
    noise(1200, 90).save(tmp_path / "photo.jpg", exif=exif)
    return tmp_path / "photo.jpg"


def answered(page, *files):
    choose(page, *files)
    ask(page, *QUESTIONS, task="Check <b>it</b>")
    expect(verdicts(page)).to_have_count(3)
    return page


def assert_same(page, original):
    expect(page.locator(".jl-question")).to_have_text([QUESTIONS[0], "=1+1", "有多乱？"])
    assert bars(page) == pytest.approx(original, abs=2e-6)
    assert page.title() != "ran"


def test_a_link_survives_a_restart_opens_without_the_model_and_can_be_deleted(tiny, visit, photo, tmp_path):
    data, port = tmp_path / "data", free_port()
    (tmp_path / "clip.mp4").write_bytes(clip())
    with served(tiny, data_dir=data, port=port) as (server, _):
        maker = answered(visit(server.url), photo, tmp_path / "clip.mp4")
        original, previews = bars(maker), [i.get_attribute("src") for i in maker.locator("#tray img").all()]
        maker.get_by_label("Questions").first.fill("Edited after asking")
        assert not (data / "links").exists()
        link = share(maker)
        assert share(maker) == link
        maker.reload()
        expect(maker.get_by_label("Link", exact=True)).to_have_value(link)
        assert len(list((data / "links").iterdir())) == 1
        private = maker.get_by_role("link", name="private link").get_attribute("href")
        assert link.startswith(f"http://127.0.0.1:{port}/?link=")
        clear_for_good(maker)
        waiting(maker, lambda: not list(data.glob("browsers/*/*/*")))
        unfold(maker, "My links")
        expect(maker.locator("#links a")).to_have_text("Check <b>it</b>")
        maker.goto("about:blank")
    assert not any(b"CameraMaker" in file.read_bytes() for file in data.rglob("*") if file.is_file())

    with served(restarted := fresh(tiny), data_dir=data, port=port):
        page = visit(link)
        assert_same(page, original)
        expect(page.locator("#tray img")).to_have_count(2)
        assert [image.get_attribute("src") for image in page.locator("#tray img").all()] == previews
        expect(page.get_by_label("Task").first).to_have_value("Check <b>it</b>")
        expect(page.get_by_label("Questions").first).to_have_value("\n".join(QUESTIONS))
        expect(page.locator("#notice")).to_contain_text("A saved result from tiny")
        expect(page.locator(".jl-stale")).to_have_count(0)
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        assert [use["bytes"] for use in restarted.local.cache_use().values()] == [0, 0, 0]
        assert share(page) == link
        page.get_by_role("button", name="Ask your own").click()
        page.get_by_role("button", name="Ask", exact=True).click()
        expect(page.locator("#notice")).to_be_hidden()
        assert_same(page, original)

        maker.goto(link)
        expect(maker.get_by_role("button", name="Delete")).to_be_visible()
        page = visit(private)
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("#notice")).to_have_text("The link is deleted.")
        assert page.url == link
        maker.get_by_role("button", name="Ask your own").click()
        maker.get_by_role("button", name="Ask", exact=True).click()
        expect(maker.locator("#answers .jl-error")).to_contain_text("There is no such link")
        page.reload()
        expect(page.locator("#answers .jl-error")).to_contain_text("There is no such link")
        assert list((data / "links").iterdir()) == []


@pytest.mark.parametrize("remembered_by", ["the server", "the browser"])
def test_a_link_deleted_elsewhere_stays_dead_and_share_gives_a_new_one(tiny, visit, photo, tmp_path, remembered_by):
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        maker = answered(visit(server.url), photo)
        link = share(maker)
        other = visit(maker.get_by_role("link", name="private link").get_attribute("href"))
        other.get_by_role("button", name="Delete").click()
        expect(other.locator("#notice")).to_have_text("The link is deleted.")
        if remembered_by == "the server":  # as if the reply to Share had been lost
            maker.evaluate("id => localStorage.removeItem(`jevlens-key-${id}`)", link.rpartition("=")[2])
        else:  # as if version 1 of the store had deleted it
            with closing(sqlite3.connect(tmp_path / "data" / "links.sqlite3")) as database, database:
                database.execute("DELETE FROM deleted")
        maker.get_by_role("button", name="Share").dblclick()
        expect(maker.get_by_label("Link", exact=True)).not_to_have_value(link)
        other.goto(share(maker))
        assert_same(other, bars(maker))
        other.goto(link)
        expect(other.locator("#answers .jl-error")).to_contain_text("There is no such link")
        assert len(list((tmp_path / "data" / "links").iterdir())) == 1


def test_a_wrong_key_in_a_private_link_is_told_and_replaces_no_good_one(tiny, visit, photo, tmp_path):
    def open_private(address):
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator("#notice")).to_contain_text("A saved result")
        expect(page).to_have_url(link)

    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        maker = answered(visit(server.url), photo)
        link, page = share(maker), visit("about:blank")
        private = maker.get_by_role("link", name="private link").get_attribute("href")
        open_private(private[:-5])
        expect(page.locator("#notice")).to_contain_text("wrong or cut short")
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        for address in (private, private[:-1], f"{link}#key={'0' * 32}", f"{private})."):
            open_private(address)
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("#notice")).to_have_text("The link is deleted.")


def test_the_downloads_stand_alone_and_the_json_opens_again(tiny, visit, photo, tmp_path):
    with served(tiny, data_dir=tmp_path / "data", max_data_mb=0) as (server, _):
        page = answered(visit(server.url), photo)
        original = bars(page)
        files = {
            kind: download(page, page.get_by_role("button", name=kind, exact=True), tmp_path)
            for kind in ("HTML", "CSV", "JSON")
        }
        page.get_by_role("button", name="Share").click()
        expect(page.get_by_role("alert")).to_contain_text("would pass their limit")

        page = visit(server.url)
        choose(page, files["JSON"], button="Open JSON")
        assert_same(page, original)
        expect(page.get_by_alt_text("photo.png")).to_be_visible()
        choose(page, files["CSV"], button="Open JSON")
        expect(page.get_by_role("alert")).to_contain_text('"jevlens-result.csv" is not valid JSON')
        assert_same(page, original)

        named = json.loads((SAMPLES / "result-v1.json").read_text(encoding="utf-8"))
        named["saved"]["media"][0]["name"] = str(tmp_path / "outside.png")
        files["JSON"].write_text(json.dumps(named))
        choose(page, files["JSON"], button="Open JSON")
        expect(page.get_by_alt_text("outside.png")).to_be_visible()
        assert not (tmp_path / "outside.png").exists()

    page.goto(files["HTML"].as_uri())
    assert_same(page, original)
    expect(page.get_by_role("heading")).to_have_text("Check <b>it</b>")
    assert page.locator("img").evaluate("image => image.naturalWidth") == 1200
    heading, row = csv.reader(files["CSV"].read_text(encoding="utf-8-sig").splitlines())
    assert heading[:4] == ["file", QUESTIONS[0], "'=1+1 [@a | -b]", "有多乱？ [低 < 高]"]
    assert (row[0], float(row[1]), row[2][0]) == ("photo.jpg", original[0], "'")


def test_a_locked_server_locks_its_links_and_a_temporary_disk_is_mentioned(tiny, visit, photo, tmp_path, monkeypatch):
    def logged_in(page):
        return log_in(page, "pw", "ann")

    with served(tiny, data_dir=tmp_path / "data", auth="ann:pw") as (server, _):
        monkeypatch.setenv("COLAB_RELEASE_TAG", "any")
        maker = answered(logged_in(visit(server.url)), photo)
        link = share(maker)
        expect(maker.locator("#notice")).to_contain_text("disk is temporary")
        page = visit(link)
        assert "Check" not in httpx.get(link).text
        assert_same(logged_in(page), bars(maker))
        file = page.locator("#tray a").get_attribute("href")
        assert download(page, page.locator("#tray a"), tmp_path).name == "photo.png"
        assert httpx.get(server.url + file).status_code == 401


def test_a_chinese_browser_gets_a_chinese_page_and_any_other_english(tiny, visit, tmp_path):
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        page = visit(server.url, locale="zh-CN")
        expect(page.get_by_text("拖入或粘贴图片")).to_be_visible()
        expect(page.get_by_text("Drop or paste")).to_be_hidden()
        page.get_by_label("问题").first.fill("哪个？[甲 | 乙")
        page.get_by_role("button", name="提问", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text('问题的第 1 行 "哪个？[甲 | 乙"：选项缺少右括号 ]')
        page.get_by_label("问题").first.fill("no\n哪个？[yes | no]")
        page.get_by_role("button", name="提问", exact=True).click()
        expect(verdicts(page)).to_have_count(2)
        assert [meter.get_attribute("aria-label") for meter in page.get_by_role("meter").all()] == [
            "是",
            "否",
            "yes",
            "no",
        ]
        expect(page.locator(".jl-question").first).to_have_text("no")
        expect(page.locator("#answers")).to_contain_text("答案可能没有意义")
        expect(visit(server.url, locale="de-DE").get_by_role("button", name="Ask", exact=True)).to_be_visible()
