"""A pasted list is the same questions at every door, and what was stored under its old reading still opens."""

import html
import json
import re

import pytest

from engine.protocol.checks import Statements
from engine.protocol.compose import read_questions
from engine.protocol.request import parse_request
from engine.server.browser.jobs import timeline as timeline_job
from tests.support.batches import rows_of
from tests.support.clips import clip
from tests.support.doors import Page
from tests.support.questions import yes_no
from tests.support.tables import edit, found_in, labels_in, photos, run

LINES = ["## Checks", "```", "o\tA person is visible", "---", "Q3. 3 cars are visible", "7、5G已连接", "```"]
MEANT = ["A person is visible", "3 cars are visible", "5G已连接"]


def test_every_door_reads_the_same_questions(jevlens, tiny, tmp_path):
    (tmp_path / "lines.txt").write_text("\r\n".join(LINES), "utf-8")
    (tmp_path / "lines.json").write_text(json.dumps(LINES), "utf-8")
    flags = ["-q", "\n".join(LINES)], *(["--questions", tmp_path / name] for name in ("lines.txt", "lines.json"))
    (prompt,) = {jevlens("ask", "--show-prompt", *given).out for given in flags}
    assert prompt == jevlens("ask", "--show-prompt", "-q", "\n".join(MEANT)).out
    shown = Page(tmp_path, model=tiny).post("/ask", {"questions": "\n".join(LINES)})
    result = json.loads(html.unescape(re.search(r"(?s)<pre.*?>(.*)</pre>", shown["json"])[1]))
    assert result["answers"] == tiny.ask(questions=MEANT).to_dict()["answers"]
    for questions in (
        parse_request({"state": "", "questions": LINES}).questions,
        Statements.of(LINES, (), 0.8).questions,
    ):
        assert [question.instructions for question in questions.values()] == MEANT


def test_an_empty_value_in_a_file_is_refused_by_its_key(jevlens, tmp_path):
    (tmp_path / "questions.json").write_text('{"sent": "It was sent", "paid": ""}')
    done = jevlens("ask", "--questions", tmp_path / "questions.json")
    assert (done.code, 'Question "paid" is empty' in done.err) == (2, True)


@pytest.mark.parametrize("text", ["A. It is red", "多红？【低《高】", "Is this a [red | blue] photo?"])
def test_a_table_keeps_the_heading_and_the_labels_of_a_line_that_is_now_read_otherwise(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    photos(1, 2)
    run([stored := {"type": "noul", "instructions": text}])
    edit(1, **{text: "yes"})
    assert run([stored]) == []
    assert (rows_of("out.csv")[0][text], list(labels_in())) == ("yes", ["1"])
    assert any(name.endswith("1.png") for name in found_in("out.csv", text))


def test_a_stored_timeline_keeps_the_questions_that_it_was_asked(tiny, tmp_path, monkeypatch):
    page, lines = Page(tmp_path, model=tiny), ["# Red", "Green"]
    with monkeypatch.context() as earlier:
        earlier.setattr(timeline_job, "read_questions", lambda _: {f"q{n}": yes_no(t) for n, t in enumerate(lines, 1)})
        job = page.run(lines, kind="timeline", video=[page.upload("a.mp4", clip())], every="2")
        before = page.download("timeline.csv")
    later = Page(tmp_path, model=tiny)
    later.job = job
    assert (later.download("timeline.csv"), list(read_questions(lines))) == (before, ["q1"])
