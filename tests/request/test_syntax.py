import pytest

from engine import InputError
from engine.request.compose import compose
from engine.request.types import Question


def parsed(text):
    return list(compose([], "", text).questions.values())


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("  The WeChat (微信) icon is visible ", Question.yes_no("The WeChat (微信) icon is visible")),
        (
            "Which app? [Maps | Mail|other: none of these: really]",
            Question.choice("Which app?", {"Maps": None, "Mail": None, "other": "none of these: really"}),
        ),
        ("How busy? [clean<busy < crammed]", Question.score("How busy?", ["clean", "busy", "crammed"])),
        ("Which one [a | b]?", Question.choice("Which one?", {"a": None, "b": None})),
        ("When? [9:41 | 12:30]", Question.choice("When?", {"9:41": None, "12:30": None})),
        ("How many? [<5 | 5 or more]", Question.choice("How many?", {"<5": None, "5 or more": None})),
        ("Which [x]? [a[0] | a[1]]", Question.choice("Which [x]?", {"a[0]": None, "a[1]": None})),
        (r"Which? [a \| b | c\: d]", Question.choice("Which?", {"a | b": None, "c: d": None})),
        ("The button says [OK]", Question.yes_no("The button says [OK]")),
        ("The [Save | Quit] bar is shown", Question.yes_no("The [Save | Quit] bar is shown")),
        (r"It says \[a | b\]", Question.yes_no("It says [a | b]")),
        (r"C:\Users has a | and x < 3", Question.yes_no(r"C:\Users has a | and x < 3")),
    ],
)
def test_a_line_becomes_its_question(line, question):
    assert parsed(line) == [question]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Which? [a | b", r"no closing \]"),
        ("Which? a | b]", r"no opening \["),
        ("Which? [a | | b]", "option 2 is empty"),
        ("How? [a < b <]", "option 3 is empty"),
        ("Which? [a | b | a: again]", '"a" is there twice'),
        ("Which? [a | b < c]", "not both"),
        ("Which? [a | : b]", "no name"),
        (f"Which? [{'|'.join(map(str, range(257)))}]", "257 options; the limit is 256"),
    ],
)
def test_a_bad_line_is_pointed_at_by_its_number_among_all_lines(line, cause):
    with pytest.raises(InputError, match=f"Line 3 of the questions, .{line[:3]}.*{cause}") as caught:
        parsed(f"Fine\n\n{line}\nFine too")
    assert caught.value.line == 3


def test_questions_are_named_in_order_and_may_be_given_as_objects():
    questions = compose([], "", ["One", " ", {"type": "score", "criteria": [1, 2]}]).questions
    assert questions == {"q1": Question.yes_no("One"), "q2": Question.score(None, ["1", "2"])}
