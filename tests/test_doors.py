"""Python, the command, the page and MCP call the same functions, and share what any of them has asked or labelled."""

import ast
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import anyio
import pytest
from mcp import Client

from engine.agent.server import create_server
from engine.api.lens import Lens
from engine.store.machine import data_folder
from tests.support.batches import rows_of
from tests.support.cameras import DOOR, SeesRed, Yard
from tests.support.clips import clip
from tests.support.doors import Page
from tests.support.places import ROOT
from tests.support.searches import DOG, Judge, answered_by, library
from tests.support.servers import until
from tests.support.tables import IDENTITY, ByContent, edit, photos

RED, WHICH = "It is red", "Which? [a | b]"
TYPE_TESTS = ("isinstance", "issubclass", "hasattr")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def over_mcp(model, tool, **arguments):
    async def session():
        async with Client(create_server(model, Path.cwd().resolve())) as client:
            return await client.call_tool(tool, arguments)

    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(anyio.run, session).result()
    assert not reply.is_error, reply.content[0].text
    return json.loads(reply.content[0].text)


def search_on(page, statement):
    page.job = page.post("/search", {"statement": statement})["id"]
    until(lambda: page.get("/jobs", kind="batch")["jobs"][0]["state"] != "running")
    return page.rows()


def row_in_gallery(page, name):
    return re.search(rf'<br>{re.escape(name)}\s*<span[^>]*data-row="(\d+)"', page.get("/jobs/search")["html"])[1]


def asked_twice(model):
    return [pair for pair, count in Counter(model.asked).items() if count > 1]


@pytest.mark.parametrize("first", ["Python", "command", "page", "MCP"])
def test_a_labelled_search_gives_the_same_matches_at_every_door_and_nothing_is_asked_twice(first, jevlens, monkeypatch):
    dogs, judge = library(200, 20), Judge()
    answered_by(lambda: judge, monkeypatch)
    rejected, on_the_page, *_ = sorted(dogs)
    missed = min({f"photos/{number}.png" for number in range(200)} - dogs)
    page = Page(data_folder(), "photos", judge)
    doors = {
        "Python": lambda: [match.file for match in Lens(judge).find("photos", DOG)],
        "command": lambda: jevlens("find", "photos", "-q", DOG).out.splitlines(),
        "page": lambda: [f"photos/{name}" for name in search_on(page, DOG)],
        "MCP": lambda: [one["file"] for one in over_mcp(judge, "find", media=["photos"], questions=[DOG])["matches"]],
    }
    assert set(doors[first]()) == dogs and len(judge.asked) < 100
    assert jevlens("label", rejected, "-q", DOG, "--as", "no").code == 0
    Lens(judge).label(missed, DOG, True)
    search_on(page, DOG)
    page.mark(offer=page.get("/jobs/search/labelling", row=row_in_gallery(page, Path(on_the_page).name)), q1=1)

    found = {name: door() for name, door in doors.items()}
    assert missed in found["Python"] and {rejected, on_the_page}.isdisjoint(found["Python"])
    assert len(dogs.intersection(found["Python"])) > len(dogs) / 2  # the labels act on the other pictures too
    assert found == dict.fromkeys(doors, found["Python"])
    assert asked_twice(judge) == []


def test_the_page_shows_corrects_and_teaches_from_labels_on_pictures_that_the_model_never_saw(jevlens):
    photos(*range(30))
    lens = Lens(model := ByContent())
    for number in range(24):
        lens.label(f"in/{number}.png", RED, number % 2 == 0 or number == 1)
    page = Page(data_folder(), "in", model)
    search_on(page, RED)
    assert (len(model.asked), page.text().count("your label ")) == (6, 13)
    offer = page.get("/jobs/search/labelling", row=row_in_gallery(page, "1.png"))
    assert (offer["labels"], offer["html"].count("pickOption")) == ({"q1": 0}, 2)
    page.mark(offer=offer, q1=1)
    page.teach()
    assert {match.file for match in lens.find("in", RED)} == {f"in/{number}.png" for number in range(0, 30, 2)}
    assert (len(model.asked), asked_twice(model)) == (30, [])


@pytest.mark.parametrize("order", list(permutations(["Python", "command", "page"])), ids="-".join)
def test_a_table_has_the_same_answers_and_labels_at_every_door_and_nothing_is_asked_twice(order, jevlens, monkeypatch):
    photos(0)
    model = ByContent()
    answered_by(lambda: model, monkeypatch)
    assert jevlens("batch", "in", "-q", RED, "-q", WHICH, "-o", "out.csv").code == 0

    def in_python(number):
        table = Lens(model).table("in", [RED, WHICH], store="out.csv")
        table.label(number, "q1", "yes")

    def by_command(number):
        assert jevlens("batch", "in", "-o", "out.csv").code == 0
        edit(str(number), **{RED: "yes"})

    def on_the_page(number):
        page = Page(data_folder(), "out.csv", model)
        page.run([RED, WHICH])
        page.mark(f"in/{number}.png", q1=0)
        page.close()

    for number, door in enumerate(order, 1):
        photos(number)
        {"Python": in_python, "command": by_command, "page": on_the_page}[door](number)
    jevlens("batch", "in", "-o", "out.csv")
    frame, rows = Lens(model).table("in", [RED, WHICH], store="out.csv").to_pandas(), rows_of("out.csv")
    assert list(Page(data_folder(), "out.csv", model).rows().values()) == rows
    assert list(frame["file"]) == [row["file"] for row in rows] and list(frame["q2"]) == [row[WHICH] for row in rows]
    assert list(frame["q1_label"].fillna("")) == ["", "yes", "yes", "yes"]
    assert [row[RED] for row in rows] == [f"{frame['q1'][0]:.6f}", "yes", "yes", "yes"]
    assert (len(model.asked), asked_twice(model)) == (8, [])


def test_a_table_without_a_store_shares_with_an_opened_folder_and_a_search(jevlens, monkeypatch):
    photos(*range(6))
    model = ByContent()
    answered_by(lambda: model, monkeypatch)
    table = Lens(model).table("in", [RED])
    table.label(0, "q1", False)
    page = Page(data_folder(), "in", model)
    page.run([RED])
    page.mark("1.png", q1=0)
    assert page.labels() == {"0.png": {"q1": "no"}, "1.png": {"q1": "yes"}}
    frame = table.to_pandas()
    assert list(frame["q1_label"][:2]) == ["no", "yes"]
    matches = {*frame["file"][frame["q1"] > 0.5], "in/1.png"} - {"in/0.png"}
    assert set(jevlens("find", "in", "-q", RED).out.splitlines()) == matches
    assert len(model.asked) == 6


@pytest.mark.parametrize("first", ["Python", "command", "page", "MCP"])
def test_a_timeline_gives_the_same_spans_at_every_door_and_nothing_is_asked_twice(first, jevlens, monkeypatch):
    Path("videos").mkdir()
    content = clip(times=range(12), draw=Yard((3, 7), size=(64, 36), thing=(20, 15, 12), noise=0, clock=False))
    Path("videos/yard.mp4").write_bytes(content)
    model = SeesRed()
    answered_by(lambda: model, monkeypatch)

    def on_the_page():
        page = Page(data_folder(), "videos", model)
        page.run([DOOR], kind="timeline", video=[page.upload("yard.mp4", content)], every="1")
        rows = page.download("timeline.csv").decode().splitlines()[1:]
        seconds = [float(second) for second, p, *_ in (row.split(",") for row in rows) if float(p) > 0.5]
        return {DOOR: [[seconds[0], seconds[-1] + 1]]}

    doors = {
        "Python": lambda: Lens(model).timeline("videos/yard.mp4", [DOOR]).spans,
        "command": lambda: json.loads(jevlens("timeline", "videos/yard.mp4", "-q", DOOR, "--json").out)["spans"],
        "page": on_the_page,
        "MCP": lambda: over_mcp(model, "timeline", video="videos/yard.mp4", questions=[DOOR])["spans"],
    }
    assert doors[first]() == {DOOR: [[3, 7]]}
    calls = len(model.asked)
    assert {name: door() for name, door in doors.items()} == {name: {DOOR: [[3, 7]]} for name in doors}
    assert 0 < calls == len(model.asked)


def test_a_pages_download_is_read_from_anywhere_and_a_batchs_json_has_labels_for_eval(jevlens, monkeypatch):
    photos(*range(24))
    model = ByContent()
    answered_by(lambda: model, monkeypatch)
    page = Page(data_folder(), "in", model)
    page.run([RED])
    for number in range(22):
        page.mark(f"{number}.png", q1=number % 2)
    Path("downloads").mkdir()
    Path("downloads/batch.csv").write_bytes(page.download("batch.csv"))
    monkeypatch.chdir("downloads")
    found = jevlens("find", "batch.csv", "-q", RED, "--above", 0.999, "--copy-to", "red")
    assert (found.code, {path.name for path in Path("red").iterdir()}) == (0, {f"{n}.png" for n in range(0, 22, 2)})
    assert json.loads(jevlens("eval", "batch.csv", "--json").out)["n"] == 22

    jevlens("batch", "../in", "-q", RED, "-o", "out.jsonl")
    opened = Page(data_folder(), "out.jsonl", model)
    for number in range(22):
        opened.mark(f"../in/{number}.png", q1=number % 2)
    opened.close()
    assert json.loads(jevlens("eval", "out.jsonl", "--json").out)["n"] == 22
    assert "a lesson for 1 of 1" in jevlens("learn", "out.jsonl", "-o", "lessons.json").out


def nodes_in(*folders):
    for path in (path for folder in folders for path in (ROOT / "engine" / folder).rglob("*.py")):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


def test_a_job_prints_nothing_and_names_no_flag():
    found = [
        f"{path.name}:{node.lineno}"
        for path, node in nodes_in("jobs", "sheets", "learning")
        if getattr(node, "id", "") == "print"
        or (isinstance(node, ast.Constant) and re.search(r"(^|\s)--?[a-z]", str(node.value)))
    ]
    assert found == []


def test_no_code_asks_what_kind_of_model_or_job_it_has():
    classes = [node for _, node in nodes_in(".") if isinstance(node, ast.ClassDef)]
    kinds = {"Model", "Lens", "Job", "PageJob", "Rows"}
    for _ in range(4):  # as deep as they are subclassed
        kinds |= {one.name for one in classes if kinds & {re.sub(r"\[.*", "", ast.unparse(base)) for base in one.bases}}
    assert {"ZeroGpuModel", "ServerModel", "Engine", "Search", "OpenedSheet"} <= kinds
    tests = [
        (path, node) for path, node in nodes_in(".") if getattr(getattr(node, "func", None), "id", "") in TYPE_TESTS
    ]
    for path, test in tests:
        words = set(re.findall(r"\w+", ast.unparse(test)))
        assert not words & kinds
        is_ours = path.parent.name != "backends"  # where a model is transformers'
        assert not (is_ours and test.func.id == "hasattr" and words & {"model", "_model", "job", "lens", "engine"})


def test_two_pages_on_one_folder_each_show_their_own_model_and_search():
    library(6, 2)
    pages = [Page(data_folder(), "photos", model) for model in (Judge(), ByContent(IDENTITY | {"model": "other"}))]
    first = search_on(pages[0], DOG)
    search_on(pages[1], "Another statement")
    assert pages[0].rows() == first
    search_on(pages[1], DOG)
    assert search_on(pages[0], DOG) == first != pages[1].rows()
    for page in pages:
        page.run([DOG])
    assert [len(page.model.asked) for page in pages] == [6, 12] and pages[0].rows() != pages[1].rows()
