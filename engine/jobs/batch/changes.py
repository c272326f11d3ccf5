"""Bringing a batch's rows in step with its files. A row follows its content, whatever becomes of the name."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from ...protocol import Message
from ...render.sheet import CHECKED
from ...store import answers, jobs, labels
from ...store.jobs import Row
from ...store.pictures import NO_CONTENT, digest_without_content
from ..sheets.cells import option_names
from .batch import Batch
from .files import Files, Found
from .inputs import Inputs

REPLACED = Message("The file was replaced, so this row was asked again. Its labels stay with the earlier picture.")
GONE = Message("The file is gone, or was both renamed and changed. This row is kept for what you wrote in it.")

Key = tuple[str, int | None]  # a file's, and its page


@dataclass
class Changes:
    present: list[int] = field(default_factory=list)  # the rows of this run's inputs
    moved: int = 0
    replaced: int = 0
    dropped: int = 0
    replaced_with_labels: list[str] = field(default_factory=list)  # names
    gone_with_edits: list[str] = field(default_factory=list)


def follow(batch: Batch, files: Files, inputs: Inputs, found: Sequence[Found]) -> Changes:
    with batch.store.transaction():
        return _Follower(batch, files, inputs).follow(found)


class _Follower:
    def __init__(self, batch: Batch, files: Files, inputs: Inputs) -> None:
        self._batch, self._store, self._files, self._inputs = batch, batch.store, files, inputs
        self._rows = [row for some in jobs.rows_in_order(batch.store, batch.job, unlisted_too=True) for row in some]
        self._changes = Changes()
        self._dirty: dict[int, Row] = {}  # by `id`, since a new row has no number yet

    def follow(self, found: Sequence[Found]) -> Changes:
        present = {(self._files.key(one.path), one.page): one for one in found}
        contents = {file: one.digest for (file, _), one in present.items()}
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
        present = {key: one for key, one in present.items() if key in at or key[0] not in unread}
        movers = {key: self._move(spare, one) for key, one in present.items() if key not in at}
        moved = {id(row) for row in movers.values() if row}
        left = {key: row for key, row in left.items() if id(row) not in moved}
        rows = [self._place(one, at.get(key) or movers[key], left.pop(key, None)) for key, one in present.items()]
        for key, row in left.items():
            self._see_off(row, key[0] in contents)
        for (file, page), row in at.items():  # the error that a whole PDF once got, whose pages now have rows
            if page is None and contents.get(file) and (file, page) not in present:
                self._see_off(row, True)
        rows += self._requests()
        self._put_in_order(rows)
        if self._dirty:
            jobs.keep_rows(self._store, self._batch.job, self._dirty.values())
            self._store.count_up("revisions")
        self._changes.present = [row.id for row in rows]
        return self._changes

    def _has_left(self, row: Row, content: str | None) -> bool:
        """`content` is the digest at its path: None if that cannot be read, and empty if it was not looked at."""
        if content != "":
            return bool(content) and content != row.digest and not row.digest.startswith(NO_CONTENT)
        return not (self._is_under(row, self._inputs.unreadable) or os.path.lexists(self._files.on_disk(row.path)))

    def _move(self, spare: dict[tuple[str, int | None], list[Row]], one: Found) -> Row | None:
        candidates = spare.get((one.digest or "", one.page))
        if not candidates:
            return None
        name = PurePath(one.name).name
        row = min(candidates, key=lambda row: (not row.own, not row.is_listed, PurePath(row.name).name != name))
        candidates[:] = [other for other in candidates if other is not row]
        self._changes.moved += row.is_listed
        self._change(row, name=one.name, path=one.path, is_listed=True)
        return row

    def _place(self, one: Found, row: Row | None, earlier: Row | None) -> Row:
        """`row` is about this content, and `earlier` about what was at this path before."""
        digest = one.digest or (row.digest if row else digest_without_content(one.name))
        if row is None:
            row = Row("file", one.name, one.path, self._batch.picture(digest, one.page), digest, one.page, -1)
            self._dirty[id(row)] = row
        elif row.digest != digest:
            self._adopt(row, digest)
        if row.note == GONE:
            self._change(row, note=None)
        if earlier:
            self._replace(earlier, row)
        return row

    def _replace(self, earlier: Row, row: Row) -> None:
        """A person's own columns are about the name, and stay with it. The rest stays with the earlier picture."""
        notes = {column: cell for column, cell in earlier.own.items() if column in self._batch.spec.own_columns}
        both = {
            column: f"{cell}; {notes[column]}" for column, cell in row.own.items() if notes.get(column, cell) != cell
        }
        self._change(row, own=notes | row.own | both, position=earlier.position)
        self._changes.replaced += 1
        if self._has_labels(earlier):
            self._change(row, note=REPLACED)
            self._changes.replaced_with_labels.append(row.name)
        self._change(earlier, is_listed=False, own={key: earlier.own[key] for key in earlier.own.keys() - notes.keys()})

    def _adopt(self, row: Row, digest: str) -> None:
        """The content of a row that had only a name is now known."""
        old, new = row.picture, self._batch.picture(digest, row.page)
        self._store.query("DELETE FROM replies WHERE picture = ? AND final_for IS NULL AND error != 'null'", old)
        answers.move_answers(self._store, "picture", old, new)
        given, own = labels.read_labels(self._store, [old, new]), dict(row.own)
        for column in self._batch.columns:
            label = given[old].get(column.key)
            if label and given[new].get(column.key, label).option != label.option:
                own[column.heading] = label.text or option_names(column.question)[label.option]
        labels.give_labels(self._store, new, given[old] | given[new])
        labels.give_labels(self._store, old, dict.fromkeys(given[old]))
        self._store.query("UPDATE exports SET picture = ? WHERE picture = ?", new, old)
        self._change(row, picture=new, digest=digest, own=own)

    def _see_off(self, row: Row, was_given: bool) -> None:
        """Of a row whose content is nowhere among the inputs."""
        if not (was_given or self._is_under(row, self._inputs.folders)):
            return
        if not (self._has_labels(row) or row.own):
            self._change(row, is_listed=False)
            self._changes.dropped += 1
        else:
            self._change(row, note=GONE)
            self._changes.gone_with_edits.append(row.name)

    def _requests(self) -> list[Row]:
        known, rows = {row.name: row for row in self._rows if row.digest.startswith(NO_CONTENT)}, []
        for name, has_questions in self._inputs.ids.items():
            digest = digest_without_content(name)
            row = known.get(name) or Row("request", name, "", self._batch.picture(digest, None), digest, None, -1)
            self._change(row, kind="request with questions" if has_questions else "request", is_listed=True)
            rows.append(row)
        return rows

    def _put_in_order(self, rows: Sequence[Row]) -> None:
        """This run's rows take the order of its inputs, among the places that they have."""
        end = max((row.position for row in self._rows), default=-1) + 1
        places = sorted({row.position for row in rows if row.position >= 0})
        for row, place in zip(rows, [*places, *range(end, end + len(rows) - len(places))], strict=True):
            self._change(row, position=place)

    def _has_labels(self, row: Row) -> bool:
        return bool(self._batch.entries([row])[0].labels or CHECKED in row.own)

    def _is_under(self, row: Row, folders: Sequence[str]) -> bool:
        file = self._files.whole(row.path)
        return any(file.startswith(self._files.whole(folder).rstrip(os.sep) + os.sep) for folder in folders)

    def _change(self, row: Row, **values: object) -> None:
        for name, value in values.items():
            if getattr(row, name) != value:
                setattr(row, name, value)
                self._dirty[id(row)] = row
