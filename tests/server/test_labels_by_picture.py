"""On the page, a label and a lesson belong to a picture and a question, and not to a job."""

import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from engine.server.browser.storage import Storage
from engine.server.options import ServerOptions
from tests.support.doors import Page
from tests.support.servers import message
from tests.support.tables import ByContent, answers_in, labels_in, photos, picture, run

RED = "It is red"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Page("data")


def label_rightly(page, count):
    """Those that are offered. Returns their names."""
    names = []
    for _ in range(count):
        names.append(re.search(r'alt="(.*?)"', page.offer()["html"])[1])
        page.mark(q1=int(Path(names[-1]).stem) % 2)
    return names


def test_a_correction_in_an_older_job_shows_in_every_other(page):
    files = page.photos(0, 1, 2)
    older = page.run([RED], files[:2])
    page.mark("0.png", q1=1)
    newer = page.run(["Other", RED], files)
    page.job = older
    page.mark("0.png", q1=0)
    page.job = newer
    assert page.labels() == {"0.png": {"q2": "yes"}}
    page.mark("2.png", q2=0)
    page.run([RED], [page.upload("renamed.png", picture(0)), files[2]])
    assert page.labels() == {"renamed.png": {"q1": "yes"}, "2.png": {"q1": "yes"}}
    for other in ({"task": "Another"}, {"region": "0,0,4,4"}):
        page.run([RED], files, **other)
        assert page.labels() == {}


def test_a_picture_that_was_shown_before_a_newer_label_does_not_overrule_it(page):
    page.run([RED, "Other"], page.photos(0))
    stale = page.offer()
    flipped = 1 - stale["labels"]["q1"]
    page.mark(q1=flipped)
    labels, again = page.labels(), page.mark(offer=stale, q2=1)
    assert (page.labels(), again["labels"]["q1"], "labelled elsewhere" in again["html"]) == (labels, flipped, True)
    for _ in range(2):  # as when a reply is lost, and the call is sent again
        assert "labelled elsewhere" not in page.mark(offer=again, q1=1 - flipped)["html"]
    assert page.labels() != labels


def test_labels_outlast_their_job(page):
    page.run([RED], page.photos(0))
    page.mark("0.png", q1=1)
    page.post(f"/jobs/{page.job}/delete", [])
    page.run([RED], page.photos(0))
    assert page.labels() == {"0.png": {"q1": "no"}}


def test_undo_goes_back_through_every_mark_of_a_picture(page):
    page.run(["Which? [a | b | c]"], page.photos(0))
    for option in (0, 1, 2):
        page.mark("0.png", q1=option)
    for left in ({"0.png": {"q1": "b"}}, {"0.png": {"q1": "a"}}, {}):
        page.undo()
        assert page.labels() == left
    assert page.offer()["last"] is None


def test_a_lesson_applies_to_a_batch_of_new_pictures_and_to_evaluate(page):
    page.run([RED], page.photos(*range(24)))
    label_rightly(page, 24)
    asked = len(page.model.asked)
    page.teach()
    assert len(page.model.asked) == asked
    new = page.photos(*range(30, 40))
    page.run([RED], new)
    assert [float(row[RED]) > 0.5 for row in page.rows().values()] == [True, False] * 5
    sheet = "file,It is red\n" + "".join(f"{number}.png,{1 - number % 2}\n" for number in range(30, 40))
    page.run([], new, "evaluate", labels=[page.upload("labels.csv", sheet)], target="95")
    assert "for the model with your lessons" in page.text()
    assert "Worst mistakes There are none" in page.text()


def test_evaluate_matches_our_own_csv_of_two_pictures_with_one_name(page):
    files = [page.upload("IMG_0001.jpg", picture(number)) for number in (0, 1)]
    page.run([RED], files)
    for name, row in page.rows().items():
        page.mark(name, q1=int(float(row[RED]) < 0.5))
    assert list(page.labels()) == ["IMG_0001.jpg", "IMG_0001 (2).jpg"]
    page.run([], files[::-1], "evaluate", labels=[page.upload("batch.csv", page.download("batch.csv"))], target="95")
    assert ("2 on 2 pictures" in page.text(), "Worst mistakes There are none" in page.text()) == (True, True)


def test_the_random_sample_stays_when_files_are_added_and_has_a_figure_for_each_question(page):
    def sampled():
        return re.findall(r"On the (\d+) that were picked at random.*?(\d\.\d+)", page.text())

    files = page.photos(*range(60))
    page.run([RED, "Other"], files[20:])
    label_rightly(page, 3)
    assert (sampled(), page.text().count("Too few were picked at random")) == ([], 2)
    label_rightly(page, 15)
    red, other = before = sampled()
    assert (red[0], float(red[1]) < 1, other[1]) == (other[0], True, "1.000")
    page.run([RED, "Other"], files)
    assert (sampled(), "Files were added since" in page.text()) == (before, True)


def test_one_visitor_has_a_share_of_the_room_and_hears_of_it_before_uploading(tmp_path):
    def visitor(key, address):
        return Page(tmp_path, key=key, address=address, app=first.app)

    def upload(page):
        return page.client.post("/upload", params={"name": "a"}, content=bytes(700_000))

    first = Page(tmp_path, address="192.0.2.1", max_work_mb=4, host="0.0.0.0")
    assert upload(first).status_code == 200
    assert "one visitor's share" in message(first.client.get("/room", params={"nbytes": 700_000}))
    assert [upload(visitor(key, "192.0.2.1")).status_code for key in "bc"] == [200, 422]
    assert upload(visitor("d", "192.0.2.2")).status_code == 200


def test_a_mark_sends_back_its_own_row_and_no_other(page):
    page.run([RED], page.photos(*range(150)))
    assert (len(page.row_ids()), len(page.row_ids(start=100))) == (100, 50)
    assert re.findall(r"\d+\.png", "".join(page.mark("7.png")["pieces"])) == ["7.png"]


def test_the_csv_has_its_warnings_and_errors_in_the_pages_language(page):
    page.run(["Colour? (red, blue)"], page.photos(0))
    english, chinese = (page.rows(language)["0.png"]["warnings"] for language in ("en", "zh"))
    assert ("For a choice" in english, "For a choice" in chinese, chinese.isascii()) == (True, False, False)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_command_takes_over_the_pages_csv(page, language):
    questions = [RED, "Which? [a | b]", "How? [low < high]"]
    page.run(questions, page.photos(0, 1, 2), task="Sort")
    page.mark("1.png", q1=1, q2=0, q3=1)
    Path("out.csv").write_bytes(page.download("batch.csv", language))
    before = answers_in("out.csv")
    photos(0, 1, 2, 3)
    assert {name for name, _ in run([], task="Sort")} == {"3.png"}
    assert answers_in("out.csv")[:3] == [row | {"file": f"in/{row['file']}"} for row in before]
    assert labels_in() == {"1": {"q1": "no", "q2": "a", "q3": "high"}}


def test_an_opened_folder_keeps_its_labels_elsewhere_and_reads_nothing_outside(page):
    photos(0, 1)
    Path("secret.png").write_bytes(picture(9))
    Path("in/link.png").symlink_to("../secret.png")
    opened = Page("data", "in")
    opened.run([RED])
    opened.mark("0.png", q1=1)
    opened.close()
    again = Page("data", "in")
    assert (list(again.rows()), again.labels(), again.model.asked) == (["0.png", "1.png"], {"0.png": {"q1": "no"}}, [])
    assert sorted(path.name for path in Path("in").iterdir()) == ["0.png", "1.png", "link.png"]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_an_opened_folder_that_is_moved_or_copied_keeps_its_labels(page, carry):
    photos(0, 1, 2)
    opened = Page("data", "in")
    opened.run([RED])
    opened.mark("0.png", q1=1)
    opened.close()
    carry("in", "holiday")
    assert Page("data", "holiday").labels() == {"0.png": {"q1": "no"}}
    Path("other").mkdir()
    Path("other/0.png").write_bytes(picture(9))
    assert Page("data", "other").get("/jobs/table")["spec"]["questions"] == ""


def test_a_label_belongs_to_the_picture_in_whichever_folder_and_the_newest_counts(page):
    photos(0, 1)
    for folder, option in (("in", 0), (shutil.copytree("in", "copy"), 1)):
        opened = Page("data", folder)
        opened.run([RED])
        opened.mark("0.png", q1=option)
        opened.close()
    assert Page("data", shutil.move("in", "moved")).labels() == {"0.png": {"q1": "no"}}


def test_an_opened_table_is_written_again_after_a_stale_save_and_says_when_its_store_is_gone(page):
    photos(0)
    run([RED])
    opened, stale = Page("data", "out.csv"), Path("out.csv").read_bytes()
    opened.mark("in/0.png", q1=1)
    opened.opened.sync(quiet_for=0)
    marked = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(stale)
    opened.get("/jobs", kind="batch")
    assert Path("out.csv").read_bytes() == marked != stale
    Path("out.csv.jevlens").unlink()
    with pytest.raises(AssertionError, match="was removed or replaced"):
        opened.mark("in/0.png", q1=0)


def test_a_row_typed_into_an_opened_table_shows_no_file_from_outside(page):
    photos(0)
    Path("secret.png").write_bytes(picture(9))
    run([RED])
    with Path("out.csv").open("a") as sheet:
        sheet.write("secret.png,yes\r\nin/../secret.png,no\r\n")
    opened = Page("data", "out.csv", ByContent())
    opened.run([RED])
    rows = [opened.client.get("/jobs/table/labelling", params={"row": row}).text for row in range(1, 5)]
    assert (["data:image" in row for row in rows], opened.model.asked) == ([True, False, False, False], [])


def test_labels_and_lessons_outlast_any_idle_time_until_their_owner_erases_them(page, monkeypatch):
    page.run([RED], page.photos(*range(24)))
    label_rightly(page, 24)
    page.teach()
    labels, lessons = page.labels(), page.download("lessons.json")
    Page("data", key="b").photos(0)
    with monkeypatch.context() as patch:
        later = time.time() + 400 * 24 * 3600
        patch.setattr("engine.server.browser.storage.time", SimpleNamespace(time=lambda: later))
        Storage(ServerOptions(data_dir=Path("data"))).sweep()
    page = Page("data")
    assert page.get("/jobs", kind="batch")["jobs"] == [] and not list(Path("data").rglob("*.png"))
    assert len(list(Path("data/browsers").iterdir())) == 1
    assert "labels: 24. Its lessons: 1." in page.get("/jobs", kind="batch")["html"]
    page.run([RED], page.photos(*range(24)))
    assert (page.labels(), page.download("lessons.json")) == (labels, lessons)
    Page("data", key="b").post("/labels/delete", {})
    assert page.labels() == labels
    page.post("/labels/delete", {})
    assert page.labels() == {} and "lessons.json" not in page.text() and page.offer()["last"] is None
