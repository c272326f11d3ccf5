"""The store of a folder that `jevlens open` was given. It lies in the data folder, under a name made from the path."""

import logging
from contextlib import closing, suppress
from pathlib import Path

from ...protocol import InputError
from ...store import jobs
from ...store.database import Database, key_of
from .files import read_facts
from .table import JOB

COMPARED_FILES = 20

log = logging.getLogger("jevlens")


def store_path(folder: Path, data_folder: Path) -> Path:
    return data_folder / "folders" / f"{key_of(str(folder)):012x}.jevlens"


def store_of(folder: Path, data_folder: Path) -> Database:
    """A folder that was moved takes its store along, and one that was copied starts from a copy."""
    (home := data_folder / "folders").mkdir(0o700, parents=True, exist_ok=True)
    path = store_path(folder, data_folder)
    others = [] if path.exists() else sorted(home.glob("*.jevlens"), key=lambda one: -one.stat().st_mtime)
    alike = [(other, earlier) for other in others if (earlier := _earlier_place(other, folder))]
    if alike:
        other, earlier = min(alike, key=lambda pair: pair[1].is_dir())  # one that is gone has come here
        log.info("This folder has the pictures of %s, and takes its answers and labels.", earlier)
        if earlier.is_dir():
            with closing(Database()) as copy:
                copy.copy_from(other)
                copy.move_to(path)
        else:
            other.rename(path)
    store = Database(path)
    jobs.keep_job(store, JOB, "spec", {"folder": str(folder)})
    return store


def _earlier_place(path: Path, folder: Path) -> Path | None:
    """The folder that this store was made for, if most of its pictures are at the same places in `folder`."""
    with suppress(InputError), closing(Database(path)) as store:
        rows = next(jobs.rows_in_order(store, JOB), [])
        rows = rows[:: 1 + len(rows) // COMPARED_FILES]
        if 2 * sum(read_facts(str(folder / row.path)).digest == row.digest for row in rows) > len(rows):
            return Path(jobs.read_job(store, JOB, "spec")["folder"])
    return None
