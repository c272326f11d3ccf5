"""Files as shells and other programs hand them over."""

import io
import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from engine import InputError, load_image
from engine.runtime.lazy_model import load_quickly
from tests.support.engines import noise
from tests.support.libraries import dog
from tests.support.pictures import saved
from tests.support.searches import Judge, answered_by

NOTICE = "[Warning] Multiple displays were found, but no display id was specified! 默认\r\n".encode()


@pytest.mark.parametrize(("kind", "lines"), [("PNG", 4), ("JPEG", 1), ("PNG", 100)])
def test_a_screenshot_is_read_after_the_notice_that_adb_prints_before_it(jevlens, monkeypatch, kind, lines):
    clean, verdicts = saved(noise(64, 48), kind), []
    for content in (clean, NOTICE * lines + clean):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        verdicts.append(json.loads(jevlens("check", "-", "--yes", "A", "--json").out)["files"])
    assert verdicts[0][0]["statements"] == verdicts[1][0]["statements"] != []


def test_a_file_that_merely_holds_a_picture_is_not_taken_for_it():
    with pytest.raises(InputError, match="not a JPEG"):
        load_image(b"PK\x03\x04\0\0" + saved(noise(64, 48), "PNG"))


PSD = b"8BPS\0\1" + bytes(6) + b"\0\1\0\0\0\1\0\0\0\1\0\x08\0\1" + bytes(15)


@pytest.mark.parametrize("kind", ["PSD", "ICO", "ICNS", "PPM", "PCX", "DDS", "EPS"])
def test_a_sound_picture_of_a_kind_that_is_not_read_is_named_and_not_called_damaged(kind):
    with pytest.raises(InputError, match=f"it is {kind}, not a JPEG"):
        load_image(PSD if kind == "PSD" else saved(Image.new("RGB", (32, 32)), kind))


def test_a_search_of_one_such_picture_does_not_take_it_for_a_table(find_dogs):
    Path("a.psd").write_bytes(PSD)
    assert "it is PSD" in find_dogs(folder="a.psd").err


def test_a_pattern_that_no_shell_has_expanded_names_its_files(find_dogs, jevlens, monkeypatch):
    for number, name in enumerate(["in [2024]/b.png", "in [2024]/a.png", "in [2024]/c.jpg", "in [2024]/.hidden.png"]):
        dog(name, number)
    pattern, files = "in [2024]/*.png", ["in [2024]/a.png", "in [2024]/b.png"]
    assert sorted(find_dogs(folder=pattern).out.splitlines()) == files
    dog("in [2024]/a/b/deep.png", 4)
    assert len(find_dogs(folder="**/*.png").out.splitlines()) == 3
    assert jevlens("batch", pattern, "-q", "A", "-o", "out.csv").code == 0
    assert [line.split(",")[0] for line in Path("out.csv").read_text("utf-8-sig").splitlines()] == ["file", *files]
    checked = json.loads(jevlens("check", pattern, "--yes", "*/*", "--unlike", "*/?.jpg", "--json").out)["files"]
    assert [(one["file"], one["statements"][0]["statement"]) for one in checked] == [(name, "*/*") for name in files]
    monkeypatch.setattr("engine.cli.options.load_quickly", load_quickly)
    assert json.loads(jevlens("ask", pattern, "-q", "A", "--json").out)["jevlens"]["media_encoded"] == 2
    answered_by(Judge, monkeypatch)
    assert '"*.pdf"' in find_dogs(folder="*.pdf", code=2).err
    dog("in [2024]/*.png", 5)
    assert find_dogs(folder=pattern).out.splitlines() == [pattern]
