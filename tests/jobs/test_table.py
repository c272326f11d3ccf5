"""A batch's output as a table that is kept up to date and edited."""

import errno
import json
import os
import random
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from engine import Engine, InputError, ModelError
from engine.jobs.asking import Asked, answer_each
from engine.jobs.batch import journal, table
from engine.jobs.batch.inputs import Inputs
from engine.jobs.batch.ledger import Ledger, ledger
from engine.protocol.compose import read_questions
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.places import SAMPLES
from tests.support.tables import ByContent, edit, files, run, save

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
    assert (replaced["有人"], replaced["checked"], "was replaced" in replaced["warnings"]) == ("是", "", True)
    assert (after["in/c.png"]["my notes"], after["in/c.png"][QUESTIONS[1]], after[""]["my notes"]) == (
        "keep",
        "",
        "total",
    )
    assert after["in/e.png"] == before[4] | {"my notes": ""}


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
    assert run(["Mistyped"]) == [("a.png", "Mistyped"), ("b.png", "Mistyped")]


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


def test_an_output_that_is_moved_away_or_saved_in_mid_run_ends_whole():
    files(a="1", b="2", c="3", d="4")
    steps = iter([lambda: Path("out.csv").rename("away.csv"), lambda: edit("a", A="yes")])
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
        short.setattr(Engine, "decide", no_memory)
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
    (before,), model = rows_of("out.csv"), ByContent()
    identity = json.loads(Path("out.csv.job.json").read_text())["model"]
    for content in ("first", "second"):
        files(**{"0": content})
        with ledger(Path("out.csv"), Inputs.gather(["in"], Asked("", read_questions([*QUESTIONS, "New"])))) as rows:
            rows.begin(identity)
            for name, outcome in answer_each(model, rows.waiting()):
                rows.write(name, outcome)
        if content == "first":
            assert (model.asked, before.items() <= rows_of("out.csv")[0].items()) == ([("0.png", "New")], True)
    assert len(model.asked) == 5


class Killed(BaseException):
    pass


def run_until_killed(questions, writes, monkeypatch):
    """Nothing more is written after that many writes, and nothing is tidied up."""
    left = count(writes, -1)

    def fatal(write):
        def counted(*arguments):
            if next(left) <= 0:
                raise Killed
            return write(*arguments)

        return counted

    with monkeypatch.context() as patched, suppress(Killed):
        patched.setattr(Ledger, "finish", lambda _: None)
        for owner, name in (
            (table, "replacing"),
            (table, "writing_to"),
            (journal, "replacing"),
            (journal, "writing_to"),
        ):
            patched.setattr(owner, name, fatal(getattr(owner, name)))
        run(questions)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_the_table_ends_as_a_fresh_one_but_for_its_edits(seed, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    chance, numbers, pool = random.Random(seed), count(), [*QUESTIONS, "B", "Where? [in | out]"]
    questions, edited, names = pool[:1], {}, []  # edits by name; a file is known there once a run has finished with it

    def add():
        names.append(f"f{next(numbers):03}")
        files(**{names[-1]: str(next(numbers))})

    add(), add(), run(questions)
    settled = set(names)
    for _ in range(30):
        name, step = (
            chance.choice(names),
            chance.choice(["ask", "add", "replace", "move", "delete", "edit", "kill", "kill", "run"]),
        )
        if step == "ask":
            questions = pool[: len(questions) + 1]
        elif step == "add":
            add()
        elif step == "replace" and name in settled:
            files(**{name: str(next(numbers))})
            settled.remove(name)
        elif step == "move" and name in settled:  # both at once would be a deletion and a new file
            names[names.index(name)] = new = f"m{next(numbers):03}"
            Path(f"in/{name}.png").rename(f"in/{new}.png")
            edited[new] = edited.pop(name, {})
            settled.remove(name)
        elif step == "delete" and len(names) > 1 and name in settled:
            names.remove(name), Path(f"in/{name}.png").unlink()
        elif step == "edit" and name in settled:
            row = next(row for row in rows_of("out.csv") if row["file"] == f"in/{name}.png")
            column = chance.choice([question for question in questions if row.get(question)] or ["my notes"])
            cell = {"a": "b", "b": "a", "in": "out", "out": "in"}.get(row.get(column), "yes")
            if column not in edited.get(name, {}):
                edit(name, **{column: cell})
                edited.setdefault(name, {})[column] = cell
        elif step == "kill":
            run_until_killed(questions, chance.randrange(1, 16), monkeypatch)
        elif step == "run":
            run(questions)
            settled = set(names)
    run(questions), run(questions, "fresh.csv")
    ours = {row.pop("file"): row for row in rows_of("out.csv")}
    for fresh in rows_of("fresh.csv"):
        row, name = ours.pop(fresh["file"]), Path(fresh.pop("file")).stem
        assert row == fresh | edited.get(name, {}) | ({"warnings": row["warnings"]} if edited.get(name) else {})
    gone = {f"in/{name}.png": cells for name, cells in edited.items() if cells and name not in names}
    assert ours.keys() == gone.keys() and all(gone[file].items() <= ours[file].items() for file in gone)


@pytest.mark.parametrize("change", [(b"\r\n", b"\r"), (b",", b", ")], ids=["CR", "spaces"])
def test_a_table_with_our_first_bytes_may_still_have_been_saved_otherwise(change):
    files(a="1", b="2")
    run(["A"])
    edit("a", A="yes")
    before = rows_of("out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(*change))
    assert (run(["A"]), rows_of("out.csv")) == ([], before)


def test_two_rows_for_one_file_that_disagree_are_refused():
    files(a="1")
    run(["A"])
    save([rows_of("out.csv")[0] | {"A": label} for label in ("yes", "no")])
    with pytest.raises(InputError, match="two different rows"):
        run(["A"])
