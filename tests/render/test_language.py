"""The Chinese stays in step with the English."""

import ast
import re
from string import Formatter

import pytest

from engine import InputError, load_image
from engine.protocol.compose import compose, read_questions
from engine.protocol.documents import parse_state
from engine.render.chinese import CHINESE
from engine.render.language import GAP, chinese
from tests.support.places import PHOTO, ROOT


def test_every_translated_phrase_is_still_in_the_code():
    sources = [path for path in (ROOT / "engine").rglob("*.py") if path.name != "chinese.py"]
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    words = {w for n in nodes if isinstance(n, ast.Constant) for w in re.findall(r"[a-z]+", str(n.value).lower())}
    stale = [text for text in CHINESE if {w for w in re.findall(r"[a-z]+", text.lower()) if not {w, w[:-1]} & words}]
    assert stale == []


def test_every_translation_fills_each_gap():
    for text, translation in CHINESE.items():
        gaps = [name for _, name, _, _ in Formatter().parse(translation) if name is not None]
        assert len(gaps) == len(GAP.findall(text)), text


@pytest.mark.parametrize(
    "slip",
    [
        *(
            lambda q=q: read_questions(q)
            for q in ("甲 [乙 |]", "甲 乙 | 丙]", "甲？[乙 | 丙] 丁", "甲 [乙 | 乙]", "甲 [乙 < 丙 | 丁]")
        ),
        *(lambda data=data: load_image(data) for data in (b"", b"%PDF-1.7", b"<svg>", b"words")),
        lambda: compose([], "", {}),
        lambda: read_questions("甲\n" * 1001),
    ],
)
def test_common_errors_have_no_english_left(slip):
    with pytest.raises(InputError) as caught:
        slip()
    assert not re.search("[a-z]{3}", chinese(str(caught.value)).replace("the picture", ""))


def test_what_a_library_said_and_what_the_user_wrote_stay_as_they_are():
    for slip, start in (
        (lambda: load_image(PHOTO.read_bytes()[:3000]), "无法读取"),
        (lambda: parse_state("{"), "状态不是"),
    ):
        with pytest.raises(InputError) as caught:
            slip()
        assert chinese(str(caught.value)).startswith(start)
    assert chinese("Remove Task") == "移除 Task"
    assert chinese("A sentence {0} that nobody translated") == "A sentence {0} that nobody translated"
