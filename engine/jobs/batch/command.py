"""A batch on a table, as `jevlens batch` runs it: the checks, the files' changes, and the exports around the run."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from ...protocol import InputError, quote
from ...protocol.files import JSON_LINES
from ...protocol.views import split_page
from ...render.words import one_of_each
from ...runtime.lessons import Lessons
from ..asking import Asked
from .batch import Batch
from .changes import Changes
from .export import CsvExport
from .files import Files
from .inputs import Inputs
from .run import BatchRun
from .sheet import is_json
from .spec import BatchSpec, Mismatch
from .table import JOB, Table, locked, refusing

log = logging.getLogger("jevlens")


class LazyModel(Protocol):
    def may_differ(self, identity: dict[str, Any]) -> bool: ...

    def go_on_in(self, dtype: str) -> None:
        """Before it loads, unless the user has named a dtype."""

    def identity(self) -> dict[str, Any]:
        """Which may load it."""

    def lessons(self) -> Lessons | None: ...


@contextmanager
def updating(
    output: Path,
    given: Sequence[str],
    asked: Asked,
    model: LazyModel,
    pages: str | None = None,
    sample: int | None = None,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> Iterator[tuple[Table, BatchRun]]:
    """The table is exported before the block and after it. A run that asks something else writes nothing."""
    if not output.name.lower().endswith((".csv", *JSON_LINES)):
        raise InputError("The output {name} must end in .csv or .jsonl.", quote(output.name))
    with locked(output), refusing(output), closing(Table(output)) as table:
        spec = table.spec_for(asked)
        base = (output.resolve().parent / spec.home).resolve()
        is_at_home = base == Path.cwd().resolve()
        names = list(given if is_at_home else map(os.path.abspath, given))  # not resolved, so links keep their names
        files = Files(table.store, base)
        inputs = Inputs.gather(names, base, pages, files.is_media)
        spec = _checked(spec, inputs, given).changed(folders=list(inputs.folders), pages=pages)
        if not is_json(output):
            CsvExport(Batch(table.store, JOB, base, spec))
        if not table.is_new:
            model.go_on_in(table.batch.first_dtype)
        is_loaded = model.may_differ(spec.model) or spec.questions != table.batch.spec.questions
        spec, lessons = spec.with_model(model.identity()) if is_loaded else spec, model.lessons()
        if lessons:
            lessons.check_budget(spec.model["image budget"])
            lessons.check_model(spec.model["model"], spec.model["checkpoint"])
        table.adopt(spec)
        if lessons:
            table.batch = table.batch.add_lessons(lessons, in_place_of_all=True)
        elif table.batch.lessons:
            log.info("%s was taught, or answered with --lessons, and keeps those lessons.", quote(output.name))

        def gather_again(files: Files) -> Inputs:
            there = [name for name in names if os.path.lexists(split_page(name)[0])]
            return Inputs.gather(there, base, pages, files.is_media)

        run = BatchRun(table.batch, files, inputs, gather_again, sample, progress=progress)
        table.present, first_changes = run, run.changes
        if run.left and not is_loaded and spec.with_model(model.identity()).setup != spec.setup:
            raise Mismatch("the {name} changed", "model")
        _tell(run.changes, run.unseen)
        table.export()
        try:
            yield table, run
        except BaseException:
            with suppress(InputError):
                table.export()
            raise
        if run.changes is not first_changes:
            _tell(run.changes, 0)
        if run.left or run.changes is not first_changes:
            table.export()


def _checked(spec: BatchSpec, inputs: Inputs, given: Sequence[str]) -> BatchSpec:
    if not inputs.files and not inputs.ids:
        raise InputError("There are no pictures, videos or requests in {given}.", quote(", ".join(given), 200))
    if inputs.files:
        spec.asked.check()
    elif spec.task:
        raise InputError("Each request in a JSON Lines file has its own state, so leave out the task.")
    return spec.with_lists(inputs.lists, inputs.own_questions)


def _tell(changes: Changes, unseen: int) -> None:
    replaced = (
        f"{quote(name, 200)} was replaced. Its labels stay with the earlier picture, and come back if that does."
        for name in changes.replaced_with_labels
    )
    gone = (
        f"{quote(name, 200)} is gone, and its row is kept for its labels or notes. "
        "If it was renamed and also changed, write the new name in that row to move them."
        for name in changes.gone_with_edits
    )
    for warning in one_of_each([*replaced, *gone]):
        log.warning("Warning: %s", warning)
    if changes.moved or changes.dropped or changes.replaced:
        log.info("Files moved: %d, replaced: %d, gone: %d", changes.moved, changes.replaced, changes.dropped)
    if unseen:
        log.warning(
            'Warning: Checked rows that get new answers: %d. Those are no labels until you empty a row\'s "warnings".',
            unseen,
        )
