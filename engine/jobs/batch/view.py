"""A batch as the page goes through it: sorted, searched and labelled, in a time that does not grow with its rows."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from pydantic import BaseModel, Field

from ...protocol import InputError, Message
from ...render.sheet import CHECKED
from ...store import jobs, labels, pictures
from ...store.labels import Label
from ...store.pictures import NO_CONTENT
from ..intervals import TWO_SIDED, wilson
from ..sheets.filters import Filter, Reading
from .batch import Batch, Entry
from .changes import REPLACED

PAGE_ROWS = 100
RANDOM_EVERY = 3  # of the pictures that are offered for labelling
FEWEST_SAMPLED = 5  # below which an accuracy says nothing
NO_ROW = Message("That row is no longer in this job.")


class Search(BaseModel):
    question: str = ""  # its name, or nothing for every row
    name: str = Field(default="", max_length=500)  # a part of the file's
    test: str = Field(default="above", pattern=r"^(above|below|\d{1,3})$")  # or an option's number
    bound: float = 0.5
    gallery: bool = False
    column: int | None = Field(default=None, ge=0)  # to sort by: the name, the least certain, and then the questions
    sign: int = 1
    start: int = Field(default=0, ge=0)


class Score(NamedTuple):
    """The plain model's accuracy on some labels, with its 95% interval."""

    count: int  # type: ignore[assignment]
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, right: np.ndarray) -> "Score":
        return cls(len(right), right.mean(), *wilson(right.sum(), len(right), TWO_SIDED)) if len(right) else NO_SCORE


NO_SCORE = Score(0, 0, 0, 1)


class BatchView:
    """It keeps a few numbers for each answer in memory, and reads again only the pictures that have changed."""

    def __init__(self, read_batch: Callable[[], Batch], is_whole: bool = True) -> None:
        """Unless its rows are the whole folder, none of them joins the random sample."""
        self._read_batch, self._is_whole, self.lock = read_batch, is_whole, threading.RLock()
        self.batch, self._revision, self._changes = read_batch(), -1, 0

    def refresh(self) -> None:
        """Hold `lock` from here until the last use."""
        store = self.batch.store
        revision, changes = store.counter("revisions"), store.counter("changes")
        if revision != self._revision:
            self._build()
        elif changes != self._changes:
            rows = jobs.rows_of_pictures(store, self.batch.job, pictures.changed_since(store, self._changes))
            rows = [row for row in rows if row.id in self._places]
            for start in range(0, len(rows), jobs.AT_ONCE):
                self._take(self.batch.entries(rows[start : start + jobs.AT_ONCE]))
        self._revision, self._changes = revision, changes

    def read_again(self) -> None:
        """After a change of its rows that no other view need hear of."""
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

    def page(self, search: Search) -> tuple[list[Entry], int, int]:
        """Some of the rows that match, the place of the first among those, and how many match."""
        names = [column.name for column in self.batch.columns]
        keys = np.where(self._is_shown, np.arange(len(self._ids)), np.nan)
        if search.question in names:
            number = names.index(search.question)
            chosen = Filter.typed(self.batch.columns[number].question, search.test, search.bound)
            keys = -chosen.merits(*self._readings[:, number])
        if part := _searchable(search.name.strip()):
            keys = np.where(self._named(part), keys, np.nan)
        if search.column is not None and search.column < len(names) + 2:
            order = np.nan_to_num(search.sign * self._sort_keys(search.column), nan=np.inf)  # errors stay last
            keys = np.where(np.isnan(keys), np.nan, order)
        places = np.flatnonzero(~np.isnan(keys))
        count = len(places)
        start = min(search.start, max(0, count - 1)) // PAGE_ROWS * PAGE_ROWS
        if count > start + PAGE_ROWS:
            bound = np.partition(keys[places], start + PAGE_ROWS)[start + PAGE_ROWS]
            ties = places[keys[places] == bound][: start + PAGE_ROWS]
            places = np.sort(np.concatenate([places[keys[places] < bound], ties]))
        return self._entries(places[np.argsort(keys[places], kind="stable")][start : start + PAGE_ROWS]), start, count

    def failures(self, most: int) -> list[Entry]:
        return self._entries(np.flatnonzero(self._has_failed)[:most])

    def scores(self) -> dict[str, tuple[Score, Score]]:
        """By question: on all its labels, and on those of the random sample."""
        places = np.flatnonzero(self._is_labelled)
        is_sampled, found = self._is_sampled[places] | (self._chance[places] < self._sampled_up_to()), {}
        for number, column in enumerate(self.batch.columns):
            right = self._is_right[number, places]
            is_graded = right >= 0
            if is_graded.any():
                found[column.name] = Score.of(right[is_graded]), Score.of(right[is_graded & is_sampled])
        return found

    def is_sample_behind(self) -> bool:
        """Whether files have been added that the sample would have had a share of."""
        return bool((self._chance[self._is_sampled & self._is_checked] > self._sampled_up_to()).any())

    def next_to_label(self) -> Entry | None:
        """The least certain, but now and then the next of a random order."""
        is_random = np.count_nonzero(self._is_checked) % RANDOM_EVERY == RANDOM_EVERY - 1
        keys = np.where(self._is_open, self._chance if is_random else self._sureness, np.inf)
        return self._entries([keys.argmin()])[0] if self._is_open.any() else None

    def pass_over(self, entry: Entry | None) -> None:
        """Its file cannot be shown, so it is not offered again."""
        if entry:
            self._is_open[self._places[entry.row.id]] = False

    def entry(self, row: int) -> Entry:
        if row not in self._places:
            raise InputError(NO_ROW)
        return self._entries([self._places[row]])[0]

    def with_copies(self, entry: Entry) -> list[Entry]:
        rows = jobs.rows_of_pictures(self.batch.store, self.batch.job, [entry.row.picture])
        return self.batch.entries([row for row in rows if row.is_listed][:PAGE_ROWS])

    def mark(self, row_id: int, digest: str, options: Mapping[str, int], seen: Mapping[str, int]) -> bool:
        """`options` has one for every question that is answered, about the picture with this digest.

        `seen` are the labels that it had when it was shown. Returns False, and marks nothing, if that would overrule
        a newer one.
        """
        entry, store = self.entry(row_id), self.batch.store
        row, columns = entry.row, [column for column in entry.columns if column.name in options]
        if digest != row.digest or not all(0 <= options[one.name] < len(one.question.options) for one in columns):
            raise InputError(NO_ROW)
        if any(label.option not in (seen.get(name), options.get(name)) for name, label in entry.labels.items()):
            return False
        given = {}
        for name, heading, _, key in columns:
            had = entry.labels.get(name)
            given[key] = Label(
                options[name], had.text if had and had.option == options[name] else "", entry.mark or "x"
            )
            row.own.pop(heading, None)
        row.own.pop(CHECKED, None)
        row.note = None if row.note == REPLACED else row.note
        with store.transaction():
            labels.give_labels(store, row.picture, given)
            jobs.keep_rows(store, self.batch.job, [row])
            pictures.touch(store, [row.picture])
            self.refresh()
            joining = self._is_checked & ~self._is_sampled & (self._chance < self._sampled_up_to()) & self._is_whole
            pictures.add_to_sample(store, self._pictures[joining].tolist())
            self._is_sampled |= joining
        return True

    def last_mark(self) -> tuple[int, int] | None:
        """Its number, and its row."""
        return labels.last_action(self.batch.store, self.batch.job, [column.key for column in self.batch.columns])

    def undo(self, row: int, action: int) -> None:
        labels.undo(self.batch.store, self.entry(row).row.picture, action, [one.key for one in self.batch.columns])
        self.refresh()

    def _named(self, part: str) -> np.ndarray:
        return np.fromiter((part in name for name in self._names), bool, len(self._names))

    def _sampled_up_to(self) -> float:
        """The start of the random order counts as a sample as far as it is checked, whyever each was offered."""
        return np.where(self._is_open, self._chance, np.inf).min(initial=np.inf)

    def _sort_keys(self, column: int) -> np.ndarray:
        """A first click puts the surest yes, the first option or the highest level on top."""
        if column < 2:
            return np.where(self._is_checked, 2, self._sureness) if column else self._name_ranks
        option, confidence, value = self._readings[:, column - 2]
        return option + 1 - confidence if self.batch.columns[column - 2].question.type == "choice" else -value

    def _entries(self, places: Any) -> list[Entry]:
        return self.batch.entries(jobs.read_rows(self.batch.store, self.batch.job, self._ids[places].tolist()))

    def _build(self) -> None:
        self.batch = batch = self._read_batch()
        some = jobs.rows_in_order(batch.store, batch.job)
        named = [(row.id, _searchable(row.name)) for rows in some for row in rows if row.kind != "own"]
        count, questions = len(named), len(batch.columns)
        self._ids = np.array([row for row, _ in named], int)
        self._places = {row: place for place, (row, _) in enumerate(named)}
        self._names = [name for _, name in named]
        self._name_ranks = np.argsort(sorted(range(count), key=lambda place: _natural(named[place][1]))).astype(float)
        self._readings = np.full((3, questions, count), np.nan)  # option, confidence and value; a label is certain
        self._is_right = np.full((questions, count), -1, np.int8)  # the plain model's answer, where there is a label
        self._pictures, (self._chance, self._sureness) = np.zeros(count, int), np.full((2, count), np.nan)
        flags = np.zeros((7, count), bool)
        self._is_shown, self._is_done, self._has_failed, self._is_labelled = flags[:4]
        self._is_checked, self._is_open, self._is_sampled = flags[4:]
        for start in range(0, count, jobs.AT_ONCE):
            self._take(self._entries(slice(start, start + jobs.AT_ONCE)))

    def _take(self, entries: Sequence[Entry]) -> None:
        missing, columns = self.batch.missing(entries), self.batch.columns
        for entry in entries:
            row, answers, place = entry.row, entry.answers, self._places[entry.row.id]
            readings: list[Any] = [answers.get(column.name, (np.nan,) * 3)[:3] for column in columns]
            self._is_right[:, place] = -1
            for number, (name, _, question, _) in enumerate(columns if entry.labels else ()):
                label, plain = entry.labels.get(name), entry.plain.get(name)
                if label:
                    readings[number] = Reading.of_label(label.option, question)
                    self._is_right[number, place] = plain.option == label.option if plain and not plain.origin else -1
            self._readings[:, :, place] = np.reshape(readings, (-1, 3)).T
            self._sureness[place] = min((answer.confidence for answer in answers.values()), default=np.nan)
            self._pictures[place], self._is_sampled[place] = row.picture, row.is_sampled
            self._chance[place] = (int(row.digest[-12:], 16) + (row.page or 0) * 0x9E3779B97F4B) % 16**12 / 16**12
            self._is_shown[place], self._has_failed[place] = bool(answers or entry.error), bool(entry.error)
            self._is_done[place] = row.id not in missing or bool(entry.error)
            self._is_labelled[place], self._is_checked[place] = bool(entry.labels), entry.is_checked
            self._is_open[place] = bool(answers) and not entry.is_checked and not row.digest.startswith(NO_CONTENT)


def _searchable(name: str) -> str:
    return normalize("NFKC", name).casefold()


def _natural(name: str) -> str:
    """So that 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
