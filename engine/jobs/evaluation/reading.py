"""A label file of either kind."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...protocol import WHOLE, InputError, Message, Question, Request, View, joined, quote
from ...protocol.files import JSON_LINES
from ...protocol.request import with_view
from ..asking import Build
from .labels import Find, Labels
from .rows import read_rows
from .sheets import read_sheet


def read_labels(path: Path, find: Find, task: str, questions: Mapping[str, Question], view: View = WHOLE) -> Labels:
    if not path.name.lower().endswith((*JSON_LINES, ".json")):
        labels = read_sheet(path, find, task.strip(), questions)
    elif task.strip() or questions:
        raise InputError("The rows of {name} have their own states and questions, so give no others.", quote(path.name))
    else:
        labels = read_rows(path, find)
    if not labels.cases:
        empty = Message("{name} has no labels.", quote(path.name))
        raise InputError(joined([empty, *labels.warnings]))
    if view == WHOLE:
        return labels
    cases = [
        replace(case, build=partial(_viewed, case.build, view), region=case.region or str(view.region or ""))
        for case in labels.cases
    ]
    return replace(labels, cases=cases)


def _viewed(build: Build, view: View) -> Request:
    return with_view(build(), view)
