"""Searching a batch's table with `jevlens find`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.batches import QUESTIONS, rows_of
from tests.support.documents import old_encoding_name
from tests.support.places import ROOT
from tests.support.tables import edit, files, run, save


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_find_prints_the_matching_files_best_first(jevlens, output, monkeypatch):
    files(**{name: name for name in "abcdefgh"})
    run(QUESTIONS, output), run(QUESTIONS, "all.csv")
    rows = rows_of("all.csv")

    def found(*flags):
        return jevlens("find", output, *flags).out.splitlines()

    def best(column, keep, sign=-1):
        return [row["file"] for row in sorted(filter(keep, rows), key=lambda row: sign * float(row[column]))]

    assert found("-q", "有人") == best("有人", lambda row: float(row["有人"]) > 0.5) != []
    assert found("-q", "q1", "--below", 0.4) == best("有人", lambda row: float(row["有人"]) < 0.4, 1) != []
    assert (
        found("-q", "which", "--is", "B")
        == best(f"{QUESTIONS[1]} (confidence)", lambda row: row[QUESTIONS[1]] == "b")
        != []
    )
    assert found("-q", "How? [low<high]", "--is", "high") == best(
        QUESTIONS[2], lambda row: float(row[QUESTIONS[2]]) > 0.5
    )
    assert jevlens("find", output, "-q", "有人", "--above", 0, "-0").out.count("\0") == 8
    for flags, said in [
        (["-qWitch?"], "Which? [a | b]"),
        (["-qWhich?"], "--is"),
        (["-q有人", "--above", 80], "from 0 to 1"),
    ]:
        done = jevlens("find", output, *flags)
        assert (done.code, said in done.err) == (2, True)
    monkeypatch.chdir("in")
    assert all(Path(file).is_file() for file in jevlens("find", f"../{output}", "-q有人").out.splitlines())


def test_find_takes_a_typed_label_as_certain(jevlens):
    files(a="1", b="2", c="3")
    run(["A"])
    edit("c", A="yes"), edit("a", A="no"), edit("b", A="0,9")
    assert jevlens("find", "out.csv", "-qA").out == "in/c.png\nin/b.png\n"
    edit("c", A="ye")
    done = jevlens("find", "out.csv", "-qA", "--above", 0.95)
    assert (done.out, '"ye" is no answer' in done.err, 'nearest is "in/b.png", at 0.900' in done.err) == (
        "",
        True,
        True,
    )
    edit("b", checked="x")
    assert jevlens("find", "out.csv", "-qA", "--above", 0.95).out == "in/b.png\n"


ODD_NAMES = [
    "Zürich".encode("latin-1"),
    "照片".encode("gbk"),
    b"two\nlines",
    b"two\r\nlines",
    b"return\r",
    b"tab\tbell\x07escape\x1b[0m",
    rb"really \udcfc",
    b'a "quote", and\n\xff',
]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "saved again.csv"])
def test_find_prints_the_very_bytes_of_any_name(output):
    names = [b"in/" + name + b".png" for name in ODD_NAMES]
    files(**{os.fsdecode(name): str(number) for number, name in enumerate(ODD_NAMES)})
    names.append(os.fsencode(old_encoding_name(".", "in/Genève.jpg")))
    run(["A"], output)
    if output == "saved again.csv":
        save(rows_of(output), output, encoding="utf-8", delimiter=";")
    assert run(["A"], output) == []
    for folder in (".", "in"):
        command = [sys.executable, ROOT / "app.py", "find", Path(output).resolve(), "-qA", "--above", "0", "-0"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split(b"\0")[:-1]
        assert sorted(map(os.path.relpath, printed)) == sorted(names)


@pytest.mark.parametrize("ending", [" (CONFIDENCE)", "（confidence）"])
def test_find_reads_restyled_headings_and_leaves_out_a_row_of_totals(jevlens, ending):
    Path("out.csv").write_text(f"File,A,A{ending}\na.png,0.8,0.8\nb.png,0.9,0.9\nTotal,1.7,1.7", encoding="utf-8")
    done = jevlens("find", "out.csv", "-qA")
    assert (done.out, '"Total" is left out' in done.err) == ("b.png\na.png\n", True)
