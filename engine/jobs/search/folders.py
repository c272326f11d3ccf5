"""A search of files and folders. All that it works out is kept in the cache folder, and nothing beside the pictures."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ...media.folders import cloud_note
from ...protocol import InputError, Message, joined, quote
from ...runtime.lessons import Lessons
from ...store.database import Database
from ..asking import Asked
from ..batch.batch import Batch
from ..batch.files import Files
from ..batch.inputs import Inputs
from ..batch.spec import BatchSpec
from .pictures import Pictures


def pictures_in(
    cache: Database,
    given: Sequence[str],
    is_wanted: Callable[[Path], bool] = lambda _: True,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> Pictures:
    """Each is named as it was given. `is_wanted` chooses among a folder's files."""
    here = Path.cwd().resolve()
    files = Files(cache, here, keys_are_whole=True)
    there = [name for name in given if os.path.lexists(name.partition("#page=")[0]) or os.path.lexists(name)]
    inputs = Inputs.gather(there or given, here, None, lambda path: is_wanted(path) and files.is_media(path))
    names = list({files.key(name): name for name in [*inputs.files, *(set(given) - set(there))]}.values())
    if inputs.lists:
        raise InputError("A table is searched on its own, so give {name} alone.", quote(inputs.lists[0].name))
    if not names:
        none = Message("There are no pictures in {given}.", quote(", ".join(given), 200))
        raise InputError(joined([none, cloud_note(inputs.undownloaded) if inputs.undownloaded else ""]))
    return Pictures(files, files.scan(inputs, progress(names)), inputs.undownloaded)


def batch_for(store: Database, asked: Asked, identity: dict[str, Any], lessons: Lessons | None) -> Batch:
    """What keeps and reads the answers. It is no job, and has no rows."""
    if lessons:
        lessons.check_budget(identity["image budget"])
        lessons.check_model(identity["model"], identity["checkpoint"])
    return Batch(store, "", Path.cwd(), BatchSpec.of(asked).with_model(identity), lessons)
