"""Every message has its Chinese, and nothing but a message is translated."""

import ast
import pickle
import re

import pytest
from babel.messages.pofile import read_po

from engine import InputError, load_image
from engine.protocol.compose import compose, read_questions
from engine.protocol.documents import parse_state
from engine.protocol.messages import Message, message_of
from engine.protocol.request import parse_request
from engine.render.language import CHINESE, catalogue, translate
from tests.support.places import PHOTO, ROOT
from tools.catalogue import CATALOGUE, KEYWORDS, extracted

SOURCES = sorted((ROOT / "engine").rglob("*.py"))
MEND = "Run `make messages`, and translate what it adds."


def test_the_catalogue_has_exactly_the_messages_of_the_code_and_the_templates():
    with CATALOGUE.open("rb") as file:
        stored = read_po(file)
    assert {entry.id for entry in extracted() if entry.id} == {entry.id for entry in stored if entry.id}, MEND
    assert [entry.id for entry in stored if entry.id and entry.fuzzy] == [], MEND


def test_every_message_has_chinese_with_the_same_values():
    def fields(template):
        return set(re.findall(r"\{\w[^{}]*\}", template))

    chinese = catalogue(CHINESE)
    assert [text for text in chinese if not re.search("[\u3000-\uffef]", chinese[text])] == [], MEND
    assert [text for text in chinese if fields(text) - {"{in_english}"} != fields(chinese[text])] == []


def unseen_by_babel(source):
    """The lines on which a message, or a phrase inside one, is put together as plain text."""
    tree = ast.parse(source)
    assigned = [(ast.unparse(node.targets[0]), node.value) for node in ast.walk(tree) if isinstance(node, ast.Assign)]

    def is_prose(node):
        if isinstance(node, ast.Name):
            earlier = [value for name, value in assigned if name == node.id and value.end_lineno < node.lineno]
            return any(map(is_prose, earlier))
        if isinstance(node, ast.Constant):
            return bool(re.search("[A-Za-z]{2} [a-z]{2}", str(node.value)))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("format", "strip"):
            return is_prose(node.func.value)
        parts = ast.JoinedStr | ast.BinOp | ast.IfExp | ast.BoolOp
        return isinstance(node, parts) and any(map(is_prose, ast.iter_child_nodes(node)))

    for call in ast.walk(tree):
        name = getattr(getattr(call, "func", None), "id", None)
        if name in (*KEYWORDS, "unreadable"):
            places = KEYWORDS.get(name, ())
            given = [one for i, one in enumerate(call.args, 1) if not (i in places and isinstance(one, ast.Constant))]
            if any(map(is_prose, [*given, *(keyword.value for keyword in call.keywords)])):
                yield call.lineno


def test_every_message_is_in_the_catalogue_and_is_given_as_many_values_as_it_names():
    for path in SOURCES:
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            places = KEYWORDS.get(getattr(getattr(call, "func", None), "id", None))
            if places and isinstance(call.args[places[0] - 1], ast.Constant):
                template, values = call.args[places[0] - 1].value, call.args[places[-1] :]
                assert template in catalogue(CHINESE), MEND
                assert (len(set(re.findall(r"\{(\w+)", template))), call.keywords) == (len(values), []), template


def test_no_message_is_put_together_where_babel_cannot_see_it():
    assert [f"{path.name}:{line}" for path in SOURCES for line in unseen_by_babel(path.read_text("utf-8"))] == []
    slips = 'InputError(f"No such {x}")\nBAD = "It is bad"\nRefusal(404, BAD)\nMessage("{why}", "it is bad")'
    assert list(unseen_by_babel(slips)) == [1, 3, 4]


@pytest.mark.parametrize(
    "slip",
    [
        *(
            lambda q=q: read_questions(q)
            for q in ("甲 [乙 |]", "甲 乙 | 丙]", "甲？[乙 | 丙] 丁", "甲 [乙 | 乙]", "甲 [乙 < 丙 | 丁]")
        ),
        *(lambda data=data: load_image(data) for data in (b"", b"%PDF-1.7", b"<svg>", b"words")),
        lambda: compose([], "", {}),
        lambda: compose([], "甲" * 10**6, {}),
        lambda: read_questions("甲\n" * 1001),
        lambda: load_image("没有"),
    ],
)
def test_common_errors_have_no_english_left_even_from_another_process(slip):
    with pytest.raises(InputError) as caught:
        slip()
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == str(caught.value)
    assert not re.search("[a-z]{3}", translate(message_of(error), CHINESE))


def test_what_a_library_said_and_what_the_user_wrote_stay_as_they_are():
    for slip, start in (
        (lambda: load_image(PHOTO.read_bytes()[:3000]), "无法读取"),
        (lambda: parse_state("{"), "状态不是"),
        (lambda: parse_request({"questions": {"{0} Task": {"type": "choice"}}}), '问题 "{0} Task"'),
    ):
        with pytest.raises(InputError) as caught:
            slip()
        assert translate(message_of(caught.value), CHINESE).startswith(start)
    assert translate(Message("Remove {name}", "Task"), CHINESE) == "移除 Task"
    assert translate("Task", CHINESE) == "Task"
