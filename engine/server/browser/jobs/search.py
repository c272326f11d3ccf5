"""The search field of an opened folder or table. Each label re-ranks its gallery at once."""

import time
import uuid
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from ....jobs.conditions import Condition
from ....jobs.findings import Findings
from ....jobs.inputs import Inputs
from ....jobs.job import ASKING, READING, Progress
from ....jobs.search.find import Search, find
from ....jobs.search.ranking import Ranking
from ....jobs.table.filling import Template
from ....jobs.table.given_rows import GivenRows
from ....media.pictures import Content, Picture
from ....model import Model
from ....protocol import WHOLE, InputError, Message, Question, as_entry
from ....protocol.compose import read_questions
from ....protocol.questions import Doubt
from ....render.html import render
from ....render.words import one_of_each
from ....sheets.rows import Entry, StoredTable
from ....sheets.spec import TableSpec
from ....store import jobs
from ....store.jobs import Row
from .base import Drawn, FileContent, RowQuery
from .opened import Opened
from .search_exports import FILE_NAMES, download
from .spec import JobSpec
from .table import TableJob
from .table_view import NO_ROW, PAGE_ROWS, TableView, searchable

SEARCH = "search"  # its id on the page
KEEP_SECONDS = 7 * 86_400  # each server's search has rows of its own, since several may share a store
STRIP_PICTURES, UNSURE_PICTURES = 4, 24
NO_SEARCH = Message("The search has no result yet.")


class Card(NamedTuple):
    """A picture as the gallery draws it."""

    entry: Entry
    copys_label: bool | None  # that of a near copy, if it has none of its own


class Standing(NamedTuple):
    """The search's result, with the state of the store that it is for."""

    state: object
    ranking: Ranking
    found: Findings


class SearchJob(TableJob):
    """Only the pictures that have been drawn get rows, by whose ids the page labels them.

    The statement does not become a column of the opened table, whose next run would then ask it of every file."""

    is_search = True

    def __init__(self, opened: Opened) -> None:
        self.opened = opened
        self.statement = ""
        self._spec = TableSpec()
        self._asks_all = False
        self._is_bare = False
        self._search: Search | None = None
        self._standing: Standing | None = None
        self._lessons_seen = 0
        self._row_ids: dict[tuple[str, Content], int] = {}  # by name and content
        self._remarks: list[str] = []
        super().__init__(opened.store, f"{SEARCH} {uuid.uuid4().hex}", opened.view.table.base, (), None)
        self.id = SEARCH
        self.view = TableView(self._read_table, is_whole=False)

    def ask(self, statement: str, asks_all: bool, is_bare: bool) -> None:
        """Take the statement for the next run. Call it only while no search is running.

        It is asked with the opened table's task and region, unless it `is_bare`."""
        question = statement_in(statement)
        with self.opened.current() as view:
            spec = view.table.spec
        asked = replace(spec.asked, task="", view=WHOLE) if is_bare else spec.asked
        spellings = self.store.spellings(asked.task, question)
        if spellings and question not in spellings:  # so that its rows show those labels
            question = spellings[0]
            statement = as_entry(question.instructions)
        with self.view.lock, self.store.work.transaction():
            self.statement = statement.strip()
            self._asks_all = asks_all
            self._is_bare = is_bare
            before = self._spec
            self._spec = TableSpec.of(replace(asked, questions={"q1": question})).with_model(spec.model)
            self._search = self._standing = None
            self._remarks = []
            if self._spec == before:  # its rows keep their ids, which another tab may be showing
                return
            self._row_ids = {}
            self.store.work.keep_key(asked.task, question.to_dict())
            for job in [self._job, *jobs.job_ids(self.store.work, time.time() - KEEP_SECONDS)]:
                if job.startswith(SEARCH):
                    jobs.delete_job(self.store.work, job)
            jobs.keep_job(self.store.work, self._job, "spec", {"statement": self.statement})
            self.view.read_again()

    def steps(self, model: Model) -> Generator[Progress]:
        yield Progress(0, 0, READING)
        inputs, asked = self.opened.inputs(), self._spec.asked
        self._files = inputs.index
        conditions = [Condition(asked.questions["q1"])]
        options: dict[str, Any] = {
            "task": asked.task,
            "debias": asked.debias,
            "view": asked.view,
            "asks_all": self._asks_all,
        }
        self._lessons_seen = self.store.work.counter("revisions")
        search = find(model, self.store, inputs, conditions, **options)
        with closing(search.steps()) as steps:
            try:
                for progress in steps:
                    self._remarks += progress.warnings
                    if progress.stage == ASKING:
                        self._search = search
                    yield progress
            finally:
                self._standing = None
                self.note_change()

    def found(self) -> Findings:
        """Return the result by the labels as they are now."""
        with self.view.lock:
            return self._current().found

    def say(self, row: int, digest: str, holds: bool | None) -> None:
        """Label a row's picture yes or no, or with None take its label back."""
        with self.current() as view:
            found, spec = view.entry(row).row, self._spec
            if found.digest != digest:
                raise InputError(NO_ROW)
            self.open_picture(found)  # nothing is labelled unseen
            option = None if holds is None else int(not holds)
            self.store.label(found.as_picture(view.table.base), spec.task, spec.region, spec.questions["q1"], option)
            self.note_change()
            self._current()  # which keeps the picture's signature, while its file is there

    def next_to_label(self) -> Entry | None:
        cards = self._cards(self._first_copies(self._current().ranking.to_label(PAGE_ROWS))) if self._search else []
        return next((card.entry for card in cards if self.view.is_open(card.entry)), None)

    def note_change(self) -> None:
        if any(column.key == self.view.table.columns[0].key for column in self.opened.view.table.columns):
            self.opened.note_change()

    def may_read(self, row: Row) -> bool:
        return self.opened.may_read(row)

    def typed_doubts(self, spec: JobSpec) -> list[Doubt]:
        return []

    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        """Return the strip to label, a page of the chosen part, and below the matches the first unsure pictures."""
        with self.current():
            spec, tools = self._spec, self.draw_tools(language, query)
            heading = self.statement, spec.task, spec.region, self._is_bare
            if self._search is None:
                return Drawn(render("search.heading", language, *heading, None, self._remarks, False), tools)
            _, ranking, found = self._current()
            warnings = [*self._remarks, *found.doubts, *one_of_each(found.failures)]
            html = render("search.heading", language, *heading, found.summary, warnings, has_ended and found.unseen)
            if has_ended:
                strip = self._cards(self._first_copies(ranking.to_label(STRIP_PICTURES)))
                last = self.view.last_mark()
                html += render("search.strip", language, strip, last, last and self.view.entry(last[1]).row.name)

            name = searchable(query.name.strip())
            parts = {"matches": ranking.matches, "unsure": ranking.unsure}
            numbers = parts[query.part] if query.part in parts else ranking.others()
            if name:
                numbers = [*ranking.matches, *ranking.unsure, *ranking.others()]
            pictures = [one for one in ranking.pictures(numbers) if not name or name in searchable(one.name)]
            start = min(query.start, max(0, len(pictures) - 1)) // PAGE_ROWS * PAGE_ROWS
            cards = self._cards(pictures[start : start + PAGE_ROWS])
            counts = len(found.matches), len(found.unsure)
            html += render("search.gallery", language, "" if name else query.part, *counts, cards)
            html += render("batch.pages", language, start, len(cards), len(pictures), PAGE_ROWS)
            html += render("search.downloads", language, FILE_NAMES if has_ended and found.matches else ())
            html += self.draw_scores(language)
            if found.unsure and query.part == "matches" and not name:
                unsure = self._cards([match.picture for match in found.unsure[:UNSURE_PICTURES]])
                html += render("search.unsure", language, unsure, len(found.unsure))
            return Drawn(html, self.draw_tools(language, query))

    def draw_row(self, language: str, entry: Entry, query: RowQuery) -> str:
        return ""  # a label changes the whole gallery, which the page then reads again

    def draw_tools(self, language: str, query: RowQuery) -> str:
        can_teach = self.opened.can_teach and bool(self._search and self._search.label_count)
        return render("search.tools", language, self._search is not None, self.opened.id, can_teach)

    def draw_scores(self, language: str) -> str:
        count = self._search.label_count if self._search else 0
        return render("search.labels", language, count, bool(self.view.table.lessons), self._verdicts().values())

    def file(self, name: str, language: str, query: RowQuery) -> FileContent | None:
        found = self.found()
        if name not in ("batch.csv", "batch.jsonl"):
            return download(name, found, self.statement, language)
        job = f"{SEARCH} {uuid.uuid4().hex}"
        jobs.keep_job(self.store.work, job, "spec", {})
        try:
            jobs.keep_rows(self.store.work, job, self._new_rows([match.picture for match in found.matches]))
            return self._exported(self._read_table(job), name, language)
        finally:
            jobs.delete_job(self.store.work, job)

    def _current(self) -> Standing:
        """Judge again if an answer, a label or a lesson has changed. Hold the view's lock."""
        search = self._search
        if search is None:
            raise InputError(NO_SEARCH)
        revisions = self.store.work.counter("revisions")
        state = self.store.change_counts(), revisions
        if self._standing is None or self._standing.state != state:
            with search.lock:
                if revisions != self._lessons_seen:
                    self._lessons_seen = revisions
                    search.read_answers()
                search.read_labels()
                ranking = search.ranking()
                self._standing = Standing(state, ranking, search.result(ranking))
        return self._standing

    def _first_copies(self, numbers: Sequence[int]) -> list[Picture]:
        ranking = self._current().ranking
        return [ranking.pictures([number])[0] for number in numbers]

    def _cards(self, pictures: Sequence[Picture]) -> list[Card]:
        if new := self._new_rows([one for one in pictures if (one.name, one.content) not in self._row_ids]):
            jobs.keep_rows(self.store.work, self._job, new)
            self._row_ids |= {(row.name, row.content): row.id for row in new}
            self.view.read_again()
        ranking, table = self._current().ranking, self.view.table
        entries = table.entries_by_id([self._row_ids[one.name, one.content] for one in pictures])
        return [Card(entry, None if entry.labels else ranking.label_verdict(entry.row.content)) for entry in entries]

    def _new_rows(self, pictures: Sequence[Picture]) -> list[Row]:
        table = self.view.table
        with self.store.work.transaction():
            return [
                Row("file", one.name, one.path, table.picture_id(*one.content), one.content[0], one.page, place)
                for place, one in enumerate(pictures)
            ]

    def _ask_for_teaching(self, model: Model) -> None:
        """Ask about the pictures that were labelled before the model had seen them."""
        with self.view.lock:
            files = [one.location for one in self._first_copies(self._current().ranking.labelled())]
        rows = GivenRows(self.store, Inputs(self._files, files, one_each=True), Template(self._spec.asked))
        rows.ask_for_teaching(model)

    def _read_table(self, job: str = "") -> StoredTable:
        base = self.opened.view.table.base
        return StoredTable(self.store, job or self._job, base, self._spec, self.opened.given_lessons)


def statement_in(typed: str) -> Question:
    if not typed.strip():
        raise InputError("Type what to look for, such as: A dog is on a sofa")
    if any(question.type != "noul" for question in read_questions(typed).values()):
        raise InputError("A search takes a statement, such as: A dog is on a sofa")
    return Condition(typed).parsed().question
