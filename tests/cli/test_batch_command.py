"""What `batch` and `learn` say, and when they need a model."""

import re
from pathlib import Path

import pytest

from engine import Engine
from engine.cli import output
from engine.store.lessons import Lessons
from tests.support.batches import pictures, rows_of, tinted
from tests.support.servers import served
from tests.support.tables import save

BATCH = "batch", "in", "-qIt is red", "-o", "out.csv"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labelled(jevlens):
    truth = tinted(Path("in"), 24)
    jevlens(*BATCH)
    save([row | {"It is red": truth[Path(row["file"]).name], "checked": "x"} for row in rows_of("out.csv")])


def test_no_weights_are_loaded_when_nothing_is_left_to_ask(jevlens, labelled, monkeypatch):
    monkeypatch.setattr(Engine, "__init__", None)
    Path("in/00.png").rename("in/moved.png")
    assert "0 answered, 0 with an error, 24 done before" in jevlens(*BATCH).err
    assert "Lesson kept" in jevlens("learn", "out.csv", "-o", "lessons.json").out
    assert jevlens(*BATCH, "--lessons", "lessons.json").code == 0


def test_learn_gives_the_same_lesson_through_a_server(jevlens, labelled, tiny, monkeypatch):
    save([{key: row[key] for key in ("file", "It is red")} for row in rows_of("out.csv")], "own.csv")
    with served(tiny, ui=False) as (server, _):
        monkeypatch.setenv("JEVLENS_SERVER", server.url)
        assert "Loading" in jevlens("learn", "own.csv", "-o", "local.json", "--server", "").err
        assert "Loading" not in jevlens("learn", "own.csv", "-o", "served.json").err
    (local,), (through_server,) = (Lessons.read(Path(name)).lessons for name in ("local.json", "served.json"))
    assert through_server.pictures == local.pictures
    assert through_server.weights[0] == pytest.approx(local.weights[0], abs=1e-3)


def test_a_sample_answers_so_many_and_says_how_long_the_rest_will_take(jevlens):
    pictures(Path("in"), 12)
    for answered in (3, 6):
        said = jevlens(*BATCH, "--sample", 3).err
        assert re.search(rf"The other {12 - answered} files will take about 0:\d\d:\d\d", said)
        assert len(rows_of("out.csv")) == answered
    assert "6 answered, 0 with an error, 6 done before" in jevlens(*BATCH).err


def test_without_a_terminal_progress_is_lines_and_a_shared_warning_is_said_once(jevlens, monkeypatch):
    monkeypatch.setattr(output, "FIRST_LINE_SECONDS", 0)
    pictures(Path("in"), 4)
    said = jevlens(*BATCH, "--max-image-tokens", 1).err
    assert ("1/4, about" in said, "━" in said, "\r" in said, said.count("scaled down")) == (True, False, False, 1)
    assert [row["warnings"].count("scaled down") for row in rows_of("out.csv")] == [1] * 4
