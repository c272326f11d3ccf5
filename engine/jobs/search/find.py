"""`find`: an index proposes pictures, the model judges them, and the store keeps the answers."""

import hashlib
import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from ...model import Model
from ...protocol import WHOLE, Asked, Failure, InputError, Message, ModelError, Request, Result, View, message_of
from ...protocol.doubts import doubts_about
from ...render.words import WarningTally
from ...store.answers import Reading
from ...store.database import key_of
from ...store.facts import Column, Known, Setup
from ...store.store import Store
from ..conditions import Condition, Filter, check_has_conditions
from ..findings import Findings, Match
from ..inputs import Inputs
from ..job import INDEXING, READING, Job, Progress
from .candidates import Candidates
from .index import Index, Indexed, sentences_for
from .order import Order
from .remarks import about_labels, doubts, summary

ASKED_WHOLE = 60  # pictures. A search asks about half as many before it can stop
MOST_FAILURES = 10  # of the model, in a row


def find(
    model: Model,
    store: Store,
    inputs: Inputs,
    conditions: Sequence[Condition],
    *,
    task: str = "",
    debias: int = 1,
    view: View = WHOLE,
    limit: int | None = None,
    asks_all: bool = False,
    index_model: str | None = None,
) -> "Search":
    """Return a search for the pictures that meet every condition. Stored answers, labels and lessons count."""
    check_has_conditions(conditions)
    filters = [condition.parsed() for condition in conditions]
    distinct = [
        one.question
        for place, one in enumerate(filters)
        if all(one.question != other.question for other in filters[:place])
    ]
    asked = Asked(task.strip(), {f"q{number}": one for number, one in enumerate(distinct, 1)}, debias, view)
    asked.check()
    inputs.check_has_pictures()
    return Search(model.pinned(), store, inputs.without_repeats(), asked, filters, limit, asks_all, index_model)


@dataclass(eq=False)
class Search(Job[Findings]):
    """Known answers are gone through in the same order as new ones, so a repeat stops where the first search did."""

    model: Model
    store: Store
    inputs: Inputs
    asked: Asked
    filters: Sequence[Filter]
    limit: int | None
    asks_all: bool
    index_model: str | None

    def __post_init__(self) -> None:
        self.candidates = Candidates(self.inputs.index, [])
        self.indexed: Indexed | None = None
        self.is_asking = False  # it has come past reading and indexing
        self.match_count = 0  # this and the next count every copy
        self._seen_count = 0
        self._seen: set[int] = set()  # those whose answers or labels decide them
        self._matching: dict[int, list[Reading]] = {}  # in the order in which they came
        self._ruled_out: set[int] = set()
        self._order: Order | None = None
        self._asked_count = 0
        self._in_a_pass = 1  # pictures, by the last answer
        self._failures_in_a_row = 0
        self._warnings = WarningTally()

    def steps(self) -> Generator[Progress]:
        self.model.check()
        lessons = self.model.lessons()  # which also finds a server that is not there, before hours of indexing
        if slips := [*doubts_about(self.asked.questions), *self.model.doubts_about(self.asked.questions.values())]:
            yield Progress(0, len(self.inputs.files), READING, warnings=slips)
        self.candidates = Candidates(self.inputs.index, (yield from self.inputs.read()))
        yield from self._index()

        self.is_asking = True
        identity = self.model.identity()
        if lessons:
            lessons.check_fits(identity)
        self._setup = Setup.of(self.asked, identity)
        self._columns = [self.store.column(self._setup, *named, lessons) for named in self.asked.questions.items()]
        self._columns_tested = [
            next(column for column in self._columns if column.question == one.question) for one in self.filters
        ]
        labelled = self._read_known()
        notes, warnings = about_labels(self.store, self._columns, labelled)
        yield self._progress()._replace(notes=notes, warnings=warnings)

        yield from self._ask_until_done()
        for number in list(self._matching):
            self.candidates.drop_changed(number)
            if number in self.candidates.left_out:
                del self._matching[number]
                self._seen.remove(number)

    def result(self) -> Findings:
        copies, failures = self.candidates.copies, self.candidates.failures
        logits = {
            number: min(map(Filter.logit, self.filters, readings))
            for number, readings in sorted(self._matching.items())
        }
        ranked = self._order.best_first(logits) if self._order else sorted(logits, key=lambda number: -logits[number])
        matches = [match for number in ranked for match in self._as_matches(number)]
        seen = sum(len(copies[number]) for number in self._seen)
        unseen = self.candidates.count - len(failures) - seen
        return Findings(
            matches=matches[: self.limit],
            match_count=len(matches),
            files=self.candidates.count,
            summary=summary(len(matches), seen, self.candidates.count, unseen, self.inputs.undownloaded),
            asked=self._asked_count,
            unseen=unseen,
            doubts=doubts(self._order, unseen) if self._order else [],
            failures=list(failures),
            warnings=[one for one in self._warnings.one_of_each() if one not in doubts_about(self.asked.questions)],
            ruled_out=[picture for number in sorted(self._ruled_out) for picture in copies[number]],
        )

    def newest(self, count: int) -> list[Match]:
        """Return the matches that were found last, for showing while the search runs."""
        numbers = list(islice(reversed(self._matching), count))[::-1]
        return [match for number in numbers for match in self._as_matches(number)][-count:]

    def _index(self) -> Iterator[Progress]:
        """Give each picture its vector. Without an index, the search goes on in file order."""
        if len(self.candidates) <= ASKED_WHOLE and not self.index_model:
            yield Progress(0, 0, INDEXING, [Message("So few pictures are simply asked whole, without the index.")])
            return
        try:
            with self.store.index_cache() as vector_cache:
                index = Index(
                    vector_cache, self.model.open_index(self.index_model), self.candidates, sentences_for(self.filters)
                )
                if index.new:
                    note = Message(
                        "New pictures to index: {count:,}. If this is stopped, it goes on from there next time.",
                        len(index.new),
                    )
                    yield Progress(0, len(index.new), INDEXING, [note])
                for done in itertools.accumulate(index.fill()):
                    yield Progress(done, len(index.new), INDEXING)
            self.indexed = index.indexed
        except (InputError, ImportError) as error:
            warning = Message("There is no index, so the pictures are asked in file order. {error}", message_of(error))
            yield Progress(0, 0, INDEXING, warnings=[warning])

    def _read_known(self) -> int:
        """Take in the stored answers and labels. Returns how many of the pictures have a label."""
        stored = [*self.store.answered(self._setup, self._columns), *self.store.labelled(self._setup, self._columns)]
        numbers = self.candidates.numbers
        here = sorted({numbers[content] for content in stored if content in numbers} - self.candidates.left_out)
        labelled = 0
        for number, known in zip(here, self._known(here), strict=True):
            self._judge(number, known)
            labelled += bool(known.labels)
        return labelled

    def _ask_until_done(self) -> Iterator[Progress]:
        usable = [number for number in range(len(self.candidates)) if number not in self.candidates.left_out]
        limit = None if self.asks_all else self.limit
        if self.indexed:
            self._order = Order(self.indexed, self._shuffled(usable))
            found = 0
            early: set[int] = set()  # asked before their turn, to fill a pass. At most one pass of them is wasted
            for number in self._order:
                early.discard(number)
                if self._is_open(number):
                    likely = self._order.likely_next(self._in_a_pass - 1) if len(early) + 1 < self._in_a_pass else []
                    more = list(filter(self._is_open, likely))[: self._in_a_pass - 1 - len(early)]
                    early.update(more)
                    yield from self._ask([number, *more])
                if number in self._seen:
                    self._order.tell(number, number in self._matching)
                found += len(self.candidates.copies[number]) * (number in self._matching)
                if limit and found >= limit:
                    return
        if self.asks_all or len(self.candidates) <= ASKED_WHOLE or not self.indexed:
            yield from self._ask(usable, limit)

    def _ask(self, numbers: Sequence[int], limit: int | None = None) -> Iterator[Progress]:
        """Ask the model about those of the pictures that are not decided yet, until `limit` of all pictures match."""
        while numbers and self.match_count < (limit or math.inf):
            requests = ((number, partial(self._request, number)) for number in numbers if self._is_open(number))
            moved = []  # to their next copy, since the file that was asked about has gone
            with closing(self.model.answer_each(requests)) as outcomes:
                for number, outcome in outcomes:
                    self._count(outcome)
                    if self.candidates.is_still_there(number):
                        self._keep(number, outcome)
                    else:
                        moved.append(number)
                    yield self._progress()
                    if limit and self.match_count >= limit:
                        return
            numbers = moved

    def _request(self, number: int) -> Request:
        (known,) = self._known([number])
        questions = {column.name: column.question for column in _undecided(known)} or self.asked.questions
        request = replace(self.asked, questions=questions).about(self.candidates.first(number).open())
        return request.with_options(with_features=True)

    def _keep(self, number: int, outcome: Result | Failure) -> None:
        if isinstance(outcome, Result):
            self._in_a_pass = self.model.requests_in_a_pass(outcome)
            self._warnings.add(outcome.warnings)
            self.store.save(self._setup, self.candidates.first(number), self._columns, outcome)
            self._judge(number, *self._known([number]))
        else:
            self.candidates.leave_out(number, message_of(outcome))

    def _judge(self, number: int, known: Known) -> None:
        """Record whether a picture matches, if its answers and labels are enough to tell."""
        if _undecided(known):
            return
        readings = [reading for reading in map(known.reading, self._columns_tested) if reading]
        copies = len(self.candidates.copies[number])
        self._seen.add(number)
        self._seen_count += copies
        if all(map(Filter.holds, self.filters, readings)):
            self._matching[number] = readings
            self.match_count += copies
        elif known.labels:
            self._ruled_out.add(number)

    def _count(self, outcome: Result | Failure) -> None:
        self._asked_count += isinstance(outcome, Result)
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(outcome, ModelError) else 0
        if isinstance(outcome, ModelError) and self._failures_in_a_row == MOST_FAILURES:
            raise outcome

    def _known(self, numbers: Sequence[int]) -> Iterator[Known]:
        return self.store.known(self._setup, [self.candidates.contents[number] for number in numbers], self._columns)

    def _is_open(self, number: int) -> bool:
        return number not in self._seen and number not in self.candidates.left_out

    def _progress(self) -> Progress:
        return Progress(self._seen_count, self.candidates.count)

    def _as_matches(self, number: int) -> list[Match]:
        each = tuple(map(Filter.probability, self.filters, self._matching[number]))
        return [Match(picture, each) for picture in self.candidates.copies[number]]

    def _shuffled(self, numbers: Sequence[int]) -> list[int]:
        """Return the pictures in a random order that stays the same while files come and go."""
        seed = key_of(sorted(column.key for column in self._columns))

        def lot(number: int) -> bytes:
            digest, page = self.candidates.contents[number]
            return hashlib.sha256(f'[{seed}, ["{digest}", {page}]]'.encode()).digest()

        return sorted(numbers, key=lot)


def _undecided(known: Known) -> list[Column]:
    """Return the questions for which a picture has neither a usable answer nor a label."""
    return [column for column in known.missing() if column.name not in known.labels]
