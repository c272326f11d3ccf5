"""The page's jobs as earlier releases kept them: `jobs/ID/record.json`, `steps.jsonl` and `marks/record.json`."""

import base64
import json
import shutil
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..protocol import InputError, Result
from ..protocol.result import PictureFeatures
from ..protocol.syntax import as_heading
from ..runtime.lessons import Lesson
from ..store import jobs, labels
from ..store.database import Database
from ..store.jobs import Row
from ..store.labels import Label
from ..store.packing import unpack_message, unpack_outcome
from .batch.batch import Batch, short_name
from .batch.changes import follow
from .batch.files import Files
from .batch.inputs import Inputs
from .batch.job import asked_in
from .batch.spec import BatchSpec
from .spec import JobSpec, NamedFile, named_apart

PROGRESS = ("model", "debias", "total", "done", "state", "error", "started")


def migrate_jobs(root: Path, store: Database) -> None:
    """All in one transaction, after which the old files go. Until then an earlier release can still use them."""
    folders = [folder for folder in root.glob("jobs/*") if (folder / "record.json").is_file()]
    with store.transaction() if folders else nullcontext():
        done, marked = set(jobs.job_ids(store)), []
        for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime):
            record = _read(folder)
            if folder.name not in done and record:
                marked += _take_job(root, store, folder, record)
        for is_own in (False, True):  # a label that was only carried into a job gives way to one that was given there
            for folder, batch, rows in sorted(marked, key=lambda one: (one[0] / "marks").stat().st_mtime):
                _take_marks(batch, rows, _read(folder / "marks"), is_own)
    with suppress(FileNotFoundError):
        shutil.rmtree(root / ".migrated", ignore_errors=True)
        shutil.rmtree((root / "jobs").rename(root / ".migrated"))


def _read(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return json.loads((folder / "record.json").read_bytes())
    return {}


def _take_job(root: Path, store: Database, folder: Path, record: dict[str, Any]) -> list[tuple[Path, Batch, Any]]:
    """Returns a batch that has marks, with its rows by the keys that those use."""
    spec, job = JobSpec(**record["order"]), folder.name
    jobs.keep_job(store, job, "spec", spec.model_dump())
    jobs.keep_job(store, job, "progress", {name: record[name] for name in PROGRESS})
    steps = list(_steps(folder))
    if spec.kind != "batch":
        for number, step in steps:
            jobs.keep_outcome(store, job, number, step)
        jobs.note_use(store, job, folder.stat().st_mtime)
        return []
    wanted = BatchSpec.of(asked_in(spec, record["debias"])).with_model(record["model"])
    batch = Batch(store, job, root.resolve(), wanted).with_spec(wanted)
    rows = _rows(batch, spec)
    for number, step in steps if len(rows) == record["total"] else ():  # or an upload is gone, and the places are off
        row, outcome = rows[number], unpack_outcome(step)
        if isinstance(outcome, Result) and "sight" in step:
            mean = np.frombuffer(base64.b64decode(step["sight"][0]), "<f4")
            outcome = outcome.model_copy(update={"features": PictureFeatures(mean, step["sight"][1])})
        batch.keep(
            row, outcome, f'"{row.name}"' if "/" in row.name else short_name(row), isinstance(outcome, InputError)
        )
        if isinstance(outcome, Result) and "sight" not in step:
            store.query("DELETE FROM features WHERE picture = ? AND mean IS NULL", row.picture)
    jobs.note_use(store, job, folder.stat().st_mtime)
    keys = {f"{Path(row.path).parts[1]} {row.page or ''} {spec.view.region or ''}": row for row in rows}
    return [(folder, batch, keys)] if (folder / "marks").exists() else []


def _rows(batch: Batch, spec: JobSpec) -> list[Row]:
    folders = [batch.base / "uploads" / file.id for file in spec.files]
    found = [
        NamedFile(_read(folder)["name"], path)
        for folder in folders
        if _read(folder)
        for path in folder.glob("content/*")
    ]
    inputs, files = Inputs.of_uploads(batch.base, named_apart(found)), Files(batch.store, batch.base)
    ids = follow(batch, files, inputs, list(files.scan(inputs, inputs.files))).present
    return jobs.read_rows(batch.store, batch.job, ids)


def _steps(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A retry's line has the number of its first. The last line may have been cut short."""
    with suppress(FileNotFoundError), (folder / "steps.jsonl").open("rb") as file:
        for count, line in enumerate(line for line in file if line.endswith(b"\n")):
            step = json.loads(line)
            yield step.get("number", count), step


def _take_marks(batch: Batch, rows: dict[str, Row], marks: dict[str, Any], is_own: bool) -> None:
    keys, before = {as_heading(column.question): column.key for column in batch.columns}, marks.get("before", {})
    for picture, last in marks.get("labels", {}).items():
        for given in (before.get(picture, {}), last) if picture in rows and (picture in before) == is_own else ():
            found = {keys[line]: Label(option, "", "x") for line, option in given.items() if line in keys}
            labels.give_labels(batch.store, rows[picture].picture, found)
    lessons = (marks.get("lessons") or {}).get("lessons", [])
    for column in batch.columns if is_own else ():
        verdict = dict(marks.get("verdicts", ())).get(as_heading(column.question))
        lesson = next((one for one in lessons if Lesson(**one).question == column.question), None)
        if lesson or (verdict and not labels.read_lesson(batch.store, batch.subject(column.question))[0]):
            labels.keep_lesson(batch.store, batch.subject(column.question), lesson, unpack_message(verdict))
