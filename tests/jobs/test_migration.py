"""What released commits stored opens whole. Those commits wrote the samples, with the stand-in."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from engine.sheets.export import COPY_DIFFERS
from engine.sheets.rows import GONE
from engine.store.lessons import TAUGHT, Lessons
from tests.support.batches import rows_of
from tests.support.doors import Page, killed
from tests.support.places import SAMPLES
from tests.support.tables import ByContent, answers_in, labels_in, run

BLUE, WHICH, HOW = QUESTIONS = "It is blue", "Which? [a | b | 3-5]", "How? [low < mid < high]"
TASK = "Sort 照片"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def unpack(sample, folder="."):
    """Returns a model that says it is the one that answered."""
    shutil.copytree(SAMPLES / sample, folder, dirs_exist_ok=True)
    record = next(Path(folder).glob("out.csv.job.json"), None) or next(Path(folder).rglob("jobs/*/record.json"))
    identity = json.loads(record.read_bytes())["model"]
    return ByContent({name: value for name, value in identity.items() if name != "lessons"})


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def differences(before, after):
    """By file and column. The warnings are tested apart."""
    assert [row["file"] for row in before] == [row["file"] for row in after]
    pairs = zip(before, after, strict=True)
    return {
        (Path(old["file"]).stem, column): new[column]
        for old, new in pairs
        for column in old
        if old[column] != new[column] and column != "warnings"
    }


def test_a_table_of_record_1_keeps_its_answers_labels_and_columns():
    model, before = unpack("batch-v1-labelled"), rows_of("out.csv")
    run([], model=model, task=TASK)
    assert {name for name, _ in model.asked} <= {"bad.png"}
    after = rows_of("out.csv")
    assert differences(before[:4], after[:4]) == {}
    assert [row["warnings"] for row in after] == [row["warnings"] for row in before]
    assert [column for column in after[0] if column in before[0]] == list(before[0])
    Path("in/01.png").rename("in/renamed.png")
    run([], model=model, task=TASK)
    assert labels_in() == {"00": {"q1": "yes"}, "renamed": {"q1": "no", "q3": "high"}}
    assert not Path("out.csv.job.json").exists()


@pytest.mark.parametrize("with_lessons", [False, True])
def test_a_table_of_record_2_keeps_its_answers_labels_lessons_and_columns(with_lessons):
    model, before = unpack("batch-v2-labelled"), rows_of("out.csv")
    model.lessons = lambda: Lessons.read(Path("lessons.json")) if with_lessons else None
    untouched, labels = contents(), labels_in()
    assert contents() == untouched
    assert (run([], model=model, task=TASK), labels_in()) == ([], labels)
    after = rows_of("out.csv")
    changed = differences(before, after)
    assert changed.keys() == {("22", BLUE), ("01", f"{HOW} (level)"), ("copy of 00", f"{BLUE} (confidence)")}
    assert (float(changed["22", BLUE]), changed["01", f"{HOW} (level)"]) == (pytest.approx(0.004418), "high")
    assert list(after[0]) == [*before[0], "jevlens id"]
    replaced = f'{TAUGHT} The file was replaced. You had written this of the earlier picture: "{BLUE}": no.'
    notes = {22: replaced, 23: GONE, 29: COPY_DIFFERS}
    for place, (old, new) in enumerate(zip(before, after, strict=True)):
        assert new["warnings"] == (f"{before[0]['warnings']} {notes[place]}" if place in notes else old["warnings"])
    assert {name: label["q1"] for name, label in labels.items()} == {
        f"{number:02}": ["no", "yes"][number % 2] for number in [*range(22), 23]
    } | {"copy of 00": "yes"}
    assert labels["01"] == {"q1": "yes", "q2": "3-5", "q3": "high"}
    Path("out.csv").write_bytes(untouched[Path("out.csv")])  # as a sheet that stayed open would save it
    assert (run([], model=model, task=TASK), labels_in(), rows_of("out.csv")) == ([], labels, after)


@pytest.mark.slow
@pytest.mark.parametrize("sample", ["batch-v1-labelled", "batch-v2-labelled"])
@pytest.mark.parametrize(("kind", "step"), [("query", 37), ("file", 1)])
def test_a_killed_migration_leaves_the_old_files_or_has_finished(sample, kind, step, monkeypatch):
    identity = unpack(sample, "whole").identity()
    monkeypatch.chdir("whole")
    old, labels = {path: content for path, content in contents().items() if "out" in path.name}, labels_in()
    migrate(identity)
    whole = answers_in("out.csv")
    for count in itertools.count(1, step):
        unpack(sample, f"../{count}")
        monkeypatch.chdir(f"../{count}")
        if not killed(kind, count, migrate, identity):
            break
        is_old = all(contents().get(path) == content for path, content in old.items())
        assert is_old or b"jevlens id" in Path("out.csv").read_bytes(), count
        migrate(identity)
        for row, expected in zip(answers_in("out.csv"), whole, strict=True):
            assert row == expected, count
        assert labels_in() == labels, count
    assert count > 3 * step


def migrate(identity):
    run([], model=ByContent(identity), task=TASK)


def test_a_store_of_version_1_gives_back_its_whole_table_and_its_undo():
    shutil.copytree(SAMPLES / "store-v1", ".", dirs_exist_ok=True)
    whole = Path("out.csv").read_bytes()
    Path("out.csv").unlink()
    assert (run([], task=TASK), Path("out.csv").read_bytes()) == ([], whole)
    assert (len(labels_in()), TAUGHT in rows_of("out.csv")[-1]["warnings"], "第一".encode() in whole) == (
        24,
        True,
        True,
    )
    page = Page("data", "out.csv")
    page.undo()
    assert page.labels()["in/1.png"] == {"q1": "no", "q2": "a"}


def jobs_by_region(page, kind="batch"):
    ids = [job["id"] for job in page.get("/jobs", kind=kind)["jobs"]]
    return {page.get(f"/jobs/{job}")["spec"]["region"]: job for job in ids}


def test_the_pages_work_1_keeps_its_jobs_labels_undo_and_lessons():
    page = Page("data", model=unpack("work-v1-labelled"))
    (page.job,) = jobs_by_region(page, "timeline").values()
    heading, *rows = Path("timeline.csv").read_bytes().splitlines()
    expected = [heading + b",asked,", *(row + b",yes," for row in rows)]  # and then the spans' edges
    assert all(
        line.startswith(start) for line, start in zip(page.download("timeline.csv").splitlines(), expected, strict=True)
    )
    (page.job,) = jobs_by_region(page, "evaluate").values()
    assert "Labelled no, answered yes at 56% 00.png" in page.text()
    assert b"It is blue" in page.download("report.html")
    for region, table in (("0, 0, 4, 4", "region.csv"), ("", "taught.csv")):
        page.job = jobs_by_region(page)[region]
        assert [{column: row[column] for column in rows_of(table)[0]} for row in page.rows().values()] == rows_of(table)
    assert json.loads(page.download("lessons.json")) == json.loads(Path("lessons.json").read_bytes())
    assert "Lesson kept" in page.text()
    page.teach()
    taught, released = (
        json.loads(one)["lessons"] for one in (page.download("lessons.json"), Path("lessons.json").read_bytes())
    )
    assert all(
        any((new["question"], new["pictures"]) == (old["question"], old["pictures"]) for new in taught)
        for old in released
    )
    for left in range(21, 0, -1):
        page.undo()
        assert len(page.labels()) == left
    assert page.labels() == {"00.png": {"q1": "no", "q2": "a"}}
    page.undo()
    assert (page.labels(), page.model.asked) == ({"00.png": {"q1": "yes", "q2": "a"}}, [])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "step"), [("query", 97), ("file", 7)])
def test_a_killed_migration_of_the_pages_work_leaves_the_old_files_or_has_finished(kind, step, monkeypatch):
    for count in itertools.count(1, step):
        identity = unpack("work-v1-labelled", str(count)).identity()
        with monkeypatch.context() as inside:
            inside.chdir(str(count))
            old = contents("data")
            if not killed(kind, count, list_jobs, identity):
                break
            assert old.items() <= contents("data").items() or not list(Path("data").glob("browsers/*/jobs")), count
            page = list_jobs(identity)
            assert (len(page.labels()), "lessons.json" in page.text()) == (22, True), count
    assert count > step


def list_jobs(identity):
    page = Page("data", model=ByContent(identity))
    page.job = jobs_by_region(page)[""]
    return page
