"""What was labelled and taught under `jevlens open FOLDER`, for a search of that folder by the command or an agent."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...protocol import as_entry, quote
from ...runtime.lessons import Lesson, Lessons
from ...store import labels
from ...store.database import AMONG, Database
from ...store.vectors import Content
from ..batch.batch import Batch
from ..batch.folder_stores import store_path
from .run import Search


class FromThePage(NamedTuple):
    labels: dict[Content, dict[str, int]]  # each option by its question's name
    lessons: list[Lesson]
    nearly: list[str]  # wordings that have labels, and differ from a question only in case, spaces or punctuation


def with_the_pages_work(
    search: Search, batch: Batch, given: Sequence[str], data_folder: Path
) -> tuple[Batch, list[str]]:
    """Give the search the page's labels. Returns the batch, with the page's lessons if it has none, and what to say."""
    own, notes = _from_the_page(given, data_folder, batch), []
    search.labels = own.labels
    if count := len(own.labels.keys() & search.pictures.numbers.keys()):
        notes.append(f"Pictures that you labelled under `jevlens open`, whose labels count: {count}")
    notes += (
        f"Warning: Your labels for {quote(text, 200)} count only for exactly that wording." for text in own.nearly
    )
    if own.lessons and not batch.lessons:
        notes.append("What you taught there is used too.")
        batch = Batch(batch.store, batch.job, batch.base, batch.spec, Lessons.for_model(batch.spec.model, own.lessons))
    return batch, notes


def _from_the_page(given: Sequence[str], data_folder: Path, batch: Batch) -> FromThePage:
    """For this batch's task and questions. Where stores disagree, that of the innermost folder counts."""
    found: dict[Content, dict[str, int]] = defaultdict(dict)
    nearly: list[str] = []
    lessons, names = {}, {column.key: column.name for column in batch.columns}
    for path in _stores(given, data_folder):
        with closing(Database(path)) as store:
            pictures = labels.labelled_pictures(store, names, "")
            own = labels.read_labels(store, pictures)
            sql = f"SELECT id, digest, page FROM pictures WHERE id {AMONG}"
            for picture, digest, page in store.query(sql, json.dumps(pictures)):
                for key in own[picture].keys() & names.keys():
                    found[digest, page][names[key]] = own[picture][key].option
            nearly += _nearly_the_same(store, batch)
            for column in batch.columns:
                if lesson := labels.read_lesson(store, batch.subject(column.question))[0]:
                    lessons[column.name] = Lesson(**lesson)
    return FromThePage(dict(found), list(lessons.values()), nearly)


def _nearly_the_same(store: Database, batch: Batch) -> list[str]:
    def letters(text: str) -> str:
        return re.sub(r"\W", "", text.casefold())

    asked = {as_entry(column.question.instructions) for column in batch.columns}
    stored = store.query("SELECT value FROM keys WHERE key IN (SELECT question FROM labels)")
    labelled = {as_entry(json.loads(value)[1].get("instructions")) for (value,) in stored}
    return sorted(text for text in labelled - asked if letters(text) in map(letters, asked))


def _stores(given: Sequence[str], data_folder: Path) -> Iterator[Path]:
    """Of the folders that are given, and of those that hold them, the outermost first."""
    paths = [Path(name).resolve() for name in given]
    folders = {folder for path in paths for folder in (path, *path.parents)}
    stores = (store_path(folder, data_folder) for folder in sorted(folders, key=lambda folder: len(folder.parts)))
    return (path for path in stores if path.exists())
