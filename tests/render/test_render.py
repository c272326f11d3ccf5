import pytest
from rich.console import Console

from engine.protocol.result import Answer
from engine.render.html import render
from engine.render.language import ENGLISH
from engine.render.table import result_table
from engine.render.words import remark
from tests.support import questions as make


@pytest.mark.parametrize(("yes", "look"), [(0.55, "close"), (0.3, "likely"), (0.97, "sure"), (0.02, "sure")])
def test_close_calls_look_different_from_sure_ones(yes, look):
    answers = {"q": Answer.of(make.yes_no("?"), (yes, 1 - yes))}
    html = render("result.answers", ENGLISH, answers)
    assert f"jl-answer jl-{'yes' if yes > 0.5 else 'no'} jl-{look}" in html
    assert ("close call" in html) == (look == "close")


@pytest.mark.parametrize(("shift", "expected"), [(0.01, "moved 1 point between"), (0.5, "close call, moved 50 points")])
def test_an_answer_that_depends_on_the_order_is_a_close_call(shift, expected):
    assert remark(Answer.of(make.yes_no("?"), (0.85, 0.15), shift)).startswith(expected)


def test_every_option_has_a_bar_and_the_unlikely_are_folded(tiny):
    html = render("result.whole", ENGLISH, tiny.ask(questions=[f"Which? [{'|'.join(map(str, range(30)))}]"]))
    shown, folded = html.split("<summary>27 more</summary>")
    assert (html.count('role="meter"'), shown.count("jl-option"), folded.count("jl-option")) == (30, 3, 27)


def test_users_text_is_neither_markup_nor_an_escape_code_in_the_terminal(tiny):
    console = Console(width=200, record=True)
    console.print(result_table(tiny.ask(questions=["It says [bold]x[/red] \x1b[2J:smile:"])))
    assert "It says [bold]x[/red]  [2J:smile:" in console.export_text()
