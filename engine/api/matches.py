"""What `lens.find` returns: the matches of a search, which runs when they are first needed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from ..exports.matches import gallery
from ..jobs.conditions import Condition, check_has_conditions
from ..jobs.findings import Findings, Match
from ..jobs.search.find import find
from ..jobs.search.ranking import Ranking
from ..model import Model
from ..protocol import InputError
from ..protocol.checks import Lines
from ..protocol.compose import read_questions
from ..protocol.limits import checked_count
from ..render.html import render
from ..render.language import ENGLISH
from ..render.words import one_of_each
from ..upgrades.folders import open_user_store
from .pictures import GivenPictures
from .progress import saying_what_is_kept, shown, warn_of

MATCHES_DRAWN = 48


class Matches:
    """The matches, best first. Each has `.file` and `.p`."""

    def __init__(
        self, model: Model, pictures: Any, statements: Lines, no: Lines, task: str, limit: int | None, asks_all: bool
    ) -> None:
        limit = None if limit is None else checked_count("limit", limit)
        self._conditions = [*_conditions(statements, is_not=False), *_conditions(no, is_not=True)]
        check_has_conditions(self._conditions)
        self._pictures = GivenPictures(pictures)
        self._model = model
        self._first: Findings | None = None
        self._options: dict[str, Any] = {"task": task, "limit": limit, "asks_all": asks_all}

    def __iter__(self) -> Iterator[Match]:
        return iter(self._found.matches)

    def __len__(self) -> int:
        return len(self._found.matches)

    def __getitem__(self, place: Any) -> Any:
        return self._found.matches[place]

    def __repr__(self) -> str:
        return f"<{self._found.summary}>"

    @property
    def files(self) -> int:
        """How many files and pages were searched."""
        return self._found.files

    @property
    def asked(self) -> int:
        """How many of them this search gave the model."""
        return self._found.asked

    @property
    def unsure(self) -> Sequence[Match]:
        """The pictures to which the model said yes, though the evidence does not bear it out."""
        return self._found.unsure

    def to_label(self, count: int) -> list[str]:
        """Return the files whose labels would tell most, given all labels so far. Label them with `lens.label`."""
        count = checked_count("count", count)
        found, ranking = self._search()
        self._first = self._first or found
        return [ranking.pictures([number])[0].location for number in ranking.to_label(count)]

    @property
    def _found(self) -> Findings:
        """The result of the first run. Labels that come later count in the next search."""
        self._first = self._first or self._search()[0]
        return self._first

    def _search(self) -> tuple[Findings, Ranking]:
        with closing(open_user_store(may_write=False)) as store, saying_what_is_kept():
            search = find(self._model, store, self._pictures.inputs(store), self._conditions, **self._options)
            found, ranking = search.run(shown), search.ranking()
        if not self._first:
            said = self._model.warnings
            warn_of([*(one for one in found.warnings if one not in said), *one_of_each(found.failures), *found.doubts])
        return found, ranking

    def _repr_html_(self) -> str:
        found = self._found
        matches, unsure = (list(gallery(some[:MATCHES_DRAWN])) for some in (found.matches, found.unsure))
        return render("notebook.matches", ENGLISH, found.summary, found.doubts, matches, unsure, len(found.matches))


def _conditions(statements: Lines, is_not: bool) -> list[Condition]:
    conditions = []
    for question in read_questions(statements or ()).values():
        if question.type != "noul":
            raise InputError("A search takes a statement, such as: A dog is on a sofa")
        conditions.append(Condition(question, is_not))
    return conditions
