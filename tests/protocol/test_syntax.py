import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import InputError
from engine.protocol.compose import read_questions
from engine.protocol.syntax import as_heading, as_line, parse_heading
from tests.support import questions as make


def parsed(text):
    return list(read_questions(text).values())


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("  The WeChat (微信) icon is visible ", make.yes_no("The WeChat (微信) icon is visible")),
        (
            "Which app? [Maps | Mail|other: none of these: really]",
            make.choice("Which app?", {"Maps": None, "Mail": None, "other": "none of these: really"}),
        ),
        ("How busy? [clean<busy < crammed]", make.score("How busy?", ["clean", "busy", "crammed"])),
        ("Which one [a | b]?", make.choice("Which one?", {"a": None, "b": None})),
        ("When? [9:41 | 12:30]", make.choice("When?", {"9:41": None, "12:30": None})),
        ("How many? [<5 | 5 or more]", make.choice("How many?", {"<5": None, "5 or more": None})),
        ("Which [x]? [a[0] | a[1]]", make.choice("Which [x]?", {"a[0]": None, "a[1]": None})),
        (r"Which? [a \| b | c\: d]", make.choice("Which?", {"a | b": None, "c: d": None})),
        ("Pasted\xa0from a page", make.yes_no("Pasted from a page")),
        ("The button says [OK]", make.yes_no("The button says [OK]")),
        ("The [Save | Quit] bar is shown", make.yes_no("The [Save | Quit] bar is shown")),
        (r"It says \[a | b\]", make.yes_no("It says [a | b]")),
        (r"C:\Users has a | and x < 3", make.yes_no(r"C:\Users has a | and x < 3")),
    ],
)
def test_a_line_becomes_its_question(line, question):
    assert parsed(line) == [question]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Which? [a | b", r"no closing \]"),
        ("Which? a | b]", r"no opening \["),
        ("Which? [a | b] (pick one)", "must end the line"),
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
    questions = read_questions(["One", " ", {"type": "score", "criteria": [1, 2]}])
    assert questions == {"q1": make.yes_no("One"), "q2": make.score(None, ["1", "2"])}


MARKS = "- |* |+ |– |•|• |\uf0b7\t|1. |12) |(3) |（4）|5、|6．|7.|①|a) |b. |一、|- [ ] |☐ |\ufeff|\u3000 1.\t"
MARKS += "|o\t|\uf0a7\t|\uf0d8 |\uf0fc|§\t|➢ |A. |C.\t|F. |B) |(D) |A、|iv. |(iii) |II. |1.1\t|2.3.1\t|1.2. |4\t"
MARKS += "|1: |12：|Q3. |Q10: |q2) |Question 4: |问题1：|第3题：|（一）|(十二)"


@pytest.mark.parametrize("mark", MARKS.split("|"))
@pytest.mark.parametrize("line", ["Which app? [a | b]", "微信图标可见"])
def test_the_marks_of_a_list_are_dropped(mark, line):
    assert parsed(f"{mark}{line}\n- \n2.") == parsed(line)


@pytest.mark.parametrize(
    "line",
    [
        "3 people are visible",
        "2.5 litres are left",
        "-5 is shown",
        "1.png is open",
        "404: not found is shown",
        "2024. That is the year",
        "1、2号按钮可见",
        "*.txt is typed",
        "【新】标签可见",
        "按钮写着【确定】",
        "a cat",
        "3、4、5楼的灯亮着",
        "1、3号按钮可见",
        "9:41 is the time",
        "12: 30 is shown",
        "16:9 is the shape",
        "2: 1 is the score",
        "**** is the password",
        "1.1 is the version",
        "Q3 revenue is shown",
        "E. coli is visible",
        "A. A. Milne is the author",
        "A、B两个按钮可见",
        "o is the first letter",
        "#1 is shown",
        "# of people is 3",
        "写着【《红楼梦》】",
        "Is the [<Back] button shown?",
        "Is [x < 3] shown?",
        "The menu shows [File | Edit] at the top",
    ],
)
def test_a_question_that_only_looks_marked_keeps_its_words(line):
    assert parsed(line) == [make.yes_no(line)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7、5G已连接", ["5G已连接"]),
        ("3、4K画质已开启\n12、10个人在跑步", ["4K画质已开启", "10个人在跑步"]),
        ("1、门开着\n2、3个人可见", ["门开着", "3个人可见"]),
        ("(1)3 people are visible\n1: Red\n2: 4 cars are", ["3 people are visible", "Red", "4 cars are"]),
        ("## Checks\n### 1. Is it red?\n**2. Is it big?**\n3. **Paid**", ["Is it red?", "Is it big?", "Paid"]),
        ("D. dog is visible\nE. cat is visible", ["dog is visible", "cat is visible"]),
        ("1.1 The door is open\n2.5 litres are left", ["The door is open", "2.5 litres are left"]),
        ("# Checks\n```text\nPaid\n```\n---\n## More\n* * *\n- Sent\n___\n~~~", ["Paid", "Sent"]),
        ("Checks\n======\nPaid\n---\n|---|:---:|\nSent\n===", ["Paid", "Sent"]),
    ],
)
def test_a_pasted_list_gives_its_questions_as_text_or_as_a_list(text, expected):
    assert parsed(text) == parsed(text.splitlines()) == list(map(make.yes_no, expected))


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("多乱？【低《中《高】", make.score("多乱？", ["低", "中", "高"])),
        ("《三体》多厚？【薄 《 厚】", make.score("《三体》多厚？", ["薄", "厚"])),
        ("哪本？【《三体》｜《活着》】", make.choice("哪本？", {"《三体》": None, "《活着》": None})),
        ("Is this a [cat | dog] photo?", make.choice("Is this a ___ photo?", {"cat": None, "dog": None})),
        ("这是【猫｜狗】的照片吗？", make.choice("这是___的照片吗？", {"猫": None, "狗": None})),
        ("这是【猫｜狗】吗", make.choice("这是___吗", {"猫": None, "狗": None})),
        ("**Is a [cat | dog] here? (pick one)**", make.choice("Is a ___ here? (pick one)", {"cat": None, "dog": None})),
        ("Is the [OK] room [clean < messy] now?", make.score("Is the [OK] room ___ now?", ["clean", "messy"])),
    ],
)
def test_options_are_read_as_they_were_meant(line, question):
    assert parsed(line) == [question]


def test_a_line_with_two_inner_lists_is_refused():
    with pytest.raises(InputError, match="several lists of options"):
        parsed("Is a [cat | dog] in the [house | garden] now?")


@pytest.mark.parametrize("empty", ["", "  ", None, "- ", "# Heading"])
def test_an_empty_question_is_refused_by_its_name(empty):
    with pytest.raises(InputError, match='Question "paid" is empty'):
        read_questions({"sent": "It was sent", "paid": empty})


PASTED = [
    "**Red**",
    "# Red?",
    "2: 1",
    "A. Red",
    "Q3. Red",
    "# Red",
    "---",
    "7、5G",
    "E. coli",
    "【低《高】",
    "Is a [cat | dog] here?",
    "1. FC",
]


@pytest.mark.parametrize("text", PASTED)
def test_a_question_that_looks_pasted_comes_back_from_its_line_and_its_heading(text):
    question = make.yes_no(text)
    assert parsed(f"A. First\n{as_line(question)}")[1] == parse_heading(as_heading(question)) == question
    assert as_heading(question) == (r"\1. FC" if text == "1. FC" else text)  # as stored tables have it


def test_a_backslash_keeps_a_mark_or_a_chinese_sign():
    lines = r"\- is the left button", r"\1. FC Köln is playing", r"写着\【甲\｜乙\】", r"\\server is mounted"
    kept = ["- is the left button", "1. FC Köln is playing", "写着【甲｜乙】", r"\\server is mounted"]
    assert [question.instructions for question in parsed(lines)] == kept


@pytest.mark.parametrize(("left", "right"), ["【】", "［］", "[】"])
def test_a_chinese_keyboards_signs(left, right):
    assert parsed(f"哪个应用？{left}微信｜其他：都不是｜9：41{right}\n多乱？{left}整洁＜杂乱{right}") == [
        make.choice("哪个应用？", {"微信": None, "其他": "都不是", "9：41": None}),
        make.score("多乱？", ["整洁", "杂乱"]),
    ]


@settings(max_examples=1000)
@given(st.text(st.sampled_from("ab1 .-[]|<:\\?【】｜＜：《》、#A\n\r\t\ud83d") | st.characters(), max_size=30))
def test_any_text_gives_sound_questions_or_an_input_error(text):
    try:
        questions = parsed(text)
    except InputError as error:
        assert str(error).encode()
        return
    for question in questions:
        names = [option.name for option in question.options]
        assert len(set(names)) == len(names) >= 2 and all(names)
        assert question.instructions or question.type != "noul"


WORDS = st.text("ab微 []|<:【｜", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(WORDS, st.lists(WORDS, min_size=2, max_size=5, unique=True))
def test_whatever_is_escaped_comes_back_whole(instructions, names):
    def escaped(text):
        return re.sub(r"([\[\]|<:【｜])", r"\\\1", text)

    line = f"{escaped(instructions)} [{' | '.join(map(escaped, names))}]"
    assert parsed(line) == [make.choice(instructions, dict.fromkeys(names))]
