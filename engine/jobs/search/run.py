"""One search, for the command, the page and agents alike: the index's order, the model's answers, and the matches."""

import hashlib
import json
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...protocol import InputError, Message, ModelError, Question, Request, Result, message_of
from ...render.words import WarningTally
from ...store import answers
from ...store.database import Database
from ...store.jobs import AT_ONCE, Row
from ...store.vectors import Content
from ..asking import Failure
from ..batch.batch import Batch
from ..batch.files import Found
from ..batch.run import AnswerEach
from ..sheets.filters import Filter, Reading
from .conditions import logit, probability, sentences_for
from .index import Index, Indexed, OpenEncoder
from .order import Order
from .pictures import Pictures

ASKED_WHOLE = 60  # pictures. A search asks about half as many before it can stop
MOST_FAILURES = 10  # of the model, in a row


class Match(NamedTuple):
    found: Found
    each: tuple[float, ...]  # the model's probability for each condition

    @property
    def p(self) -> float:
        return self.each[0]


class Search:
    """Take it through `index_steps`, and then through `steps`."""

    def __init__(self, pictures: Pictures, filters: Sequence[Filter], limit: int | None = None) -> None:
        self.pictures, self.filters, self._limit = pictures, filters, limit
        self.questions: dict[str, Question] = {}
        self._names: list[str] = []  # of each filter's question
        for chosen in filters:
            new_name = f"q{len(self.questions) + 1}"
            name = next((name for name, one in self.questions.items() if one == chosen.question), new_name)
            self.questions.setdefault(name, chosen.question)
            self._names.append(name)
        self.asked, self.warnings = 0, WarningTally()
        self.without_index: str | None = None  # why there is none, if one was wanted
        self.order: Order | None = None
        self.indexed: Indexed | None = None
        self._seen: set[int] = set()
        self._matching: dict[int, list[Reading]] = {}  # in the order in which they came
        self._failures_in_a_row = 0
        self.labels: Mapping[Content, Mapping[str, int]] = {}  # from another store, by the questions' names
        self._ruled_out: set[int] = set()  # by a label

    @property
    def is_small(self) -> bool:
        return len(self.pictures) <= ASKED_WHOLE

    def index_steps(self, cache: Database, open_encoder: OpenEncoder) -> Iterator[tuple[int, int]]:
        """How many new pictures are indexed, and how many there are: at the start, and after each batch."""
        try:
            index, done = Index(cache, open_encoder(), self.pictures, sentences_for(self.filters)), 0
            yield done, len(index.new)
            for count in index.fill():
                done += count
                yield done, len(index.new)
            self.indexed = index.indexed
        except (InputError, ImportError) as error:
            self.without_index = Message(
                "There is no index, so the pictures are asked in file order. {error}", message_of(error)
            )

    def steps(self, batch: Batch, answer_each: AnswerEach, asks_all: bool = False) -> Generator[None]:
        """One at the start, and one after each picture that the model is asked about.

        `batch` asks this search's questions. Known answers are gone through in the same order as new ones, so a
        repeat stops where the first did.
        """
        self._batch, self._answer_each = batch, answer_each
        self._read_known()
        yield
        yield from self._ask_until_done(asks_all)
        for number in list(self._matching):
            self.pictures.drop_changed(number)
            if number in self.pictures.left_out:
                del self._matching[number]
                self._seen.remove(number)

    def matches(self) -> list[Match]:
        """Best first."""
        logits = {
            number: min(logit(*pair) for pair in zip(self.filters, readings, strict=True))
            for number, readings in sorted(self._matching.items())
        }
        ranked = self.order.best_first(logits) if self.order else sorted(logits, key=lambda number: -logits[number])
        return [match for number in ranked for match in self._as_matches(number)][: self._limit]

    def ruled_out(self) -> list[Found]:
        """Those with a label that do not match."""
        return [found for number in sorted(self._ruled_out) for found in self.pictures.copies[number]]

    def newest(self, count: int) -> list[Match]:
        return [match for number in list(self._matching)[-count:] for match in self._as_matches(number)][-count:]

    @property
    def match_count(self) -> int:
        return sum(len(self.pictures.copies[number]) for number in self._matching)

    @property
    def seen(self) -> int:
        """Files and pages whose picture has its answers, from this run or an earlier one."""
        return sum(len(self.pictures.copies[number]) for number in self._seen)

    @property
    def unseen(self) -> int:
        return self.pictures.count - len(self.pictures.failures) - self.seen

    def row(self, found: Found) -> Row:
        """Its id is its picture's, as it is in no job."""
        picture = self._batch.picture(found.digest or "", found.page)
        return Row("file", found.name, found.path, picture, found.digest or "", found.page, id=picture)

    def _as_matches(self, number: int) -> list[Match]:
        each = tuple(probability(*pair) for pair in zip(self.filters, self._matching[number], strict=True))
        return [Match(found, each) for found in self.pictures.copies[number]]

    def _lot(self, number: int) -> bytes:
        """Its place in a random order that stays the same while files come and go."""
        return hashlib.sha256(json.dumps([self._batch.questions_key, self.pictures.contents[number]]).encode()).digest()

    def _until_enough(self, numbers: Sequence[int]) -> Iterator[int]:
        for number in numbers:
            if self.match_count >= (self._limit or 0):
                return
            yield number

    def _read_known(self) -> None:
        batch = self._batch
        known = answers.answered_contents(batch.store, batch.spec.setup, [column.key for column in batch.columns])
        here = {self.pictures.numbers[content] for content in known if content in self.pictures.numbers}
        here |= {self.pictures.numbers[content] for content in self.labels if content in self.pictures.numbers}
        numbers = sorted(here - self.pictures.left_out)
        for start in range(0, len(numbers), AT_ONCE):
            self._read(numbers[start : start + AT_ONCE])

    def _read(self, numbers: Sequence[int]) -> None:
        entries = self._batch.entries([self.row(self.pictures.copies[number][0]) for number in numbers])
        missing = self._batch.missing(entries)
        for number, entry in zip(numbers, entries, strict=True):
            labels = {name: label.option for name, label in entry.labels.items()}
            labels |= self.labels.get(self.pictures.contents[number], {})
            readings = {name: Reading(*answer[:3]) for name, answer in entry.answers.items()}
            readings |= {name: Reading.of_label(option, self.questions[name]) for name, option in labels.items()}
            if len(readings) == len(self.questions) and missing.get(entry.row.id, {}).keys() <= labels.keys():
                self._take(number, readings, bool(labels))

    def _take(self, number: int, by_name: Mapping[str, Reading], is_labelled: bool) -> None:
        readings = [by_name[name] for name in self._names]
        self._seen.add(number)
        if all(map(Filter.holds, self.filters, readings)):
            self._matching[number] = readings
        elif is_labelled:
            self._ruled_out.add(number)

    def _ask_until_done(self, asks_all: bool) -> Iterator[None]:
        usable = [number for number in range(len(self.pictures)) if number not in self.pictures.left_out]
        if self.indexed:
            self.order = Order(self.indexed, sorted(usable, key=self._lot))
            found = 0
            for number in self.order:
                yield from self._ask([number])
                if number in self._seen:
                    self.order.tell(number, number in self._matching)
                found += len(self.pictures.copies[number]) * (number in self._matching)
                if self._limit and found >= self._limit and not asks_all:
                    return
        if asks_all or self.is_small or not self.indexed:
            yield from self._ask(self._until_enough(usable) if self._limit and not asks_all else usable)

    def _ask(self, numbers: Iterable[int]) -> Iterator[None]:
        unknown = (number for number in numbers if self._is_unknown(number))
        moved = []  # to their next copy, since the file that was asked about has gone
        for number, outcome in self._answer_each((number, partial(self._request, number)) for number in unknown):
            self._count(outcome)
            if self.pictures.is_still_there(number):
                self._keep(number, outcome)
            else:
                moved.append(number)
            yield
        if moved:
            yield from self._ask(moved)

    def _is_unknown(self, number: int) -> bool:
        return number not in self._seen and number not in self.pictures.left_out

    def _request(self, number: int) -> Request:
        (entry,) = self._batch.entries([self.row(self.pictures.copies[number][0])])
        questions = self._batch.missing([entry]).get(entry.row.id) or self.questions
        asked = replace(self._batch.spec.asked, questions=questions)
        return asked.about(self.pictures.item(number)).with_options(with_features=True)

    def _count(self, outcome: Result | Failure) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(outcome, ModelError) else 0
        if isinstance(outcome, ModelError) and self._failures_in_a_row == MOST_FAILURES:
            raise outcome
        self.asked += isinstance(outcome, Result)

    def _keep(self, number: int, outcome: Result | Failure) -> None:
        if not isinstance(outcome, Result):
            return self.pictures.leave_out(number, message_of(outcome))
        self.warnings.add(outcome.warnings)
        with self._batch.store.transaction():
            self._batch.keep(self.row(self.pictures.copies[number][0]), outcome, self.pictures.name(number))
        return self._read([number])
