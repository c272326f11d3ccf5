"""A batch's rows in either format, and reading back those that are whole."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from ...protocol import Result
from ...render.sheet import answer_cells, as_written, csv_row, csv_text
from ..asking import Failure


@dataclass(frozen=True)
class CsvRows:
    columns: Sequence[str]
    task: str

    @property
    def header(self) -> bytes:
        return _encoded(csv_text(self.columns))

    def row(self, name: str, outcome: Result | Failure) -> bytes:
        cells = {"file": name, "task": self.task}
        if isinstance(outcome, Result):
            cells |= answer_cells(outcome.answers) | {"warnings": " ".join(outcome.warnings)}
        else:
            cells["error"] = str(outcome)
        return _encoded(csv_row(self.columns, cells))

    def whole_rows(self, file: BinaryIO) -> Iterator[tuple[str, int]]:
        """Each row's name and length. A cell may hold line breaks, so a row ends where its quotes are even."""
        record = b""
        for line in file:
            record += line
            if record.endswith(b"\n") and record.count(b'"') % 2 == 0:
                first, *_ = next(csv.reader([record.decode()])) or [""]
                yield as_written(first), len(record)
                record = b""
        if record.count(b"\r\n") > 1 + self.task.count("\r\n"):
            raise ValueError("a quote is never closed")  # no kill leaves several rows unfinished


class JsonRows:
    header = b""

    def row(self, name: str, outcome: Result | Failure) -> bytes:
        content = outcome.to_dict() if isinstance(outcome, Result) else {"error": str(outcome)}
        return _encoded(json.dumps({"file": name, **content}, ensure_ascii=False) + "\n")

    def whole_rows(self, file: BinaryIO) -> Iterator[tuple[str, int]]:
        for line in file:
            if line.endswith(b"\n"):
                yield json.loads(line)["file"] if line.strip() else "", len(line)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
