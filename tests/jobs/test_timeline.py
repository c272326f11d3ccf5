"""Questions over a video's time."""

import pytest

from engine.protocol.result import Answer
from engine.protocol.syntax import parse_line
from engine.render.timeline import Moment, Span, TimelineView
from tests.support.batches import rows_of
from tests.support.clips import STEADY, clip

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
    [(["--every", 0], "0.001 seconds or more"), (["--every", "nan"], "not nan"),
     (["-o", "clip.mp4"], "would be overwritten"), (["-o", "no/out.csv"], "Cannot write")],
)  # fmt: skip
def test_a_slip_is_named_before_the_model_loads(jevlens, tmp_path, monkeypatch, more, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").write_bytes(clip())
    done = jevlens("timeline", "clip.mp4", "-q", RED, *more)
    assert (done.code, said in done.err, "Loading" in done.err) == (2, True, False)
