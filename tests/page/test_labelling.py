"""Searching, labelling and teaching a batch on the page."""

import json
import re

from playwright.sync_api import expect

from engine import ModelError
from engine.runtime.computation import Computation
from engine.runtime.local_model import LocalModel
from tests.support.batches import rows_of, tinted
from tests.support.pages import download, fill_tab
from tests.support.servers import served

QUESTION = "It is red"


def test_label_by_keyboard_reload_teach_and_download_what_eval_scores_alike(
    tiny, visit, jevlens, tmp_path, monkeypatch
):
    truth = tinted(tmp_path, 28)
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        page = visit(server.url)
        tab = fill_tab(page, "Batch", [QUESTION], files=[tmp_path / name for name in truth])
        tab.get_by_role("button", name="Run").click()
        expect(tab).to_contain_text("28 / 28 · Finished")
        plain = {
            row["file"]: float(row[QUESTION])
            for row in rows_of(download(page, tab.get_by_role("link", name="batch.csv"), tmp_path))
        }
        encode = Computation._encode
        monkeypatch.setattr(Computation, "_encode", None)  # from here on, no picture is read again
        tab.get_by_role("button", name="Label", exact=True).click()
        panel, offered = page.locator(".jl-labelling"), []

        def label(checked):
            expect(panel).to_contain_text(f"{checked} of 28 checked")
            offered.append(panel.locator("img").get_attribute("alt"))
            if not panel.locator("[aria-pressed=true]").inner_text().startswith(truth[offered[-1]]):
                page.keyboard.press("1")
            page.keyboard.press("Enter")
            expect(panel).to_contain_text(f"{checked + 1} of 28 checked")

        for checked in range(22):
            label(checked)
            if checked == 4:
                page.keyboard.press("z")
                label(checked)
                assert offered.pop() == offered[-1]
            if checked == 9:
                page.reload()
        assert offered[:2] == sorted(plain, key=lambda name: abs(plain[name] - 0.5))[:2]
        page.keyboard.press("Escape")
        tab.get_by_role("button", name="Teach").click()
        expect(tab.locator(".jl-scores")).to_contain_text(
            re.compile("Checked rows: 22.*picked at random.*true of about [3-6]\\d% of the rows.*Lesson kept", re.S)
        )
        expect(tab.locator(".jl-remark")).to_have_count(6)
        shown = re.search(r"accuracy on them: (\d\.\d+)", tab.locator(".jl-scores").inner_text())[1]
        sheet = download(page, tab.get_by_role("link", name="batch.csv"), tmp_path)
        lessons = download(page, tab.get_by_role("link", name="lessons.json"), tmp_path)

        tab.get_by_role("button", name=QUESTION).click()
        expect(tab.locator("th[aria-sort]")).to_have_text(QUESTION)
        by_answer = [truth[name.strip()] for name in tab.locator("tbody .jl-file").all_inner_texts()]
        assert by_answer == ["yes"] * 14 + ["no"] * 14
        overruled = sum((plain[name] > 0.5) != (truth[name] == "yes") for name in offered)
        assert overruled
        expect(tab.get_by_text("(the plain model: ")).to_have_count(overruled)

        tab.get_by_label("Find").select_option("q1")
        for bound, said in (("90", "run from 0 to 1, so 90 is out of range"), ("0.5", "14 of 28 match")):
            tab.get_by_label("Bound").fill(bound)
            page.keyboard.press("Enter")
            expect(tab).to_contain_text(said)
        tab.get_by_role("button", name="Gallery").click()
        expect(tab.locator(".jl-gallery img")).to_have_count(14)
        assert {truth[text.split()[-1]] for text in tab.locator(".jl-gallery figcaption").all_inner_texts()} == {"yes"}
        expect(tab.locator(".jl-gallery img").first).to_have_js_property("naturalWidth", 64)
        monkeypatch.setattr(Computation, "_encode", encode)

        page.locator("#batch-questions textarea").fill(f"{QUESTION}\nOne more")
        tab.get_by_role("button", name="Run").click()
        expect(tab.locator("th")).to_have_count(4)
        expect(tab).to_contain_text("28 / 28 · Finished")
        expect(tab.locator(".jl-scores")).to_contain_text(re.compile("earlier batches: 22.*Lesson kept", re.S))
        expect(tab.locator(".jl-remark")).to_have_count(6)
        expect(tab.get_by_text("(the plain model: ")).to_have_count(overruled)
        expect(tab.locator(".jl-job .jl-summary").first).to_contain_text(f"{QUESTION} · One more")
        row = tab.get_by_role("row").filter(has_text=offered[0])
        row.get_by_role("button", name="Correct").click()
        expect(panel.locator("img")).to_have_attribute("alt", offered[0])
        for keys, checked in ((["1", "Enter"], 1), (["z"], 0)):  # undo brings back the label that was carried over
            for key in keys:
                page.keyboard.press(key)
            expect(panel).to_contain_text(f"{checked} of 28 checked")
        carried = rows_of(download(page, tab.get_by_role("link", name="batch.csv"), tmp_path / "more"))
        unlabelled = min(truth.keys() - offered)
        row = tab.get_by_role("row").filter(has_text=unlabelled)
        row.get_by_role("button", name="Correct").click()
        expect(panel.locator("img")).to_have_attribute("alt", unlabelled)
        page.keyboard.press("Enter")
        expect(panel).to_contain_text("1 of 28 checked")
        mixed = download(page, tab.get_by_role("link", name="batch.csv"), tmp_path / "mixed")
    assert json.loads(jevlens("eval", mixed.rename(tmp_path / "mixed.csv"), "--json").out)["n"] == 22 + 2
    assert {row["file"]: row[QUESTION] for row in carried if row[QUESTION].isalpha()} == {
        name: truth[name] for name in offered
    }
    assert sorted(row["file"] for row in rows_of(sheet) if row["checked"]) == sorted(offered)
    report = json.loads(jevlens("eval", sheet, "--json").out)
    assert (report["n"], f"{report['acc']:.3f}") == (22, shown)
    assert json.loads(jevlens("eval", sheet, "--json", "--lessons", lessons).out)["acc"] == 1


def test_run_again_retries_a_row_that_failed_for_a_passing_cause(tiny, visit, tmp_path, monkeypatch):
    def no_memory(model, plans, caller):
        monkeypatch.undo()
        return [ModelError("Out of memory."), *model._answer_together(plans[1:], caller)]

    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        tab = fill_tab(visit(server.url), "Batch", [QUESTION], files=[tmp_path / name for name in tinted(tmp_path, 3)])
        monkeypatch.setattr(LocalModel, "_answer_together", no_memory)
        for failed in (1, 0):
            tab.get_by_role("button", name="Run").click()
            expect(tab.locator(".jl-verdict")).to_have_count(3 - failed)
            expect(tab).to_contain_text("3 / 3 · Finished")
            expect(tab.locator(".jl-failed")).to_have_count(failed)
            expect(tab.get_by_text("Rows without answers: 1.")).to_have_count(failed)
