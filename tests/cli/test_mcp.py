"""The official client against a real process."""

import base64
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from tests.support.batches import pictures
from tests.support.clips import clip
from tests.support.places import PHOTO, ROOT
from tests.support.servers import served


def connected(flags, folder, conversation):
    """In a thread, since Playwright may hold this one's event loop."""

    async def session():
        command = [str(ROOT / "app.py"), "mcp", *flags]
        cache = {"JEVLENS_CACHE_DIR": str(folder.parent / "cache")}
        async with Client(StdioServerParameters(command=sys.executable, args=command, cwd=folder, env=cache)) as client:
            return await conversation(client)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(anyio.run, session).result()


def talk(flags, folder, calls):
    """The tools, and each call's result."""

    async def conversation(client):
        return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return connected(flags, folder, conversation)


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
    assert [(tool.name, "one call" in tool.description) for tool in tools] == [
        ("ask", True),
        ("check", True),
        ("find", False),
        ("timeline", True),
    ]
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
    assert (len(tools), "no question" in slip.content[0].text) == (4, True)
    assert first.is_error and "model.safetensors is damaged" in first.content[0].text


def test_folders_pages_inline_pictures_find_and_timeline_equal_the_api_and_stay_under_the_root(tiny, tmp_path):
    pictures((root := tmp_path / "root") / "shots", 2)
    pictures(tmp_path / "outside", 1)
    (root / "shots" / "linked").symlink_to(tmp_path / "outside")
    (root / "shots" / "linked.png").symlink_to(tmp_path / "outside" / "0.png")
    Image.new("RGB", (60, 60), "red").save(root / "two.pdf", save_all=True, append_images=[Image.new("RGB", (60, 60))])
    (root / "clip.mp4").write_bytes(clip())
    inline, asked = f"data:image/jpeg;base64,{base64.b64encode(PHOTO.read_bytes()).decode()}", {"questions": ["A"]}
    calls = [
        ("check", {"media": [inline], "yes": ["A"], "nos": ["B"]}),
        ("ask", {"media": [inline], **asked}),
        ("ask", {"media": ["shots", "two.pdf"], "pages": "all", **asked}),
        ("check", {"media": ["shots"], "no": ["A"], "min": 1}),
        ("find", {"media": ["."], **asked}),
        ("find", {"media": ["."], "questions": [], "no": ["A"]}),
        ("timeline", {"video": "clip.mp4", "questions": ["Which? [a | b]"]}),
        *(("find", {"media": [path], **asked}) for path in ("..", "shots/linked", "/")),
        *(("timeline", {"video": path, **asked}) for path in ("rtsp://127.0.0.1:9/cam", "../outside/0.png")),
    ]
    with served(tiny) as (server, _):
        _, (mistyped, *results) = talk(["--server", server.url], root, calls)
    assert mistyped.is_error and 'no argument "nos"' in mistyped.content[0].text
    one, each, checked, yes, no, spans = (result.structured_content for result in results[:6])
    assert [result.is_error and "media root" in result.content[0].text for result in results[6:]] == [True] * 5
    names = ["shots/0.png", "shots/1.png", "two.pdf#page=1", "two.pdf#page=2", "clip.mp4"]
    odds = {name: tiny.ask(f"{root}/{name}", "", "A").answers["q1"].noul for name in names}
    assert one["answers"][0]["probabilities"]["yes"] == round(tiny.ask(PHOTO, "", "A").answers["q1"].noul, 3)
    found = {row["file"]: row["answers"][0]["probabilities"]["yes"] for row in each["files"]}
    assert found == pytest.approx({name: odds[name] for name in names[:4]}, abs=1e-3)
    assert (checked["passed"], [row["file"] for row in checked["files"]]) == (False, names[:2])
    found = {row["file"]: row["p"] for row in yes["matches"]} | {row["file"]: 1 - row["p"] for row in no["matches"]}
    assert (found, yes["asked"], no["asked"]) == (pytest.approx(odds, abs=1e-3), 5, 0)
    assert (list(spans["spans"]), spans["moments"], spans["asked"]) == (["Which?: a", "Which?: b"], 4, 2)


def test_long_work_reports_its_progress_and_stops_when_it_is_cancelled(tiny, tmp_path, monkeypatch):
    pictures((root := tmp_path / "root"), 12)
    search, heard = ("find", {"media": ["."], "questions": ["A"]}), []
    allowed, answer = threading.Semaphore(3), tiny.local._answer_together
    tiny.local.runner.batch_tokens = 128  # so that two requests are in flight
    monkeypatch.setattr(tiny.local, "_answer_together", lambda *given: allowed.acquire(timeout=60) and answer(*given))

    async def conversation(client):
        with anyio.CancelScope() as scope:

            async def hear(done, total, message):
                heard.append((done, total))
                if done == 2:
                    scope.cancel()

            await client.call_tool(*search, progress_callback=hear)
        await client.list_tools()  # by which it has heard of the cancellation
        allowed.release(100)
        await anyio.sleep(1)
        return await client.call_tool(*search)

    with served(tiny) as (server, _):
        again = connected(["--server", server.url], root, conversation)
    assert heard[:3] == [(0, 12), (1, 12), (2, 12)] and again.structured_content["asked"] in (8, 9, 10)
