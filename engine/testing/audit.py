"""Which `yes` statements cannot fail: those that the model also finds true of a blank picture and of other screens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from ..api.lens import Lens
from ..protocol import limits
from .records import Record

MOST_OTHERS = 12  # screenshots, spread over the run


@dataclass
class Suspect:
    """A statement as it was checked under one task."""

    statement: str
    least: float = 0  # the highest `min` that it was checked with
    tests: set[str] = field(default_factory=set)
    own: set[str] = field(default_factory=set)  # the pictures that it was checked on
    on_blank: float = 0
    on_others: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        others = "there is no other screenshot"
        if self.on_others:
            others = f"{min(self.on_others):.3f} or more on other screenshots ({len(self.on_others)})"
        tests = ", ".join(sorted(self.tests))
        return f"{self.statement}\n    P(yes) {self.on_blank:.3f} on a blank picture, and {others}. In {tests}"


def audit(lens: Lens, folder: Path, records: Sequence[Record]) -> tuple[list[Suspect], int]:
    """Those that cannot fail, and how many were looked into."""
    by_task: dict[str, dict[str, Suspect]] = defaultdict(dict)
    for record in (record for record in records if record.pictures):
        for statement in record.held:
            suspect = by_task[record.task].setdefault(statement, Suspect(statement))
            suspect.least = max(suspect.least, record.least)
            suspect.tests.add(record.test)
            suspect.own.update(record.pictures)
    pictures = list(dict.fromkeys(name for record in records for name in [*record.unlike, *record.pictures]))
    found = []
    for task, suspects in by_task.items():
        left = list(suspects.values())
        with Image.open(folder / min(left[0].own)) as example:
            blank = Image.new("RGB", example.size, "white")
        for suspect, p in _answers(lens, blank, task, left):
            suspect.on_blank = p
        left = [suspect for suspect in left if suspect.on_blank > 0.5]
        for name in pictures[:: 1 + (len(pictures) - 1) // MOST_OTHERS]:
            for suspect, p in _answers(lens, folder / name, task, [one for one in left if name not in one.own]):
                suspect.on_others.append(p)
            left = [suspect for suspect in left if min(suspect.on_others, default=1) > 0.5]
        # With no other screenshot to go by, only a pass on the blank one is evidence enough.
        found += [suspect for suspect in left if suspect.on_others or suspect.on_blank >= suspect.least]
    return found, sum(map(len, by_task.values()))


def _answers(
    lens: Lens, picture: Image.Image | Path, task: str, suspects: Sequence[Suspect]
) -> Iterator[tuple[Suspect, float]]:
    for start in range(0, len(suspects), limits.QUESTIONS):
        some = suspects[start : start + limits.QUESTIONS]
        result = lens.ask(picture, task, [{"type": "noul", "instructions": one.statement} for one in some])
        yield from zip(some, (answer.distribution[0] for answer in result.answers.values()), strict=True)
