import io
import json
import sys
from xml.etree import ElementTree

import pytest

from tests.support.batches import pictures
from tests.support.clips import clip
from tests.support.loopback import free_port
from tests.support.places import PHOTO

MARKUP = '<img src=x onerror="alert(1)"> & ]]> \x1b'


@pytest.fixture
def sides(tiny):
    """The flag under which "A" holds of the photo, and that under which it is wrong."""
    return ("--yes", "--no") if tiny.ask(PHOTO, "", "A").answers["q1"].noul > 0.5 else ("--no", "--yes")


def test_each_exit_code(jevlens, sides, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(PHOTO.read_bytes()[:3000])
    runs = [
        [sides[0], "A", "--min", 0.5],
        [sides[0], "A", "--server", f"127.0.0.1:{free_port()}"],
        [sides[0], "A", "--min", 0.5, tmp_path / "cut.jpg"],
        [sides[1], "A", "--min", 0.5],
        [sides[1], "A", "--min", 1],
        [],
    ]
    done = [jevlens("check", PHOTO, *flags) for flags in runs]
    assert [one.code for one in done] == [0, 1, 2, 3, 4, 2]
    assert done[2].out.endswith("2 files: 1 passed, 1 not checked\n") and "cut.jpg" in done[2].err


def test_a_folder_gives_a_case_for_each_statement_and_file_and_markup_stays_text(jevlens, tmp_path):
    pictures(tmp_path / "shots", 2)
    (tmp_path / "shots" / "z<b>.png").write_bytes(b"no picture")
    files = ["--junit", tmp_path / "out.xml", "--report", tmp_path / "out.html"]
    for _ in range(2):  # its own files are replaced
        done = jevlens("check", tmp_path / "shots", "--yes", MARKUP, "--no", "B", "--min", 1, "--json", *files)
    assert [(file["verdict"], len(file["statements"])) for file in json.loads(done.out)["files"]] == [
        ("unsure", 2),
        ("unsure", 2),
        ("error", 0),
    ]
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["6", "4", "2"]
    assert [case.get("name") for case in suite][:2] == [f"yes: {MARKUP[:-1]}\ufffd", "no: B"]
    report = (tmp_path / "out.html").read_text()
    assert (report.count("<img"), "<b>" in report, "&lt;img src=x" in report) == (2, False, True)
    assert report.index("z&lt;b&gt;.png") < report.index("0.png</h2>")


def test_a_dash_reads_standard_input(jevlens, tiny, sides, monkeypatch):
    def piped(data, *arguments, is_terminal=False):
        monkeypatch.setattr(sys, "stdin", stream := io.TextIOWrapper(io.BytesIO(data)))
        stream.isatty = lambda: is_terminal
        return jevlens(*arguments)

    assert piped(PHOTO.read_bytes(), "check", "-", sides[0], "A", "--min", 0.5).code == 0
    assert (
        json.loads(piped(clip(), "ask", "-", "-q", "A", "--json").out)["answers"]
        == tiny.ask(clip(), "", "A").to_dict()["answers"]
    )
    assert piped(clip(), "timeline", "-", "-q", "A").code == 0
    assert "Standard input is empty" in piped(b"", "check", "-", "--yes", "A").err
    assert "which is a terminal" in piped(b"", "ask", "-", "-q", "A", is_terminal=True).err
    assert "Cannot read standard input" in piped(b"error: no devices", "ask", "-", "-q", "A").err
