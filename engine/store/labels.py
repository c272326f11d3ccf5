"""What a person said of a picture, and the lessons learned from that. A new label replaces none: the newest counts."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..media.pictures import Content
from .database import AMONG, Database
from .packing import pack_message, unpack_message
from .pictures import forget_unused, touch


class Label(NamedTuple):
    option: int
    text: str = ""  # as it was typed into a table
    mark: str = ""  # what stood under "checked" when it was given


def read_labels(store: Database, pictures: Sequence[int]) -> dict[int, dict[int, Label]]:
    """Return the labels by picture, and then by question."""
    found: dict[int, dict[int, Label]] = defaultdict(dict)
    sql = f"""SELECT picture, question, option, text, mark FROM labels
        WHERE picture {AMONG} AND NOT is_undone ORDER BY id"""
    for picture, question, option, text, mark in store.query(sql, json.dumps(pictures)):
        found[picture].pop(question, None)
        if option is not None:
            found[picture][question] = Label(option, text, mark)
    return found


def give_labels(store: Database, picture: int, labels: Mapping[int, Label | None]) -> None:
    """Store labels by question, as one step for undo.

    None takes a label back. Giving the same again changes nothing.
    """
    with store.transaction():
        before = read_labels(store, [picture])[picture]
        new = {question: label for question, label in labels.items() if label != before.get(question)}
        if new:
            action = store.count_up("actions")
            rows = [(picture, question, *(label or (None, "", "")), action) for question, label in new.items()]
            sql = "INSERT INTO labels (picture, question, option, text, mark, action) VALUES (?, ?, ?, ?, ?, ?)"
            store.for_each(sql, rows)
            touch(store, [picture])


def has_history(store: Database, picture: int, question: int) -> bool:
    """Whether a label was ever given for this picture and question, even one that no longer counts."""
    return bool(store.value("SELECT 1 FROM labels WHERE picture = ? AND question = ?", picture, question))


def was_ever_labelled(store: Database, digest: str) -> bool:
    return bool(store.value("SELECT 1 FROM pictures JOIN labels ON picture = pictures.id WHERE digest = ?", digest))


def options_ever_given(store: Database, picture: int, question: int) -> set[int]:
    """Return every option that has been this picture's label for this question, now or earlier."""
    sql = "SELECT option FROM labels WHERE picture = ? AND question = ? AND option IS NOT NULL"
    return {option for (option,) in store.query(sql, picture, question)}


def last_action(store: Database, job: str, questions: Collection[int]) -> tuple[int, int] | None:
    """Return the newest mark that is not undone, among a job's pictures and questions, and a row with its picture."""
    sql = f"""SELECT action, rows.id FROM labels CROSS JOIN rows INDEXED BY rows_by_picture USING (picture)
        WHERE NOT is_undone AND question {AMONG} AND job = ? AND is_listed ORDER BY labels.id DESC LIMIT 1"""
    return next(iter(store.query(sql, json.dumps([*questions]), job)), None)


def undo(store: Database, picture: int, action: int, questions: Collection[int]) -> None:
    with store.transaction():
        sql = f"UPDATE labels SET is_undone = 1 WHERE picture = ? AND action = ? AND question {AMONG}"
        store.query(sql, picture, action, json.dumps([*questions]))
        touch(store, [picture])


def labelled_contents(store: Database, questions: Collection[int], region: str) -> list[Content]:
    """Return the pictures that have ever had a label for one of these questions, oldest picture first."""
    labelled = f"SELECT picture FROM labels WHERE question {AMONG}"
    sql = f"SELECT digest, page FROM pictures WHERE id IN ({labelled}) AND region = ? ORDER BY id"
    return store.query(sql, json.dumps([*questions]), region)


def newest_labels(store: Database, questions: Collection[int], region: str) -> dict[Content, int]:
    """Return each picture's newest option for any of these questions, oldest label first."""
    sql = f"""SELECT digest, page, option FROM labels JOIN pictures ON pictures.id = picture
        WHERE question {AMONG} AND region = ? AND NOT is_undone ORDER BY labels.id"""
    found: dict[Content, int] = {}
    for digest, page, option in store.query(sql, json.dumps([*questions]), region):
        found.pop((digest, page), None)
        if option is not None:
            found[digest, page] = option
    return found


def labelled_questions(store: Database) -> list[Any]:
    """Return the task and the question, as JSON, of everything that has a label."""
    return [
        json.loads(value)
        for (value,) in store.query("SELECT value FROM keys WHERE key IN (SELECT question FROM labels)")
    ]


def read_lesson(store: Database, subject: int) -> tuple[Any, str | None]:
    """Return a lesson's JSON and the verdict of the last teaching. Either may be None."""
    found = store.query("SELECT lesson, verdict FROM lessons WHERE subject = ?", subject)
    lesson, verdict = map(json.loads, found[0]) if found else (None, None)
    return lesson, unpack_message(verdict)


def keep_lesson(store: Database, subject: int, lesson: Any, verdict: str | None) -> None:
    with store.transaction():
        packed = json.dumps(lesson), json.dumps(verdict and pack_message(verdict))
        store.query("REPLACE INTO lessons VALUES (?, ?, ?)", subject, *packed)
        store.count_up("revisions")


def count_work(store: Database) -> tuple[int, int]:
    """Return how many labels count now, and how many lessons there are."""
    newest = "SELECT max(id) FROM labels WHERE NOT is_undone GROUP BY picture, question"
    labels = store.value(f"SELECT count(option) FROM labels WHERE id IN ({newest})")
    return labels, store.value("SELECT count(*) FROM lessons WHERE lesson != 'null'")


def delete_work(store: Database) -> None:
    """Delete every label and lesson, which only their owner may ask for."""
    with store.transaction():
        touch(store, [picture for (picture,) in store.query("SELECT DISTINCT picture FROM labels")])
        store.query("DELETE FROM labels")
        store.query("DELETE FROM lessons")
        store.count_up("revisions")
        forget_unused(store)
