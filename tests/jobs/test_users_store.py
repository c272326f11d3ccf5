"""What 0035ea9 kept for opened folders, searches, a browser and a table opens whole. It wrote the sample."""

import csv
import io
import itertools
import os
import shutil
from pathlib import Path

import pytest

from engine.api.lens import Lens
from engine.upgrades.folders import open_user_store
from tests.support.batches import rows_of
from tests.support.cameras import DOOR, SeesRed
from tests.support.doors import Page, killed
from tests.support.places import SAMPLES
from tests.support.searches import ByColour, Judge, answered_by
from tests.support.tables import ByContent, answers_in, labels_in, run, save

RED, WHICH, NEW = "It is red", "Which? [a | b]", "It is new"


def unpack(folder, monkeypatch):
    shutil.copytree(SAMPLES / "user-v1", folder, dirs_exist_ok=True)
    for store in (folder / "data" / "folders").iterdir():  # git keeps no times
        os.utime(store, (store.stat().st_size,) * 2)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("JEVLENS_DATA_DIR", str(folder / "data"))
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(folder / "cache"))


@pytest.fixture(autouse=True)
def sample(tmp_path, monkeypatch):
    unpack(tmp_path / "user", monkeypatch)


def without_ids(content):
    return [row | {"jevlens id": ""} for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))]


def check_the_opened_folder():
    page = Page("data", "in")
    assert without_ids(page.download("batch.csv")) == without_ids(Path("opened.csv").read_bytes())
    assert page.download("lessons.json") == Path("lessons.json").read_bytes()
    page.run([RED, WHICH])
    other = Page("data", "other", page.model)
    assert other.labels() == {"0.png": {"q1": "no"}, "40.png": {"q1": "yes"}}
    assert page.model.asked == []
    page.close()
    other.close()


def test_an_opened_folder_keeps_its_answers_labels_and_lessons_which_now_count_everywhere():
    check_the_opened_folder()
    assert sorted(path.suffix for path in Path("data/folders").iterdir()) == [".before-upgrade"]
    lens = Lens(model := ByContent())
    assert {match.file for match in lens.find("in", RED)} == {f"in/{number}.png" for number in range(0, 26, 2)}
    assert list(lens.table("in", "It is round").to_pandas()["q1_label"].dropna()) == ["no"]
    assert model.asked == []


def upgrade():
    open_user_store(Path("data")).close()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "every"), [("query", 3), ("file", 1)])
def test_a_kill_at_any_moment_of_the_move_loses_nothing(kind, every, tmp_path, monkeypatch):
    for count in itertools.count(1, every):
        unpack(tmp_path / str(count), monkeypatch)
        was_killed = killed(kind, count, upgrade_with, dict(os.environ))
        check_the_opened_folder()
        if not was_killed:
            break
    assert count > 2


def upgrade_with(variables):
    os.environ.update(variables)
    upgrade()


def test_the_search_cache_keeps_its_answers_vectors_and_timelines(jevlens, monkeypatch):
    monkeypatch.setattr(ByColour, "encoded", 0)
    answered_by(lambda: model, monkeypatch)
    model = Judge()
    found = jevlens("find", "in", "-q", "It is large", "--index-model", "any", "--all")
    assert (len(found.out.splitlines()), model.asked, ByColour.encoded) == (15, [], 0)
    os.utime("clip.mp4", (1_700_000_000,) * 2)
    timeline = Lens(SeesRed()).timeline("clip.mp4", DOOR)
    assert (timeline.spans, timeline.asked) == ({DOOR: [[2, 4]]}, 0)


def test_a_browsers_work_opens_whole():
    page = Page("data")
    page.job = page.get("/jobs", kind="batch")["jobs"][0]["id"]
    assert without_ids(page.download("batch.csv")) == without_ids(Path("uploaded.csv").read_bytes())
    assert (len(page.labels()), "Lesson kept" in page.text(), page.model.asked) == (22, True, [])


@pytest.mark.parametrize("has_store", [True, False])
def test_a_table_with_the_earlier_sentence_keeps_its_meaning_and_only_an_x_confirms(has_store):
    before = answers_in("out.csv")
    assert [bool(row["warnings"]) for row in before] == [True, True, False]
    if not has_store:
        Path("out.csv.jevlens").unlink()
    labels = labels_in()
    assert {name: sorted(given) for name, given in labels.items()} == {"0": ["q1", "q2"], "1": ["q1", "q2"]}
    assert run([], given=["few"]) == [] or not has_store
    assert [row["checked"] for row in rows_of("out.csv")] == ["partly", "partly", ""]
    save([row | {"warnings": ""} for row in rows_of("out.csv")])
    assert labels_in() == labels
    first, *others = rows_of("out.csv")
    save([first | {"checked": "x"}, *others])
    assert [len(given) for given in labels_in().values()] == [3, 2]
