"""`find`: an index proposes pictures, the model judges them, and the store keeps the answers."""

import hashlib
import itertools
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...media.pictures import Content
from ...model import Model
from ...protocol import WHOLE, Asked, Failure, InputError, Message, ModelError, Request, Result, View, message_of
from ...protocol.doubts import doubts_about
from ...render.words import WarningTally
from ...store.database import key_of
from ...store.facts import Setup
from ...store.store import Store
from ..conditions import Condition, Filter, check_has_conditions
from ..findings import Findings
from ..inputs import Inputs
from ..job import INDEXING, READING, Job, Progress
from .candidates import Candidates
from .index import Index, Indexed
from .judging import Judging
from .near_copies import NearCopies
from .order import Order
from .ranking import Limit, Ranking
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
    takes_unsure: bool = False,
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
    inputs = inputs.without_repeats()
    return Search(model.pinned(), store, inputs, asked, filters, limit, asks_all, index_model, takes_unsure)


@dataclass(eq=False)
class Search(Job[Findings]):
    """The model's answers alone decide what is asked, known ones in the same order as new ones.

    So a repeat stops where the first search did, whatever was labelled in between."""

    model: Model
    store: Store
    inputs: Inputs
    asked: Asked
    filters: Sequence[Filter]
    limit: int | None
    asks_all: bool
    index_model: str | None
    takes_unsure: bool

    def __post_init__(self) -> None:
        self.candidates = Candidates(self.inputs.index, [])
        self.indexed: Indexed | None = None
        self.is_asking = False  # it has come past reading and indexing, so it has a result
        self.yes_count = 0  # of the pictures to which the model has said yes in this run
        self.lock = threading.RLock()  # for a door that judges on one thread while the steps run on another
        self._seen_count = 0  # with every copy
        self._order: Order | None = None
        self._asked_count = 0
        self._failures_in_a_row = 0
        self._warnings = WarningTally()

    def steps(self) -> Generator[Progress]:
        self.model.check()
        self._lessons = self.model.lessons()  # which also finds a server that is not there, before hours of indexing
        if slips := [*doubts_about(self.asked.questions), *self.model.doubts_about(self.asked.questions.values())]:
            yield Progress(0, len(self.inputs.files), READING, warnings=slips)
        self.candidates = Candidates(self.inputs.index, (yield from self.inputs.read()))
        self._rows = dict(self.candidates.numbers)  # and after them, pictures that were labelled elsewhere
        for chosen in self.filters:
            for content in self._labels_for(chosen):
                self._rows.setdefault(content, len(self._rows))
        self._contents = list(self._rows)
        yield from self._index()

        identity = self.model.identity()
        if self._lessons:
            self._lessons.check_fits(identity)
        self._setup = Setup.of(self.asked, identity)
        vectors = self.indexed.vectors if self.indexed else None
        near_copies = NearCopies(self.store, self.candidates, self._contents, self.asked.view.region, vectors)
        self._judging = Judging(self.filters, self._rows, self.indexed, near_copies, len(self.candidates))
        self.read_answers()
        self.read_labels()
        self.is_asking = True
        self._seen_count = self._count_copies(self._judging.seen())
        notes, warnings = about_labels(self.store, self._columns, self.label_count)
        yield self._progress()._replace(notes=notes, warnings=warnings)
        yield from self._ask_until_done()
        ranking = self.ranking()
        for number in (*ranking.matches, *ranking.unsure):
            self.candidates.drop_changed(number)

    def read_answers(self) -> None:
        """Take in the stored answers, with the lessons as they are now."""
        named = self.asked.questions.items()
        self._columns = [self.store.column(self._setup, name, question, self._lessons) for name, question in named]
        self._judging.columns = [
            next(column for column in self._columns if column.question == one.question) for one in self.filters
        ]
        stored = self.store.answered(self._setup, self._columns)
        self._take(sorted({self._rows[content] for content in stored if content in self._rows}))

    def read_labels(self) -> None:
        """Take in the labels as they are now. The next result goes by them."""
        before = set().union(*self._judging.labels)
        self._judging.labels = [
            {self._rows[content]: option for content, option in self._labels_for(one).items() if content in self._rows}
            for one in self.filters
        ]
        self._take(sorted(before.symmetric_difference(set().union(*self._judging.labels))))  # a lesson skips those

    @property
    def label_count(self) -> int:
        return len(set().union(*self._judging.labels))

    def ranking(self) -> Ranking:
        with self.lock:
            return Ranking(self._judging, self.candidates, self.takes_unsure)

    def result(self, ranking: Ranking | None = None) -> Findings:
        ranking, candidates = ranking or self.ranking(), self.candidates
        matches, unsure = ranking.as_matches(ranking.matches), ranking.as_matches(ranking.unsure)
        seen = self._count_copies(self._judging.seen())
        unseen = candidates.count - len(candidates.failures) - seen
        return Findings(
            matches=matches[: self.limit],
            beyond_limit=matches[self.limit or len(matches) :],
            files=candidates.count,
            summary=summary(len(matches), len(unsure), seen, candidates.count, unseen, self.inputs.undownloaded),
            asked=self._asked_count,
            unseen=unseen,
            doubts=doubts(self._order, unseen, bool(unsure or self.label_count)) if self._order else [],
            failures=list(candidates.failures),
            warnings=[one for one in self._warnings.one_of_each() if one not in doubts_about(self.asked.questions)],
            unsure=unsure,
            overruled=ranking.pictures(ranking.overruled),
            overruled_elsewhere=[self._contents[row] for row in ranking.overruled_elsewhere()],
            searched=candidates.numbers,
        )

    def _labels_for(self, chosen: Filter) -> dict[Content, int]:
        return self.store.labels_for(self.asked.task, str(self.asked.view.region or ""), chosen.question)

    def _index(self) -> Iterator[Progress]:
        """Give each picture its vector. Without an index, the search goes on in file order."""
        if len(self.candidates) <= ASKED_WHOLE and not self.index_model:
            yield Progress(0, 0, INDEXING, [Message("So few pictures are simply asked whole, without the index.")])
            return
        try:
            with self.store.index_cache() as vector_cache:
                encoder = self.model.open_index(self.index_model)
                index = Index(vector_cache, encoder, self.candidates, self.filters, self._rows)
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

    def _ask_until_done(self) -> Iterator[Progress]:
        usable = [number for number in range(len(self.candidates)) if number not in self.candidates.left_out]
        limit = Limit(None if self.asks_all else self.limit, self.candidates, self.ranking)
        if self.indexed:
            order = self._order = Order(self.indexed, self._shuffled(usable))
            while not limit.is_reached and (numbers := order.next_round()):
                yield from self._go_through(numbers, limit, order)
        if self.asks_all or len(self.candidates) <= ASKED_WHOLE or not self.indexed:
            known_first = sorted(usable, key=self._is_open)
            yield from self._go_through([] if limit.is_reached else known_first, limit)

    def _go_through(self, numbers: Sequence[int], limit: Limit, order: Order | None = None) -> Iterator[Progress]:
        """Take these pictures in turn, and ask about those that are open. The model's answers come as one stream."""
        waiting = dict.fromkeys(filter(self._is_open, numbers))
        with closing(self._ask(list(waiting))) as outcomes:
            for number in numbers:
                if number in waiting:
                    self._keep(*next(outcomes))
                    while self._is_open(number):  # its file has gone, and the next copy takes its place
                        (again,) = self._ask([number])
                        self._keep(*again)
                    yield self._progress()
                is_yes = None if number in self.candidates.left_out else self._judging.is_yes(number)
                if order:
                    order.tell(number, is_yes)
                limit.tell(number, may_match=bool(is_yes or self.label_count))
                if limit.is_reached or (order and order.is_round_over):
                    return

    def _ask(self, numbers: Sequence[int]) -> Generator[tuple[int, Result | Failure]]:
        yield from self.model.answer_each((number, partial(self._request, number)) for number in numbers)

    def _request(self, number: int) -> Request:
        columns = self._judging.columns
        missing = {
            one.name: one.question for at, one in enumerate(columns) if not self._judging.is_answered(number, at)
        }
        request = replace(self.asked, questions=missing or self.asked.questions)
        return request.about(self.candidates.first(number).open()).with_options(with_features=True)

    def _keep(self, number: int, outcome: Result | Failure) -> None:
        self._count(outcome)
        if not self.candidates.is_still_there(number):
            return
        if not isinstance(outcome, Result):
            self.candidates.leave_out(number, message_of(outcome))
            return
        self._warnings.add(outcome.warnings)
        self.store.save(self._setup, self.candidates.first(number), self._columns, outcome)
        self._take([number])
        if self._is_open(number):
            raise ModelError("The model gave no usable answer about {name}.", self.candidates.first(number).short_name)
        self._seen_count += len(self.candidates.copies[number])
        self.yes_count += self._judging.is_yes(number)

    def _take(self, rows: Sequence[int]) -> None:
        contents = [self._contents[row] for row in rows]
        with self.lock:
            for row, known in zip(rows, self.store.known(self._setup, contents, self._columns), strict=True):
                self._judging.take(row, known)

    def _count(self, outcome: Result | Failure) -> None:
        self._asked_count += isinstance(outcome, Result)
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(outcome, ModelError) else 0
        if isinstance(outcome, ModelError) and self._failures_in_a_row == MOST_FAILURES:
            raise outcome

    def _is_open(self, number: int) -> bool:
        return not self._judging.is_seen(number) and number not in self.candidates.left_out

    def _count_copies(self, is_counted: np.ndarray) -> int:
        candidates = self.candidates
        numbers = np.flatnonzero(is_counted[: len(candidates)]).tolist()
        return sum(len(candidates.copies[number]) for number in numbers if number not in candidates.left_out)

    def _progress(self) -> Progress:
        return Progress(self._seen_count, self.candidates.count)

    def _shuffled(self, numbers: Sequence[int]) -> list[int]:
        """Return the pictures in a random order that stays the same while files come and go."""
        seed = key_of(sorted(column.key for column in self._columns))

        def lot(number: int) -> bytes:
            digest, page = self.candidates.contents[number]
            return hashlib.sha256(f'[{seed}, ["{digest}", {page}]]'.encode()).digest()

        return sorted(numbers, key=lot)
