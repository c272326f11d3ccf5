"""Bytes become the text that was saved, or an error."""

import json
import logging
import random
import subprocess
import sys
import tracemalloc

import pytest
from PIL import Image
from PIL.ExifTags import Base

from engine import InputError
from engine.media.metadata.embedded import embedded_metadata
from engine.protocol.files import read_lines, read_text
from tests.support.places import ROOT

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "saved").write_bytes(content)
        return tmp_path / "saved"

    return write


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("jevlens"), "propagate", True)
    return caplog


def table(*cells):
    return "file,A cup is visible\r\n" + "".join(f"in/{row}.png,{cell}\r\n" for row, cell in enumerate(cells))


def test_valid_utf8_is_never_guessed_at(file, said):
    pick = random.Random(0)
    ranges = [(1, 0x80), (0x80, 0x800), (0x800, 0xD800), (0x1F300, 0x1F700)]
    texts = ["", "é", "Ã©tÃ©", "+AGEAYgBj-", "~{<:Ky2;S{~}", "# coding: cp1252\nZürich", "\x1b(B\x1b[mCafé", "%PDF-é"]
    texts += ["It is open\r\n\x1a", "Zürich" + "\0" * 500]
    for size in list(range(1, 21)) * 25:
        texts.append("".join(chr(pick.randrange(*pick.choice(ranges))) for _ in range(size)))
    assert [read_text(file(text.encode())) for text in texts] == texts
    assert said.text == ""


@pytest.mark.parametrize(
    "text",
    [
        table(*"是否否是"),
        table(*"对错" * 200),
        table(*["0.1234"] * 5000, "否"),
        table("狗"),
        "红色",
        "马克·吐温——照片",  # two signs that Python's GB2312 reads differently
        "這是什麼動物？\n畫面模糊\n",
    ],
    ids=lambda text: ascii(text[-12:]),
)
def test_a_few_chinese_words_are_read_and_announced(file, said, text):
    assert read_text(file(text.encode("gb18030"))) == text
    assert 'Reading "saved" as GB18030' in said.text


@pytest.mark.parametrize(
    "text",
    [
        "Zürich",
        "It’s open",
        "Ist die Tür geöffnet?",
        "Größe\nHöhe",
        "Größe",
        "créée",
        "ação",
        "L’été à Paris",
        table("5 €", "30°C"),
    ],
)
def test_a_few_accents_are_read_and_announced(file, said, text):
    assert read_text(file(text.encode("cp1252"))) == text
    assert 'Reading "saved" as Windows-1252' in said.text


@pytest.mark.parametrize("mark", ["\ufeff", ""])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_unicode_is_read_with_or_without_its_mark(file, said, encoding, mark):
    assert read_text(file((mark + table("是", "😀")).encode(encoding))) == table("是", "😀")
    rows = ['{"a状态": "😀"}', '{"id": "a\u2028b"}']
    content = f"{mark}{rows[0]}\r\n\r\n{rows[1]}".encode(encoding)
    assert list(read_lines(file(content))) == [(1, rows[0]), (3, rows[1])]
    with pytest.raises(InputError, match="is one JSON list"):
        list(read_lines(file(f"{mark}\n[{rows[0]}]".encode(encoding))))
    assert said.text == ""


@pytest.mark.parametrize("padding", [b"", b" "])
def test_damaged_utf8_is_not_taken_for_utf16(file, padding):
    with pytest.raises(InputError, match="not text"):
        read_text(file(padding + "名字是什么？这里有人吗？".encode()[:-1]))


@pytest.mark.parametrize("encoding", ["gb18030", "cp1252"])
def test_only_the_line_that_is_not_utf8_is_an_error(file, encoding):
    bad, good = '{"é°": 1}\n'.encode(encoding), '{"é": 1}\n'.encode()
    lines = dict(read_lines(file(bad + good + bad)))
    assert lines[2] == '{"é": 1}'
    assert [str(lines[n]) for n in (1, 3)] == [f'Line {n} of "saved" is not UTF-8, as JSON must be.' for n in (1, 3)]


def test_json_lines_in_utf16_that_were_cut_short_are_an_error(file):
    with pytest.raises(InputError, match="not text"):
        list(read_lines(file('{"id": 1}\n'.encode("utf-16")[:-1])))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_lines_are_not_held_in_memory(file, encoding):
    path = file(((json.dumps({"state": "x" * 1000}) + "\n") * 10_000).encode(encoding))
    next(read_lines(path))  # imports the library
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_lines(path))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (count, peak < 2**20) == (10_000, True)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("caption", ["Größe", "©", "Zürich\0\0\0", "A studio\0"])
def test_a_photos_caption_is_read(tmp_path, caption, encoding):
    exif = Image.Exif()
    exif[Base.UserComment] = b"ASCII\0\0\0" + caption.encode(encoding)
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    assert embedded_metadata(tmp_path / "a.jpg").values("exif:UserComment") == [caption.rstrip("\0")]


IN_COLAB = """
import sys, types
from pathlib import Path

old = sys.modules["chardet"] = types.SimpleNamespace(__version__="5.2.0")
from engine.protocol.files import read_text

assert "bytesense" not in sys.modules, "the import slows every start"
path = Path(sys.argv[1])
for encoding in ["utf-8", "utf-16", "utf-32", "gb18030", "cp1252"]:
    text = "Café" if encoding == "cp1252" else "有人"
    path.write_text(text, encoding)
    assert read_text(path) == text
assert sys.modules["chardet"] is old
"""


def test_every_encoding_is_read_where_colabs_old_chardet_is_loaded(tmp_path):
    subprocess.run([sys.executable, "-c", IN_COLAB, tmp_path / "saved"], cwd=ROOT, check=True)
