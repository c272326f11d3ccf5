"""A timeline claims nothing of the moments that have not been asked."""

from engine.protocol import Answer, parse_question
from engine.render.html import render
from engine.render.language import ENGLISH
from engine.render.timeline import Moment, TimelineView

NO = {"q": Answer.of(parse_question({"type": "noul", "instructions": "A cat"}, "q"), [0.1, 0.9])}


def chart(reached, end):
    return render("timeline.charts", ENGLISH, TimelineView([Moment(at, NO, ()) for at in range(reached)], reached, end))


def test_only_a_finished_timeline_says_never():
    assert "never" in chart(60, 60)
    assert "never" not in chart(12, 60)
    assert "not in 0–12 s; the rest has not been asked" in chart(12, 60)
