"""What `lens.table` returns: answers by row, to read, label and teach."""

import math
import operator
import os
import weakref
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from ..jobs.table import sampling
from ..jobs.table.filling import Template, columns_cited, fields_in
from ..jobs.table.given_rows import GivenRows
from ..jobs.table.run import table
from ..learning.shares import Share
from ..media.pictures import Picture
from ..media.reading import preview
from ..model import Model
from ..protocol import Asked, InputError, Message, as_entry, quote
from ..protocol.doubts import doubts_about
from ..protocol.limits import checked_count
from ..protocol.options import option_names
from ..render.html import data_uri, render
from ..render.language import ENGLISH
from ..store.facts import Column, Known
from ..store.lessons import TAUGHT
from ..upgrades.folders import open_user_store
from .frames import Frame, import_pandas
from .pictures import GivenPictures, is_missing
from .progress import saying_what_is_kept, shown, warn_of
from .stores import open_store

ROWS_DRAWN, THUMBNAIL_SIDE = 20, 160
MISSING = math.nan


class Table:
    """The answers about each row. It reads the store afresh each time, so labels from elsewhere show too."""

    def __init__(
        self, model: Model, pictures: Any, image: str | None, asked: Asked, store: str | os.PathLike[str] | None
    ) -> None:
        asked.check()
        self._model = model.pinned()
        self._frame = None if image is None else Frame(pictures)
        self._index = pictures.index if image is None and hasattr(pictures, "iloc") else None
        if self._frame is None:
            given = GivenPictures(pictures, is_column=self._index is not None)
            template = Template(asked)
            for field in (field for name, field in fields_in(asked).items() if name.isidentifier()):
                warn_of([f'{quote(field)} is asked as it stands. To fill it in, give rows, with image="COLUMN".'])
        else:
            given = GivenPictures(self._frame.cells(str(image)), is_column=True)
            cited = columns_cited(asked, self._frame.columns) if len(self._frame) else []
            template = Template(asked, {column: self._frame.texts(column) for column in cited})
        _check_new_columns(asked.questions, ["file"] if self._frame is None else self._frame.columns)
        opened = open_user_store() if store is None else open_store(store)
        weakref.finalize(self, opened.close)
        inputs = given.rows(opened)
        inputs.check_has_pictures()
        self._rows = GivenRows(opened, inputs, template)
        self.asked = 0  # rows that the model was asked about, the others having been stored
        self._check_no_label_is_lost()
        self._run()
        if errors := self._rows.errors:
            first = min(errors)
            warn_of([f"{len(errors):,} of {len(self):,} rows have an error. Row {first}: {errors[first]}"])

    def __len__(self) -> int:
        return len(self._rows.pictures)

    def __repr__(self) -> str:
        return f"<Table: {self._summary()} Use to_pandas() to read it.>"

    def to_pandas(self) -> Any:
        """Return the given rows, or a column `file`, with NAME and NAME_label for each question, and then `error`."""
        pandas = import_pandas()
        if self._frame is None:
            frame = pandas.DataFrame({"file": [one.location for one in self._rows.pictures]}, index=self._index)
        else:
            frame = self._frame.to_pandas()
        questions = self._rows.template.asked.questions
        added: dict[str, list[Any]] = {column: [] for name in questions for column in (name, f"{name}_label")}
        for known in self._rows.known(range(len(self))):
            cells = {column.name: _cells(known, column) for column in known.columns} if known else {}
            for name in questions:
                value, label = cells.get(name, (MISSING, MISSING))
                added[name].append(value)
                added[f"{name}_label"].append(label)
        errors = _errors_that_still_hold(frame, questions) | self._rows.errors
        added["error"] = [str(errors[row]) if row in errors else MISSING for row in range(len(self))]
        numeric = {name for name, question in questions.items() if question.type != "choice"}
        frame = frame.drop(columns=list(added), errors="ignore")
        for name, column in added.items():
            frame[name] = pandas.Series(column, frame.index, float if name in numeric else object)
        return frame

    def label(self, row: int, name: str, answer: str | bool | None) -> None:
        """Say what is true of the row at this position, for the question of that name. None takes the label back."""
        self._check_is_asked(name)
        if isinstance(row, bool) or not isinstance(row, int | np.integer) or not -len(self) <= row < len(self):
            raise InputError("A row is a position from 0 to {last}, not {found}.", len(self) - 1, quote(row))
        self._rows.label(operator.index(row) % len(self), name, None if is_missing(answer) else answer)

    def to_label(self, name: str, count: int, random: bool = False) -> list[int]:
        """Return the positions of the rows that are most worth labelling, or with `random` a sample for `share`."""
        self._check_is_asked(name)
        return sampling.to_label(self._rows, name, checked_count("count", count), random)

    def share(self, name: str, option: str | bool = "yes") -> Share:
        """Estimate the true share of pictures with this answer, once the rows of a random sample are labelled."""
        self._check_is_asked(name)
        return sampling.share(self._rows, name, option)

    def teach(self) -> dict[str, dict[str, Any]]:
        """Improve the other rows from the labels, and return the held-out figures of each question that has some."""
        outcomes = self._rows.teach(self._model)
        self._run()
        return {
            name: {"kept": one.lesson is not None, "verdict": str(one.verdict), **(one.held_out or {})}
            for name, one in outcomes.items()
        }

    def _check_is_asked(self, name: str) -> None:
        questions = self._rows.template.asked.questions
        if name not in questions:
            there = quote(", ".join(questions), 300)
            raise InputError("There is no question {name}. They are named {names}.", quote(name), there)

    def _check_no_label_is_lost(self) -> None:
        """Refuse to replace a NAME_label column in which someone has written, since those may be the only copies."""
        frame = self._frame
        names = [name for name in self._rows.template.asked.questions if frame and f"{name}_label" in frame.columns]
        if not (frame and names):
            return
        deque(shown(self._rows.read(self._model)), maxlen=0)
        for name in names:
            for row, cell in enumerate(frame.texts(f"{name}_label")):
                if cell is not None and not self._rows.was_label(row, name, cell):
                    raise InputError(
                        "Row {row} has {cell} under {column}. That was typed and never stored, so it would be lost. "
                        "Leave that column and {name} out, and give each label with table.label(row, name, answer).",
                        row,
                        quote(cell),
                        quote(f"{name}_label"),
                        quote(name),
                    )

    def _run(self) -> None:
        with saying_what_is_kept():
            summary = table(self._model, self._rows).run(shown)
        self.asked += summary.answered
        said = [*self._model.warnings, *doubts_about(self._rows.template.asked.questions), TAUGHT]
        warn_of(warning for warning in summary.warnings.one_of_each() if warning not in said)

    def _summary(self) -> Message:
        questions = len(self._rows.template.asked.questions)
        return Message(
            "Rows: {rows:,}. Questions: {questions:,}. Errors: {errors:,}.",
            len(self),
            questions,
            len(self._rows.errors),
        )

    def _repr_html_(self) -> str:
        places = range(min(len(self), ROWS_DRAWN))
        region = self._rows.template.asked.view.region
        cited = self._rows.template.cells
        rows = [
            (
                picture.name,
                [cells[row] for cells in cited.values()],
                _thumbnail(picture, region),
                known,
                self._rows.errors.get(row),
            )
            for row, picture, known in zip(places, self._rows.pictures, self._rows.known(places), strict=False)
        ]
        titles = {name: as_entry(one.instructions) for name, one in self._rows.template.asked.questions.items()}
        return render("notebook.table", ENGLISH, list(cited), titles, rows, len(self), self._summary())


def _cells(known: Known, column: Column) -> tuple[float | str, float | str]:
    """Return a question's answer, as P(yes), the option or the expected level, and its label."""
    stored = known.taught.get(column.name) or known.plain.get(column.name)
    label = known.labels.get(column.name)
    value: float | str = MISSING
    if stored:
        value = column.question.options[stored.option].name if column.question.type == "choice" else stored.value
    return value, str(option_names(column.question)[label.option]) if label else MISSING


def _errors_that_still_hold(frame: Any, asked_again: Collection[str]) -> dict[int, str]:
    """Return an earlier table's errors by row, where one of its other questions has no answer."""
    others = [name for name in _earlier_questions(list(map(str, frame.columns))) if name not in asked_again]
    if not others:
        return {}
    is_kept = frame[others].isna().any(axis=1).to_numpy() & frame["error"].notna().to_numpy()
    return {row: frame["error"].iloc[row] for row in np.flatnonzero(is_kept).tolist()}


def _earlier_questions(columns: Collection[str]) -> list[str]:
    """Return the names of the questions whose columns an earlier table has added."""
    return [name for name in columns if f"{name}_label" in columns and "error" in columns]


def _thumbnail(picture: Picture, region: Any) -> str | None:
    with suppress(InputError):
        return data_uri(preview(picture.open(region), THUMBNAIL_SIDE).picture, THUMBNAIL_SIDE)
    return None


def _check_new_columns(names: Collection[str], given: Collection[str]) -> None:
    """Refuse to overwrite a column of the user's. Those that an earlier table added are replaced."""
    earlier = _earlier_questions(given)
    taken = set(given) - {*earlier, *(f"{name}_label" for name in earlier), *(["error"] if earlier else [])}
    for column in ("error", *names, *(f"{name}_label" for name in names)):
        if column in taken:
            raise InputError(
                "The table adds a column {name}, and that name is taken. Rename the column or the question.",
                quote(column),
            )
        taken.add(column)
