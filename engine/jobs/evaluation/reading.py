"""A label file of either kind."""

from collections.abc import Mapping
from pathlib import Path

from ...protocol import InputError, Message, Question, joined, quote
from ...protocol.files import JSON_LINES
from .labels import Find, Labels
from .rows import read_rows
from .sheets import read_sheet


def read_labels(path: Path, find: Find, task: str, questions: Mapping[str, Question]) -> Labels:
    if not path.name.lower().endswith((*JSON_LINES, ".json")):
        labels = read_sheet(path, find, task.strip(), questions)
    elif task.strip() or questions:
        raise InputError("The rows of {name} have their own states and questions, so give no others.", quote(path.name))
    else:
        labels = read_rows(path, find)
    if not labels.cases:
        empty = Message("{name} has no labels.", quote(path.name))
        raise InputError(joined([empty, *labels.warnings]))
    return labels
