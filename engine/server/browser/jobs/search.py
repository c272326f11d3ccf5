"""The search field of an opened folder or table. Its matches are shown as a table's rows, so they can be labelled."""

import time
import uuid
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from ....jobs.conditions import Condition
from ....jobs.findings import Findings
from ....jobs.inputs import Inputs
from ....jobs.job import ASKING, READING, Progress
from ....jobs.search.find import Search, find
from ....jobs.table.filling import Template
from ....jobs.table.given_rows import GivenRows
from ....model import Model
from ....protocol import InputError, Question
from ....protocol.compose import read_questions
from ....protocol.questions import Doubt
from ....protocol.views import with_page
from ....render.html import render
from ....render.words import one_of_each
from ....sheets.rows import Entry, StoredTable
from ....sheets.spec import TableSpec
from ....store import jobs
from ....store.jobs import Row
from .base import Drawn, RowQuery
from .opened import Opened
from .spec import JobSpec
from .table import TableJob
from .table_view import PAGE_ROWS, TableView

SEARCH = "search"  # its id on the page
KEEP_SECONDS = 7 * 86_400  # each server's search has rows of its own, since several may share a store
SHOW_SECONDS = 2  # between showings, once the first page of matches is full


class SearchJob(TableJob):
    """Its rows are the matches, best first, and then those that a label rules out.

    The statement does not become a column of the opened table, whose next run would then ask it of every file."""

    is_search = True

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        stored = opened.view.table
        self._spec = TableSpec()
        self._statement = ""
        self._asks_all = False
        self._found: Findings | None = None
        self._warnings: list[str] = []
        super().__init__(opened.store, f"{SEARCH} {uuid.uuid4().hex}", stored.base, (), None)
        self.id = SEARCH
        self.view = TableView(self._read_table, is_whole=False)

    def ask(self, statement: str, asks_all: bool) -> None:
        """Take the statement for the next run. Call it only while no search is running."""
        question = statement_in(statement)
        with self._opened.current() as view:
            spec = view.table.spec
        with self.view.lock, self.store.work.transaction():
            self._statement = statement.strip()
            self._asks_all = asks_all
            self._spec = TableSpec.of(replace(spec.asked, questions={"q1": question})).with_model(spec.model)
            self._found = None
            self._warnings = []
            self.store.work.keep_key(spec.task, question.to_dict())
            for job in [self._job, *jobs.job_ids(self.store.work, time.time() - KEEP_SECONDS)]:
                if job.startswith(SEARCH):
                    jobs.delete_job(self.store.work, job)
            jobs.keep_job(self.store.work, self._job, "spec", {"statement": self._statement})
            self.view.read_again()

    def steps(self, model: Model) -> Generator[Progress]:
        yield Progress(0, 0, READING)
        inputs, asked = self._opened.inputs(), self._spec.asked
        self._files = inputs.index
        search = find(
            model,
            self.store,
            inputs,
            [Condition(asked.questions["q1"])],
            task=asked.task,
            debias=asked.debias,
            view=asked.view,
            asks_all=self._asks_all,
        )
        shown, due = 0, 0.0
        with closing(search.steps()) as steps:
            try:
                for progress in steps:
                    self._warnings += progress.warnings
                    is_due = time.monotonic() > due or (search.match_count != shown and shown < PAGE_ROWS)
                    if progress.stage == ASKING and is_due:
                        self._show(search, with_rows=search.match_count != shown)
                        shown, due = search.match_count, time.monotonic() + SHOW_SECONDS
                    yield progress
            finally:
                if due:
                    self._show(search, with_rows=True)
                    self.note_change()

    def note_change(self) -> None:
        if any(column.key == self.view.table.columns[0].key for column in self._opened.view.table.columns):
            self._opened.note_change()

    def may_read(self, row: Row) -> bool:
        return self._opened.may_read(row)

    def typed_doubts(self, spec: JobSpec) -> list[Doubt]:
        return []

    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        """Return a gallery in the search's own order, whatever the query sorts by."""
        with self.current() as view:
            entries, start, total = view.page(RowQuery(start=query.start))
            found = self._found
            warnings = [*self._warnings, *found.doubts, *one_of_each(found.failures)] if found else []
            has_unseen = bool(has_ended and found and found.unseen)
            html = render(
                "search.remarks", language, self._statement, found.summary if found else "", warnings, has_unseen
            )
            html += self.draw_scores(language)
            if entries:
                html += render("batch.gallery", language, self.id, entries, self._titles(), query)
            html += render("batch.pages", language, start, len(entries), total, PAGE_ROWS)
            return Drawn(html, self.draw_tools(language, query), self._file_names() if entries else [])

    def draw_row(self, language: str, entry: Entry, query: RowQuery) -> str:
        return render("batch.figure", language, self.id, entry, self._titles(), query)

    def draw_tools(self, language: str, query: RowQuery) -> str:
        return render("search.tools", language, self.view.counts(), self._opened.id, self._opened.can_teach)

    def draw_scores(self, language: str) -> str:
        return render("search.labels", language, self.view.counts()["labelled"], self._verdicts().values())

    def _ask_for_teaching(self, model: Model) -> None:
        """Ask about the pictures that were labelled before the model had seen them."""
        files = [with_page(row.path, row.page) for row in self._table().rows()]
        rows = GivenRows(self.store, Inputs(self._files, files, one_each=True), Template(self._spec.asked))
        rows.ask_for_teaching(model)

    def _read_table(self) -> StoredTable:
        return StoredTable(self.store, self._job, self._opened.view.table.base, self._spec, self._opened.given_lessons)

    def _show(self, search: Search, with_rows: bool) -> None:
        """Put the search's result on the page. A match keeps its row's id, by which the page may be labelling it."""
        found = search.result()
        with self.view.lock, self.store.work.transaction():
            self._found = found
            if not with_rows:
                return
            stored = self.view.table
            ids = {row.name: row.id for row in stored.rows()}
            rows = [
                Row(
                    "file",
                    one.name,
                    one.path,
                    stored.picture_id(*one.content),
                    one.content[0],
                    one.page,
                    place,
                    id=ids.get(one.name, 0),
                )
                for place, one in enumerate([*(match.picture for match in found.matches), *found.ruled_out])
            ]
            jobs.keep_rows(self.store.work, self._job, rows)
            self.view.read_again()


def statement_in(typed: str) -> Question:
    if not typed.strip():
        raise InputError("Type what to look for, such as: A dog is on a sofa")
    if any(question.type != "noul" for question in read_questions(typed).values()):
        raise InputError("A search takes a statement, such as: A dog is on a sofa")
    return Condition(typed).parsed().question
