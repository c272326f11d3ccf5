"""How much worse a model does on statements that are negated.

python tools/negations.py MODEL LABELS.jsonl

The labels are OneJev's rows. Those that read "A dog is visible in the photo" are also asked as "No dog is ...".
"""

import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from engine import Engine


def main(model: str, labels: Path) -> None:
    engine, by_file, tally = Engine.load(model, max_image_tokens=128), defaultdict(dict), Counter()
    for row in map(json.loads, labels.read_text(encoding="utf-8").splitlines()):
        found = re.fullmatch(r"An? (.+) is visible in the photo", row["question"]["instructions"])
        if found:
            is_there, statements = row["target"].get("yes", 0) > 0.5, by_file[row["media"][0]["path"]]
            statements["as written", found[0]] = is_there
            statements["with no", f"No {found[1]} is visible in the photo"] = not is_there
            statements["with not", found[0].replace(" is ", " is not ")] = not is_there
    for file, statements in by_file.items():
        result = engine.ask(labels.parent / file, "", [statement for _, statement in statements])
        for ((form, _), is_true), answer in zip(statements.items(), result.answers.values(), strict=True):
            tally[form, "asked"] += 1
            tally[form, "right"] += (answer.distribution[0] > 0.5) == is_true
    for form in ("as written", "with no", "with not"):
        print(f"{form}: {tally[form, 'right']} of {tally[form, 'asked']} right")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
