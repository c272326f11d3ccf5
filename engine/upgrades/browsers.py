"""The page's jobs as earlier releases kept them: `jobs/ID/record.json`, `steps.jsonl` and `marks/record.json`."""

import base64
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..jobs.inputs import Inputs
from ..jobs.table.changes import follow
from ..media.pictures import Picture, names_apart
from ..protocol import Asked, Failure, InputError, Result, View, message_of
from ..protocol.compose import read_questions
from ..protocol.result import PictureFeatures
from ..protocol.syntax import as_heading
from ..sheets.rows import StoredTable, short_name
from ..sheets.spec import TableSpec
from ..store import answers, jobs, labels
from ..store.facts import renamed
from ..store.files import FileIndex
from ..store.jobs import Row
from ..store.labels import Label
from ..store.lessons import Lesson
from ..store.packing import unpack_message, unpack_outcome
from ..store.store import Store

PROGRESS = ("model", "debias", "total", "done", "state", "error", "started")


def upgrade_browser_jobs(root: Path, store: Store) -> None:
    """Move a browser's old jobs into its store in one transaction, and only then delete their files."""
    folders = [folder for folder in root.glob("jobs/*") if (folder / "record.json").is_file()]
    with store.work.transaction() if folders else nullcontext():
        done, marked = set(jobs.job_ids(store.work)), []
        for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime):
            record = _read(folder)
            if folder.name not in done and record:
                marked += _take_job(root, store, folder, record)
        for is_own in (False, True):  # a label that was only carried into a job gives way to one that was given there
            for folder, table, rows in sorted(marked, key=lambda one: (one[0] / "marks").stat().st_mtime):
                _take_marks(table, rows, _read(folder / "marks"), is_own)
    with suppress(FileNotFoundError):
        shutil.rmtree(root / ".migrated", ignore_errors=True)
        shutil.rmtree((root / "jobs").rename(root / ".migrated"))


def _read(folder: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return json.loads((folder / "record.json").read_bytes())
    return {}


def _take_job(root: Path, store: Store, folder: Path, record: dict[str, Any]) -> list[tuple[Path, StoredTable, Any]]:
    """Returns a batch that has marks, with its rows by the keys that those use."""
    spec, job = record["order"], folder.name
    jobs.keep_job(store.work, job, "spec", spec)
    jobs.keep_job(store.work, job, "progress", {name: record[name] for name in PROGRESS})
    steps = list(_steps(folder))
    if spec["kind"] != "batch":
        for number, step in steps:
            jobs.keep_outcome(store.work, job, number, step)
        jobs.note_use(store.work, job, folder.stat().st_mtime)
        return []
    view = View.of(spec.get("region"))
    asked = Asked(spec["task"].strip(), read_questions(spec["questions"]), record["debias"], view)
    wanted = TableSpec.of(asked).with_model(record["model"])
    table = StoredTable(store, job, root.resolve(), wanted).with_spec(wanted)
    rows = _rows(table, spec)
    for number, step in steps if len(rows) == record["total"] else ():  # or an upload is gone, and the places are off
        row, outcome = rows[number], unpack_outcome(step)
        if isinstance(outcome, Result) and "sight" in step:
            mean = np.frombuffer(base64.b64decode(step["sight"][0]), "<f4")
            outcome = outcome.model_copy(update={"features": PictureFeatures(mean, step["sight"][1])})
        table.save(row, _with_short_name(outcome, row), isinstance(outcome, InputError))
        if isinstance(outcome, Result) and "sight" not in step:
            answers.forget_missing_features(store.work, row.picture)
    jobs.note_use(store.work, job, folder.stat().st_mtime)
    keys = {f"{Path(row.path).parts[1]} {row.page or ''} {view.region or ''}": row for row in rows}
    return [(folder, table, keys)] if (folder / "marks").exists() else []


def _with_short_name(outcome: Result | Failure, row: Row) -> Result | Failure:
    """Return the outcome with its file named as the store's messages name it, without its folders."""
    names = f'"{row.name}"', short_name(row)
    if isinstance(outcome, Exception):
        return type(outcome)(renamed(message_of(outcome), *names))
    details = outcome.jevlens.model_copy(update={"warnings": tuple(renamed(one, *names) for one in outcome.warnings)})
    return outcome.model_copy(update={"jevlens": details})


def _rows(table: StoredTable, spec: Mapping[str, Any]) -> list[Row]:
    folders = [table.base / "uploads" / file["id"] for file in spec["files"]]
    found = [(_read(folder)["name"], path) for folder in folders if _read(folder) for path in folder.glob("content/*")]
    names = names_apart([name for name, _ in found])
    uploads = [Picture(name, str(path)) for name, (_, path) in zip(names, found, strict=True)]
    inputs = Inputs.of_uploads(FileIndex(table.store, table.base), uploads)
    pictures = [one for file in inputs.files for one in inputs.index.pictures(file, None, inputs.titles[file])]
    inputs.index.save()
    return jobs.read_rows(table.db, table.job, follow(table, inputs, pictures, {}).present)


def _steps(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield a job's journal. A retry's line has the number of its first. The last line may have been cut short."""
    with suppress(FileNotFoundError), (folder / "steps.jsonl").open("rb") as file:
        for count, line in enumerate(line for line in file if line.endswith(b"\n")):
            step = json.loads(line)
            yield step.get("number", count), step


def _take_marks(table: StoredTable, rows: dict[str, Row], marks: dict[str, Any], is_own: bool) -> None:
    keys, before = {as_heading(column.question): column.key for column in table.columns}, marks.get("before", {})
    for picture, last in marks.get("labels", {}).items():
        for given in (before.get(picture, {}), last) if picture in rows and (picture in before) == is_own else ():
            found = {keys[line]: Label(option, "", "x") for line, option in given.items() if line in keys}
            labels.give_labels(table.store.work, rows[picture].picture, found)
    lessons = (marks.get("lessons") or {}).get("lessons", [])
    for column in table.columns if is_own else ():
        verdict = dict(marks.get("verdicts", ())).get(as_heading(column.question))
        lesson = next((one for one in lessons if Lesson(**one).question == column.question), None)
        if lesson or (verdict and not labels.read_lesson(table.store.work, table.setup.lesson_key(column.question))[0]):
            labels.keep_lesson(
                table.store.work, table.setup.lesson_key(column.question), lesson, unpack_message(verdict)
            )
