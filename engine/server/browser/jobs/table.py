"""The Batch tab: a table of uploads, with its labelling and teaching."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Self

from ....jobs.inputs import Inputs
from ....jobs.job import ASKING, Progress
from ....jobs.table.run import table
from ....jobs.table.stored_rows import StoredRows
from ....learning.shares import FEWEST_SAMPLED
from ....learning.teaching import stored_examples, teach_and_keep
from ....media.pictures import Picture
from ....model import Model
from ....protocol import InputError, MediaItem, Message, as_entry, limits
from ....protocol.options import option_names
from ....render.html import render
from ....render.words import one_of_each
from ....sheets.export import COPY_DIFFERS, exported_csv, exported_json
from ....sheets.rows import Entry, StoredTable, short_name
from ....sheets.spec import TableSpec
from ....store.files import FileIndex
from ....store.jobs import Row
from ....store.lessons import Lessons
from ....store.pictures import NO_CONTENT
from ....store.store import Store
from .base import Drawn, FileContent, PageJob, RowQuery, StoredJob
from .search_exports import ZIP, zipped
from .table_view import PAGE_ROWS, TableView


class TableJob(PageJob):
    def __init__(self, store: Store, job: str, base: Path, uploads: Sequence[Picture], given: Lessons | None) -> None:
        """The `uploads` lie under `base`. `given` are the lessons that the server was started with."""
        self.store = store
        self.id = job  # in the page's addresses
        self.given_lessons = given
        self.can_teach = True  # unless the model gives no features
        self._job = job  # in the store
        self._folder = base
        self.view = TableView(self._read_table)
        self._uploads = uploads
        self._files = FileIndex(store, self.view.table.base)

    # Running

    def steps(self, model: Model) -> Generator[Progress]:
        with self._running(), closing(table(model, self._rows()).steps()) as steps:
            for progress in steps:
                if progress.stage == ASKING:
                    self.note_change()
                    yield progress

    def teach(self, model: Model) -> None:
        """Teach from all the store's labels for these questions. The model sees only pictures that lack features."""
        stored = self._table()
        labelled = self.store.labelled(stored.setup, stored.columns)
        known = list(self.store.known(stored.setup, labelled, stored.columns, with_features=True))
        if not any(one.labels for one in known):
            raise InputError("There are no labels yet. Press Label first.")
        if any(one.missing_for_teaching() for one in known) and stored.spec.model.items() <= model.identity().items():
            self._ask_for_teaching(model)
        examples = (one for column in stored.columns for one in stored_examples(self.store, stored.setup, column))
        teach_and_keep(self.store, stored.setup, examples)
        self.note_change()

    def with_rows(self) -> Self:
        return self

    def next_to_label(self) -> Entry | None:
        """Hold the view's lock."""
        return self.view.next_to_label()

    def note_change(self) -> None:
        """Hear that an answer, a label or a lesson has changed."""

    @contextmanager
    def current(self) -> Iterator[TableView]:
        """Yield the view, up to date and locked."""
        with self.view.lock:
            self.view.refresh()
            yield self.view

    def open_picture(self, row: Row) -> MediaItem:
        """Return a row's picture, if its file still is that picture."""
        is_readable = row.kind == "file" and self.may_read(row)
        if not is_readable or (self._files.digest(row.path) != row.digest and not row.digest.startswith(NO_CONTENT)):
            raise InputError(
                "{name} is gone, or has changed. Run or search again to bring the rows up to date.", short_name(row)
            )
        return row.as_picture(self._files.base).open(self.view.table.spec.region)

    def may_read(self, row: Row) -> bool:
        return True

    def _read_table(self) -> StoredTable:
        return StoredTable.read(self.store, self._job, self._folder, self.given_lessons)

    def _table(self) -> StoredTable:
        with self.current() as view:
            return view.table

    def _rows(self, to_teach: bool = False) -> StoredRows:
        return StoredRows(self._table(), Inputs.of_uploads(self._files, self._uploads), to_teach=to_teach)

    def _running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _ask_for_teaching(self, model: Model) -> None:
        with self._running():
            table(model, self._rows(to_teach=True)).run()

    # Showing

    is_search = False  # for the labelling panel's hint

    def draw(self, language: str, query: RowQuery, has_ended: bool) -> Drawn:
        with self.current() as view:
            counts = view.counts()
            if not counts["shown"]:
                return Drawn("")
            question = view.table.spec.questions.get(query.question)
            if question and question.type == "choice" and not query.test.isdecimal():
                query.test = "0"
            html = render("batch.failures", language, view.failures(3), counts["failed"]) + self.draw_scores(language)
            try:
                entries, start, total = view.page(query)
                if question or query.name:
                    html += render("batch.matching", language, total, counts["shown"], bool(question))
            except InputError as error:  # shown in place, so that the controls stay
                entries, start, total = view.page(query.model_copy(update={"question": ""}))
                html += render("batch.refused", language, error)
            html += render(
                "batch.gallery" if query.gallery else "batch.table", language, self.id, entries, self._titles(), query
            )
            html += render("batch.pages", language, start, len(entries), total, PAGE_ROWS)
            names = self._file_names()
            if total and (question or query.name):
                names.insert(0, ZIP)
            return Drawn(html + self.draw_warnings(language, entries), self.draw_tools(language, query), names)

    def draw_warnings(self, language: str, entries: Sequence[Entry]) -> str:
        warnings = [one for entry in entries for one in [*self.view.table.warnings(entry), entry.row.note] if one]
        if any(entry.is_contested for entry in entries):
            warnings.append(COPY_DIFFERS)
        return render("batch.warnings", language, one_of_each(warnings))

    def draw_row(self, language: str, entry: Entry, query: RowQuery) -> str:
        return render("batch.figure" if query.gallery else "batch.row", language, self.id, entry, self._titles(), query)

    def draw_tools(self, language: str, query: RowQuery) -> str:
        question = self.view.table.spec.questions.get(query.question)
        options = option_names(question) if question else []
        return render(
            "batch.tools",
            language,
            query,
            self._titles(),
            question,
            options,
            self.can_teach and self.view.counts()["labelled"] > 0,
        )

    def draw_scores(self, language: str) -> str:
        view = self.view
        facts = view.counts(), self._titles(), view.scores(), self._verdicts(), view.is_sample_behind(), FEWEST_SAMPLED
        return render("batch.scores", language, *facts, view.shares())

    def file(self, name: str, language: str, query: RowQuery) -> FileContent | None:
        stored = self._table()
        if name == "lessons.json":
            return Lessons.for_model(stored.spec.model, list(stored.lessons.values())).to_json().encode()
        if name == ZIP:
            with self.current() as view:
                rows = [row for row in view.matching(query) if row.kind == "file" and self.may_read(row)]
            return zipped([row.as_picture(stored.base) for row in rows])
        return self._exported(stored, name, language)

    def _exported(self, stored: StoredTable, name: str, language: str) -> bytes | None:
        lines = {"batch.csv": exported_csv(stored, language), "batch.jsonl": exported_json(stored)}.get(name)
        return None if lines is None else b"".join(lines)

    def _file_names(self) -> list[str]:
        return ["batch.csv", "batch.jsonl", *(["lessons.json"] if self.view.table.lessons else [])]

    def _titles(self) -> dict[str, str]:
        return {
            column.name: as_entry(column.question.instructions) or column.name for column in self.view.table.columns
        }

    def _verdicts(self) -> dict[str, str]:
        """Return what the last teaching said of each question."""
        stored = self.view.table
        found = {column.name: self.store.verdict(stored.setup, column.question) for column in stored.columns}
        return {name: verdict for name, verdict in found.items() if verdict}


class UploadedTable(TableJob):
    def __init__(self, stored: StoredJob, uploads: Sequence[Picture], given: Lessons | None) -> None:
        super().__init__(stored.store, stored.id, stored.root, uploads, given)
        self._stored = stored

    def prepare(self, model: Model) -> int:
        if not self._uploads:
            raise InputError("There are no files. Choose some first.")
        spec = TableSpec.of(self._stored.spec.asked(self._stored.debias)).with_model(self._stored.identity)
        rows = StoredRows(self.view.table.with_spec(spec), Inputs.of_uploads(self._files, self._uploads))
        deque(rows.read(model), maxlen=0)
        limits.check_count(
            rows.total, limits.PAGE_ROWS, Message("The job"), Message("pages"), Message("Use the command for more.")
        )
        return rows.total
