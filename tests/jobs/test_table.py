"""A batch's output as a table that is kept up to date, edited and searched."""

import csv
import errno
import hashlib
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
from engine.protocol import Answer, Result
from engine.protocol.compose import read_questions
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.engines import noise
from tests.support.places import SAMPLES

ASK = [f"-q{question}" for question in QUESTIONS]
DETAILS = dict(warnings=(), tokens_computed=0, media_encoded=0, reused=dict(media=0, prefix=False, answers=0))
DETAILS |= dict(timing=dict(total_s=0), device="", dtype="")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


class ByContent:
    """Answers follow from the file's bytes and the question, so thousands cost nothing. It notes what it is asked."""

    def __init__(self):
        self.asked = []

    def decide(self, request):
        (item,) = request.items.values()
        answers = {}
        for name, question in request.questions.items():
            self.asked.append((item.source.name, question.instructions))
            digest = hashlib.sha256(item.source.read_bytes() + question.instructions.encode()).digest()
            answers[name] = Answer.from_logits(question, [[byte / 50 for byte in digest[: len(question.options)]]], 1)
        return Result(model="m", answers=answers, usage=dict(input_tokens=0, output_tokens=0), jevlens=DETAILS)


def run(questions, output="out.csv", given=("in",), model=None, between=lambda: None):
    model = model or ByContent()
    with ledger(Path(output), Inputs.gather(given, Asked("", read_questions(questions)))) as rows:
        rows.begin({})
        for name, outcome in answer_each(model, rows.waiting()):
            rows.write(name, outcome)
            between()
    return model.asked


def files(**contents):
    Path("in").mkdir(exist_ok=True)
    for name, content in contents.items():
        Path("in", f"{name}.png").write_text(content)


def save(rows, path="out.csv", encoding="utf-8-sig", delimiter=","):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def edit(name, **cells):
    save([row | cells if row["file"] == f"in/{name}.png" else row for row in rows_of("out.csv")])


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


@pytest.mark.parametrize("change", [(b"\r\n", b"\r"), (b",", b", ")], ids=["CR", "spaces"])
def test_a_table_with_our_first_bytes_may_still_have_been_saved_otherwise(change):
    files(a="1", b="2")
    run(["A"])
    edit("a", A="yes")
    before = rows_of("out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(*change))
    assert (run(["A"]), rows_of("out.csv")) == ([], before)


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


def test_no_command_destroys_a_file_that_it_did_not_write(jevlens, here, monkeypatch):
    (here / "clip.mp4").write_bytes(clip())
    noise(64, 64).save("a.png")
    Path("labels.csv").write_text("file,A\na.png,yes")
    jevlens("batch", "a.png", "-qA", "-o", "theirs.csv")
    theirs = Path("theirs.csv").read_bytes()
    commands = [
        *(["timeline", "clip.mp4", "-qA", "--from", "0:01.5", "--to", 3, flag] for flag in ("-o", "--report")),
        *(["eval", "labels.csv", flag] for flag in ("--report", "--fit", "--export-training")),
        *(["check", "a.png", "--yes", "A", "--min", 1, flag] for flag in ("--report", "--junit")),
        ["ask", "a.png", "-qA", "--explain"],
        ["learn", "labels.csv", "-o"],
    ]
    for number, command in enumerate(commands):
        Path(f"own{number}").touch()
        assert {jevlens(*command, f"own{number}").code for _ in range(2)} <= {0, 4}, command
        for other in ("theirs.csv", *([f"own{number - 1}"] if number else [])):
            assert "is not this command's own" in jevlens(*command, other).err
    assert Path("theirs.csv").read_bytes() == theirs
    assert [row["second"] for row in rows_of("own0")] == ["1.5", "2.5"]

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    report = Path("own1").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "no space left" in jevlens("timeline", "clip.mp4", "-qB", "--report", "own1").err
    assert (Path("own1").read_bytes(), list(here.glob(".own*"))) == (report, [])


def test_two_rows_for_one_file_that_disagree_are_refused():
    files(a="1")
    run(["A"])
    save([rows_of("out.csv")[0] | {"A": label} for label in ("yes", "no")])
    with pytest.raises(InputError, match="two different rows"):
        run(["A"])
