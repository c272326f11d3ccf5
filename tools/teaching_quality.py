"""How much teaching gains from a few labels: `python -m tools.teaching_quality FOLDER`.

FOLDER has teach.csv and test.csv, each with a column `file` and one for a statement. In each of 20 splits, half of all
the pictures may be labelled through `table.to_label`, and the other half is graded. SmolVLM-256M answers each once.
"""

import csv
import os
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from engine import Engine

SPLITS, AT_ONCE = 20, 5
LABELS = 0, 5, 10, 20, 60


def accuracies(
    lens: Engine, statement: str, rows: Sequence[tuple[Path, bool]], shuffled: random.Random | None
) -> list[float]:
    """Return the accuracy on the second half after each count of labels on the first."""
    taught_on, graded = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    truths = [truth for _, truth in taught_on]
    if shuffled:
        shuffled.shuffle(truths)
    table, found = lens.table([file for file, _ in taught_on], [statement]), []
    for count in range(0, LABELS[-1] + 1, AT_ONCE):
        if count:
            for row in table.to_label("q1", AT_ONCE):
                table.label(row, "q1", truths[row])
        if count in LABELS or 0 < count < LABELS[-2]:
            if count:
                table.teach()
            answers = lens.table([file for file, _ in graded], [statement]).to_pandas()["q1"]
        if count in LABELS:
            found.append(fmean((p > 0.5) == truth for p, (_, truth) in zip(answers, graded, strict=True)))
    return found


def main(folder: Path) -> None:
    rows = []
    for name in ("teach.csv", "test.csv"):
        with (folder / name).open(newline="", encoding="utf-8-sig") as file:
            (_, statement), *lines = csv.reader(file)
        rows += [(folder / path, answer == "yes") for path, answer in lines]
    lens = Engine.load("HuggingFaceTB/SmolVLM-256M-Instruct", max_image_tokens=128)
    for title in ("True labels", "Shuffled labels"):
        splits = []
        for chance in map(random.Random, range(SPLITS)):
            with tempfile.TemporaryDirectory() as os.environ["JEVLENS_DATA_DIR"]:
                shuffled = chance if title == "Shuffled labels" else None
                splits.append(accuracies(lens, statement, chance.sample(rows, len(rows)), shuffled))
        means = (f"{count}: {fmean(own):.1%}" for count, own in zip(LABELS, zip(*splits, strict=True), strict=True))
        print(f"{title}. {'; '.join(means)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
