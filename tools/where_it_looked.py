"""How often a map's peak is on the thing that was asked about.

python tools/where_it_looked.py MODEL BOXES.jsonl

Each line has a "file", a "question", and "boxes" as left, top, right and bottom in fractions of the picture.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from engine import Engine

NEAR = 1 / 16


def main(model: str, labels: Path) -> None:
    engine, by_file, hits = Engine.load(model, max_image_tokens=128), defaultdict(list), []
    for row in map(json.loads, labels.read_text(encoding="utf-8").splitlines()):
        by_file[row["file"]].append(row)
    for file, rows in by_file.items():
        result = engine.ask(labels.parent / file, "", [row["question"] for row in rows], explain=True)
        for row, looked in zip(rows, result.to_dict()["jevlens"]["looked"].values(), strict=True):
            x, y = looked["peak"]
            hits.append(any(a - NEAR <= x <= c + NEAR and b - NEAR <= y <= d + NEAR for a, b, c, d in row["boxes"]))
    print(f"The peak is on the thing for {sum(hits)} of {len(hits)} statements ({sum(hits) / len(hits):.0%}).")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
