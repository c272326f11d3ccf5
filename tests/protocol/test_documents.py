"""Question and request files, however they were saved."""

import json
import logging

import pytest
from PIL import Image

from engine import InputError
from engine.protocol.compose import read_questions
from engine.protocol.documents import read_question_file, read_request_file
from engine.protocol.files import read_text
from engine.protocol.questions import parse_question
from tests.support import questions as make
from tests.support.pictures import saved
from tests.support.places import PHOTO

LINES = "微信图标可见\nWhich app is open? [Maps | 支付宝]\n"
ACCENTED = "The café’s menu is shown\nIs it “open”?\n"


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"])
def test_encodings_and_line_ends(file, encoding, newline):
    assert read_question_file(file("q.txt", LINES.replace("\n", newline).encode(encoding))) == read_questions(LINES)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ACCENTED, "cp1252"),
        ("¿Hay un niño en la imagen?", "cp1252"),
        ("是什么动物？【猫｜狗】", "gb18030"),
        ("It is open\r\n\x1a", "ascii"),
        ("有猫", "gb18030"),
        ("图中有人吗？\n", "gb18030"),
        ("The WeChat (微信) icon", "gb18030"),
        ("é😀 !!! ((( §§", "utf-8"),
        ("task: Beë Gôgö-Diçtôgü", "utf-8"),
    ],
)
def test_short_files_in_old_encodings(file, text, encoding):
    assert read_question_file(file("q.txt", text.encode(encoding))) == read_questions(text)


@pytest.mark.parametrize(("cell", "encoding"), [("是", "gb18030"), ("有猫", "gb18030"), ("È aperta?", "cp1252")])
def test_a_few_words_are_read_right_among_much_english(file, cell, encoding):
    text = "file;A;warnings\r\n" + "".join(f"{i}.png;{cell};It was scaled down, so crop it.\r\n" for i in range(300))
    assert read_text(file("labels.csv", text.encode(encoding))) == text


def test_a_guess_goes_by_the_whole_file_and_only_a_guess_is_announced(file, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    late = "It is plain. " * 20_000 + "\n¿Hay un niño en la imagen?"
    for text, encoding in (("A", "ascii"), (LINES, "utf-8"), (LINES, "utf-16")):
        read_question_file(file("q.txt", text.encode(encoding)))
    assert caplog.text == ""
    assert read_question_file(file("q.txt", late.encode("cp1252"))) == read_questions(late)
    assert 'Reading "q.txt" as Windows-1252' in caplog.text


NAMED = {"paid": "It is paid", "app": {"type": "choice", "instructions": "Which?", "criteria": {"a": None, "b": None}}}


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("q.json", json.dumps(["It is paid", "Which? [a | b]"]), ["q1", "q2"]),
        ("q.txt", json.dumps(list(NAMED.values())), ["q1", "q2"]),
        ("q.JSON", json.dumps({"questions": NAMED}), ["paid", "app"]),
        ("q.yml", "- It is paid\n- Which? [a | b]\n", ["q1", "q2"]),
        (
            "q.yaml",
            "paid: It is paid\napp:\n  type: choice\n  instructions: Which?\n  criteria: {a: ~, b: }\n",
            ["paid", "app"],
        ),
    ],
)
def test_questions_in_json_and_yaml(file, name, text, names):
    expected = read_questions(["It is paid", "Which? [a | b]"]).values()
    assert read_question_file(file(name, text)) == dict(zip(names, expected, strict=True))


def test_yaml_keeps_what_was_written(file):
    request = read_request_file(
        file(
            "r.yaml",
            """
state: {count: 14, vip: false, version: 1.10, country: NO, zip: 01234, at: 12:30, day: 2026-01-05, none: null}
questions:
  no: &choice {type: choice, criteria: {yes: , no: off, 1.10: , null: , true: }}
  again: {<<: *choice, instructions: yes}
  level: {type: score, criteria: [1.10, 2, no, true]}
  fine: {type: noul, criteria: {true: it is}}
""",
        )
    )
    assert json.dumps(request.state) == (
        '{"count": 14, "vip": false, "version": "1.10", "country": "NO", "zip": "01234", "at": "12:30", '
        '"day": "2026-01-05", "none": null}'
    )
    options = {"yes": None, "no": "off", "1.10": None, "null": None, "true": None}
    assert request.questions == {
        "no": make.choice(None, options),
        "again": make.choice("yes", options),
        "level": make.score(None, ["1.10", "2", "no", "true"]),
        "fine": parse_question({"type": "noul", "criteria": {"true": "it is"}}, ""),
    }


def test_a_json_level_keeps_its_spelling(file):
    questions = read_question_file(file("q.json", '[{"type": "score", "criteria": [1.9, 1.10]}]'))
    assert questions["q1"] == make.score(None, ["1.9", "1.10"])


LAUGHS = "state:\n  a0: &a0 [ha]\n" + "".join(f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.json", '{"questions": {"q": {"type": "choice", "criteria": {"a": 1, "a": 2}}}}', 'key "a" twice'),
        ("r.yaml", "questions:\n  q: {type: noul}\n  q: {type: noul}", 'key "q" twice'),
        ("r.json", '{"questions": {},\n}', "not valid JSON at line"),
        ("r.yaml", "questions:\n\tq: 1", "not valid YAML at line 2"),
        ("r.json", '{"state": "\\ud83d", "questions": {}}', "The state holds half a surrogate pair"),
        ("r.yaml", "state: &me [*me]", "line 1, column 8: .* recursive"),
        ("r.yaml", "[" * 5000, "nested too deeply"),
        ("r.yaml", LAUGHS + "questions: {}", "over the limit of 1 MB"),
        ("r.json", saved(Image.new("RGB", (8, 8)), "PNG"), "not text"),
        ("r.json", PHOTO.read_bytes(), "not text"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_names_the_cause(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_request_file(file(name, content))
