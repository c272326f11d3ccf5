"""Which export a row came from, when its sheet has lost the column of ids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...protocol import InputError, Message, quote
from ...render.sheet import CONFIDENCE, ROW_ID
from ...store.exports import Exported
from ..sheets.cells import number_in


class Origin(NamedTuple):
    exported: Exported | None  # None if it is like none, as a row that was typed is
    warning: Message | None = None


def origin_of(cells: Mapping[str, str], same_name: Sequence[Exported], edits: Mapping[str, set[str]]) -> Origin:
    """The likest of the exports that had its name, which come oldest first. `edits` has what differs, by id."""
    numbers = {column for column, cell in cells.items() if number_in(cell) is not None}
    if ROW_ID in cells and not numbers:
        return Origin(None)
    confidences = {column for column in numbers if column.endswith(CONFIDENCE)}
    fitting = [one for one in same_name if not edits[one.id] & confidences]
    fitting = [one for one in fitting if not edits[one.id] & numbers] or fitting
    if not fitting:
        return Origin(None)
    best, name = min(reversed(fitting), key=lambda one: len(edits[one.id])), quote(cells["file"])
    if edits[best.id] and len({one.picture for one in fitting}) > 1:
        raise InputError(
            'The row of {file} has no "jevlens id", and several pictures have had that name. '
            "Delete the row, run the batch, and write in it again.",
            name,
        )
    if best is fitting[-1]:
        return Origin(best)
    outdated = Message(
        'The row of {file} has no "jevlens id", and is as an earlier table had it, so what is newer stays. '
        "If you meant to change it, do that again in the new table.",
        name,
    )
    return Origin(best, outdated)
