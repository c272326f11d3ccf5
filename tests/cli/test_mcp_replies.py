"""An agent's reply is bounded, and says what it leaves out and how to get that."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest
from mcp import Client

from engine.agent.server import create_server
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.clips import clip
from tests.support.doors import Page
from tests.support.searches import DOG, Judge, library

MOST = 24_000
LONG = [f"Statement {number} is {'very ' * 20}long" for number in range(300)]


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))
    (root := tmp_path.resolve() / "root").mkdir()
    library(200, 150, root / ("a long name " * 15).strip())
    (root / "yard.mp4").write_bytes(
        clip(times=range(200), draw=Yard(*((at, at + 1) for at in range(0, 200, 2)), clock=False), preset="ultrafast")
    )
    (root / "one.png").write_bytes(next(root.glob("*/1.png")).read_bytes())

    def run(tool, **arguments):
        model = SeesRed() if tool == "timeline" else Judge()
        server = create_server(model, root)

        async def session():
            async with Client(server) as client:
                return await client.call_tool(tool, arguments)

        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(anyio.run, session).result()
        assert not reply.is_error and len(reply.content[0].text) <= MOST
        return json.loads(reply.content[0].text)

    return run


def all_replies(call, tool, **arguments):
    """As an agent would that does what each reply says."""
    replies = [call(tool, **arguments)]
    while found := re.search(r"with (skip|start)=([\d.]*\d)", replies[-1]["left_out"] or ""):
        replies.append(call(tool, **arguments | {found[1]: json.loads(found[2])}))
    assert len(replies) > 1
    return replies


FOLDER = [("a long name " * 15).strip()]


def test_a_folders_answers_come_in_parts(call):
    replies = all_replies(call, "ask", media=FOLDER, questions=LONG[:3])
    files = [file for reply in replies for file in reply["files"]]
    assert len({file["file"] for file in files}) == len(files) == 200 and {len(one["answers"]) for one in files} == {3}


def test_a_check_keeps_its_verdict_and_gives_every_failure(call):
    replies = all_replies(call, "check", media=FOLDER, no=[DOG])
    failed = [file["file"] for reply in replies for file in reply["files"] if not file["passed"]]
    assert len(set(failed)) == len(failed) == 150 and not any(reply["passed"] for reply in replies)


def test_matches_come_in_parts_best_first(call):
    replies = all_replies(call, "find", media=FOLDER, questions=[DOG], limit=1000, all=True)
    assert len({match["file"] for reply in replies for match in reply["matches"]}) == 150
    assert sum(len(reply["matches"]) for reply in replies) == 150


def test_a_timeline_comes_in_parts(call):
    questions = [f"{DOOR} {number}" for number in range(10)]
    replies = all_replies(call, "timeline", video="yard.mp4", questions=questions)
    spans = [span for reply in replies for span in reply["spans"][questions[0]]]
    assert spans == [[at, at + 1] for at in range(0, 200, 2)]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("ask", dict(media=["one.png"], questions=LONG)),
        ("ask", dict(media=["one.png"], questions=LONG, pages="all")),
        ("ask", dict(media=["one.png"], questions=["Endless " * 9000])),
        ("check", dict(media=["one.png"], yes=LONG[:150], no=LONG[150:])),
        ("check", dict(media=["one.png"], yes=LONG[:150], no=LONG[150:], pages="all", min=1)),
        ("timeline", dict(video="yard.mp4", questions=LONG, end=1)),
    ],
)
def test_too_many_questions_for_one_reply_are_said_to_be(call, tool, arguments):
    reply = call(tool, **arguments)
    assert "fewer" in (reply["left_out"] or "") or "…" in reply["answers"][0]["question"]
    assert reply.get("passed") is not True


def test_a_picture_that_was_labelled_no_on_the_page_is_no_match(call, tmp_path, monkeypatch):
    monkeypatch.setenv("JEVLENS_DATA_DIR", str(tmp_path / "data"))
    wrong, *others = sorted(Path(name).name for name in library(6, 3, tmp_path / "root/few"))
    page = Page(tmp_path / "data", tmp_path / "root/few", Judge())
    page.run([DOG])
    page.mark(wrong, q1=1)
    page.close()
    found = call("find", media=["few"], questions=[DOG])
    assert sorted(match["file"] for match in found["matches"]) == [f"few/{name}" for name in others]
