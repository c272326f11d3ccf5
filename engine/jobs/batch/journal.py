"""`OUT.job.rows`: what the model wrote into each row, and about which file. That tells a person's edits from it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...protocol.files import replacing, writing_to

Cells = dict[str, Any]  # by column; an empty one is left out


@dataclass
class Row:
    file: str
    digest: str | None = None  # of the file's content, when it was asked about
    cells: Cells = field(default_factory=dict)  # the model's
    edits: Cells = field(default_factory=dict)  # a person's, which show in their place
    was: Cells = field(default_factory=dict)  # what the output may still hold, since it is rewritten only now and then
    earlier: Cells = field(default_factory=dict)  # the model's before these, which an open spreadsheet may save back
    is_hopeless: bool = False  # its error would come again, unless the file changes
    is_request: bool = False  # it is a line of a list, and no file

    @property
    def shown(self) -> Cells:
        return {"file": self.file, **self.cells, **self.edits}

    def change(self, cells: Cells) -> None:
        changed = {column for column in self.cells.keys() | cells.keys() if self.cells.get(column) != cells.get(column)}
        self.was = {column: self.cells.get(column, "") for column in sorted(changed)} | self.was
        self.earlier |= {column: self.cells[column] for column in sorted(changed & self.cells.keys())}
        self.cells = cells


class Journal:
    """A row to a line. Of two lines for one file, the later counts."""

    def __init__(self, output: Path) -> None:
        self._path = output.with_name(f"{output.name}.job.rows")

    def read(self) -> list[Row]:
        rows = []
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # a kill may cut the last one short
                    rows.append(Row(**json.loads(line)))
        return rows

    def append(self, row: Row) -> None:
        with writing_to(self._path), self._path.open("ab") as file:
            file.write(_line(row))

    def write(self, rows: Iterable[Row]) -> None:
        with replacing(self._path) as file:
            file.writelines(map(_line, rows))


def _line(row: Row) -> bytes:
    return json.dumps({key: value for key, value in asdict(row).items() if value or key == "file"}).encode() + b"\n"
