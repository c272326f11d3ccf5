"""The same questions about each of many files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ....jobs.asking import Asked, Build
from ....jobs.batch.inputs import batch_columns, pages_of
from ....jobs.batch.rows import CsvRows, JsonRows
from ....protocol import InputError, Message, Request, Result, View, as_entry, limits, message_of
from ....protocol.compose import read_questions
from ....render.html import render
from ....render.sheet import headings
from ....render.words import one_of_each
from ..uploads import Upload
from .order import Order
from .steps import Step


class BatchWork:
    survives_failures = True

    def __init__(self, order: Order, uploads: list[Upload], model: dict[str, Any], debias: int) -> None:
        if not uploads:
            raise InputError("There are no files. Choose some first.")
        self._asked = asked = Asked(order.task.strip(), read_questions(order.questions), debias, order.view)
        asked.check()
        self._uploads = [
            replace(one, view=View(asked.view.region, page)) for one in uploads for page in pages_of(one.path, None)
        ]
        self.total = len(self._uploads)
        limits.check_count(
            self.total, limits.PAGE_ROWS, Message("The job"), Message("pages"), Message("Use the command for more.")
        )
        columns = batch_columns(list(headings(asked.questions).values()), asked.task)
        self._formats: dict[str, CsvRows | JsonRows] = {
            "batch.csv": CsvRows(columns, asked.task),
            "batch.jsonl": JsonRows(),
        }

    def requests(self, start: int) -> Iterator[Build]:
        return (partial(self._request, upload) for upload in self._uploads[start:])

    def thumbnail(self, number: int) -> str | None:
        return self._uploads[number].thumbnail()

    def view(self, steps: Sequence[Step], has_ended: bool, language: str) -> tuple[str, list[str]]:
        rows: list[dict[str, Any]] = []
        warnings: list[str] = []
        for upload, (outcome, thumbnail) in zip(self._uploads, steps, strict=False):
            if isinstance(outcome, Result):
                rows.append({"name": upload.title, "thumbnail": thumbnail, "answers": outcome.answers, "error": ""})
                warnings += outcome.warnings
            else:
                rows.append({"name": upload.title, "thumbnail": None, "error": message_of(outcome)})
        titles = [as_entry(question.instructions) or name for name, question in self._asked.questions.items()]
        table = render("batch.table", language, rows, titles)
        return table + render("result.warnings", language, one_of_each(warnings)), list(self._formats)

    def file(self, name: str, steps: Sequence[Step], language: str) -> bytes | None:
        rows = self._formats.get(name)
        if rows is None:
            return None
        done = zip(self._uploads, steps, strict=False)
        return rows.header + b"".join(rows.row(upload.title, step.outcome) for upload, step in done)

    def _request(self, upload: Upload) -> Request:
        return self._asked.about(upload.item)
