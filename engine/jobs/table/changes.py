"""Bringing a table's rows in step with its files. A row follows its content, whatever becomes of the name."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ...media.pictures import Picture
from ...protocol.options import option_names
from ...render.sheet import CHECKED
from ...sheets.rows import GONE, REPLACED, StoredTable
from ...store import exports, jobs, labels
from ...store.jobs import Row
from ...store.pictures import NO_CONTENT, digest_without_content
from ..inputs import Inputs

Key = tuple[str, int | None]  # a file's, and its page


@dataclass
class Changes:
    present: list[int] = field(default_factory=list)  # the rows of this run's inputs
    moved: int = 0
    replaced: int = 0
    dropped: list[str] = field(default_factory=list)  # names, as are the next two
    replaced_with_labels: list[str] = field(default_factory=list)
    gone_with_edits: list[str] = field(default_factory=list)


def follow(table: StoredTable, inputs: Inputs, found: Sequence[Picture], request_ids: Mapping[str, bool]) -> Changes:
    """Add, move and drop rows to match the pictures that were `found` among the inputs, and the requests."""
    with table.db.transaction():
        return _Follower(table, inputs, request_ids).follow(found)


class _Follower:
    def __init__(self, table: StoredTable, inputs: Inputs, request_ids: Mapping[str, bool]) -> None:
        self._table = table
        self._db = table.db
        self._inputs = inputs
        self._files = inputs.index
        self._request_ids = request_ids
        self._rows = list(table.rows(unlisted_too=True))
        self._changes = Changes()
        self._dirty: dict[int, Row] = {}  # by `id`, since a new row has no number yet

    def follow(self, found: Sequence[Picture]) -> Changes:
        present = {(self._files.key(picture.path), picture.page): picture for picture in found}
        contents = {file: picture.digest for (file, _), picture in present.items()}
        at: dict[Key, Row] = {}  # those whose content is still at their path
        left: dict[Key, Row] = {}
        spare = defaultdict(list)  # by content: those, and rows that have left the table
        for row in sorted((row for row in self._rows if row.kind == "file"), key=lambda row: not row.is_listed):
            key = self._files.key(row.path), row.page
            if row.is_listed and key not in at and not self._has_left(row, contents.get(key[0], "")):
                at[key] = row
                continue
            spare[row.digest, row.page].append(row)
            if row.is_listed and left.setdefault(key, row) is not row:
                self._change(row, is_listed=False)
        unread = {file for file, _ in at if file in contents and not contents[file]}
        present = {key: picture for key, picture in present.items() if key in at or key[0] not in unread}
        movers = {key: self._move(spare, picture) for key, picture in present.items() if key not in at}
        moved = {id(row) for row in movers.values() if row}
        left = {key: row for key, row in left.items() if id(row) not in moved}
        rows = [
            self._place(picture, at.get(key) or movers[key], left.pop(key, None)) for key, picture in present.items()
        ]
        for key, row in left.items():
            self._drop_or_keep(row, key[0] in contents)
        for (file, page), row in at.items():  # the error that a whole PDF once got, whose pages now have rows
            if page is None and contents.get(file) and (file, page) not in present:
                self._drop_or_keep(row, True)
        rows += self._requests()
        self._put_in_order(rows)
        if self._dirty:
            jobs.keep_rows(self._db, self._table.job, self._dirty.values())
            self._db.count_up("revisions")
        self._changes.present = [row.id for row in rows]
        return self._changes

    def _has_left(self, row: Row, content: str | None) -> bool:
        """Whether a row's picture is no longer at its path.

        `content` is the digest there: None if that cannot be read, and empty if it was not looked at.
        """
        if content != "":
            return bool(content) and content != row.digest and not row.digest.startswith(NO_CONTENT)
        return not (self._is_under(row, self._inputs.unreadable) or os.path.lexists(self._files.on_disk(row.path)))

    def _move(self, spare: dict[tuple[str, int | None], list[Row]], picture: Picture) -> Row | None:
        """Give a picture a spare row with its content, if there is one, and return that row."""
        candidates = spare.get((picture.digest or "", picture.page))
        if not candidates:
            return None
        name = PurePath(picture.name).name
        row = min(candidates, key=lambda row: (not row.own, not row.is_listed, PurePath(row.name).name != name))
        candidates[:] = [other for other in candidates if other is not row]
        self._changes.moved += row.is_listed
        self._change(row, name=picture.name, path=picture.path, is_listed=True)
        return row

    def _place(self, picture: Picture, row: Row | None, earlier: Row | None) -> Row:
        """Return a picture's row. `row` is about this content, and `earlier` about what was at its path before."""
        digest = picture.digest or (row.digest if row else digest_without_content(picture.name))
        if row is None:
            row = Row(
                "file",
                picture.name,
                picture.path,
                self._table.picture_id(digest, picture.page),
                digest,
                picture.page,
                -1,
            )
            self._dirty[id(row)] = row
        elif row.digest != digest:
            self._give_content(row, digest)
        if row.note == GONE:
            self._change(row, note=None)
        if earlier:
            self._replace(earlier, row)
        return row

    def _replace(self, earlier: Row, row: Row) -> None:
        """Put `row` in the place of `earlier`. Notes stay with the name, and labels with the picture."""
        notes = {column: cell for column, cell in earlier.own.items() if column in self._table.spec.own_columns}
        both = {
            column: f"{cell}; {notes[column]}" for column, cell in row.own.items() if notes.get(column, cell) != cell
        }
        self._change(row, own=notes | row.own | both, position=earlier.position)
        self._changes.replaced += 1
        if self._has_labels(earlier):
            self._change(row, note=REPLACED)
            self._changes.replaced_with_labels.append(row.name)
        self._change(earlier, is_listed=False, own={key: earlier.own[key] for key in earlier.own.keys() - notes.keys()})

    def _give_content(self, row: Row, digest: str) -> None:
        """Move a row that had only a name to its picture, with its answers and labels."""
        old, new = row.picture, self._table.picture_id(digest, row.page)
        self._table.store.move_answers(row.content, (digest, row.page or 0), self._table.spec.region)
        given, own = labels.read_labels(self._db, [old, new]), dict(row.own)
        for column in self._table.columns:
            label = given[old].get(column.key)
            if label and given[new].get(column.key, label).option != label.option:
                own[column.heading] = label.text or option_names(column.question)[label.option]
        labels.give_labels(self._db, new, given[old] | given[new])
        labels.give_labels(self._db, old, dict.fromkeys(given[old]))
        exports.move_exports(self._db, old, new)
        self._change(row, picture=new, digest=digest, own=own)

    def _drop_or_keep(self, row: Row, was_given: bool) -> None:
        """Drop a row whose content is nowhere among the inputs, unless a person has written in it."""
        if not (was_given or self._is_under(row, self._inputs.folders)):
            return
        if not (self._has_labels(row) or row.own):
            self._change(row, is_listed=False)
            self._changes.dropped.append(row.name)
        else:
            self._change(row, note=GONE)
            self._changes.gone_with_edits.append(row.name)

    def _requests(self) -> list[Row]:
        known, rows = {row.name: row for row in self._rows if row.digest.startswith(NO_CONTENT)}, []
        for name, has_questions in self._request_ids.items():
            digest = digest_without_content(name)
            row = known.get(name) or Row("request", name, "", self._table.picture_id(digest, None), digest, None, -1)
            self._change(row, kind="request with questions" if has_questions else "request", is_listed=True)
            rows.append(row)
        return rows

    def _put_in_order(self, rows: Sequence[Row]) -> None:
        """Give this run's rows the order of its inputs, among the positions that they have."""
        end = max((row.position for row in self._rows), default=-1) + 1
        places = sorted({row.position for row in rows if row.position >= 0})
        for row, place in zip(rows, [*places, *range(end, end + len(rows) - len(places))], strict=True):
            self._change(row, position=place)

    def _has_labels(self, row: Row) -> bool:
        return bool(self._table.entries([row])[0].labels or CHECKED in row.own)

    def _is_under(self, row: Row, folders: Sequence[str]) -> bool:
        file = self._files.whole(row.path)
        return any(file.startswith(self._files.whole(folder).rstrip(os.sep) + os.sep) for folder in folders)

    def _change(self, row: Row, **values: object) -> None:
        for name, value in values.items():
            if getattr(row, name) != value:
                setattr(row, name, value)
                self._dirty[id(row)] = row
