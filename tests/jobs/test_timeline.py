"""Questions over a video's time."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from engine.api.lens import Lens
from engine.jobs.job import REFINING
from engine.jobs.timeline import run
from engine.jobs.timeline.moments import Timeline
from engine.protocol import Asked, ModelUnavailable
from engine.protocol.compose import read_questions
from engine.protocol.result import Answer
from engine.protocol.syntax import parse_line
from engine.render.timeline import Moment, Span, TimelineView
from tests.support.batches import rows_of
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.clips import STEADY, clip
from tests.support.searches import answered_by

RED = "The picture is mostly red"


def test_red_rises_at_two_seconds_with_real_weights(jevlens, smolvlm_folder, tmp_path):
    (video := tmp_path / "clip.mp4").write_bytes(clip(times=[0, 1, *STEADY[20:]]))
    files = ["-o", tmp_path / "out.csv", "--report", tmp_path / "chart.html"]
    done = jevlens("timeline", video, "-q", RED, "-q", "What colour? [red | green]", "--model", smolvlm_folder, *files)
    rows = [(row["second"], float(row[RED]) > 0.35) for row in rows_of(tmp_path / "out.csv")]  # from 0.15 to about 0.5
    assert rows == [("0", False), ("1", False), ("2", True), ("3", True)]
    assert "green: 0–2 s, red: 2–4 s" in done.out
    assert 'data-second="2.0"' in (tmp_path / "chart.html").read_text(encoding="utf-8")


def test_a_statement_has_spans_where_it_holds_and_a_choice_everywhere():
    def found(line):
        odds = [0.9, 0.6, 0.1, 0.8]
        moments = [Moment(i / 2, {"q": Answer.of(parse_line(line, 1), (p, 1 - p))}, ()) for i, p in enumerate(odds)]
        return TimelineView(moments, 1.7, 1.7).spans("q")

    assert found("Fine") == [Span(0, 0, 1), Span(0, 1.5, 1.7)]
    assert found("Which? [a | b]") == [Span(0, 0, 1), Span(1, 1, 1.5), Span(0, 1.5, 1.7)]


@pytest.mark.parametrize(
    ("more", "said"),
    [(["--every", 0], "0.001 seconds or more"), (["--every", "nan"], "--every takes a time"),
     (["-o", "clip.mp4"], "would be overwritten"), (["-o", "no/out.csv"], "Cannot write")],
)  # fmt: skip
def test_a_slip_is_named_before_the_model_loads(jevlens, tmp_path, monkeypatch, more, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").write_bytes(clip())
    done = jevlens("timeline", "clip.mp4", "-q", RED, *more)
    assert (done.code, said in done.err, "Loading" in done.err) == (2, True, False)


@pytest.fixture(scope="module")
def yard_clip(tmp_path_factory):
    """Ten minutes, in which something is there for four seconds, and again from 9:13 to 9:57."""
    yard = Yard((301, 305), (553, 597), size=(160, 90), thing=(70, 50, 8), dusk=0.0008)
    path = tmp_path_factory.mktemp("yard") / "yard.mp4"
    path.write_bytes(clip(times=range(601), draw=yard, preset="ultrafast"))
    return path


@pytest.fixture
def timeline(jevlens, yard_clip, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))
    answered_by(SeesRed, monkeypatch)
    return partial(jevlens, "timeline", yard_clip, "-q", DOOR, "--to", 600)


def test_four_seconds_in_ten_still_minutes_are_found_with_a_twentieth_of_the_calls(timeline):
    found = json.loads(timeline("--json", "-o", "some.csv", "--report", "chart.html").out)
    assert (found["spans"], found["moments"]) == ({DOOR: [[301, 305], [553, 597]]}, 600) and found["asked"] <= 30
    assert json.loads(timeline("--json", "-o", "all.csv", "--all").out) == found | {"asked": 600}
    some, every = rows_of("some.csv"), rows_of("all.csv")
    assert list(some[0])[-4:-2] == ["warnings", "asked"] and [row | {"asked": "yes"} for row in some] == every
    assert [row["asked"] for row in some].count("yes") == found["asked"]
    report = Path("chart.html").read_text("utf-8")
    assert report.count("data:image/jpeg") == 2 and "0:05:01–0:05:05" in report and "0:09:13–0:09:57" in timeline().out


def test_coarse_moments_keep_their_rows_and_edges_are_found_to_the_second(timeline):
    found = json.loads(timeline("--json", "--every", 40, "-o", "out.csv").out)
    assert found["spans"] == {DOOR: [[553, 597]]} and found["asked"] < 30
    assert [row["second"] for row in rows_of("out.csv")] == [str(second) for second in range(0, 600, 40)]
    edges = {row["second"]: (row[f"{DOOR} (from)"], row[f"{DOOR} (until)"]) for row in rows_of("out.csv")}
    assert (edges.pop("560"), set(edges.values())) == (("553", "597"), {("", "")})
    assert json.loads(timeline("--json", "--every", 40, "--all").out)["spans"] == {DOOR: [[560, 600]]}


def test_a_span_between_two_moments_gets_a_row_of_its_own():
    question = parse_line("Which? [a | b | c]", 1)
    moments = [
        Moment(second, {"q": Answer.of(question, np.eye(3)[option] * 0.7 + 0.1)}, (), is_row=second % 10 == 0)
        for second, option in [(0, 0), (4, 1), (5, 1), (7, 2), (10, 2)]
    ]
    _, *lines = TimelineView(moments, 20, 20).csv({"q": question}).splitlines()
    assert [(line.split(",")[0], *line.split(",")[-2:]) for line in lines] == [
        ("0", "0", "4"),
        ("4", "4", "7"),
        ("10", "7", "20"),
    ]


def test_progress_is_not_whole_until_the_edges_are_found(yard_clip):
    plan = Timeline.of(yard_clip, Asked("", read_questions(DOOR)), every=40, end=600)
    *earlier, last = run.timeline(SeesRed(), plan, uses_cache=False).steps()
    assert (max(step.done for step in earlier), earlier[-1].stage) == (14, REFINING)
    assert (last.done, last.total) == (15, 15)


def test_times_are_read_alike_at_every_door(timeline, yard_clip):
    typed = json.loads(timeline("--json", "--every", "5s", "--from", "4：52", "--to", "5m20s").out)
    given = Lens(SeesRed()).timeline(yard_clip, DOOR, every="5s", start="4：52", end=timedelta(seconds=320))
    assert (typed["spans"], typed["moments"]) == (given.spans, 6) == ({DOOR: [[301, 305]]}, 6)


def test_a_change_outside_the_region_is_none(timeline):
    found = json.loads(timeline("--json", "--from", 290, "--to", 320, "--region", "0,30,60,60").out)
    assert (found["spans"], found["asked"]) == ({DOOR: []}, 1)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), ModelUnavailable("Gone.")])
def test_a_timeline_that_was_stopped_goes_on_and_never_replaces_a_whole_table_with_a_part(timeline, monkeypatch, fault):
    part = "--from", 280, "--to", 310, "--json"
    calls = json.loads(timeline(*part, "-o", "whole.csv").out)["asked"]
    whole, decide = Path("whole.csv").read_bytes(), SeesRed.decide

    def failing(model, request):
        if len(model.asked) == 2:
            raise fault
        return decide(model, request)

    monkeypatch.setenv("JEVLENS_CACHE_DIR", "another")
    with monkeypatch.context() as patch:
        patch.setattr(SeesRed, "decide", failing)
        for name in ("whole.csv", "new.csv"):
            stopped = timeline(*part, "-o", name)
            assert stopped.code in (1, 130) and "run this again to go on" in stopped.err
    assert Path("whole.csv").read_bytes() == whole
    part_rows, whole_rows = ([(row["second"], row[DOOR]) for row in rows_of(name)] for name in ("new.csv", "whole.csv"))
    assert part_rows == whole_rows[: len(part_rows)] != whole_rows
    assert json.loads(timeline(*part, "-o", "new.csv").out)["asked"] == calls - 4
    assert Path("new.csv").read_bytes() == whole
