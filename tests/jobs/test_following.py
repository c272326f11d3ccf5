"""Answers and labels stay with their pictures, whatever happens to the files and to the table."""

import json
import os
from pathlib import Path

import pytest

from engine import InputError
from engine.jobs.table import run as batch_run
from engine.sheets import sheet as sheet_file
from engine.sheets import swapping
from engine.store import files as batch_files
from tests.support.batches import rows_of
from tests.support.tables import answers_in, edit, found_in, labels_in, photos, picture, run, save

AGE = "Age? [1-2 | 3-5 | 6-9]"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch_run, "QUICK_SECONDS", -1)
    photos(0, 1, 2, 3)


def once(action):
    steps = iter([action])
    return lambda *_: next(steps, bool)()


def swap(one, other):
    for old, new in ((one, "spare"), (other, one), ("spare", other)):
        Path(f"in/{old}.png").rename(f"in/{new}.png")


def is_as_fresh():
    run(["A"], "fresh.csv")
    return answers_in("out.csv") == answers_in("fresh.csv")


def test_a_folder_that_is_unplugged_in_mid_run_leaves_no_errors():
    with pytest.raises(InputError, match='"in" went away'):
        run(["A"], between=once(lambda: Path("in").rename("away")))
    assert [row["error"] for row in rows_of("out.csv")] == [""]
    Path("away").rename("in")
    assert (len(run(["A"])), is_as_fresh()) == (3, True)


@pytest.mark.parametrize("pair", [(0, 3), (2, 3)], ids=["one is answered", "neither is"])
def test_files_that_are_swapped_in_mid_run_get_their_own_answers(pair):
    run(["A"], between=once(lambda: swap(*pair)))
    assert is_as_fresh()


def test_a_sheet_that_stayed_open_labels_the_pictures_that_it_showed():
    run(["A"])
    stale = rows_of("out.csv")
    swap(0, 1)
    Path("in/2.png").rename("in/moved.png")
    run(["A"])
    save([stale[0] | {"A": "yes"}, stale[1], stale[2] | {"A": "no"}, stale[3]])
    assert (run(["A"]), labels_in()) == ([], {"1": {"q1": "yes"}, "moved": {"q1": "no"}})
    assert {row["file"]: row["A"] for row in rows_of("out.csv")}["in/0.png"] == stale[1]["A"]


def without(rows, *endings):
    return [{column: cell for column, cell in row.items() if not column.endswith(endings)} for row in rows]


@pytest.mark.parametrize("deleted", [["id"], ["id", "(confidence)"]], ids=str)
@pytest.mark.parametrize("renumbers", [False, True])
def test_a_stale_sheet_without_its_ids_is_matched_by_its_answers(deleted, renumbers):
    run(["A", "B", AGE])
    stale = rows_of("out.csv")
    for number in range(3) if renumbers else ():
        Path(f"in/{number + 1}.png").replace(f"in/{number}.png")
    if not renumbers:
        swap(0, 1)
    run(["A", "B", AGE])
    fresh = answers_in("out.csv")
    stale[1]["A"] = fresh[0]["A"] = "yes"
    save(without(stale, *deleted))
    assert (run(["A", "B", AGE]), labels_in(), answers_in("out.csv")) == ([], {"0": {"q1": "yes"}}, fresh)


def test_a_stale_sheet_without_its_ids_overrules_no_newer_label_and_guesses_at_no_picture(caplog):
    run(["A"])
    for label in ("yes", "no"):
        stale = rows_of("out.csv")
        edit(0, A=label)
        run(["A"])
    save(without(stale, "id"))
    run(["A"])
    assert (labels_in(), "is as an earlier table had it" in caplog.text) == ({"0": {"q1": "no"}}, True)
    swap(2, 3)
    run(["A"])
    save([{"file": "in/2.png", "A": "yes"}])
    with pytest.raises(InputError, match="several pictures have had that name"):
        run(["A"])


def test_find_leaves_out_a_file_that_has_changed_and_warns_of_one_that_is_gone(jevlens):
    run(["A"])
    swap(0, 1)
    Path("in/2.png").unlink()
    assert sorted(found_in("out.csv", "A", above=0)) == ["in/2.png", "in/3.png"]
    said = jevlens("find", "out.csv", "-q", "A", "--above", 0).err
    assert ("has changed" in said, '"in/2.png" is gone' in said) == (True, True)


def test_the_index_that_pandas_writes_is_no_question(jevlens):
    run(["A"])
    save([{"": number} | row | {"checked": "x"} for number, row in enumerate(rows_of("out.csv"))])
    for _ in range(2):
        assert json.loads(jevlens("eval", "out.csv", "--json").out)["n"] == 4
        run(["A"])


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("by_renaming", [True, False])
def test_a_save_just_before_the_table_is_replaced_is_kept(monkeypatch, can_exchange, by_renaming):
    def save_now():
        save([rows[0] | {"A": "yes"}, *rows[1:]], "saving" if by_renaming else "out.csv")
        if by_renaming:
            Path("saving").replace("out.csv")

    def exchange(*paths):
        saving()
        return can_exchange and real(*paths)

    run(["A"])
    rows, saving, real = rows_of("out.csv"), once(save_now), swapping._exchange
    monkeypatch.setattr(swapping, "_exchange", exchange)
    monkeypatch.setattr(sheet_file, "SETTLE_SECONDS", 0)
    run(["A", "B"])
    assert [(row["A"] == "yes", bool(row["B"])) for row in rows_of("out.csv")] == [(True, True)] + [(False, True)] * 3
    assert sorted(path.name for path in Path().iterdir()) == [".out.csv.lock", "in", "out.csv", "out.csv.jevlens"]


def test_labels_of_a_file_that_was_renamed_and_retouched_are_told_of_and_can_be_moved(caplog):
    run(["A"])
    edit(0, A="yes")
    Path("in/0.png").unlink()
    Path("in/new.png").write_bytes(picture(10))
    run(["A"])
    assert '"in/0.png" is gone, and its row is kept' in caplog.text
    edit(0, file="in/new.png")
    run(["A"])
    assert labels_in() == {"new": {"q1": "yes"}}


@pytest.mark.parametrize("runs_again", [False, True])
def test_a_label_is_not_scored_against_the_picture_that_replaced_its_own(jevlens, runs_again):
    jevlens("batch", "in", "-qA", "-o", "out.csv")
    save([row | {"A": "yes"} for row in rows_of("out.csv")])
    Path("in/0.png").write_bytes(picture(10))
    warned = jevlens("batch", "in", "-o", "out.csv").err if runs_again else ""
    done = jevlens("eval", "out.csv", "--json")
    assert (json.loads(done.out)["n"], "0.png" in warned + done.err) == (3, True)


def test_a_second_run_reads_no_unchanged_file(monkeypatch):
    run(["A"])
    Path("in/3.png").write_bytes(picture(10))
    read, read_facts = [], batch_files.read_facts
    monkeypatch.setattr(batch_files, "read_facts", lambda path: read.append(os.path.relpath(path)) or read_facts(path))
    assert (run(["A"]), read) == ([("3.png", "A")], ["in/3.png"])


def test_names_that_were_saved_as_ansi_find_their_pictures_with_their_labels():
    for number, name in enumerate(["狗狗", "猫猫"]):
        Path(f"in/{number}.png").rename(f"in/{name}.png")
    run(["A"])
    save([row | {"A": "yes" if "狗" in row["file"] else "no"} for row in rows_of("out.csv")[2:]], encoding="utf-8")
    Path("out.csv").write_bytes(Path("out.csv").read_text(encoding="utf-8").encode("cp1252", "replace"))
    assert Path("out.csv").read_bytes().count(b"in/??.png") == 2
    assert (run(["A"]), labels_in()) == ([], {"狗狗": {"q1": "yes"}, "猫猫": {"q1": "no"}})


@pytest.mark.parametrize(
    "mangled",
    [
        lambda cell: f"{int(cell[2:]):,}".replace(",", ".") if cell.startswith("0.") else cell,
        lambda cell: {"1-2": "02-Jan", "3-5": "05-Mar", "6-9": "09. Jun"}.get(cell, cell),
        lambda cell: str(round(float(cell))) if cell.startswith("0.") else cell,
    ],
    ids=["German thousands", "dates", "rounded"],
)
def test_what_a_spreadsheet_makes_of_the_answers_is_no_label_and_no_answer(jevlens, mangled):
    run(["A", AGE])
    clean, found = Path("out.csv").read_bytes(), found_in("out.csv", "A")
    save([{column: mangled(cell) for column, cell in row.items()} for row in rows_of("out.csv")], delimiter=";")
    assert (jevlens("eval", "out.csv").code, found_in("out.csv", "A")) == (2, found)
    assert (run(["A", AGE]), Path("out.csv").read_bytes()) == ([], clean)


@pytest.mark.parametrize("change", ["none", "a mark", "a correction"])
def test_whole_numbers_are_rounding_only_if_nothing_shows_that_they_were_typed(jevlens, change):
    run(["A"])
    rows = [row | {"A": str(round(float(row["A"])))} for row in rows_of("out.csv")]
    rows[0] |= {"none": {}, "a mark": {"checked": "x"}, "a correction": {"A": str(1 - int(rows[0]["A"]))}}[change]
    save(rows)
    done = jevlens("eval", "out.csv")
    assert (done.code, "numbers rounded" in done.err) == ((2, True) if change == "none" else (0, False))
    typed = {Path(row["file"]).stem: {"q1": ["no", "yes"][int(row["A"])]} for row in rows}
    assert labels_in() == ({} if change == "none" else typed)


def test_a_checked_half_is_the_same_label_for_find_and_for_eval(jevlens):
    run(["A"])
    save([row | {"A": "0.50", "checked": "x"} for row in rows_of("out.csv")])
    jevlens("eval", "out.csv", "--export-training", "rows.jsonl")
    targets = [json.loads(line)["target"] for line in Path("rows.jsonl").read_text().splitlines()]
    assert [target.get("yes") for target in targets] == [1] * 4
    assert len(found_in("out.csv", "A")) == 4
