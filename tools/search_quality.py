"""How much `jevlens find` finds, for how many calls, against a full scan of labelled photos.

    jevlens batch LIBRARY/photos -o scan.jsonl -q ...      # with each of the STATEMENTS
    python -m tools.search_quality LIBRARY scan.jsonl

LIBRARY has subjects.csv, with each file's `group`. The real search and index run, and the scan gives the answers.
"""

import csv
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from engine.jobs.conditions import Condition
from engine.jobs.inputs import Inputs
from engine.jobs.search.find import find
from engine.model import Model
from engine.protocol import Answer, Result
from engine.runtime.index_model import IndexModel
from engine.store.database import Database
from engine.store.files import FileIndex
from engine.store.store import Store

TUNED_ON = {"dog": "A dog", "boat": "A boat", "insect": "An insect", "musical instrument": "A musical instrument"}
HELD_OUT = {"bird": "A bird", "food": "Food", "monkey or ape": "A monkey or ape", "snake": "A snake"}
STATEMENTS = {group: f"{subject} is visible" for group, subject in (TUNED_ON | HELD_OUT).items()}
DETAILS = {"warnings": (), "tokens_computed": 0, "media_encoded": 0, "device": "", "dtype": ""}
DETAILS |= {"reused": {"media": 0, "prefix": False, "answers": 0}, "timing": {"total_s": 0}}


def average_precision(ranked: Iterable[str], true: set[str]) -> float:
    """A true photo that is not in the list counts as 0."""
    hits = np.array([name in true for name in ranked])
    return float((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / len(true))


class Scanned(Model):
    """A model that repeats the scan's answers."""

    def __init__(self, yes: dict[str, float], index: IndexModel) -> None:
        self._yes = yes
        self._index = index

    def identity(self) -> dict[str, Any]:
        return {"model": "scan"}

    def open_index(self, name: str | None = None) -> IndexModel:
        return self._index

    def answer(self, plan: Any, caller: Any = None) -> Result:
        (item,) = plan.request.items.values()
        p = self._yes[item.source.name]
        answers = {"q1": Answer.of(plan.request.questions["q1"], (p, 1 - p))}
        return Result(model="scan", answers=answers, usage={"input_tokens": 0, "output_tokens": 0}, jevlens=DETAILS)


def measure(library: Path, statement: str, yes: dict[str, float], true: set[str], index: IndexModel) -> dict[str, Any]:
    store = Store.at(None)
    inputs = Inputs.gather(FileIndex(store, Path.cwd().resolve()), [str(library / "photos")])
    search = find(Scanned(yes, index), store, inputs, [Condition(statement)])
    found = search.run()
    names = [Path(copies[0].name).name for copies in search.candidates.copies]
    ours = [Path(match.file).name for match in found.matches]
    scanned = [name for name in names if yes[name] > 0.5]
    assert search.indexed
    by_index = dict(zip(names, search.indexed.vectors @ search.indexed.query, strict=True))
    return {
        "calls": found.asked / len(names),
        "found": len(true.intersection(ours)),
        "of": len(true.intersection(scanned)),
        "wrong": fmean(name not in true for name in ours),
        "wrong in a scan": fmean(name not in true for name in scanned),
        "AP": average_precision(ours, true),
        "AP, by the index": average_precision(sorted(ours, key=by_index.__getitem__, reverse=True), true),
        "AP, by the model": average_precision(sorted(ours, key=yes.__getitem__, reverse=True), true),
        "AP, index on all": average_precision(sorted(names, key=by_index.__getitem__, reverse=True), true),
        "AP, model on all": average_precision(sorted(names, key=yes.__getitem__, reverse=True), true),
        "warnings": len(found.doubts),
    }


def main(library: Path, scan: Path) -> None:
    with (library / "subjects.csv").open(newline="") as file:
        groups = {row["file"]: row["group"] for row in csv.DictReader(file)}
    rows, index = [json.loads(line) for line in scan.read_text().splitlines()], IndexModel()
    asked = json.loads(Database(scan.with_name(f"{scan.name}.jevlens")).value("SELECT batch FROM jobs"))["questions"]
    keys = {question["instructions"]: name for name, question in asked.items()}
    for title, some in (("Tuned on", TUNED_ON), ("Held out", HELD_OUT)):
        figures = {}
        for group in some:
            yes = {Path(row["file"]).name: row["answers"][keys[STATEMENTS[group]]]["noul"] for row in rows}
            true = {name for name in groups if groups[name] == group}
            figures[group] = measure(library, STATEMENTS[group], yes, true, index)
        figures["mean"] = {key: fmean(one[key] for one in figures.values()) for key in figures[group]}
        print(title)
        for group, own in figures.items():
            print(f"  {group}: " + "; ".join(f"{key} {value:.3g}" for key, value in own.items()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
