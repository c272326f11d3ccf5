"""The official client against a real process."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.places import PHOTO, ROOT
from tests.support.servers import served


def talk(flags, folder, calls):
    """The tools, and each call's result. In a thread, since Playwright may hold this one's event loop."""

    async def session():
        program = StdioServerParameters(command=sys.executable, args=[str(ROOT / "app.py"), "mcp", *flags], cwd=folder)
        async with Client(program) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(anyio.run, session).result()


def test_both_tools_answer_and_bad_input_is_a_tool_error_after_which_it_goes_on(tiny, tmp_path):
    (root := tmp_path / "root").mkdir()
    shutil.copy(PHOTO, root / "cup.jpg")
    shutil.copy(PHOTO, tmp_path / "secret.jpg")
    (root / "link.jpg").symlink_to("../secret.jpg")
    lines = ["A cup", "Which? [tea | coffee]"]
    outside = [("ask", {"media": [path], "questions": lines}) for path in ("../secret.jpg", "link.jpg", str(PHOTO))]
    calls = [
        *outside,
        ("check", {"media": ["cup.jpg"], "yes": lines}),
        ("ask", {"media": ["cup.jpg"], "task": "Sort", "questions": lines}),
        ("check", {"media": [str(root / "cup.jpg")], "task": "Sort", "no": lines[:1], "min": 1}),
    ]
    with served(tiny) as (server, _):
        tools, (*refused, slip, asked, checked) = talk(["--server", server.url], root, calls)
    assert [(tool.name, "one call" in tool.description) for tool in tools] == [("ask", True), ("check", True)]
    assert [one.is_error and "media root" in one.content[0].text for one in refused] == [True] * 3
    assert slip.is_error and "has options" in slip.content[0].text
    yes, which = tiny.ask(PHOTO, "Sort", lines).to_dict()["answers"].values()
    first, second = asked.structured_content["answers"]
    assert (first["probabilities"]["yes"], second["answer"]) == (round(yes["noul"], 3), which["choice"])
    assert (checked.is_error, checked.structured_content["passed"]) == (False, False)
    assert checked.structured_content["statements"] == [
        {"statement": "A cup", "expected": "no", "probability": round(yes["noul"], 3), "verdict": "unsure"}
    ]


@pytest.mark.slow
def test_the_handshake_and_a_slip_come_before_the_model_loads(variant, tmp_path):
    flags = ["--model", str(variant({"model.safetensors": b"damaged"}))]
    tools, (slip, first) = talk(
        flags, tmp_path, [("ask", {"media": [], "questions": []}), ("ask", {"media": [], "questions": ["A"]})]
    )
    assert (len(tools), "no question" in slip.content[0].text) == (2, True)
    assert first.is_error and "Cannot read the weights" in first.content[0].text
