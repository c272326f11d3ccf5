"""A line that was probably meant as a choice stays a yes/no question, and shows how to write it."""

import pytest

from engine.protocol.compose import compose, read_questions
from engine.protocol.documents import read_question_file
from tests.support.questions import choice, score, yes_no

COLOURS = "What colour is it? [red | green | blue]"


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        *(
            (f"What colour is it? {opening}{separator.join(['red', 'green', 'blue'])}{closing}", COLOURS)
            for opening, closing in ["[]", "()", "{}", "（）", ("", "")]
            for separator in [", ", "/", " / ", "; ", " > ", "、", " or "]
        ),
        ("What colour is it? (red | green | blue)", COLOURS),
        ("What colour is it? red|green|blue", COLOURS),
        ("What colour is it? [red, green, or blue]", COLOURS),
        ("是什么动物？【猫、狗】", "是什么动物？ [猫 | 狗]"),
        ("Is this a (cat | dog) photo?", "Is this a [cat | dog] photo?"),
        ("多乱？【高》中》低】", "多乱？ [高 | 中 | 低]"),
        ("cat | dog", "[cat | dog]"),
        ("The light is red | green", "The light is [red | green]"),
        ("How many? [1,2,3]", "How many? [1 | 2 | 3]"),
        ("How full? (empty < half < full)", "How full? [empty | half | full]"),
        *(
            (line, f"{line} [a | b]")
            for line in ["What colour is it?", "how many cars", "Describe the picture", "这是什么"]
        ),
    ],
)
def test_a_list_or_an_open_question_gets_its_mended_form(line, mended):
    (question,) = (questions := read_questions([line])).values()
    assert (question, question.doubt.mended) == (yes_no(line), mended)
    assert mended in compose([], "", questions).warnings[0]
    assert read_questions([mended])["q1"].type == "choice"


@pytest.mark.parametrize(
    "line",
    [
        "The button says [OK]",
        "The WeChat (微信) icon is visible",
        "The total is shown ($1,200)",
        "It shows the date (12/05/2026)",
        "The link is (https://example.com/a/b)",
        "Is it a cat or a dog?",
        "When the door is open, is the light on?",
        "What is shown is a cat",
        "List is empty",
        "The menu shows [File | Edit] at the top",
        "The menu shows (File | Edit | View) at the top.",
        "Is there a person? (yes/no)",
        "Is there a person (Y/N)?",
        "Is there a person? Yes or no?",
        "Is there a person? [true / false]",
        "A person is visible (no, yes)",
        "有人吗？（是/否）",
        "Red, green and blue are visible",
        r"The title is Home \| Shop",
        "有几个人在跑步",
        "图里有什么动物吗？",
    ],
)
def test_a_plain_line_gets_no_warning(line):
    assert compose([], "", read_questions([line])).warnings == ()


def test_signs_of_comparison():
    assert list(read_questions("How? [clean <= busy <= crammed]\nTag? [price<10, price>=10]").values()) == [
        score("How?", ["clean", "busy", "crammed"]),
        choice("Tag?", {"price<10": None, "price>=10": None}),
    ]


def test_a_question_file_may_be_markdown(tmp_path):
    (tmp_path / "q.md").write_bytes(b"# Checks\r\n```text\r\n#1 is shown\r\n```\r\n## More\r\n- Paid\r\n")
    assert read_question_file(tmp_path / "q.md") == {"q1": yes_no("#1 is shown"), "q2": yes_no("Paid")}
