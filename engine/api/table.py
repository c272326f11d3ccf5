"""What `lens.table` returns: answers by row, to read, label and teach."""

import operator
import os
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..jobs.table.filling import Template, columns_cited
from ..jobs.table.given_rows import GivenRows
from ..jobs.table.run import table
from ..media.pictures import Picture
from ..media.reading import preview
from ..model import Model
from ..protocol import Asked, InputError, Message, as_entry, quote
from ..protocol.doubts import doubts_about
from ..protocol.files import JSON_LINES, writing_to
from ..protocol.options import option_names
from ..render.html import data_uri, render
from ..render.language import ENGLISH
from ..sheets.sheet import locked, refusing
from ..store.facts import Column, Known
from ..store.lessons import TAUGHT
from ..store.store import Store
from ..upgrades.folders import open_user_store
from ..upgrades.tables import open_sheet
from .frames import Frame, import_pandas
from .pictures import GivenPictures
from .progress import shown, warn_of

ROWS_DRAWN, THUMBNAIL_SIDE = 20, 160
STORE_IN_FOLDER = "table.jevlens"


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
        else:
            given = GivenPictures(self._frame.pictures(str(image)), is_column=True)
            cited = columns_cited(asked, self._frame.columns) if len(self._frame) else []
            template = Template(asked, {column: self._frame.texts(column) for column in cited})
        _check_new_columns(asked.questions, ["file"] if self._frame is None else self._frame.columns)
        opened = open_user_store() if store is None else _open_store(Path(store).expanduser())
        weakref.finalize(self, opened.close)
        inputs = given.rows(opened)
        inputs.check_has_pictures()
        self._rows = GivenRows(opened, inputs, template)
        self.asked = 0  # rows that the model was asked about, the others having been stored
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
        values: dict[str, list[Any]] = {name: [] for name in questions}
        labels: dict[str, list[str | None]] = {name: [] for name in questions}
        for known in self._rows.known(range(len(self))):
            cells = {column.name: _cells(known, column) for column in known.columns} if known else {}
            for name in questions:
                value, label = cells.get(name, (None, None))
                values[name].append(value)
                labels[name].append(label)
        added = {}
        for name, question in questions.items():
            added[name] = pandas.array(values[name], object if question.type == "choice" else float)
            added[f"{name}_label"] = pandas.array(labels[name], object)
        errors = self._rows.errors
        added["error"] = pandas.array([str(errors[row]) if row in errors else None for row in range(len(self))], object)
        frame = frame.drop(columns=list(added), errors="ignore")
        for name, cells in added.items():
            frame[name] = cells.to_numpy()
        return frame

    def label(self, row: int, name: str, answer: str | bool | None) -> None:
        """Say what is true of the row at this position, for the question of that name. None takes the label back."""
        questions = self._rows.template.asked.questions
        if name not in questions:
            there = quote(", ".join(questions), 300)
            raise InputError("There is no question {name}. They are named {names}.", quote(name), there)
        if isinstance(row, bool) or not isinstance(row, int | np.integer) or not -len(self) <= row < len(self):
            raise InputError("A row is a position from 0 to {last}, not {found}.", len(self) - 1, quote(row))
        self._rows.label(operator.index(row) % len(self), name, answer)

    def teach(self) -> dict[str, dict[str, Any]]:
        """Improve the other rows from the labels, and return the held-out figures of each question that has some."""
        outcomes = self._rows.teach(self._model)
        self._run()
        return {
            name: {"kept": one.lesson is not None, "verdict": str(one.verdict), **(one.held_out or {})}
            for name, one in outcomes.items()
        }

    def _run(self) -> None:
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
        rows = [
            (picture.name, _thumbnail(picture, region), known, self._rows.errors.get(row))
            for row, picture, known in zip(places, self._rows.pictures, self._rows.known(places), strict=False)
        ]
        titles = {name: as_entry(one.instructions) for name, one in self._rows.template.asked.questions.items()}
        return render("notebook.table", ENGLISH, titles, rows, len(self), self._summary())


def _cells(known: Known, column: Column) -> tuple[float | str | None, str | None]:
    """Return a question's answer, as P(yes), the option or the expected level, and its label."""
    stored = known.taught.get(column.name) or known.plain.get(column.name)
    label = known.labels.get(column.name)
    value = None
    if stored:
        value = column.question.options[stored.option].name if column.question.type == "choice" else stored.value
    return value, str(option_names(column.question)[label.option]) if label else None


def _thumbnail(picture: Picture, region: Any) -> str | None:
    with suppress(InputError):
        return data_uri(preview(picture.open(region), THUMBNAIL_SIDE).picture, THUMBNAIL_SIDE)
    return None


def _check_new_columns(names: Collection[str], given: Collection[str]) -> None:
    """Refuse to overwrite a column of the user's. Those that an earlier table added are replaced."""
    earlier = [name for name in given if f"{name}_label" in given and "error" in given]
    taken = set(given) - {*earlier, *(f"{name}_label" for name in earlier), *(["error"] if earlier else [])}
    for column in ("error", *names, *(f"{name}_label" for name in names)):
        if column in taken:
            raise InputError(
                "The table adds a column {name}, and that name is taken. Rename the column or the question.",
                quote(column),
            )
        taken.add(column)


def _open_store(path: Path) -> Store:
    """Open the store at this path, in this folder, or beside this batch's table, whose edits are taken in first."""
    if path.is_dir():
        return Store.at(path / STORE_IN_FOLDER)
    if not path.name.lower().endswith((".csv", *JSON_LINES)):
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return Store.at(path)
    if not path.with_name(f"{path.name}.jevlens").exists():
        raise InputError(
            "{name} is no batch's table. Name a store such as answers.jevlens, and write a CSV from to_pandas().",
            quote(path.name),
        )
    with locked(path), refusing(path):
        sheet = open_sheet(path)
        sheet.export()
    return sheet.store
