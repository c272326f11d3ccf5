"""What the edits in a row of a table mean: labels for its picture, and cells that stay on the row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from ..protocol import InputError, Message, quote
from ..protocol.options import folded, option_names
from ..render.sheet import CHECKED, LEVEL, ROW_ID
from ..store import answers, exports, jobs, labels, pictures
from ..store.exports import Exported
from ..store.facts import Column
from ..store.jobs import Row
from ..store.labels import Label
from .cells import PARTLY, WHOLE_NUMBER, NotALabel, is_marked, is_noted_as_unconfirmed, number_in, option_at, option_in
from .export import COPY_DIFFERS, RowId
from .foreign import without_notes
from .mangling import has_lost_letters, looks_like_a_date
from .rows import REPLACED, StoredTable

UNCHANGED: Final = "unchanged"
Change = Label | None | Literal["unchanged"]  # None takes a label back


@dataclass(slots=True)
class EditedRow:
    exported: Exported
    row: Row
    written: Mapping[str, str]  # its cells in that export
    cells: Mapping[str, str]  # and now
    edits: dict[str, str]
    successor: Row | None = None  # the row that has its name now

    @property
    def fresh(self) -> dict[str, str]:
        """The edits that have not come in before. The others must not overrule what has happened since."""
        return {column: cell for column, cell in self.edits.items() if self.exported.edits.get(column) != cell}

    @property
    def before(self) -> dict[str, str]:
        """Its cells when this sheet last came in."""
        return {**self.written, **self.exported.edits}


def apply_edits(
    table: StoredTable, edited: Sequence[EditedRow], own_columns: Collection[str], sheet_name: str
) -> list[Message]:
    """Returns warnings."""
    warnings: list[Message] = []
    given: dict[tuple[int, int], int] = {}  # by picture and question: the option that an earlier row of this sheet gave
    for one in edited:
        if any(column == CHECKED or column in table.by_heading for column in one.exported.edits.keys() - one.edits):
            warnings.append(
                Message(
                    "The row of {file} was saved as it was before you labelled it, and keeps its labels. "
                    "To take one back, open {table} again and empty its cell.",
                    quote(one.row.name),
                    sheet_name,
                )
            )
        if one.fresh:
            _RowEditor(table, one, warnings, sheet_name).apply(given, own_columns)
            exports.keep_edits(table.db, one.exported.id, one.exported.edits | one.edits)
    return warnings


class _RowEditor:
    def __init__(self, table: StoredTable, one: EditedRow, warnings: list[Message], sheet_name: str) -> None:
        self._table, self._one, self._warnings, self._sheet_name = table, one, warnings, sheet_name
        self._row, self._picture, self._fresh, self._before = one.row, one.exported.picture, one.fresh, one.before
        self._had = labels.read_labels(table.db, [self._picture])[self._picture]
        self._plain = answers.read_answers(table.db, table.spec.setup, [self._picture])[self._picture]
        mark = one.edits.get(CHECKED, one.written.get(CHECKED, ""))
        self._mark = mark if is_marked(mark) else ""
        self._was_marked = is_marked(self._before.get(CHECKED, ""))
        self._is_partly = folded(mark) == PARTLY
        row_id = RowId.parse(one.cells.get(ROW_ID, "")) if self._is_partly and not one.exported.number else None
        self._confirmed_before = row_id.confirmed(table.by_heading) if row_id else []  # in a table without its store
        self._label_mark = "x" if self._is_partly else self._mark

    def apply(self, given: dict[tuple[int, int], int], own_columns: Collection[str]) -> None:
        row, fresh, new = self._row, self._fresh, {}
        for asked in self._table.by_heading.values() if row.kind != "own" else ():
            label = self._label(asked)
            if isinstance(label, Label) and given.setdefault((self._picture, asked.key), label.option) != label.option:
                row.own[asked.heading] = label.text or option_names(asked.question)[label.option]
                row.own |= {CHECKED: self._mark} if self._mark else {}
                self._warnings.append(Message("{file}: {warning}", quote(row.name), COPY_DIFFERS))
            elif not isinstance(label, str):
                new[asked.key] = label
        labels.give_labels(self._table.db, self._picture, new)
        answered = {heading + ending for heading in self._table.by_heading for ending in ("", LEVEL)}
        successor = self._one.successor or row
        for column, cell in fresh.items():
            if column in own_columns or row.kind == "own":
                successor.own.pop(column, None)
                successor.own |= {column: cell} if cell else {}
            elif column == "warnings":
                self._keep_warnings(cell)
            elif column == CHECKED and (not cell or self._is_partly):
                row.own.pop(CHECKED, None)
            elif column not in answered and not (column == CHECKED and self._mark and any(new.values())):
                row.own[column] = cell
        if any(new.values()) and successor is not row:
            successor.note = REPLACED
        elif any(new.values()) and row.note == REPLACED:
            row.note = None
        jobs.keep_rows(self._table.db, self._table.job, [row, successor])
        pictures.touch(self._table.db, [self._picture, successor.picture])

    def _label(self, column: Column) -> Change:
        heading, edits, had = column.heading, self._one.edits, self._had.get(column.key)
        typed_in = heading + LEVEL if edits.get(heading + LEVEL) and heading not in edits else heading
        if typed_in in self._fresh:
            return self._typed(column, self._fresh[typed_in])
        shown = edits.get(typed_in, self._one.written.get(heading, ""))
        if (
            self._mark and not self._was_marked and not self._is_held_back(heading)
        ) or heading in self._confirmed_before:
            return self._confirmed(column, shown)
        if had and self._was_marked and not self._label_mark and CHECKED in self._fresh:
            plain, name = self._plain.get(column.key), option_names(column.question)[had.option]
            is_correction = had.text or not plain or plain.option != had.option
            return Label(had.option, had.text or name) if is_correction and number_in(shown) is None else None
        return UNCHANGED

    def _is_held_back(self, heading: str) -> bool:
        """Whether an earlier release's row, which comes without its export, keeps its mark off this answer."""
        return not self._one.exported.number and is_noted_as_unconfirmed(self._one.written.get("warnings", ""), heading)

    def _typed(self, column: Column, cell: str) -> Change:
        heading, own, whole = column.heading, self._row.own, WHOLE_NUMBER.fullmatch(folded(cell))
        option, names = option_in(cell, column.question), option_names(column.question)
        if whole and isinstance(option, NotALabel):
            option, cell = option_in(whole[1], column.question), whole[1]
        if not isinstance(option, NotALabel):
            own.pop(heading, None)
            return Label(option, names[option] if looks_like_a_date(cell) else cell, self._label_mark)
        was_shown = self._was_marked or isinstance(option_in(self._before.get(heading, ""), column.question), int)
        is_labelled = column.key in self._had
        if cell and (option is NotALabel.UNKNOWN or set(cell) == {"?"}):
            self._warnings.append(not_a_label(quote(self._row.name), cell, column))
        if option is NotALabel.PROBABILITY and self._mark:
            own.pop(heading, None)
            return Label(option_at(number_in(cell) or 0, column.question), "", self._mark)
        if is_labelled and not cell and own.pop(heading, None) is None:
            return None if was_shown else UNCHANGED
        if cell or not is_labelled:
            own[heading] = cell
        return UNCHANGED

    def _confirmed(self, column: Column, shown: str) -> Change:
        """Return the label that a mark gives: what the person saw, whatever the model says by now."""
        heading, question, had = column.heading, column.question, self._had.get(column.key)
        option, value, cell = option_in(shown, question), number_in(shown), self._one.cells.get(heading, "")
        if sum(has_lost_letters(cell, name) for name in option_names(question)) > 1:
            raise InputError(
                "{table} was saved in an encoding that lacks the letters of the options, so {cell} in the row of "
                "{file} could be any. Type it again, and save as CSV UTF-8.",
                self._sheet_name,
                quote(cell),
                quote(self._row.name),
            )
        if isinstance(option, NotALabel) and value is not None and question.type != "choice":
            level = option_in(self._one.written.get(heading + LEVEL, ""), question)
            option = level if question.type == "score" and isinstance(level, int) else option_at(value, question)
        if isinstance(option, NotALabel):
            return UNCHANGED
        return Label(option, had.text if had and had.option == option else "", self._label_mark)

    def _keep_warnings(self, cell: str) -> None:
        row = self._row
        now, before = (
            without_notes(one, self._table, row.note, COPY_DIFFERS) for one in (cell, self._before.get("warnings", ""))
        )
        if now != before:
            row.own["warnings"] = now
        if row.note and row.note not in cell:
            row.note = None


def not_a_label(file: str, cell: str, column: Column) -> Message:
    cause = Message("Write one of {allowed}.", quote(", ".join(option_names(column.question)), 200))
    if "?" in cell:
        cause = Message("It may have been saved in an encoding that lacks its letters. Save it as CSV UTF-8.")
    elif looks_like_a_date(cell):
        cause = Message("A spreadsheet may have made a date of it. Type an apostrophe before it.")
    return Message(
        "The row of {file} has {cell} under {heading}, which is no label. {cause}",
        file,
        quote(cell),
        quote(column.heading),
        cause,
    )
