"""The Batch tab."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gradio as gr

from ...jobs.asking import Asked, Model, answer_each
from ...jobs.batch.inputs import batch_columns
from ...jobs.batch.rows import CsvRows, JsonRows
from ...media.reading import preview
from ...media.sources import media_item
from ...protocol import Answer, InputError, Request, as_entry, message_of
from ...protocol.compose import read_questions
from ...render.html import data_uri, render
from ...render.sheet import headings
from ...render.words import one_of_each
from ...server.service import Service
from .. import uploads
from ..language import label
from ..parts import downloads_html, html, question_fields
from .runner import Runner

THUMBNAIL = 96


class Row(NamedTuple):
    name: str
    thumbnail: str | None  # a data URI
    answers: Mapping[str, Answer]
    error: str = ""


def batch_tab(page: gr.Blocks, service: Service) -> None:
    with gr.Row():
        files = gr.File(label=label("Pictures and videos"), file_count="multiple", height=270, elem_id="batch-files")
        with gr.Column(min_width=320):
            task, questions = question_fields("batch-")
            runner = Runner(page, service, "batch")
    runner.runs(partial(BatchJob, service.options.debias), [files, task, questions], [html(elem_id="batch-table")])


class BatchJob:
    def __init__(self, debias: int, files: list[str] | None, task: str | None, questions: str | None) -> None:
        if not files:
            raise InputError("There are no files. Choose some first.")
        uploads.check_job_size(files)
        self._asked = asked = Asked((task or "").strip(), read_questions(questions or ""), debias)
        asked.check()
        self._paths, self.total = list(map(Path, files)), len(files)
        columns = batch_columns(list(headings(asked.questions).values()), asked.task)
        self._formats: dict[str, CsvRows | JsonRows] = {
            "batch.csv": CsvRows(columns, asked.task),
            "batch.jsonl": JsonRows(),
        }
        self._written = {name: [rows.header] for name, rows in self._formats.items()}
        self._rows: list[Row] = []
        self._warnings: dict[str, None] = {}

    def steps(self, model: Model) -> Iterator[None]:
        for path, outcome in answer_each(model, ((path, partial(self._request, path)) for path in self._paths)):
            uploads.keep(self._paths)
            for name, rows in self._formats.items():
                self._written[name].append(rows.row(path.name, outcome))
            if isinstance(outcome, Exception):
                self._rows.append(Row(path.name, None, {}, message_of(outcome)))
            else:
                self._rows.append(Row(path.name, _thumbnail(path), outcome.answers))
                self._warnings |= dict.fromkeys(outcome.warnings)
            yield

    def view(self, ended: bool, language: str) -> tuple[str]:
        files = downloads_html({name: b"".join(rows) for name, rows in self._written.items()}) if ended else ""
        titles = [as_entry(question.instructions) or name for name, question in self._asked.questions.items()]
        table = render("batch.table", language, self._rows, titles) if self._rows else ""
        return (files + table + render("result.warnings", language, one_of_each(self._warnings)),)

    def _request(self, path: Path) -> Request:
        return self._asked.about_file(uploads.still_there(path))


def _thumbnail(path: Path) -> str | None:
    with suppress(InputError):
        return data_uri(preview(media_item(path), THUMBNAIL), THUMBNAIL)
    return None
