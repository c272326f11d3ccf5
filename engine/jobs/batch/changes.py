"""What has become of a table's files since they were asked about: they are told by their content."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...protocol.attachments import as_on_disk
from ...protocol.views import split_page, with_page
from ...render.sheet import CHECKED
from .journal import Row


@dataclass
class Changes:
    rows: dict[str, Row]
    moved: int = 0
    dropped: int = 0
    replaced: list[Row] = field(default_factory=list)


def digests_of(files: Sequence[str]) -> list[str | None]:
    """None for a file that cannot be read."""
    by_file: dict[str, str | None] = {}
    pages = [split_page(name) for name in files]
    for file in dict(pages):
        by_file[file] = None
        try:
            if as_on_disk(Path(file)).is_file():
                with as_on_disk(Path(file)).open("rb") as content:
                    by_file[file] = hashlib.file_digest(content, "sha256").hexdigest()[:32]
        except OSError:
            continue
    return [by_file[file] and with_page(str(by_file[file]), page) for file, page in pages]


def follow(
    rows: Mapping[str, Row], present: Mapping[str, Row], searched: Sequence[str], unreadable: Sequence[str]
) -> Changes:
    """`present` has an empty row for each of this run's files. All are by key, as are the folders."""
    contents = {split_page(key)[0]: split_page(row.digest or "")[0] for key, row in present.items()}

    def has_left(key: str, row: Row) -> bool:
        """Whether the content that this row is about is no longer at its path."""
        file, content = split_page(key)[0], split_page(row.digest or "")[0]
        if file in contents:
            return bool(content and contents[file] and content != contents[file])
        return not (row.is_request or _is_under(key, unreadable) or os.path.lexists(as_on_disk(Path(file))))

    left = {key: row for key, row in rows.items() if has_left(key, row)}
    by_content = defaultdict(list)
    for key, row in left.items():
        by_content[row.digest].append(key)
    new_keys = {}
    for key, file in present.items():
        if file.digest and by_content[file.digest] and (key not in rows or key in left):
            old = min(by_content[file.digest], key=lambda old: (not left[old].edits, Path(old).name != Path(key).name))
            by_content[file.digest].remove(old)
            new_keys[old] = key
    came_from = {new: old for old, new in new_keys.items()}
    changes = Changes({}, moved=len(new_keys))
    for key, row in rows.items():
        if key in new_keys:
            row.file = present[new_keys[key]].file
            changes.rows[new_keys[key]] = row
        elif key in came_from:  # another file has moved over this one, which is thereby replaced
            newcomer = rows[came_from[key]]
            _start_again(row)
            newcomer.edits = row.edits | newcomer.edits
            changes.replaced += [newcomer] * bool(row.edits or CHECKED in row.was)
        elif key in present:
            if key in left:
                _start_again(row)
                changes.replaced.append(row)
            if present[key].digest not in (None, row.digest):
                row.digest, row.is_hopeless = present[key].digest, False
            changes.rows[key] = row
        elif not row.edits and _is_gone(key, row, left, contents, searched):
            changes.dropped += 1
        else:
            changes.rows[key] = row
    return changes


def _is_gone(key: str, row: Row, left: Mapping[str, Row], contents: Mapping[str, str], searched: Sequence[str]) -> bool:
    """Or it is the error that a whole PDF once got, whose pages now have rows."""
    return (key in left and _is_under(key, searched)) or (key in contents and "error" in row.cells)


def _start_again(row: Row) -> None:
    row.change({})
    if CHECKED in row.edits:
        row.was[CHECKED] = row.edits.pop(CHECKED)


def _is_under(key: str, folders: Sequence[str]) -> bool:
    return any(key.startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)
