"""Searching the folder or table that the page was opened on."""

import re
import threading
from contextlib import contextmanager
from pathlib import Path

import torch
from playwright.sync_api import expect

from engine.model import LEAST_TOKENS
from engine.page.launch import running
from engine.runtime import passes
from engine.server.browser.jobs.opened import open_for_page
from engine.server.options import ServerOptions
from tests.support.searches import DOG, ByColour, Judge, answered_by, library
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
        expect(figures.first).to_contain_text("your label")
        page.get_by_role("button", name="Ask about the rest").click()
        expect(page.locator(".jl-searched")).to_contain_text("Matches: 9. The model saw 100 of 100")
        page.get_by_role("button", name="Close the search").click()
        expect(figures).to_have_count(0)
    with opened(tiny, "photos", tmp_path / "data") as url:
        page, figures = search(url, DOG)
        expect(page.locator(".jl-searched")).to_contain_text("Matches: 9.")
        expect(figures).to_have_count(10)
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
