"""A batch's output as a table that is kept up to date and edited."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from engine import InputError, ModelError
from engine.jobs.table import run as batch_run
from engine.runtime.local_model import LocalModel
from engine.sheets import sheet as sheet_file
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.places import SAMPLES
from tests.support.tables import IDENTITY, ByContent, answers_in, edit, files, run, save

ASK = [f"-q{question}" for question in QUESTIONS]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_only_what_is_new_is_asked(output):
    files(a="1", b="2", c="3", d="4")
    run(["A"], output)
    assert run(["A", "B"], output) == [(f"{name}.png", "B") for name in "abcd"]
    status = Path("in/a.png").stat()
    files(a="9", c="4", d="3")  # a is replaced, and c and d change places
    os.utime("in/a.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("in/b.png").rename("in/z.png")
    assert run(["B"], output) == [("a.png", "A"), ("a.png", "B")]
    run(["A", "B"], f"fresh-{output}")
    read = rows_of if output == "out.csv" else lambda path: list(map(json.loads, Path(path).read_text().splitlines()))
    assert read(output) == read(f"fresh-{output}")


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("utf-8", ","), ("gb18030", ";"), ("utf-16", "\t")]
)
def test_a_sheet_that_a_spreadsheet_saved_resumes_with_its_edits(encoding, delimiter):
    files(a="1", b="2", c="3", d="4", e="5")
    run(QUESTIONS)
    before = rows_of("out.csv")

    def rounded(cell):
        return f"{float(cell):.3f}".replace(".", "," if delimiter == ";" else ".") if cell[:2] == "0." else cell

    rows = [{column: rounded(cell) for column, cell in row.items()} | {"my notes": ""} for row in before]
    rows[0] |= {"有人": "是", "checked": "x"}
    rows[1] |= {"checked": "x"}
    rows[2] |= {"my notes": "keep", QUESTIONS[1]: ""}
    save([*rows[::-1], {"my notes": "total"}], encoding=encoding, delimiter=delimiter)
    files(a="9")
    for name in "bcd":
        Path(f"in/{name}.png").unlink()
    assert [name for name, _ in run(QUESTIONS)] == ["a.png"] * 3
    after = {row["file"]: row for row in rows_of("out.csv")}
    assert sorted(after) == ["", "in/a.png", "in/b.png", "in/c.png", "in/e.png"]
    replaced = after["in/a.png"]
    assert (replaced["有人"][:2], replaced["checked"], "was replaced" in replaced["warnings"]) == ("0.", "", True)
    assert (after["in/c.png"]["my notes"], after["in/c.png"][QUESTIONS[1]], after[""]["my notes"]) == (
        "keep",
        "",
        "total",
    )
    assert after["in/e.png"] == before[4] | {"my notes": "", "jevlens id": after["in/e.png"]["jevlens id"]}
    files(a="1")
    assert run(QUESTIONS) == []
    assert [(row["有人"], row["checked"], row["warnings"]) for row in rows_of("out.csv")[:1]] == [("是", "x", "")]


def test_a_question_is_dropped_by_deleting_its_columns_and_not_giving_it():
    def delete_columns(start):
        rows = rows_of(Path("out.csv"))
        save([{column: cell for column, cell in row.items() if not column.startswith(start)} for row in rows])

    files(a="1", b="2")
    run(["Kept", "Mistyped", "Size [small < large]"])
    whole = Path("out.csv").read_bytes()
    delete_columns("Mistyped")
    assert run(["Mistyped"]) == []
    assert Path("out.csv").read_bytes() == whole

    delete_columns(("Mistyped", "Size"))
    assert run(["Size [small < medium < large]"]) == [("a.png", "Size"), ("b.png", "Size")]
    assert run(["Kept"]) == []
    run(["Kept", "Size [small < medium < large]"], "fresh.csv")
    assert rows_of(Path("out.csv")) == rows_of(Path("fresh.csv"))
    assert (run(["Mistyped"]), "Mistyped" in rows_of("out.csv")[0]) == ([], True)


def test_a_row_stays_unless_its_file_is_gone_from_a_folder_that_was_read(monkeypatch):
    files(a="1", b="2")
    shutil.copytree("in", "in/locked"), shutil.copytree("in/locked", "other")
    run(["A"], given=["in", "other"])
    shutil.rmtree("other"), Path("in/b.png").unlink()
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert run(["A"]) == []
    assert [row["file"] for row in rows_of("out.csv")] == [
        "in/a.png",
        "in/locked/a.png",
        "in/locked/b.png",
        "other/a.png",
        "other/b.png",
    ]


def test_an_output_that_is_moved_away_or_saved_in_mid_run_ends_whole(monkeypatch):
    files(a="1", b="2", c="3", d="4")
    steps = iter([lambda: Path("out.csv").rename("away.csv"), lambda: edit("a", A="yes")])
    monkeypatch.setattr(sheet_file, "PAUSE_SECONDS", -1)
    monkeypatch.setattr(sheet_file, "PAUSE_FACTOR", -1)
    monkeypatch.setattr(batch_run, "QUICK_SECONDS", -1)
    run(["A"], between=lambda: next(steps, bool)())
    assert [(row["file"], row["A"] == "yes") for row in rows_of("out.csv")] == [
        (f"in/{n}.png", n == "a") for n in "abcd"
    ]


def test_a_passing_failure_is_retried_and_a_batch_of_failures_is_no_success(jevlens, here, monkeypatch):
    def no_memory(*_):
        raise ModelError("Out of memory.")

    pictures(here / "in", 2)
    (here / "in" / "bad.png").touch()
    with monkeypatch.context() as short:
        short.setattr(LocalModel, "_result", no_memory)
        assert jevlens("batch", "in", *ASK, "-o", "out.csv").code == 1
    done = jevlens("batch", "in", *ASK, "-o", "out.csv")
    assert (done.code, "2 answered, 0 with an error, 1 done before" in done.err) == (0, True)
    first = rows_of("out.csv")[0]
    assert (first["error"], first[f"{QUESTIONS[2]} (level)"]) == (
        "",
        ["low", "high"][round(float(first[QUESTIONS[2]]))],
    )
    assert [jevlens("batch", "in/bad.png", *ASK, "-o", "bad.csv").code for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("sample", ["batch-v1", "batch-v2"])
def test_a_stored_output_is_trusted_and_gains_a_column(sample, here):
    shutil.copytree(SAMPLES / sample, here, dirs_exist_ok=True)
    files(**{"0": "first"})
    (before,), model = (
        rows_of("out.csv"),
        ByContent(json.loads(Path("out.csv.job.json").read_text())["model"] or IDENTITY),
    )
    for content in ("first", "second"):
        files(**{"0": content})
        run([*QUESTIONS, "New"], model=model)
        if content == "first":
            assert (model.asked, before.items() <= rows_of("out.csv")[0].items()) == ([("0.png", "New")], True)
    assert len(model.asked) == 5


@pytest.mark.parametrize("change", [(b"\r\n", b"\r"), (b",", b", ")], ids=["CR", "spaces"])
def test_a_table_with_our_first_bytes_may_still_have_been_saved_otherwise(change):
    files(a="1", b="2")
    run(["A"])
    edit("a", A="yes")
    before = answers_in("out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(*change))
    assert (run(["A"]), answers_in("out.csv")) == ([], before)


def test_two_rows_for_one_file_that_disagree_are_refused():
    files(a="1")
    run(["A"])
    save([rows_of("out.csv")[0] | {"A": label} for label in ("yes", "no")])
    with pytest.raises(InputError, match="two different rows"):
        run(["A"])
