"""Opening the user's store, which first takes in the store that an earlier release kept for each opened folder."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock

from ..jobs.table.folders import job_id_of, opened_folders
from ..protocol import quote
from ..protocol.files import writing_to
from ..protocol.options import option_names
from ..sheets.rows import StoredTable
from ..sheets.sheet import JOB
from ..store import jobs, labels, machine, merging, pictures
from ..store.database import Database, StoreDamaged
from ..store.files import whole_key
from ..store.store import Store

COPIED, OVERRULED = 1, 2  # what became of a folder's store, as a counter that is named for its digest

log = logging.getLogger("jevlens")


def open_user_store(data_folder: Path | None = None, may_write: bool = True) -> Store:
    """Return the store that every local door shares. The arguments are as for `Store.of_user`."""
    folder = machine.data_folder(data_folder)
    released = folder / "folders"
    if not any(released.glob("*.jevlens")):
        return Store.of_user(folder, may_write)
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(Store.of_user(folder)))
        with writing_to(released), FileLock(folder / ".upgrade.lock"):
            for path in sorted(
                released.glob("*.jevlens"), key=lambda path: -path.stat().st_mtime
            ):  # newest lessons first
                _upgrade(store, path)
        on_failure.pop_all()
    return store


def homes_for(table: Path, data_folder: Path | None = None) -> Callable[[], Iterator[Path]]:
    """Return what gives the folders in which a table without its store may have its pictures, the likeliest first."""

    def homes() -> Iterator[Path]:
        yield from (Path.cwd(), table.resolve().parent)
        with closing(open_user_store(data_folder, may_write=False)) as store:
            folders = list(opened_folders(store.work).values())
        yield from folders

    return homes


def _upgrade(store: Store, path: Path) -> None:
    """Copy one folder's store and delete it. After a kill, whatever was copied already is not copied twice."""
    try:
        with closing(Database(path)) as old:
            old.check()
            spec = jobs.read_job(old, JOB, "spec")
            files = pictures.read_files(old)
    except StoreDamaged as error:
        log.warning("Warning: %s It is set aside as %s.", error, quote(_set_aside(path, "damaged"), 200))
        return
    with path.open("rb") as file:
        marker = f"upgraded {hashlib.file_digest(file, 'sha256').hexdigest()}"
    if not store.work.counter(marker):
        folder = Path(spec["folder"] if spec else "")
        with merging.merging(store.cache, path):
            merging.copy_answers(store.cache)
            pictures.keep_files(store.cache, {whole_key(folder / name): facts for name, facts in files.items()})
        with merging.merging(store.work, path):
            merging.copy_job(store.work, JOB, job_id_of(folder))
            disagreements = merging.copy_labels(store.work)
            _settle(store, job_id_of(folder), disagreements)
            is_overruled = merging.copy_lessons(store.work) or any(one.theirs for one in disagreements)
            store.work.set_counter(marker, OVERRULED if is_overruled else COPIED)
    if store.work.counter(marker) == OVERRULED:
        log.warning(
            "Warning: Two opened folders had other labels or lessons for the same pictures or questions. "
            "The newer count everywhere, and an older label stays on its own row. "
            "The earlier store is kept as %s.",
            quote(_set_aside(path, "before-upgrade"), 200),
        )
    else:
        path.unlink()


def _settle(store: Store, own_job: str, disagreements: Sequence[merging.Disagreement]) -> None:
    """Let the newer of two labels count, and write the older one on the rows of the folder in which it was given."""
    tables = [
        StoredTable.read(store, job, folder) for job, folder in opened_folders(store.work).items() if disagreements
    ]
    for one in disagreements:
        is_ours_kept = one.is_ours_newer or one.theirs is None
        if is_ours_kept:
            labels.give_labels(store.work, one.picture, {one.question: one.ours})
        older = one.theirs if is_ours_kept else one.ours
        for table in (table for table in tables if (table.job == own_job) == is_ours_kept):
            column = next((column for column in table.columns if column.key == one.question), None)
            if older and column:
                rows = jobs.rows_of_pictures(store.work, table.job, [one.picture])
                for row in rows:
                    row.own.setdefault(column.heading, option_names(column.question)[older.option])
                jobs.keep_rows(store.work, table.job, rows)


def _set_aside(path: Path, ending: str) -> Path:
    return path.replace(path.with_name(f"{path.name}.{ending}"))
