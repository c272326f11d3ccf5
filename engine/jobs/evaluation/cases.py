"""A file of labels, of any kind, as cases to ask the model about."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...learning.targets import Target
from ...media.sources import media_item
from ...protocol import WHOLE, InputError, Message, Question, Request, View, joined, quote
from ...protocol.compose import compose
from ...protocol.files import JSON_LINES
from ...protocol.request import with_view
from ...read_ahead import BuildRequest
from ...sheets.labels import LabelledPicture, labels_of_file, labels_of_table
from ...sheets.rows import StoredTable
from ...sheets.sheet import Sheet
from .case import Case
from .finders import Finder
from .row_format import read_rows


@dataclass(frozen=True)
class LabelSet:
    cases: Sequence[Case]
    warnings: Sequence[Message] = ()
    is_unmarked_batch: bool = False
    table: StoredTable | None = None  # that they come from


def read_label_set(
    path: Path,
    sheet: Sheet | None,
    find: Finder,
    task: str = "",
    questions: Mapping[str, Question] | None = None,
    view: View = WHOLE,
) -> LabelSet:
    """Read a batch's table, a spreadsheet or OneJev's rows. `sheet` is the file as a batch's table, if it is one."""
    if sheet or not path.name.lower().endswith((*JSON_LINES, ".json")):
        label_set = _from_spreadsheet(path, sheet, find, task.strip(), questions or {})
    elif task.strip() or questions:
        raise InputError("The rows of {name} have their own states and questions, so give no others.", quote(path.name))
    else:
        label_set = LabelSet(read_rows(path, find))
    if not label_set.cases:
        none = Message("{name} has no labels.", quote(path.name))
        raise InputError(joined([none, *label_set.warnings]))
    if view == WHOLE:
        return label_set
    cases = [
        replace(case, build=partial(_viewed, case.build, view), region=case.region or str(view.region or ""))
        for case in label_set.cases
    ]
    return replace(label_set, cases=cases)


def _from_spreadsheet(
    path: Path, sheet: Sheet | None, find: Finder, task: str, questions: Mapping[str, Question]
) -> LabelSet:
    found = labels_of_table(sheet, task, questions) if sheet else labels_of_file(path, task, questions)
    locate = find.in_table(sheet.table) if sheet else lambda file, _: find(file)
    cases: dict[Any, Case] = {}  # copies of a picture share their labels, which count once
    for subject, by_heading in found.targets.items():
        targets = list(by_heading.values())
        same = subject._replace(file=subject.file.partition("#page=")[2]) if subject.digest else subject
        case = Case(subject.file, targets, partial(_request, subject, targets, locate), *subject[1:])
        cases.setdefault((same, *((heading, one.distribution) for heading, one in by_heading.items())), case)
    return LabelSet(list(cases.values()), found.warnings, found.is_unmarked_batch, sheet.table if sheet else None)


def _request(subject: LabelledPicture, targets: Sequence[Target], locate: Callable[[str, str | None], Path]) -> Request:
    item = media_item(locate(subject.file, subject.digest), view=View.of(subject.region))
    return compose([item], subject.task, {str(i): target.question for i, target in enumerate(targets)})


def _viewed(build: BuildRequest, view: View) -> Request:
    return with_view(build(), view)
