"""Searching the folder or table that the page was opened on."""

import re
import threading
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from playwright.sync_api import expect

from engine.model import LEAST_TOKENS
from engine.page.launch import running
from engine.runtime import passes
from engine.server.browser.jobs.opened import open_for_page
from engine.server.options import ServerOptions
from tests.support.batches import rows_of
from tests.support.searches import DOG, Album, ByColour, Judge, answered_by, library
from tests.support.servers import until
from tests.support.visitors import Visitor


@contextmanager
def opened(engine, path, data):
    with running(engine.local, ServerOptions(data_dir=data), open_for_page(Path(path), data)) as server:
        threading.Thread(target=server.service.serve, daemon=True).start()
        yield server.url


def test_the_index_loads_and_runs_on_the_models_device_and_thread(tiny, tmp_path, monkeypatch):
    class Noting(ByColour):
        def __init__(self, folder, placement):
            used.add((placement.devices[0].type, threading.current_thread()))

        def pictures(self, pictures):
            used.add(("cpu", threading.current_thread()))
            return super().pictures(pictures)

    def step(runner, steps):
        used.add(("cpu", threading.current_thread()))
        return plain_step(runner, steps)

    used, plain_step = set(), passes.run_steps
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_INDEX_MODEL", tiny.local.info.checkpoint)
    monkeypatch.setattr("engine.backends.index_encoder.IndexEncoder", Noting)
    monkeypatch.setattr(passes, "run_steps", step)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)  # which `auto` would choose
    library(70, 2)
    with opened(tiny, "photos", tmp_path / "data") as url, Visitor.at(url) as visitor:
        visitor.call("/search", json={"statement": DOG, "asks_all": False})
        until(lambda: "matches" in visitor.call("/jobs/search").json()["html"].lower())
    assert (Noting.encoded - ByColour.encoded, len(used), next(iter(used))[0]) == (70, 1, "cpu")


def test_a_gallery_fills_as_a_folder_is_searched_and_a_label_outlasts_the_server(
    tiny, visit, jevlens, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("engine.runtime.local_model.IndexModel", ByColour)
    dogs, judge, allowed = library(100, 10), Judge(), threading.Semaphore(3)
    tiny.local.runner.batch_tokens = LEAST_TOKENS  # one picture at a time

    def judged(plans, caller):
        return [allowed.acquire(timeout=30) and judge.decide(plan.request) for plan in plans]

    monkeypatch.setattr(tiny.local, "_answer_together", judged)

    def search(url, statement):
        page = visit(url)
        page.get_by_role("searchbox", name="What to look for").fill(statement)
        page.keyboard.press("Enter")
        return page, page.locator(".jl-gallery figure")

    with opened(tiny, "photos", tmp_path / "data") as url:
        page, figures = search(url, DOG)
        expect(figures).to_have_count(3)
        allowed.release(1000)
        expect(page.get_by_role("button", name="Ask about the rest")).to_be_visible()
        expect(figures).to_have_count(10)
        expect(page.locator(".jl-searched")).to_contain_text(f"saw {len(judge.asked)} of 100 pictures and did not see")
        figures.first.get_by_role("button", name="Correct").click()
        wrong = page.locator(".jl-labelling img").get_attribute("alt")
        assert f"photos/{wrong}" in dogs
        page.keyboard.press("f")
        page.get_by_role("button", name="Done").click()  # which saves what was picked, as Confirm does
        expect(page.locator(".jl-labelling")).to_have_count(0)
        expect(figures).to_have_count(9)
        page.get_by_role("button", name="Ask about the rest").click()
        expect(page.locator(".jl-searched")).to_contain_text("Matches: 9. The model saw 100 of 100")
        page.get_by_role("button", name="Close the search").click()
        expect(figures).to_have_count(0)
    with opened(tiny, "photos", tmp_path / "data") as url:
        page, figures = search(url, DOG)
        expect(page.locator(".jl-searched")).to_contain_text("Matches: 9.")
        expect(figures).to_have_count(9)
        page.get_by_role("button", name="The rest", exact=True).click()
        expect(figures.last).to_contain_text(re.compile(f"no.*your label.*{wrong}", re.S))
        page.get_by_role("button", name="Close the search").click()
        page.locator("#batch-questions textarea").fill(DOG)
        page.locator("#batch-run").click()
        expect(page.locator("#batch-status")).to_contain_text("100 / 100 · Finished")
        expect(page.locator(".jl-scores")).to_contain_text("Checked rows: 1")
    assert len(judge.asked) == 100
    monkeypatch.setenv("JEVLENS_DATA_DIR", str(tmp_path / "data"))
    answered_by(Judge, monkeypatch)
    assert set(jevlens("find", "photos", "-q", DOG).out.split()) == dogs - {f"photos/{wrong}"}
    assert f'labels for "{DOG}" count only for exactly' in jevlens("find", "photos", "-q", f"{DOG}.").err


@pytest.fixture
def album_page(tiny, tmp_path, monkeypatch):
    """Yields the address of a page on an album, with the album."""
    monkeypatch.chdir(tmp_path)
    album = Album()
    album.resave("fox0.png", "fox0 small.jpg")
    album.add("missed.png", "other", likeness=-0.3)
    judge = album.model()
    monkeypatch.setattr("engine.runtime.local_model.IndexModel", album.index)
    monkeypatch.setattr(tiny.local, "_answer_together", lambda plans, _: [judge.decide(one.request) for one in plans])
    with opened(tiny, "photos", tmp_path / "data") as url:
        yield url


def search_for(page, statement):
    page.get_by_role("searchbox", name="What to look for").fill(statement)
    page.keyboard.press("Enter")
    expect(page.locator(".jl-strip")).to_be_visible()


def say(page, name, word):
    page.locator(".jl-gallery figure", has_text=name).get_by_role("button", name=word, exact=True).click()


@pytest.mark.parametrize("size", [(1280, 900), (375, 667)], ids=["desk", "phone"])
def test_a_match_is_rejected_a_miss_accepted_and_the_download_has_the_right_pictures(album_page, visit, size):
    page = visit(album_page)
    page.set_viewport_size({"width": size[0], "height": size[1]})
    search_for(page, DOG)
    figures = page.locator(".jl-gallery figure")
    expect(figures).to_have_count(21)
    expect(page.locator(".jl-unsure figure").first).to_contain_text("other")

    say(page, "fox0.png", "No")
    expect(figures.filter(has_text="fox0")).to_have_count(0)
    page.get_by_role("searchbox", name="File name").fill("missed")
    expect(figures).to_have_count(1)
    say(page, "missed.png", "Yes")
    expect(figures).to_contain_text("your label")
    page.get_by_role("button", name="Matches:").click()
    expect(figures.first).to_contain_text("missed.png")

    for count in range(3, 11):
        offered = page.locator(".jl-strip figure").first
        is_dog = "dog" in offered.get_attribute("title")
        if size[0] > 640:
            page.keyboard.press("y" if is_dog else "n")
        else:
            offered.get_by_role("button", name="Yes" if is_dog else "No").click()
        expect(page.locator(".jl-scores")).to_contain_text(f"count: {count}.")
    expect(figures).to_have_count(15)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]

    right = {"missed.png", *(f"dog{number}.png" for number in range(14))}
    with page.expect_download() as download:
        page.get_by_role("link", name="matches.zip").click()
    with ZipFile(download.value.path()) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            name: Path("photos", name).read_bytes() for name in right
        }
    with page.expect_download() as download:
        page.get_by_role("link", name="batch.csv").click()
    assert {row["file"] for row in rows_of(download.value.path())} == right


def test_a_search_shows_what_shapes_it_keeps_tabs_in_step_and_exports_as_the_command_does(album_page, visit):
    page = visit(album_page)
    page.locator("#batch-task textarea, #batch-task input").fill("Sort the pets")
    page.locator("#batch-questions textarea").fill("Other")
    page.locator("#batch-run").click()
    expect(page.locator("#batch-status")).to_contain_text("Finished")
    page.locator("#batch-questions textarea").fill("")
    page.locator("#batch-run").click()
    expect(page.locator("#batch-status .jl-error")).to_be_visible()
    expect(page.locator("#batch-table tbody tr").first).to_be_visible()

    search_for(page, DOG)
    expect(page.locator(".jl-shaping")).to_contain_text("Sort the pets")
    page.get_by_role("button", name="Search without that").click()
    expect(page.locator(".jl-shaping")).to_have_count(0)
    expect(page.locator(".jl-strip")).to_be_visible()

    def export(name):
        page.get_by_label("Folder or keyword").fill(name)
        page.get_by_role("button", name="Export", exact=True).click()
        return page.locator("#batch-export")

    page.get_by_text("Copy, link or tag the matches").click()
    for name, said in (("../out", "plain name"), ("photos", "is searched itself"), ("dogs", ": 21.")):
        expect(export(name)).to_contain_text(said)

    second = page.context.new_page()
    second.goto(album_page)
    expect(second.locator(".jl-gallery figure", has_text="fox0")).to_have_count(2)
    search_for(second, DOG)
    second.get_by_role("button", name="Search without that").click()
    expect(second.locator(".jl-shaping")).to_have_count(0)
    for tab in (second, page):
        expect(tab.locator(".jl-strip")).to_be_visible()
        expect(tab.locator(".jl-shaping")).to_have_count(0)
    page.locator(".jl-gallery figure", has_text="fox0.png").get_by_role("button", name="No").dblclick(delay=300)
    expect(second.locator(".jl-gallery figure", has_text="fox0")).to_have_count(0)
    expect(export("dogs")).to_contain_text("Taken back after your labels")
    assert not list(Path("dogs").glob("fox0*")) and len(list(Path("dogs").glob("dog*"))) == 14

    search_for(page, DOG.lower())
    page.get_by_role("button", name="Search without that").click()
    expect(page.locator(".jl-scores")).to_contain_text("count: 1.")
    page.get_by_role("searchbox", name="File name").fill("fox0.png")
    expect(page.locator(".jl-gallery figure")).to_have_count(1)
    say(page, "fox0.png", "No")  # again, which takes it back
    expect(page.locator(".jl-scores")).to_have_count(0)
    page.get_by_role("button", name="Matches:").click()
    say(page, "fox0.png", "No")
    expect(page.locator(".jl-gallery figure", has_text="fox0")).to_have_count(0)
    page.keyboard.press("z")
    expect(page.locator(".jl-gallery figure", has_text="fox0")).to_have_count(2)
    for name, start in (("matches.pdf", b"%PDF"), ("matches.html", b"<!doctype")):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert Path(download.value.path()).read_bytes().lstrip().startswith(start)
