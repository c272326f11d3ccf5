"""What `lens.find` returns: the matches of a search, which runs when they are first needed."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from ..exports.matches import gallery
from ..jobs.conditions import Condition, check_has_conditions
from ..jobs.findings import Findings, Match
from ..jobs.search.find import find
from ..model import Model
from ..protocol import InputError, quote
from ..protocol.checks import Lines
from ..protocol.compose import read_questions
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
        if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int | np.integer) or limit < 1):
            raise InputError("limit must be a whole number above 0, not {found}.", quote(limit))
        self._conditions = [*_conditions(statements, is_not=False), *_conditions(no, is_not=True)]
        check_has_conditions(self._conditions)
        self._pictures = GivenPictures(pictures)
        self._model = model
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

    @cached_property
    def _found(self) -> Findings:
        with closing(open_user_store(may_write=False)) as store, saying_what_is_kept():
            found = find(self._model, store, self._pictures.inputs(store), self._conditions, **self._options).run(shown)
        said = self._model.warnings
        warn_of([*(one for one in found.warnings if one not in said), *one_of_each(found.failures), *found.doubts])
        return found

    def _repr_html_(self) -> str:
        found = self._found
        drawn = list(gallery(found.matches[:MATCHES_DRAWN]))
        return render("notebook.matches", ENGLISH, found.summary, found.doubts, drawn, len(found.matches))


def _conditions(statements: Lines, is_not: bool) -> list[Condition]:
    conditions = []
    for question in read_questions(statements or ()).values():
        if question.type != "noul":
            raise InputError("A search takes a statement, such as: A dog is on a sofa")
        conditions.append(Condition(question, is_not))
    return conditions
