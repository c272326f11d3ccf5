"""A search on the page, of the table or folder that `jevlens open` was given."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...protocol import InputError, Message
from ...protocol.compose import read_questions
from ...render.words import one_of_each
from ...store import jobs, vectors
from ..asking import Model, answer_each
from ..batch.batch import Batch
from ..batch.job import BatchJob
from ..batch.opened import OpenedBatch
from ..batch.spec import BatchSpec
from ..batch.view import PAGE_ROWS, BatchView
from ..sheets.filters import Filter
from .conditions import Wanted, filters_for
from .index import OpenEncoder
from .pictures import Pictures
from .remarks import doubts, summary
from .run import Search

JOB = "search"
SHOW_SECONDS = 2  # between showings, once the first page of matches is full
READING, INDEXING, ASKING = Message("Reading the files"), Message("Indexing"), Message("Asking the model")


class SearchJob(BatchJob):
    """Its rows are the matches, best first, and then those that a label rules out. It shares the table's store.

    The statement does not become a column, or the table's next run would ask it of every file.
    """

    def __init__(self, opened: OpenedBatch, open_encoder: OpenEncoder) -> None:
        self._opened, self._open_encoder = opened, open_encoder
        self.statement, self.stage, self._asks_all = "", READING, False
        self._filters: list[Filter] = []
        self._search: Search | None = None
        self._spec = BatchSpec()
        super().__init__(opened.store, JOB, opened.view.batch.base, (), None)
        self.view = BatchView(self._read_batch, is_whole=False)

    def ask(self, statement: str, asks_all: bool) -> None:
        """Only while no search is running."""
        self._filters, self.statement, self._asks_all = statement_filters(statement), statement.strip(), asks_all
        with self._opened.current() as table:
            spec = table.batch.spec
        questions = {"q1": self._filters[0].question}
        with self.view.lock, self.store.transaction():
            self._spec = BatchSpec.of(replace(spec.asked, questions=questions)).with_model(spec.model)
            self._search, self.stage = None, READING
            self.store.keep_key(spec.task, questions["q1"].to_dict())
            jobs.delete_job(self.store, JOB)
            jobs.keep_job(self.store, JOB, "spec", {"statement": self.statement})
            self.view.read_again()

    def steps(self, model: Model) -> Generator[tuple[int, int]]:
        self._files, found, undownloaded = self._opened.scan()
        search = Search(Pictures(self._files, found, undownloaded), self._filters)
        yield 0, search.pictures.count
        if not search.is_small:
            self.stage = INDEXING
            with closing(vectors.cache_store()) as cache:
                yield from search.index_steps(cache, self._open_encoder)
        self._search, self.stage, shown, due = search, ASKING, 0, 0.0
        try:
            for _ in search.steps(self.view.batch, partial(answer_each, model), self._asks_all):
                if search.match_count != shown and (shown < PAGE_ROWS or time.monotonic() > due):
                    self._show(search)
                    shown, due = search.match_count, time.monotonic() + SHOW_SECONDS
                yield search.seen, search.pictures.count
        finally:
            self._show(search)
            self.note_change()

    def remarks(self) -> tuple[str, list[str]]:
        """How much the model saw, and what else there is to know."""
        search = self._search
        if search is None:
            return "", []
        without_index = [search.without_index] if search.without_index else []
        return summary(search), [*without_index, *doubts(search), *one_of_each(search.pictures.failures)]

    @property
    def has_unseen(self) -> bool:
        return bool(self._search and self._search.unseen)

    def note_change(self) -> None:
        if any(column.key == self.view.batch.columns[0].key for column in self._opened.view.batch.columns):
            self._opened.note_change()

    def _read_batch(self) -> Batch:
        return Batch(self.store, JOB, self._opened.view.batch.base, self._spec, self._opened.given_lessons)

    def _show(self, search: Search) -> None:
        """A match keeps its row's id, by which the page may be labelling it."""
        with self.view.lock, self.store.transaction():
            ids = {row.name: row.id for some in jobs.rows_in_order(self.store, JOB) for row in some}
            matches = enumerate([*(match.found for match in search.matches()), *search.ruled_out()])
            rows = [replace(search.row(one), position=place, id=ids.get(one.name, 0)) for place, one in matches]
            jobs.keep_rows(self.store, JOB, rows)
            self.view.read_again()

    def _ask_for_teaching(self, model: Model) -> None:
        """A search keeps the features of all that it asks about."""

    def may_read(self, row: jobs.Row) -> bool:
        return self._opened.may_read(row)


def statement_filters(statement: str) -> list[Filter]:
    if not statement.strip():
        raise InputError("Type what to look for, such as: A dog is on a sofa")
    if any(question.type != "noul" for question in read_questions(statement).values()):
        raise InputError("A search takes a statement, such as: A dog is on a sofa")
    return filters_for([Wanted(statement)])
