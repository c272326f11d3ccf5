"""How right `find` is, with no labels and with those that `to_label` chooses: `python -m tools.search_quality LIBRARY`.

LIBRARY has photos/ and subjects.csv, with each file's `group`. SmolVLM-256M answers each statement about every photo
once. The real search and the real index then run on those recorded answers, and on a perfect judge's.
"""

import csv
import os
import sys
import tempfile
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from engine import Engine
from engine.api.lens import Lens
from engine.model import Model
from engine.protocol import Answer, Result
from engine.runtime.index_model import IndexModel

TUNED_ON = {"dog": "A dog", "boat": "A boat", "insect": "An insect", "musical instrument": "A musical instrument"}
HELD_OUT = {"bird": "A bird", "food": "Food", "monkey or ape": "A monkey or ape", "snake": "A snake"}
STATEMENTS = {group: f"{subject} is visible" for group, subject in (TUNED_ON | HELD_OUT).items()}
LABELS = 0, 5, 10, 20
DETAILS = {"warnings": (), "tokens_computed": 0, "media_encoded": 0, "device": "", "dtype": ""}
DETAILS |= {"reused": {"media": 0, "prefix": False, "answers": 0}, "timing": {"total_s": 0}}


class Recorded(Model):
    """A model that repeats P(yes) by the file's name."""

    def __init__(self, yes: Mapping[str, float], index: IndexModel) -> None:
        self._yes = yes
        self._index = index
        self._name = uuid.uuid4()  # so that no cached answer counts

    def identity(self) -> dict[str, Any]:
        return {"model": f"recorded {self._name}"}

    def open_index(self, name: str | None = None) -> IndexModel:
        return self._index

    def answer(self, plan: Any, caller: Any = None) -> Result:
        (item,) = plan.request.items.values()
        p = self._yes[item.source.name]
        answers = {"q1": Answer.of(plan.request.questions["q1"], (p, 1 - p))}
        return Result(model="scan", answers=answers, usage={"input_tokens": 0, "output_tokens": 0}, jevlens=DETAILS)


def scan(photos: Path) -> dict[str, dict[str, float]]:
    """Return each group's P(yes) by the file's name. The answers are cached, so a repeat is quick."""
    with Engine.load("HuggingFaceTB/SmolVLM-256M-Instruct", max_image_tokens=128) as lens:
        frame = lens.table(photos, STATEMENTS).to_pandas()
    names = [Path(file).name for file in frame["file"]]
    return {group: dict(zip(names, frame[group], strict=True)) for group in STATEMENTS}


def names_of(matches: Any) -> set[str]:
    return {Path(match.file).name for match in matches}


def f1(found: set[str], true: set[str]) -> float:
    return 2 * len(found & true) / (len(found) + len(true)) if found or true else 1


def with_labels(lens: Lens, photos: Path, statement: str, true: set[str]) -> dict[str, float]:
    """Label one picture at a time, as on the page. "rest" leaves the labelled pictures out."""
    figures = {}
    labelled: set[str] = set()
    for count in range(LABELS[-1] + 1):
        found = lens.find(photos, statement)
        (file,) = found.to_label(1)
        matches = names_of(found)
        if not count:
            figures["calls"] = found.asked / found.files
            figures["F1 of every yes"] = f1(matches | names_of(found.unsure), true)
            figures["wrong"] = 1 - len(matches & true) / max(1, len(matches))
            figures["missed"] = 1 - len(matches & true) / len(true)
        if count in LABELS:
            figures[f"F1 at {count}"] = f1(matches, true)
            figures[f"rest at {count}"] = f1(matches - labelled, true - labelled)
        lens.label(file, statement, Path(file).name in true)
        labelled.add(Path(file).name)
    return figures


def unsure_share(index: IndexModel, photos: Path, statement: str, true: Collection[str]) -> float:
    """Return the share of its yeses that become unsure, for a judge who is right but seldom certain."""
    names = sorted(path.name for path in photos.iterdir())
    yes = {name: 0.5 + (1 if name in true else -1) * (0.1 + place % 40 / 100) for place, name in enumerate(names)}
    found = Lens(Recorded(yes, index)).find(photos, statement)
    return len(found.unsure) / max(1, len(found) + len(found.unsure))


def main(library: Path) -> None:
    with (library / "subjects.csv").open(newline="") as file:
        groups = {row["file"]: row["group"] for row in csv.DictReader(file)}
    photos, index = library / "photos", IndexModel()
    answers = scan(photos)
    for title, some in (("Tuned on", TUNED_ON), ("Held out", HELD_OUT)):
        figures = {}
        for group in some:
            true = {name for name in groups if groups[name] == group}
            with tempfile.TemporaryDirectory() as os.environ["JEVLENS_DATA_DIR"]:
                unsure = unsure_share(index, photos, STATEMENTS[group], true)
                figures[group] = with_labels(Lens(Recorded(answers[group], index)), photos, STATEMENTS[group], true)
            figures[group]["a right judge's unsure"] = unsure
        figures["mean"] = {key: fmean(one[key] for one in figures.values()) for key in figures[group]}
        print(title)
        for group, own in figures.items():
            print(f"  {group}: " + "; ".join(f"{key} {value:.2f}" for key, value in own.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
