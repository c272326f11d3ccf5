"""A batch's output file, which is also its record of what is done. `OUT.job.json` beside it says what was asked."""

import csv
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...protocol import InputError, Message, Result, quote
from ...protocol.files import JSON_LINES, parse_json, read_text, writing_to
from ..asking import Build, Failure
from .inputs import Inputs
from .rows import CsvRows, JsonRows

VERSION = 1


@contextmanager
def ledger(path: Path, inputs: Inputs) -> Iterator["Ledger"]:
    if not path.name.lower().endswith((".csv", *JSON_LINES)):
        raise InputError("The output {name} must end in .csv or .jsonl.", quote(path.name))
    # The lock's file stays. Were it removed, two batches could each lock a file of that name.
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    with writing_to(path):
        try:
            held = lock.acquire()
        except Timeout:
            raise InputError("Another batch is writing {name}.", quote(path.name)) from None
    with held:
        yield Ledger(path, inputs)


class Ledger:
    """Making one changes nothing on the disk, and refuses an output that was made by asking something else."""

    def __init__(self, path: Path, inputs: Inputs) -> None:
        self._path, self._job_path, self._inputs = path, path.with_name(f"{path.name}.job.json"), inputs
        asked = inputs.asked
        self._rows = CsvRows(inputs.columns(), asked.task) if path.suffix.lower() == ".csv" else JsonRows()
        self._asked = {
            "task": asked.task,
            "list of questions": [[name, question.to_dict()] for name, question in asked.questions.items()],
            "debias": asked.debias,
            "region": str(asked.view.region or ""),
            "tiling": "on" if asked.view.tiles else "off",
        }
        self._earlier = self._read_job() if path.exists() and path.stat().st_size else {}
        # Names start from the folder of the first run. It is kept relative to the output, so the two can move together.
        self._home = self._earlier.get("home") or _way_to(Path.cwd(), path.resolve().parent)
        self._base = (path.resolve().parent / self._home).resolve()
        self._moved = self._base != Path.cwd().resolve()
        self._done: set[str] = set()
        self._whole_bytes = 0
        if self._earlier:
            self._earlier["asked"] = {"region": "", "tiling": "on"} | self._earlier["asked"]
            self._check("asked", self._asked)
            self._check_lists()
            self._read_rows()

    @property
    def left(self) -> int:
        names = [*map(self._name_of, self._inputs.files), *self._inputs.ids]
        return sum(self._key(name) not in self._done for name in names)

    def waiting(self) -> Iterator[tuple[str, Build]]:
        return (entry for entry in self._inputs.entries(self._name_of) if self._key(entry[0]) not in self._done)

    def begin(self, model: Mapping[str, Any]) -> None:
        """Check the model, record the job, and drop a last row that a kill cut short."""
        if self._earlier:
            self._check("model", model)
        lists = self._earlier.get("lists", {}) | {p.name: _digest(p, p.stat().st_size) for p in self._inputs.lists}
        job = {"version": VERSION, "asked": self._asked, "model": model, "home": self._home, "lists": lists}
        with writing_to(self._path):
            draft = self._job_path.with_name(f".{self._job_path.name}")
            draft.write_text(json.dumps(job, indent=2), encoding="utf-8")
            draft.replace(self._job_path)
            with self._path.open("ab") as file:
                file.truncate(self._whole_bytes)
                file.write(b"" if self._whole_bytes else self._rows.header)

    def write(self, name: str, outcome: Result | Failure) -> None:
        with writing_to(self._path), self._path.open("ab") as file:
            file.write(self._rows.row(name, outcome))

    def _name_of(self, file: str) -> str:
        name = os.path.abspath(file) if self._moved else file  # noqa: PTH100 (links keep their names)
        return name.encode(errors="backslashreplace").decode()

    def _key(self, name: str) -> str:
        return os.path.normcase(os.path.normpath(os.path.join(self._base, name)))  # noqa: PTH118 (a Path is slow)

    def _refusal(self, cause: Message) -> InputError:
        return InputError(
            "Cannot resume {name}: {cause}. "
            "Nothing was overwritten. Name another output, or delete this one to start again.",
            quote(self._path.name),
            cause,
        )

    def _read_job(self) -> dict[str, Any]:
        name = quote(self._job_path.name)
        if not self._job_path.is_file():
            raise self._refusal(Message("there is no {name} to say what was asked", name))
        match parse_json(read_text(self._job_path), name):
            case {"version": 1, "asked": dict(), "model": dict(), "lists": dict(), "home": str()} as job:
                return job
        raise self._refusal(Message("{name} is damaged, or from a newer release", name))

    def _check(self, part: str, now: Mapping[str, Any]) -> None:
        for name, before in self._earlier[part].items():
            if json.dumps(before) == json.dumps(now.get(name)):  # as text, since the order of options matters
                continue
            if isinstance(before, str | int) and name != "checkpoint":
                raise self._refusal(
                    Message("the {name} changed from {before} to {now}", name, quote(before), quote(now.get(name)))
                )
            raise self._refusal(Message("the {name} changed", name))

    def _check_lists(self) -> None:
        for path in self._inputs.lists:
            before, name = self._earlier["lists"].get(path.name), quote(path.name)
            if before and before != _digest(path, before["bytes"]):
                raise self._refusal(Message("the requests in {name} changed, other than by new lines at its end", name))

    def _read_rows(self) -> None:
        with writing_to(self._path), self._path.open("rb") as file:
            header = file.read(len(self._rows.header))
            if not self._rows.header.startswith(header):
                raise self._refusal(Message("its columns changed, or another program has saved it"))
            if header == self._rows.header:
                self._whole_bytes = len(header)
            try:
                for name, length in self._rows.whole_rows(file):
                    self._done.add(self._key(name))
                    self._whole_bytes += length
            except (ValueError, LookupError, TypeError, csv.Error):
                raise self._refusal(Message("the row after the first {count:,} is damaged", len(self._done))) from None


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
