"""What a batch asks, of which model, and what may change from one run to the next."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ..protocol import Asked, InputError, Message, Question, View, as_entry, quote
from ..protocol.doubts import doubts_about
from ..protocol.questions import AnyQuestion
from ..render.sheet import headings
from ..store.facts import Setup
from ..store.packing import pack_message


class Mismatch(InputError):
    """This run asks something else than the table holds. The message is the cause alone."""


class TableSpec(BaseModel, frozen=True):
    task: str = ""
    questions: dict[str, AnyQuestion] = {}
    doubts: dict[str, Any] = {}  # packed warnings about how those were typed, by name
    debias: int = 1
    region: str = ""
    tiles: bool = True
    model: dict[str, Any] = {}  # its identity, without lessons. A table from elsewhere does not say
    dtype: str = ""  # that it began in, once a second run has noted that
    setup: int = 0  # the key of its answers in the store
    home: str = "."  # the folder from which names start, from the table's own, so that the two can move together
    folders: list[str] = []  # that the last run was given, from there
    pages: str | None = None
    lists: dict[str, Any] = {}  # the size and digest of each file of requests
    own_questions: dict[str, AnyQuestion] = {}  # of those requests, by heading
    own_columns: list[str] = []  # that a person has added

    @classmethod
    def of(cls, asked: Asked, **more: Any) -> Self:
        doubts = {name: doubts_about({name: question}) for name, question in asked.questions.items()}
        return cls(
            task=asked.task,
            questions={name: question.to_dict() for name, question in asked.questions.items()},  # type: ignore[misc]
            doubts={name: pack_message(found[0]) for name, found in doubts.items() if found},
            debias=asked.debias,
            region=str(asked.view.region or ""),
            tiles=asked.view.tiles,
            **more,
        )

    @property
    def asked(self) -> Asked:
        return Asked(self.task, self.questions, self.debias, View.of(self.region, tiles=self.tiles))

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def with_model(self, identity: Mapping[str, Any]) -> Self:
        """Return the spec for this model, or raise a Mismatch if its answers are another's."""
        _check_same(self.model, identity)
        setup = Setup.of(self.asked, identity)
        return self.changed(model=setup.model, setup=setup.key)

    def with_lists(self, lists: Sequence[Path], own_questions: Mapping[str, Question]) -> Self:
        for path in lists:
            before, name = self.lists.get(path.name), quote(path.name)
            if before and before != _digest(path, before["bytes"]):
                raise Mismatch("the requests in {name} changed, other than by new lines at its end", name)
        digests = {path.name: _digest(path, path.stat().st_size) for path in lists}
        return self.changed(lists=self.lists | digests, own_questions={**self.own_questions, **own_questions})

    def extended(self, asked: Asked, deleted: Collection[str] = ()) -> Self:
        """Return the spec with new questions after the earlier ones.

        One whose heading is `deleted` goes, unless it is given.
        """
        new, headed = TableSpec.of(asked), headings(self.questions)
        is_known = bool(self.model)  # a table from elsewhere does not say its rotations and tiles
        _check_same(self._settings(is_known), new._settings(is_known))
        given = list(new.questions.values())
        questions = {name: one for name, one in self.questions.items() if one in given or headed[name] not in deleted}
        doubts, added = {name: doubt for name, doubt in self.doubts.items() if name in questions}, dict(new.questions)
        for question in questions.values():
            added.pop(next((name for name, one in added.items() if one == question), ""), None)
        left_out = [as_entry(one.instructions) for one in questions.values() if one not in given]
        for name, question in added.items():
            if as_entry(question.instructions) in left_out:
                words = quote(as_entry(question.instructions))
                raise Mismatch("the list of questions changed: {question} has other options", words)
            free = (f"q{number}" for number in count(len(questions) + 1) if f"q{number}" not in questions)
            new_name = next(free) if name in questions else name
            questions[new_name] = question
            if name in new.doubts:
                doubts[new_name] = new.doubts[name]
        order, headed = list(headings(new.questions).values()), headings(questions)
        if set(order) == set(headed.values()):  # then in the order in which they were given
            questions = dict(sorted(questions.items(), key=lambda pair: order.index(headed[pair[0]])))
        return self.changed(questions=questions, doubts=doubts, debias=new.debias, tiles=new.tiles)

    def _settings(self, whole: bool) -> dict[str, Any]:
        more = {"debias": self.debias, "tiling": "on" if self.tiles else "off"} if whole else {}
        return {"task": self.task, "region": self.region, **more}


def other_dtype_warning(began_in: str, now: str) -> list[Message]:
    if not began_in or now == began_in:
        return []
    return [
        Message(
            "This table began in {began_in}, and its new answers are in {now}. "
            "The two differ by rounding, which can move a close call by 0.1 or more.",
            began_in,
            now,
        )
    ]


def _check_same(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for name, before in earlier.items():
        if before == now.get(name):
            continue
        if isinstance(before, str | int) and name != "checkpoint":
            raise Mismatch("the {name} changed from {before} to {now}", name, quote(before), quote(now.get(name)))
        raise Mismatch("the {name} changed", name)


def _digest(path: Path, size: int) -> dict[str, Any]:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, 2**20):
            digest.update(file.read(min(2**20, size - start)))
    return {"bytes": size, "sha256": digest.hexdigest()}
