"""Each picture on its own: a column of answers for each, on the page and in all that it hands out."""

import csv
import io
import json
import subprocess
import sys

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.server.browser.form import Fields, Form
from engine.server.browser.saved import SavedFile, SavedResult, read_saved
from tests.support.clips import clip
from tests.support.engines import fresh, probabilities
from tests.support.pages import PHONE, ask, bars, choose, download, share, unfold, verdicts
from tests.support.pictures import document
from tests.support.places import SAMPLES
from tests.support.servers import served

QUESTIONS = ["Which colour? [red | blue]", "There is a dog", "How bright? [dark < bright]"]
COLOURS = ["red", "blue", "red"]


@pytest.fixture
def files(tmp_path):
    for number, colour in enumerate(COLOURS):
        Image.new("RGB", (200 + number, 200), colour).save(tmp_path / f"{number}.png")
    return sorted(tmp_path.glob("*.png"))


def compared(page, files):
    choose(page, *files)
    page.get_by_label("Each picture on its own").check()
    ask(page, *QUESTIONS, task="Look")
    expect(verdicts(page)).to_have_count(len(files) * len(QUESTIONS))
    return page


def test_the_rows_that_differ_are_marked_and_no_others(page, files):
    rows = compared(page, files).locator(".jl-compared tbody tr")
    expect(rows.first.locator(".jl-verdict")).to_have_text(COLOURS)
    expect(rows.first).to_contain_text("differs")
    expect(rows.nth(1)).not_to_contain_text("differs")


def test_each_column_is_that_pictures_own_answer_after_a_reload_in_a_link_and_in_every_file(
    tiny, visit, files, tmp_path
):
    alone = [fresh(tiny).ask(file, "Look", QUESTIONS) for file in files]
    right = pytest.approx(
        [p for name in alone[0].answers for one in alone for p in one.answers[name].distribution], abs=1e-5
    )
    with served(tiny, data_dir=tmp_path / "data") as (server, _):
        page = compared(visit(server.url), files)
        assert bars(page) == right
        page.reload()
        assert bars(page) == right
        saved = {
            kind: download(page, page.get_by_role("button", name=kind, exact=True), tmp_path)
            for kind in ("HTML", "CSV", "JSON")
        }

        unfold(page, "As curl and Python")
        for kind, program in (("curl", ["sh", "-c"]), ("python", [sys.executable, "-c"])):
            code = page.locator(f"#{kind} pre").inner_text()
            printed = subprocess.run([*program, code], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
            replies = json.loads("[" + printed.replace("}\n{", "},{").replace("}{", "},{") + "]")
            assert [one["answers"]["q2"]["noul"] for one in replies] == pytest.approx(
                [one.answers["q2"].noul for one in alone], abs=1e-5
            )

        link = share(page)
        for address in (link, f"{link}&embed=1", saved["HTML"].as_uri()):
            reader = visit(address, **PHONE)
            assert (bars(reader), reader.evaluate("document.documentElement.scrollWidth")) == (right, 390)
        card = np.asarray(Image.open(io.BytesIO(httpx.get(f"{server.url}page/previews/{link[-32:]}.jpg").content)))
        assert [(card[:, :560, channel] > 240).mean() > 0.15 for channel in range(3)] == [True, False, True]

        choose(reader := visit(server.url), saved["JSON"], button="Open JSON")
        assert bars(reader) == right
        expect(reader.get_by_label("Each picture on its own")).to_be_checked()
        reader.get_by_label("Each picture on its own").uncheck()
        expect(reader.locator(".jl-outdated")).to_contain_text("whether each picture is on its own")
        choose(reader, *files * 3)
        reader.get_by_label("Each picture on its own").check()
        ask(reader, "Anything")
        expect(reader.get_by_role("alert")).to_contain_text("Up to 8 pictures go side by side, and there are 9")

    rows = list(csv.DictReader(saved["CSV"].read_text(encoding="utf-8-sig").splitlines()))
    assert [row["file"] for row in rows] == [file.name for file in files]
    assert [float(row[QUESTIONS[1]]) for row in rows] == pytest.approx(
        [one.answers["q2"].noul for one in alone], abs=1e-5
    )
    levels = [["dark", "bright"][one.answers["q3"].likeliest] for one in alone]
    assert [row[f"{QUESTIONS[2]} (level)"] for row in rows] == levels


def test_every_field_comes_back_from_the_json_with_no_word_of_it_there(tiny):
    changed = {str: "x", bool: True}
    values = {
        name: not field.default if field.annotation is bool else changed.get(field.annotation, 7)
        for name, field in Fields.model_fields.items()
    }
    saved = SavedResult(Form(**values), (tiny.ask(None, "Look", ["A"]),))
    assert read_saved(saved.to_json([]), "it")[0].form == Form(**values)
    assert Form.shown().keys() == Form.model_fields.keys()


def test_the_sample_of_a_comparison_opens():
    text = (SAMPLES / "result-v2.json").read_text(encoding="utf-8")
    saved, files = read_saved(text, "it")
    assert (saved.form.each, [file.name for file in files]) == (True, ["red.png", "blue.png"])
    assert [probabilities(one) for one in saved.results] == [probabilities(one) for one in json.loads(text)["results"]]
    assert all(isinstance(file, SavedFile) and file.data for file in files)


def test_one_state_serves_a_video_and_two_pages_of_one_pdf(url, visit, tmp_path):
    (tmp_path / "a.mp4").write_bytes(clip())
    pdf = document(tmp_path / "a.pdf")
    choose(page := visit(url), pdf, pdf, tmp_path / "a.mp4")
    expect(page.locator("#tray img")).to_have_count(3)
    page.get_by_role("button", name="Next page").last.click()
    page.get_by_label("Each picture on its own").check()
    unfold(page, "State editor")
    page.get_by_role("button", name="Start from the task").click()
    expect(page.locator("#state textarea")).not_to_be_empty()
    ask(page, "It is red")
    expect(verdicts(page)).to_have_count(3)
    expect(page.locator("#answers")).not_to_contain_text("Only page 1")
