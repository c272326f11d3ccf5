"""Copying one store's contents into another, in which the same pictures have other ids."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .database import Database
from .labels import Label

SAME_PICTURES = """
    SELECT theirs.id AS old, ours.id AS new FROM source.pictures AS theirs JOIN main.pictures AS ours
    USING (digest, page, region)"""
NEWEST_LABELS = """
    SELECT picture, question, option, text, mark, given FROM {schema}.labels
    WHERE id IN (SELECT max(id) FROM {schema}.labels WHERE NOT is_undone GROUP BY picture, question)"""


class Disagreement(NamedTuple):
    """Two stores' labels for one picture and question."""

    picture: int
    question: int
    ours: Label
    theirs: Label | None  # None if it was taken back there
    is_ours_newer: bool


@contextmanager
def merging(target: Database, source: Path) -> Iterator[None]:
    """Open one transaction in which the functions below copy from `source`, whose pictures `target` now has."""
    target.query("ATTACH ? AS source", str(source))
    try:
        with target.transaction():
            target.query(
                "INSERT OR IGNORE INTO main.pictures (digest, page, region) "
                "SELECT digest, page, region FROM source.pictures ORDER BY id"
            )
            target.query("CREATE TEMP TABLE same (old INTEGER PRIMARY KEY, new INTEGER)")
            target.query(f"INSERT INTO same {SAME_PICTURES}")
            yield
            target.query("DROP TABLE same")
    finally:
        target.query("DETACH source")


def copy_answers(target: Database) -> None:
    for table in ("answers", "replies", "features"):
        _, *columns = (column[1] for column in target.query(f"PRAGMA main.table_info({table})"))
        target.query(
            f"INSERT OR IGNORE INTO main.{table} SELECT new, {', '.join(columns)} "
            f"FROM source.{table} JOIN same ON old = picture"
        )


def copy_labels(target: Database) -> list[Disagreement]:
    """Add the source's labels with their history. Returns those that overrule one of the target's."""
    found = target.query(f"""
        SELECT new, ours.question, ours.option, ours.text, ours.mark, theirs.option, theirs.text, theirs.mark,
            ours.given > theirs.given
        FROM ({NEWEST_LABELS.format(schema="source")}) AS theirs JOIN same ON old = theirs.picture
        JOIN ({NEWEST_LABELS.format(schema="main")}) AS ours ON (ours.picture, ours.question) = (new, theirs.question)
        WHERE ours.option IS NOT NULL AND ours.option IS NOT theirs.option""")
    target.query("INSERT OR IGNORE INTO main.keys SELECT * FROM source.keys")
    target.query(
        """INSERT INTO main.labels (picture, question, option, text, mark, action, given, is_undone)
        SELECT new, question, option, text, mark, action + ?, given, is_undone
        FROM source.labels JOIN same ON old = picture ORDER BY id""",
        target.counter("actions"),
    )
    target.set_counter("actions", target.value("SELECT max(action) FROM main.labels") or 0)
    sampled = "SELECT new FROM source.pictures JOIN same ON old = id WHERE is_sampled"
    target.query(f"UPDATE main.pictures SET is_sampled = 1 WHERE id IN ({sampled})")
    return [
        Disagreement(row[0], row[1], Label(*row[2:5]), None if row[5] is None else Label(*row[5:8]), bool(row[8]))
        for row in found
    ]


def copy_lessons(target: Database) -> bool:
    """Add the source's lessons, but none in place of a lesson. Returns whether one was left out for that."""
    clash = """SELECT 1 FROM source.lessons AS theirs JOIN main.lessons AS ours USING (subject)
        WHERE 'null' NOT IN (ours.lesson, theirs.lesson) AND ours.lesson != theirs.lesson"""
    has_clash = bool(target.value(clash))
    taught = "SELECT subject FROM main.lessons WHERE lesson != 'null'"
    target.query(f"REPLACE INTO main.lessons SELECT * FROM source.lessons WHERE subject NOT IN ({taught})")
    target.count_up("revisions")
    return has_clash


def copy_job(target: Database, theirs: str, ours: str) -> None:
    """Add one of the source's jobs with its rows, under the id `ours`, unless the target has that job."""
    if target.value("SELECT 1 FROM main.jobs WHERE id = ?", ours):
        return
    target.query(
        "INSERT INTO main.jobs SELECT ?, spec, progress, batch, exported, used FROM source.jobs WHERE id = ?",
        ours,
        theirs,
    )
    target.query(
        """INSERT INTO main.rows SELECT NULL, ?, position, kind, name, path, new, is_listed, own, note, first_export
        FROM source.rows JOIN same ON old = picture WHERE job = ? ORDER BY id""",
        ours,
        theirs,
    )
