"""The one place where a person's edits come in. An edit is whatever differs from the export that its row came from."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from ..media.pictures import path_and_page
from ..protocol import InputError, Message, quote
from ..protocol.options import chosen_option, folded, option_names
from ..protocol.result import PLACES
from ..protocol.views import split_page
from ..render.sheet import CHECKED, CONFIDENCE, ROW_ID
from ..store import answers, exports, jobs, labels
from ..store.exports import Exported
from ..store.jobs import AT_ONCE, Row
from ..store.pictures import digest_without_content
from .cells import WHOLE_NUMBER, is_marked, is_rounded, number_in, places_in
from .export import CsvExport, RowId, json_row
from .foreign import models_cells, origin_of, take_answers
from .labelling import EditedRow, apply_edits
from .mangling import has_lost_its_point, has_lost_letters, is_reformatted
from .reading import SavedCells
from .rows import Entry, StoredTable

CHANGES_EXPORTED = "changes exported"  # a counter: how many changes the store had at its last export


@dataclass
class Taken:
    own_columns: list[str]
    deleted: set[str] = field(default_factory=set)  # columns
    rounded: list[str] = field(default_factory=list)  # headings of those whose answers were all saved as 0 and 1
    warnings: list[Message] = field(default_factory=list)
    is_stale: bool = False  # a later export has replaced the one that it came from
    numbers: Mapping[int, int] = field(default_factory=dict)  # of the rows in the sheet, by their ids


def take_edits(table: StoredTable, sheet: SavedCells, name: str, present: Container[int]) -> Taken:
    """Store a saved table's edits, all or none. The rows that are `present` stay even if the sheet lacks them."""
    with table.db.transaction():
        return _EditReader(table, name, present).take(sheet)


def take_json_edits(table: StoredTable, sheet: SavedCells, name: str, present: Container[int]) -> Taken:
    """Take in a saved JSON Lines table: its labels, the keys that a person added, and any changed answer."""
    with table.db.transaction():
        reader = _EditReader(table, name, present)
        is_current = table.db.counter("changes") == table.db.counter(CHANGES_EXPORTED)
        for number, cells in enumerate(sheet.rows, 1):
            row = reader.row_named(cells["file"])
            (entry,) = table.entries([row])
            row.own, given = {}, cells.get("answers") or {}
            ours = [json_row(table, entry).get("answers", {})]
            entry.taught = {}
            ours.append(json_row(table, entry).get("answers", {}))
            changed = {key: one for key, one in given.items() if key in ours[0] and all(one != o[key] for o in ours)}
            others = cells.keys() - {"file", "model", "answers", "usage", "jevlens", "error", "labels"}
            row.own = {key: cells[key] for key in cells if key in others} | ({"answers": changed} if changed else {})
            reader.seen[row.id] = number
            _take_json_labels(table, entry, cells.get("labels"), is_current)
            jobs.keep_rows(table.db, table.job, [row])
        reader.follow_deletions(lambda entry: entry.reply is not None)
    return Taken([], numbers=reader.seen)


def _take_json_labels(table: StoredTable, entry: Entry, given: Any, is_current: bool) -> None:
    """Keep the labels that a person wrote into a line. One overrules a stored label only if the file `is_current`."""
    for column in entry.columns if isinstance(given, dict) else ():
        had = entry.labels.get(column.name)
        if column.name not in given or (had and not is_current):
            continue
        try:
            option = chosen_option(given[column.name], column.question)
        except InputError as error:
            raise InputError("{where}: {error}", quote(entry.row.name), error) from None
        if not had and not is_current and labels.has_history(table.db, entry.row.picture, column.key):
            continue  # it was taken back since
        if not had or had.option != option:
            table.store.label(
                entry.row.as_picture(table.base), table.spec.task, table.spec.region, column.question, option
            )


class _EditReader:
    def __init__(self, table: StoredTable, name: str, present: Container[int]) -> None:
        self._table, self._db, self._name, self._present = table, table.db, name, present
        self._rows = {row.id: row for row in table.rows(unlisted_too=True)}
        self._by_name = {row.name.strip(): row for row in sorted(self._rows.values(), key=lambda row: row.is_listed)}
        self._layout = cache(lambda key: table.db.meaning_of(key)[0])
        self._layouts: set[int] = set()
        self._numbers = [heading for heading, column in table.by_heading.items() if column.question.type != "choice"]
        self._places: dict[str, int] = defaultdict(int)  # by heading: the most that any of its answers still shows
        self._typed_into: set[str] = set()  # headings under which some cell is not its answer, even rounded
        self._has_marks = False
        self._doubts: list[Message] = []
        self._ids_by_name = cache(lambda: exports.ids_by_name(table.db))
        self.seen: dict[int, int] = {}  # by row: its number in the sheet

    def take(self, sheet: SavedCells) -> Taken:
        edited, newest, rows, numbers = [], 0, iter(sheet.rows), iter(sheet.numbers)
        while some := list(islice(rows, AT_ONCE)):
            known = exports.read_exported(self._db, [cells.get(ROW_ID, "").lower() for cells in some])
            for cells in some:
                one = self._compare(cells, known.get(cells.get(ROW_ID, "").lower()))
                self.seen[one.row.id] = next(numbers, 0)
                newest = max(newest, one.exported.number)
                edited += [one] if one.edits or one.exported.edits else []
        taken = Taken([], numbers=self.seen, is_stale=newest < self._db.counter("exports"))
        if not self.seen:
            return Taken(self._table.spec.own_columns)
        taken.rounded = self._forgive_rounding(edited)
        self._refuse_twins(edited)
        written = {column for layout in self._layouts for column in self._layout(layout)}
        ours = CsvExport(self._table).ours
        taken.deleted = (written or set(ours)) - set(sheet.columns)
        filled = {column for one in edited for column, cell in one.edits.items() if cell}
        added = [title for title in sheet.columns if title[0] != "(" or title in filled]
        own = dict.fromkeys([*self._table.spec.own_columns, *added])
        taken.own_columns = [column for column in own if column not in (*ours, *taken.deleted, ROW_ID)]

        def was_exported(entry: Entry) -> bool:
            """This sheet may be older than the row. That is given the benefit of the doubt if it holds any work."""
            first = entry.row.first_export
            return first is not None and (first <= newest or not (entry.labels or entry.row.own))

        self.follow_deletions(was_exported, set(self._table.spec.own_columns) & taken.deleted)
        for one in edited:  # a person's own columns stay with the name of a file that was replaced
            one.successor = one.row if one.row.is_listed else self._by_name.get(one.row.name.strip(), one.row)
        taken.warnings = [*self._doubts, *apply_edits(self._table, edited, taken.own_columns, self._name)]
        return taken

    def follow_deletions(self, was_exported: Callable[[Entry], bool], own_columns: Iterable[str] = ()) -> None:
        """Take each row that a person has deleted out of the table, until a run is given its file."""
        changed = []
        for row in self._rows.values():
            is_absent = row.is_listed and row.id not in self.seen and row.id not in self._present
            if is_absent and was_exported(self._table.entries([row])[0]):
                row.is_listed = False
                answers.retry_errors(self._db, row.picture)
                changed.append(row)
            if not row.own.keys().isdisjoint(own_columns):
                row.own = {column: cell for column, cell in row.own.items() if column not in own_columns}
                changed.append(row)
        names = {row.name for row in self._rows.values() if row.is_listed}
        for row in (self._rows[number] for number in self.seen):
            if not row.is_listed and (row.name not in names or row.kind == "own"):
                row.is_listed = True
                changed.append(row)
        self._by_name |= {row.name.strip(): row for row in self._rows.values() if row.is_listed}
        if changed:
            jobs.keep_rows(self._db, self._table.job, changed)
            self._db.count_up("revisions")

    def row_named(self, name: str, digest: str | None = None, own: Any = None) -> Row:
        """Return the row of that name, or a new one if there is none, or if `digest` says that it is about another
        picture.
        """
        row = self._by_name.get(name.strip()) if name else None
        if row and digest in (None, row.digest):
            return row
        path, page = path_and_page(name, self._table.base)
        digest = digest or digest_without_content(name or own)
        picture = self._table.picture_id(digest, page)
        same = jobs.rows_of_pictures(self._db, self._table.job, [picture])
        row = next((self._rows[one.id] for one in same if one.id not in self.seen), None)
        if row is None:
            row = Row("file" if name else "own", name, path, picture, digest, page, 2**40 + len(self._rows))
            jobs.keep_rows(self._db, self._table.job, [row])
            self._db.count_up("revisions")
            self._rows[row.id] = row
            self._by_name.setdefault(name.strip(), row)
        return row

    def _compare(self, cells: dict[str, str], exported: Exported | None) -> EditedRow:
        if exported is None and cells["file"] and not RowId.parse(cells.get(ROW_ID, "")):
            exported = self._origin(cells)
        written = self._written(exported) if exported else {}
        if exported and self._names_another_file(cells["file"], written["file"]):
            exported, written = self._as_if_exported(cells, by_name=True)
        elif exported:
            self._layouts.update([exported.layout] if exported.number else [])
        else:
            exported, written = self._as_if_exported(cells, by_name=False)
        edits = self._edits(cells, written)
        for heading in self._numbers:
            cell = cells.get(heading, "")
            if heading in edits and not is_rounded(cell, written.get(heading, "")):
                self._typed_into.add(heading)
            elif self._places[heading] < PLACES and heading not in edits and number_in(cell) is not None:
                self._places[heading] = max(self._places[heading], places_in(cell))
        self._has_marks |= bool(cells.get(CHECKED) and is_marked(cells[CHECKED]))
        is_needed = edits or exported.edits
        return EditedRow(exported, self._rows[exported.row], written, cells if is_needed else {}, edits)

    def _as_if_exported(self, cells: dict[str, str], by_name: bool) -> tuple[Exported, dict[str, str]]:
        """Make up the export of a row that has none.

        Nothing that it lacks is taken back, since nobody knows that it was ever there.
        """
        table, row_id = self._table, RowId.parse(cells.get(ROW_ID, ""))
        row = self.row_named(cells["file"], row_id.digest if row_id and not by_name else None, cells)
        verdicts = row_id.options(table.by_heading) if row_id else {}
        if not row_id:
            (entry,) = table.entries([row])
            for column in entry.columns:
                name, heading, question = column.name, column.heading, column.question
                if name in entry.plain:
                    is_plain = cells.get(heading) == option_names(question)[entry.plain[name].option]
                    verdicts[heading] = (entry.plain if is_plain else entry.answers)[name].option
        written = models_cells(table, cells, verdicts)
        if row_id and not by_name:
            take_answers(table, row, written, row_id)
        return Exported("", 0, row.id, row.picture, 0, (), {}), written

    def _origin(self, cells: dict[str, str]) -> Exported | None:
        """Return the export that a row without an id came from."""
        ids = self._ids_by_name().get(cells["file"], [])
        found = exports.read_exported(self._db, ids)
        edits = {one.id: set(self._edits(cells, self._written(one) | one.edits)) for one in found.values()}
        exported, warning = origin_of(cells, [found[one] for one in ids], edits)
        self._doubts += [warning] if warning else []
        return exported

    def _written(self, exported: Exported) -> dict[str, str]:
        return dict(zip(self._layout(exported.layout), exported.cells, strict=False))

    def _edits(self, cells: Mapping[str, str], written: Mapping[str, str]) -> dict[str, str]:
        return {
            column: cell
            for column, cell in cells.items()
            if cell != written.get(column, "") and column not in ("file", ROW_ID)
            if not self._is_unchanged(column, cells, written)
        }

    def _names_another_file(self, name: str, written: str) -> bool:
        """Whether a changed name is another file's.

        Then the person means that file. Any other change to a name is the spreadsheet's.
        """
        if not name or is_reformatted(name, written) or has_lost_letters(name, written):
            return False
        return name in self._by_name or os.path.lexists(self._table.base / split_page(name)[0])

    def _is_unchanged(self, column: str, cells: Mapping[str, str], written: Mapping[str, str]) -> bool:
        """Whether a cell is as it was exported.

        A whole number in place of an answer may be a label, which only its whole column can tell.
        """
        cell, before = cells[column], written.get(column, "")
        if column in self._numbers and number_in(before) is not None and _is_whole(cell):
            confidence, was = cells.get(column + CONFIDENCE, ""), written.get(column + CONFIDENCE, "")
            return has_lost_its_point(cell, before) and (len(cell) > 2 or has_lost_its_point(confidence, was))
        if column in self._table.spec.own_columns:
            return cell == before.strip() or has_lost_letters(cell, before)
        if is_rounded(cell, before) and (column in self._numbers or column.endswith(CONFIDENCE)):
            return True
        return is_reformatted(cell, before) or has_lost_letters(cell, before) or has_lost_its_point(cell, before)

    def _forgive_rounding(self, edited: Iterable[EditedRow]) -> list[str]:
        """Returns the headings under which every answer was rounded to a whole number."""
        rounded = set()
        for one, heading in ((one, heading) for one in edited for heading in self._numbers if heading in one.edits):
            places, confidence = self._places[heading], one.cells.get(heading + CONFIDENCE, "")
            if places < PLACES and is_rounded(one.edits[heading], one.written.get(heading, ""), places or None):
                is_whole_column = not places and not self._has_marks and heading not in self._typed_into
                was = number_in(one.written.get(heading + CONFIDENCE, "")) or 1
                if places or is_whole_column or (confidence.isdecimal() and was < 0.999):
                    del one.edits[heading]
                    rounded |= {heading} if is_whole_column else set()
        return sorted(rounded)

    def _refuse_twins(self, edited: Iterable[EditedRow]) -> None:
        by_row: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
        for one in edited:
            earlier = by_row[one.row.id, one.exported.picture]
            if any(earlier.setdefault(column, cell) != cell for column, cell in one.edits.items()):
                raise InputError(
                    "{name} has two different rows for {file}. Delete one.", self._name, quote(one.row.name)
                )


def _is_whole(cell: str) -> bool:
    return cell.isdecimal() or bool(WHOLE_NUMBER.fullmatch(folded(cell)) and float(cell.replace(",", ".")) < 10)
