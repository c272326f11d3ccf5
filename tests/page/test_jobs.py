"""The Batch, Timeline and Evaluate tabs and the Live switch, in Chromium."""

import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from engine import load_image
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.documents import apple_library
from tests.support.engines import fresh, noise
from tests.support.pages import download, drop, fill_tab, verdicts, waiting
from tests.support.servers import FINE, model_held, served, until


@pytest.fixture(scope="module")
def serving(loaded_tiny, tmp_path_factory):
    with served(engine := fresh(loaded_tiny), data_dir=tmp_path_factory.mktemp("data")) as (server, client):
        yield engine, server, client


@pytest.fixture
def tab(serving, visit):
    def open_tab(name, questions=(), **files):
        page = visit(serving[1].url)
        return page, fill_tab(page, name, questions, **files)

    return open_tab


@pytest.fixture
def stepped(serving, monkeypatch):
    monkeypatch.setattr(serving[0].local.runner, "batch_tokens", 255)  # too few for two pictures
    with model_held(serving[0]) as held:
        yield held


def test_a_batch_gives_a_table_that_sorts_and_the_commands_csv(tab, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    page, panel = tab("Batch", QUESTIONS, files=[tmp_path / name for name in ("bad.png", *pictures(tmp_path, 5))])
    page.keyboard.press("Control+Enter")
    expect(panel).to_contain_text("6 / 6 · Finished")
    expect(panel.locator(".jl-file img")).to_have_count(5)
    bad, *rows = rows_of(download(page, panel.get_by_role("link", name="batch.csv"), tmp_path))
    expect(panel.locator(".jl-failed")).to_have_text(bad["error"])
    for heading, key in (
        ("有人", lambda row: -float(row["有人"])),
        ("有人", lambda row: float(row["有人"])),
        ("Least certain", lambda row: min(float(row[f"{question} (confidence)"]) for question in QUESTIONS)),
    ):
        panel.get_by_role("button", name=heading).click()
        expect(panel.locator(".jl-file")).to_have_text([*(row["file"] for row in sorted(rows, key=key)), "bad.png"])


def test_a_job_gives_way_to_a_request_and_cancel_keeps_its_rows(tab, serving, stepped, tmp_path):
    (allowed, reached), (engine, _, client) = stepped, serving
    page, panel = tab("Batch", ["A"], files=[tmp_path / name for name in pictures(tmp_path, 19)[10:]])
    panel.get_by_role("button", name="Run").click()
    waiting(page, lambda: reached)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/v1/systemone", json=FINE)
        until(lambda: len(engine.local.scheduler) == 2)
        allowed.release(6)  # two steps of the request, and four of a row
        assert answer.result().status_code == 200
    expect(panel.locator(".jl-progress")).to_have_text(re.compile(r"1 / 9 · \d:\d\d:\d\d left"))
    panel.get_by_role("button", name="Cancel").click()
    expect(panel).to_contain_text("1 / 9 · Cancelled")
    assert [row["file"] for row in rows_of(download(page, panel.get_by_role("link", name="batch.csv"), tmp_path))] == [
        "10.png"
    ]
    assert [step.state == "Fine" for step in reached] == [False, True, True, False, False, False, False]

    panel.get_by_role("button", name="Run").click()
    allowed.release(5)
    expect(panel.locator(".jl-file")).to_have_count(2)
    for _ in range(2):
        panel.get_by_role("button", name="File", exact=True).click()
    allowed.release(99)
    expect(panel.locator(".jl-file")).to_have_text([f"{number}.png" for number in range(18, 9, -1)])
    expect(panel.locator(".jl-job")).to_have_count(1)


def test_choosing_a_moment_shows_its_frame(tab, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(clip())
    page, panel = tab("Timeline", ["<b>Red</b>", QUESTIONS[1]], video=tmp_path / "clip.mp4")
    panel.get_by_label("Seconds between frames").fill("500ms")
    panel.get_by_role("button", name="Run").click()
    expect(panel).to_contain_text("every 0.5 s")
    expect(panel).to_contain_text("8 / 8 · Finished")
    is_red = """async (image) => {
        await image.decode();
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(image, -48, -100);
        return canvas.getImageData(0, 0, 1, 1).data[0] > 127;
    }"""
    chart = panel.get_by_role("img", name="<b>Red</b>")
    chart.click(position={"x": chart.bounding_box()["width"] * 2.2 / 4, "y": 20})
    expect(panel.locator("figcaption b")).to_have_text("2 s")
    assert panel.locator("figure img").evaluate(is_red)
    page.keyboard.press("ArrowLeft")
    expect(panel.locator("figcaption b")).to_have_text("1.5 s")
    assert not panel.locator("figure img").evaluate(is_red)
    rows = rows_of(download(page, panel.get_by_role("link", name="timeline.csv"), tmp_path))
    assert (len(rows), "does not fit this prompt" in rows[0]["warnings"]) == (8, True)

    panel.get_by_label("From").fill("1.5")
    panel.get_by_label("Until").fill("0：03")
    panel.get_by_role("button", name="Run").click()
    expect(panel).to_contain_text("3 / 3 · Finished")
    chart.click(position={"x": chart.bounding_box()["width"] / 2, "y": 20})
    expect(panel.locator("figcaption b")).to_have_text("2 s")
    part = rows_of(download(page, panel.get_by_role("link", name="timeline.csv"), tmp_path))
    assert [row["asked"] for row in rows[3:6]] == ["no", "yes", "no"]
    assert [[*row.values()][:-4] for row in part[1:]] == [[*row.values()][:-4] for row in rows[4:6]]  # less the spans
    assert (part[0]["second"], part[0]["asked"]) == ("1.5", "yes")


def test_an_evaluation_reports_on_the_uploads_and_reads_no_file_of_the_servers(tab, tmp_path):
    names = pictures(tmp_path, 5)
    rows = [f"photos\\{name};yes;no" for name in names[:4]]
    (tmp_path / "labels.csv").write_text("\n".join(["file;A;A.", *rows, f"{tmp_path / names[4]};yes;"]))
    page, panel = tab("Evaluate", labels=tmp_path / "labels.csv", files=[tmp_path / name for name in names[:4]])
    for option in ("Fit a calibration", "Export rows"):
        panel.get_by_label(option).check()
    panel.get_by_role("button", name="Run").click()
    expect(panel).to_contain_text('4.png" is not among the pictures that you chose')
    expect(panel.locator(".jl-metrics tbody td:nth-child(2)")).to_have_text(["8", "4", "4"])
    expect(panel.get_by_role("img", name="Reliability")).to_be_visible()
    expect(panel.locator(".jl-mistakes img").first).to_be_visible()
    expect(panel).to_contain_text("The temperature for yes/no questions was not fitted")
    expect(panel.get_by_role("link", name="calibration")).to_have_count(0)
    assert len(zipfile.ZipFile(download(page, panel.get_by_role("link", name="training"), tmp_path)).namelist()) == 5

    panel.get_by_label("Target accuracy").fill("150")
    expect(panel.locator(".jl-outdated")).to_be_visible()
    panel.get_by_role("button", name="Run").click()
    expect(panel.get_by_role("alert")).to_contain_text("a percentage from 1 to under 100")
    expect(panel.locator(".jl-stale .jl-metrics")).to_be_visible()  # a refusal leaves the earlier report, as outdated


def test_dropped_files_and_folders_add_and_twins_keep_their_own_labels(tab, serving, tmp_path):
    (tmp_path / "set").mkdir()
    for seed, folder in enumerate("ab"):
        (tmp_path / "set" / folder).mkdir()
        noise(64, 64, seed).save(tmp_path / "set" / folder / "1.png")
    (tmp_path / "set" / ".DS_Store").write_text("")
    more = [f"{name},yes" for name in pictures(tmp_path / "more", 40)[2:]]
    (tmp_path / "labels.csv").write_text("\n".join(["file,A", "a/1.png,yes", "b/1.png,no", *more]))
    page, panel = tab("Evaluate", labels=tmp_path / "labels.csv", files=tmp_path / "set" / "a" / "1.png")
    panel.get_by_role("button", name="Run").click()
    expect(panel.get_by_role("alert")).to_contain_text('Several pictures are named "1.png"')

    panel.get_by_label("Remove 1.png").click()
    drop(page, "#evaluate-files", tmp_path / "set")
    expect(page.locator("#evaluate-files li span")).to_have_text(["set/a/1.png", "set/b/1.png"])
    drop(page, "#evaluate-files", *(tmp_path / "more" / f"{number}.png" for number in range(2, 40)))
    for option in ("Fit a calibration", "Export rows"):
        panel.get_by_label(option).check()
    panel.get_by_role("button", name="Run").click()
    calibration = download(page, panel.get_by_role("link", name="calibration"), tmp_path)
    assert list(json.loads(calibration.read_text())["temperatures"]) == ["noul"]
    expect(panel.locator(".jl-metrics tbody td:nth-child(2)").first).to_have_text("40")
    archive = zipfile.ZipFile(download(page, panel.get_by_role("link", name="training"), tmp_path))
    rows = list(map(json.loads, archive.read("training.jsonl").splitlines()))
    for row, folder in zip(rows, "ab", strict=False):
        (name,) = re.findall(r'"([^"]+\.png)"', json.dumps(row["media"]))
        assert load_image(archive.read(name)).tobytes() == load_image(tmp_path / "set" / folder / "1.png").tobytes()


def test_a_dropped_apple_library_gives_only_its_originals(tab, tmp_path):
    page, _ = tab("Batch")
    drop(page, "#batch-files", apple_library(tmp_path))
    expect(page.locator("#batch-files li span")).to_have_text([re.compile("/originals/")] * 2)


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_live_asks_about_one_frame_at_a_time_until_it_is_switched_off(serving, stepped, visit):
    (allowed, reached), server = stepped, serving[1]
    page, before = visit(server.url), files_in(server.service.options.data_folder)
    expect(page.get_by_role("switch")).to_be_hidden()
    page.get_by_role("button", name="Camera").click()
    page.get_by_text("Click to Access Webcam").click()
    page.get_by_role("switch").click()
    expect(page.get_by_role("alert")).to_contain_text("There is no question")
    expect(page.get_by_role("switch")).not_to_be_checked()
    page.get_by_label("Questions").first.fill("Somebody is there")
    page.get_by_role("switch").check()
    page.wait_for_timeout(2000)
    assert (len(reached), len(server.service.admission)) == (1, 1)
    while [step.kind for step in reached].count("encode") < 2:
        taken = len(reached)
        allowed.release()
        until(lambda taken=taken: page.wait_for_timeout(20) or len(reached) > taken)
    expect(verdicts(page)).to_have_count(1)
    page.get_by_role("switch").uncheck()
    allowed.release(99)
    expect(page.locator("#answers .jl-outdated")).to_contain_text("the pictures")
    assert files_in(server.service.options.data_folder) == before
    first, second = (step.prompt.media[0] for step in reached if step.kind == "encode")
    assert first.digest != second.digest
    assert first.frames[0].getpixel((5, 500))[1] > 100  # Chromium's pretend camera films a green screen
    page.get_by_role("button", name="Camera").click()
    expect(page.get_by_role("switch")).to_be_hidden()
    expect(page.locator("#tray .jl-drop")).to_be_visible()
