"""`ask` in a loop, and `find`, `label`, `timeline`, `watch` and `evaluate` from Python, each beside its command."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import InputError
from engine.api.lens import Lens
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.clips import clip
from tests.support.engines import noise, probabilities
from tests.support.searches import DOG, SMALL_PRINT, Judge, answered_by, library
from tests.support.tables import ByContent, photos, save


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def yard():
    draw = Yard((3, 7), size=(64, 36), thing=(20, 15, 12), noise=0, clock=False)
    Path("yard.mp4").write_bytes(clip(times=range(12), draw=draw))
    return "yard.mp4"


def test_questions_may_come_second_and_answers_are_attributes(tiny):
    picture = noise(64, 64)
    questions = {
        "done": "It is done",
        "tap": {"type": "choice", "instructions": "Tap?", "criteria": np.array(["Back", "OK"])},
    }
    result = tiny.ask(picture, questions)
    typed = tiny.ask(picture, "", {"done": "It is done", "tap": "Tap? [Back | OK]"})
    assert result.to_dict()["answers"] == typed.to_dict()["answers"]
    assert result.answers["tap"].probabilities == result.to_dict()["answers"]["tap"]["probabilities"]
    assert list(result.answers["tap"].probabilities) == ["Back", "OK"]
    assert tiny.ask(picture, ["It is done"]).answers["q1"].noul == result.answers["done"].noul
    lines = str(result).splitlines()
    assert len(lines) == 5 and "It is done" in lines[2] and "Back" in lines[3] and "\x1b" not in str(result)
    with pytest.raises(InputError, match="Give them in a list"):
        tiny.ask(picture, "It is done")


def test_a_state_holds_pictures_where_they_belong_and_a_string_is_text(tiny):
    before, after = noise(64, 64, 1), noise(64, 64, 2)
    before.save("before.png")
    state = {"goal": "before.png", "steps": [{"n": np.int64(1), "screen": Path("before.png")}], "now": np.array(after)}
    body = {"goal": "before.png", "steps": [{"n": 1, "screen": "<image:1>"}], "now": "<image:2>"}
    media = [{"type": "image", "image": one} for one in (before, after)]
    result = tiny.ask(state=state, questions=["It is done"])
    assert probabilities(result) == probabilities(
        tiny.decide({"state": body, "media": media, "questions": ["It is done"]})
    )
    assert result.jevlens.media_encoded == 2 and '"before.png" in the state is only text' in result.warnings[-1]
    assert "<image:1>" in tiny.ask(state={"typed": "<image:1>", "now": after}, questions="A").prompt.prefix
    circle = []
    circle.append(circle)
    for given, said in (({"task": "T", "state": {}}, "give neither"), ({"state": circle}, "nested too deeply")):
        with pytest.raises(InputError, match=said):
            tiny.ask(questions="A", **given)


def test_a_search_runs_once_when_first_used_and_agrees_with_the_command(jevlens, monkeypatch):
    dogs, judge = library(), Judge()
    answered_by(Judge, monkeypatch)
    search = Lens(judge).find("photos", [DOG], no=SMALL_PRINT)
    assert judge.asked == []
    assert (search.files, 0 < search.asked < 100) == (200, True)
    assert {match.file for match in search} == {dog for dog in dogs if int(Path(dog).stem) % 3}
    assert len(judge.asked) == 2 * search.asked and search._repr_html_().count("<img") == len(search)
    printed = json.loads(jevlens("find", "photos", "-q", DOG, "--not", SMALL_PRINT, "--json").out)
    assert [(one["file"], one["p"]) for one in printed["matches"]] == [(match.file, match.p) for match in search]
    assert printed["asked"] == 0
    assert len(Lens(judge).find("photos", DOG, limit=3)) == 3
    assert Lens(judge).find("photos", "Another", all=True).asked == 200


def test_pictures_in_memory_are_searched_and_labelled():
    pictures, lens = [Image.new("RGB", (8, 8), (0, number, 200 * (number % 2))) for number in range(4)], Lens(Judge())
    assert [match.file for match in lens.find(pictures, DOG)] == ["picture 4", "picture 2"]
    lens.label(pictures[1].copy(), DOG, "no")
    assert [match.file for match in lens.find(pictures, DOG)] == ["picture 4"]
    lens.label(pictures[1], DOG, None)
    assert (len(again := lens.find(pictures, DOG)), again.asked) == (2, 0)


def test_a_label_follows_its_picture_its_task_and_its_page_and_loads_no_model(jevlens, monkeypatch):
    (dog,), lens = library(3, 1), Lens(Judge())
    pages = [Image.new("RGB", (60, 60), "blue") for _ in range(2)]
    pages[0].save("two.pdf", save_all=True, append_images=pages[1:])
    answered_by(lambda: pytest.fail("a model was loaded"), monkeypatch)
    assert jevlens("label", dog, "two.pdf#page=2", "-q", DOG, "--as", "No").code == 0
    Path(dog).rename("photos/moved.png")
    assert [match.file for match in lens.find(["photos", "two.pdf"], DOG)] == ["two.pdf#page=1"]
    assert len(lens.find(["photos", "two.pdf"], DOG, task="Another task")) == 3
    Path("table.csv").touch()
    Path("notes.png").write_text("no picture")
    for flags, said in {
        ("photos/moved.png", "notes.png", "--as", "yes"): "notes.png",
        ("table.csv", "--as", "yes"): "is a table",
        ("two.pdf", "--as", "yes"): "two.pdf#page=2",
        ("photos", "--as", "maybe"): "yes, no",
        ("photos", "--as", "yes", "-q", "Another"): "one question",
    }.items():
        done = jevlens("label", *flags, "-q", DOG)
        assert (done.code, said in done.err) == (2, True)
    assert len(lens.find("photos", DOG)) == 0
    assert "no such label" in jevlens("label", "photos", "-q", "A dgo", "--as", "").err
    assert "taken back: 1." in jevlens("label", "photos", "-q", DOG, "--as", "").err
    assert len(lens.find("photos", DOG)) == 1


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda lens: lens.find("gone", DOG), '"gone"'),
        (lambda lens: lens.find(".", []), "what to look for"),
        (lambda lens: lens.find(".", "Which? [a | b]"), "takes a statement"),
        (lambda lens: lens.find(".", DOG, limit=0), "limit"),
        (lambda lens: lens.timeline("yard.mp4", DOOR, every="often"), "every takes a time"),
        (lambda lens: lens.timeline("yard.mp4", {"second": DOOR}), "another name"),
        (lambda lens: lens.watch("gone.mp4", DOOR), "no file or folder"),
        (lambda lens: lens.watch("yard.mp4", DOOR, hold=-1), "hold takes a time"),
        (lambda lens: lens.evaluate([]), "as a file"),
        (lambda lens: lens.evaluate("gone.csv"), "gone.csv"),
    ],
)
def test_a_slip_is_named_at_the_call(call, said, yard):
    with pytest.raises(InputError, match=said):
        call(Lens(model := Judge()))
    assert model.asked == []


def test_a_timeline_has_its_spans_and_a_row_for_each_moment(yard):
    lens = Lens(model := SeesRed())
    found = lens.timeline(yard, {"open": DOOR}, every=2)
    assert (found.spans, found.asked) == ({DOOR: [[3, 7]]}, len(model.asked))
    frame = found.to_pandas()
    assert (list(frame), list(frame["second"][frame["open"] > 0.5])) == (["second", "open", "asked"], [4, 6])
    again = lens.timeline(Path(yard).rename("renamed.mp4"), {"other": DOOR}, every=2.0)
    assert (again.asked, list(again.to_pandas()["other"])) == (0, list(frame["open"]))


def test_watch_gives_the_commands_lines(jevlens, yard, monkeypatch):
    answered_by(SeesRed, monkeypatch)
    lines = list(map(json.loads, jevlens("watch", yard, "-q", DOOR, "--for", "2s").out.splitlines()))
    changes = list(Lens(SeesRed()).watch(Path(yard), [DOOR], hold=2))
    assert [one | {"time": ""} for one in changes] == [line | {"time": ""} for line in lines]
    assert [(one["second"], one["state"]) for one in changes] == [(0, "no"), (5, "yes"), (9, "no")]


def test_evaluate_gives_what_the_command_prints(jevlens, monkeypatch):
    photos(*range(12))
    save([{"file": f"in/{number}.png", "It is red": ["yes", "no"][number % 2]} for number in range(12)], "labels.csv")
    answered_by(ByContent, monkeypatch)
    report = Lens(ByContent()).evaluate("labels.csv")
    assert (report, report["n"]) == (json.loads(jevlens("eval", "labels.csv", "--json").out), 12)
