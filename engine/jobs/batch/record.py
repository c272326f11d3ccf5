"""`OUT.job.json`: what a batch asked, and of which model."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from ...protocol import InputError, Message, Question, as_entry, parse_question, quote
from ...protocol.files import parse_json, read_text, replacing
from ...render.sheet import headings
from ..asking import Asked

VERSION = 2
BEFORE_VERSION_2 = {"region": "", "tiling": "on"}


class Record:
    """Making one changes nothing on the disk. `earlier` is empty unless the output is there."""

    def __init__(self, output: Path) -> None:
        self._output, self._path = output, output.with_name(f"{output.name}.job.json")
        self.earlier = self._read() if output.exists() and output.stat().st_size else {}
        # Names start from the folder of the first run. It is kept relative to the output, so the two can move together.
        self._home = self.earlier.get("home") or _way_to(Path.cwd(), output.resolve().parent)
        self.base = (output.resolve().parent / self._home).resolve()

    @property
    def questions(self) -> dict[str, Question]:
        listed = self.earlier["asked"]["list of questions"] if self.earlier else []
        return {name: parse_question(question, name) for name, question in listed}

    def extended(self, asked: Asked, dropped: Collection[str]) -> Asked:
        """With the table's earlier questions too, under the names that they had. Anything else must be as it was."""
        if not self.earlier:
            return asked
        self._check(BEFORE_VERSION_2 | self.earlier["asked"], _settings(asked), "list of questions")
        old = {name: question for name, question in self.questions.items() if name not in dropped}
        new = list(asked.questions.items())
        for question in old.values():
            same = next((pair for pair in new if pair[1] == question), None)
            if same:
                new.remove(same)
        for _, question in new:
            for before in old.values():
                if (
                    as_entry(before.instructions) == as_entry(question.instructions)
                    and before not in asked.questions.values()
                ):
                    cause = Message(
                        "the list of questions changed: {question} has other options",
                        quote(as_entry(before.instructions)),
                    )
                    raise self.refusal(cause)
        questions = dict(old)
        for name, question in new:
            free = (f"q{number}" for number in count(len(questions) + 1) if f"q{number}" not in questions)
            questions[next(free) if name in questions else name] = question
        given = list(headings(asked.questions).values())
        if set(given) == set(headings(questions).values()):  # then in the order in which they were given
            headed = headings(questions)
            questions = dict(sorted(questions.items(), key=lambda pair: given.index(headed[pair[0]])))
        return replace(asked, questions=questions)

    def check_model(self, model: Mapping[str, Any]) -> None:
        self._check(self.earlier.get("model", {}), model, "lessons")
        if self.earlier.get("model", {}).get("lessons") and "lessons" not in model:
            raise self.refusal(Message("it was answered with --lessons, which are not given now"))

    def check_lists(self, lists: Sequence[Path]) -> None:
        for path in lists:
            before, name = self.earlier.get("lists", {}).get(path.name), quote(path.name)
            if before and before != _digest(path, before["bytes"]):
                raise self.refusal(Message("the requests in {name} changed, other than by new lines at its end", name))

    def write(self, asked: Asked, model: Mapping[str, Any], lists: Sequence[Path]) -> None:
        digests = self.earlier.get("lists", {}) | {path.name: _digest(path, path.stat().st_size) for path in lists}
        job = {"version": VERSION, "asked": _settings(asked), "model": model, "home": self._home, "lists": digests}
        with replacing(self._path) as file:
            file.write(json.dumps(job, indent=2).encode())

    def refusal(self, cause: Message) -> InputError:
        return InputError(
            "Cannot resume {name}: {cause}. "
            "Nothing was overwritten. Name another output, or delete this one to start again.",
            quote(self._output.name),
            cause,
        )

    def _read(self) -> dict[str, Any]:
        name = quote(self._path.name)
        if not self._path.is_file():
            raise self.refusal(
                Message(
                    "there is no {name} to say what was asked; a copy of a table needs its .job files copied too", name
                )
            )
        match parse_json(read_text(self._path), name):
            case {
                "version": 1 | 2,
                "asked": {"list of questions": list()},
                "model": dict(),
                "lists": dict(),
                "home": str(),
            } as job:
                return job
        raise self.refusal(Message("{name} is damaged, or from a newer release", name))

    def _check(self, earlier: Mapping[str, Any], now: Mapping[str, Any], but: str) -> None:
        for name, before in earlier.items():
            if name == but or before == now.get(name):
                continue
            if isinstance(before, str | int) and name != "checkpoint":
                raise self.refusal(
                    Message("the {name} changed from {before} to {now}", name, quote(before), quote(now.get(name)))
                )
            raise self.refusal(Message("the {name} changed", name))


def _settings(asked: Asked) -> dict[str, Any]:
    return {
        "task": asked.task,
        "list of questions": [[name, question.to_dict()] for name, question in asked.questions.items()],
        "debias": asked.debias,
        "region": str(asked.view.region or ""),
        "tiling": "on" if asked.view.tiles else "off",
    }


def _way_to(folder: Path, start: Path) -> str:
    try:
        return os.path.relpath(folder.resolve(), start)
    except ValueError:  # on another of Windows's drives
        return str(folder)


def _digest(path: Path, size: int) -> dict[str, Any]:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, 2**20):
            digest.update(file.read(min(2**20, size - start)))
    return {"bytes": size, "sha256": digest.hexdigest()}
