"""A table as the page goes through it: sorted, searched and labelled, in a time that does not grow with its rows."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from ....jobs.conditions import Filter
from ....learning.shares import FEWEST_SAMPLED, Share, estimate_share, sampling_lot
from ....learning.statistics import TWO_SIDED, wilson
from ....protocol import InputError, Message
from ....render.sheet import CHECKED
from ....sheets.rows import REPLACED, Entry, StoredTable
from ....store import jobs, labels, pictures
from ....store.answers import Reading
from ....store.facts import Column
from ....store.jobs import Row
from ....store.labels import Label
from ....store.pictures import NO_CONTENT
from .base import RowQuery

PAGE_ROWS = 100
RANDOM_EVERY = 3  # of the pictures that are offered for labelling
NO_ROW = Message("That row is no longer in this job.")


class Accuracy(NamedTuple):
    """The plain model's accuracy on some labels, with its 95% interval."""

    count: int  # type: ignore[assignment]
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, right: np.ndarray) -> "Accuracy":
        return cls(len(right), right.mean(), *wilson(right.sum(), len(right), TWO_SIDED)) if len(right) else NO_ACCURACY


NO_ACCURACY = Accuracy(0, 0, 0, 1)


class TableView:
    """It keeps a few numbers for each answer in memory, and reads again only the pictures that have changed."""

    def __init__(self, read_table: Callable[[], StoredTable], is_whole: bool = True) -> None:
        """Unless its rows are the whole folder, none of them joins the random sample."""
        self.lock = threading.RLock()
        self.table = read_table()
        self._read_table = read_table
        self._is_whole = is_whole
        self._revision = -1
        self._changes = 0, 0

    def refresh(self) -> None:
        """Read what has changed in the store. Hold `lock` from this call until the last use of the view."""
        table = self.table
        revision = table.db.counter("revisions")
        changes = table.store.change_counts()
        if revision != self._revision:
            self._build()
        elif changes != self._changes:
            changed = table.store.changed_since(self._changes, table.spec.region)
            rows = [row for row in jobs.rows_of_pictures(table.db, table.job, changed) if row.id in self._places]
            for start in range(0, len(rows), jobs.AT_ONCE):
                self._take(table.entries(rows[start : start + jobs.AT_ONCE]))
        self._revision = revision
        self._changes = changes

    def read_again(self) -> None:
        """Read every row again, after a change that no other view need hear of."""
        self._revision = -1
        self.refresh()

    def counts(self) -> dict[str, int]:
        counted = {
            "shown": self._is_shown,
            "done": self._is_done,
            "checked": self._is_checked,
            "failed": self._has_failed,
        }
        counts = {name: int(np.count_nonzero(flags)) for name, flags in counted.items()}
        return counts | {"total": len(self._ids), "labelled": int(np.count_nonzero(self._is_labelled))}

    def matching(self, query: RowQuery) -> list[Row]:
        """Return every row that matches, in the table's order."""
        ids = self._ids[~np.isnan(self._keys(query))].tolist()
        return jobs.read_rows(self.table.db, self.table.job, ids)

    def _keys(self, query: RowQuery) -> np.ndarray:
        """Return a key to sort each row by, or NaN for one that does not match."""
        names = [column.name for column in self.table.columns]
        keys = np.where(self._is_shown, np.arange(len(self._ids)), np.nan)
        if query.question in names:
            number = names.index(query.question)
            chosen = Filter.typed(self.table.columns[number].question, query.test, query.bound)
            keys = -chosen.merits(*self._readings[:, number])
        if part := searchable(query.name.strip()):
            keys = np.where(self._named(part), keys, np.nan)
        if query.column is not None and query.column < len(names) + 2:
            order = np.nan_to_num(query.sign * self._sort_keys(query.column), nan=np.inf)  # errors stay last
            keys = np.where(np.isnan(keys), np.nan, order)
        return keys

    def page(self, query: RowQuery) -> tuple[list[Entry], int, int]:
        """Return a page of the rows that match, the place of its first row among them, and how many match."""
        keys = self._keys(query)
        places = np.flatnonzero(~np.isnan(keys))
        count = len(places)
        start = min(query.start, max(0, count - 1)) // PAGE_ROWS * PAGE_ROWS
        if count > start + PAGE_ROWS:
            bound = np.partition(keys[places], start + PAGE_ROWS)[start + PAGE_ROWS]
            ties = places[keys[places] == bound][: start + PAGE_ROWS]
            places = np.sort(np.concatenate([places[keys[places] < bound], ties]))
        return self._entries(places[np.argsort(keys[places], kind="stable")][start : start + PAGE_ROWS]), start, count

    def failures(self, most: int) -> list[Entry]:
        return self._entries(np.flatnonzero(self._has_failed)[:most])

    def scores(self) -> dict[str, tuple[Accuracy, Accuracy]]:
        """Return each question's accuracy on all its labels, and on those of the random sample."""
        places = np.flatnonzero(self._is_labelled)
        is_sampled, found = self._in_sample()[places], {}
        for number, column in enumerate(self.table.columns):
            right = self._is_right[number, places]
            is_graded = right >= 0
            if is_graded.any():
                found[column.name] = Accuracy.of(right[is_graded]), Accuracy.of(right[is_graded & is_sampled])
        return found

    def shares(self) -> dict[str, Share]:
        """Return the true share of yes for each statement of which enough rows were labelled at random."""
        found = {}
        in_sample = self._in_sample()
        for number, column in enumerate(self.table.columns):
            is_answered = ~np.isnan(self._plain_yes[number])
            sampled = np.flatnonzero((in_sample & (self._is_right[number] >= 0))[is_answered])
            if len(sampled) >= FEWEST_SAMPLED:
                truths = self._readings[2, number, is_answered][sampled]
                found[column.name] = estimate_share(self._plain_yes[number, is_answered], sampled, truths)
        return found

    def is_sample_behind(self) -> bool:
        """Whether files have been added that the sample would have had a share of."""
        return bool((self._chance[self._is_sampled & self._is_checked] > self._sampled_up_to()).any())

    def next_to_label(self) -> Entry | None:
        """Return the least certain row, or now and then the next in a random order."""
        is_random = np.count_nonzero(self._is_checked) % RANDOM_EVERY == RANDOM_EVERY - 1
        keys = np.where(self._is_open, self._chance if is_random else self._sureness, np.inf)
        return self._entries([keys.argmin()])[0] if self._is_open.any() else None

    def is_open(self, entry: Entry) -> bool:
        """Whether a row may be offered for labelling."""
        return bool(self._is_open[self._places[entry.row.id]])

    def pass_over(self, entry: Entry | None) -> None:
        """Never offer this row again, since its file cannot be shown."""
        if entry:
            self._is_open[self._places[entry.row.id]] = False

    def entry(self, row: int) -> Entry:
        if row not in self._places:
            raise InputError(NO_ROW)
        return self._entries([self._places[row]])[0]

    def with_copies(self, entry: Entry) -> list[Entry]:
        rows = jobs.rows_of_pictures(self.table.db, self.table.job, [entry.row.picture])
        return self.table.entries([row for row in rows if row.is_listed][:PAGE_ROWS])

    def mark(self, row_id: int, digest: str, options: Mapping[str, int], seen: Mapping[str, int]) -> bool:
        """Label a row's picture, which must have this digest. `options` has one for every answered question.

        `seen` are the labels that it had when it was shown. If it was labelled otherwise since, nothing is saved and
        False is returned.
        """
        entry, store = self.entry(row_id), self.table.db
        row, columns = entry.row, [column for column in entry.columns if column.name in options]
        if digest != row.digest or not all(0 <= options[one.name] < len(one.question.options) for one in columns):
            raise InputError(NO_ROW)
        if any(label.option not in (seen.get(name), options.get(name)) for name, label in entry.labels.items()):
            return False
        given = {}
        for column in columns:
            name, heading, key = column.name, column.heading, column.key
            had = entry.labels.get(name)
            given[key] = Label(
                options[name], had.text if had and had.option == options[name] else "", entry.mark or "x"
            )
            row.own.pop(heading, None)
        row.own.pop(CHECKED, None)
        row.note = None if row.note == REPLACED else row.note
        with store.transaction():
            labels.give_labels(store, row.picture, given)
            jobs.keep_rows(store, self.table.job, [row])
            pictures.touch(store, [row.picture])
            self.refresh()
            joining = self._is_checked & ~self._is_sampled & (self._chance < self._sampled_up_to()) & self._is_whole
            pictures.add_to_sample(store, self._pictures[joining].tolist())
            self._is_sampled |= joining
        return True

    def last_mark(self) -> tuple[int, int] | None:
        """Return the number of the newest mark that can be undone, and its row."""
        return labels.last_action(self.table.db, self.table.job, [column.key for column in self.table.columns])

    def undo(self, row: int, action: int) -> None:
        labels.undo(self.table.db, self.entry(row).row.picture, action, [one.key for one in self.table.columns])
        self.refresh()

    def _named(self, part: str) -> np.ndarray:
        return np.fromiter((part in name for name in self._names), bool, len(self._names))

    def _in_sample(self) -> np.ndarray:
        return self._is_sampled | (self._chance < self._sampled_up_to())

    def _sampled_up_to(self) -> float:
        """Return how far the random order is checked without a gap. All of that is a sample, whyever it was offered."""
        return np.where(self._is_open, self._chance, np.inf).min(initial=np.inf)

    def _sort_keys(self, column: int) -> np.ndarray:
        """Return a key for each row, by which a first click puts the surest yes, first option or top level first."""
        if column < 2:
            return np.where(self._is_checked, 2, self._sureness) if column else self._name_ranks
        option, confidence, value = self._readings[:, column - 2]
        return option + 1 - confidence if self.table.columns[column - 2].question.type == "choice" else -value

    def _entries(self, places: Any) -> list[Entry]:
        return self.table.entries(jobs.read_rows(self.table.db, self.table.job, self._ids[places].tolist()))

    def _build(self) -> None:
        self.table = table = self._read_table()
        some = jobs.rows_in_order(table.db, table.job)
        named = [(row.id, searchable(row.name)) for rows in some for row in rows if row.kind != "own"]
        count, questions = len(named), len(table.columns)
        self._ids = np.array([row for row, _ in named], int)
        self._places = {row: place for place, (row, _) in enumerate(named)}
        self._names = [name for _, name in named]
        self._name_ranks = np.argsort(sorted(range(count), key=lambda place: _natural(named[place][1]))).astype(float)
        self._readings = np.full((3, questions, count), np.nan)  # option, confidence and value; a label is certain
        self._is_right = np.full((questions, count), -1, np.int8)  # the plain model's answer, where there is a label
        self._plain_yes = np.full((questions, count), np.nan)  # for statements, before any lesson
        self._pictures, (self._chance, self._sureness) = np.zeros(count, int), np.full((2, count), np.nan)
        flags = np.zeros((7, count), bool)
        self._is_shown, self._is_done, self._has_failed, self._is_labelled = flags[:4]
        self._is_checked, self._is_open, self._is_sampled = flags[4:]
        for start in range(0, count, jobs.AT_ONCE):
            self._take(self._entries(slice(start, start + jobs.AT_ONCE)))

    def _take(self, entries: Sequence[Entry]) -> None:
        columns = self.table.columns
        for entry in entries:
            row, answers, place = entry.row, entry.answers, self._places[entry.row.id]
            readings: list[Any] = [answers.get(column.name, (np.nan,) * 3)[:3] for column in columns]
            self._is_right[:, place] = -1
            self._plain_yes[:, place] = [_plain_yes(entry, column) for column in columns]
            for number, column in enumerate(columns if entry.labels else ()):
                label, plain = entry.labels.get(column.name), entry.plain.get(column.name)
                if label:
                    readings[number] = Reading.of_label(label.option, column.question)
                    self._is_right[number, place] = plain.option == label.option if plain and not plain.origin else -1
            self._readings[:, :, place] = np.reshape(readings, (-1, 3)).T
            self._sureness[place] = min((answer.confidence for answer in answers.values()), default=np.nan)
            self._pictures[place], self._is_sampled[place] = row.picture, row.is_sampled
            self._chance[place] = sampling_lot(row.digest, row.page)
            self._is_shown[place] = bool(answers or entry.error or not self._is_whole)  # a label alone can make a match
            self._has_failed[place] = bool(entry.error)
            self._is_done[place] = self.table.missing(entry) is None or bool(entry.error)
            self._is_labelled[place], self._is_checked[place] = bool(entry.labels), entry.is_checked
            self._is_open[place] = bool(answers) and not entry.is_checked and not row.digest.startswith(NO_CONTENT)


def _plain_yes(entry: Entry, column: Column) -> float:
    plain = entry.plain.get(column.name)
    return plain.value if plain and column.question.type == "noul" else np.nan


def searchable(name: str) -> str:
    return normalize("NFKC", name).casefold()


def _natural(name: str) -> str:
    """Return a key by which 2 sorts before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
