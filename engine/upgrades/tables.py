"""Opening a table, which first takes in an earlier release's `OUT.job.json` (versions 1 and 2) and `OUT.job.rows`."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from ..media.pictures import FileFacts, path_and_page
from ..protocol import Answer, Asked, InputError, Message, View, parse_question, quote
from ..protocol.files import parse_json, read_text
from ..protocol.options import folded
from ..protocol.syntax import as_heading, parse_heading
from ..render.sheet import CHECKED, CONFIDENCE, ROW_ID
from ..sheets.cells import is_marked, is_rounded, number_in
from ..sheets.export import CsvExport
from ..sheets.foreign import answer_in, models_cells, without_notes
from ..sheets.reading import SavedCells, is_json, read_cells
from ..sheets.rows import StoredTable, short_name
from ..sheets.sheet import JOB, Sheet
from ..sheets.spec import Mismatch, TableSpec
from ..store import answers, exports, jobs, pictures
from ..store.answers import TYPED_OVER, Reply, StoredAnswer
from ..store.exports import Exported
from ..store.files import FileIndex
from ..store.jobs import Row
from ..store.lessons import TAUGHT
from ..store.pictures import digest_without_content

WAS_REPLACED = "The file was replaced, so this row was asked again. Its edited cells are about the earlier file."


def open_sheet(path: Path, as_copy: bool = False, homes: Callable[[], Iterable[Path]] = tuple) -> Sheet:
    """Return the table with its edits taken in. `homes` is as for `Sheet.load`."""
    released = ReleasedTable(path)
    with ExitStack() as on_failure:
        sheet = on_failure.enter_context(closing(Sheet(path, as_copy)))
        sheet.after_export = released.remove
        if _needs_upgrade(sheet, released):
            _upgrade(sheet, released)
        else:
            sheet.load(homes)
        on_failure.pop_all()
    return sheet


def copy_of(path: Path, homes: Callable[[], Iterable[Path]] = tuple) -> Sheet | None:
    """Return a batch's table for reading, without a change on the disk, or None if the file is no such table."""
    with suppress(Mismatch, OSError):
        return open_sheet(path, True, homes) if path.is_file() and path.stat().st_size else None
    return None


def _needs_upgrade(sheet: Sheet, released: "ReleasedTable") -> bool:
    """Whether the table is still an earlier release's, also after a killed upgrade and a change since."""
    if sheet.is_new or not released.exists() or not sheet.has_changed:
        return False
    return not sheet.was_exported or ROW_ID not in read_cells(sheet.path, as_json=is_json(sheet.path)).columns


def _upgrade(sheet: Sheet, released: "ReleasedTable") -> None:
    as_json = is_json(sheet.path)
    known = () if as_json else CsvExport(StoredTable(sheet.store, JOB, Path(), released.spec([]))).columns
    with sheet.store.work.transaction():
        jobs.delete_job(sheet.store.work, JOB)  # of an upgrade that was killed
        sheet.begin(released.spec([]))
        sheet.note_taken_in()
        saved = read_cells(sheet.path, known, as_json)
        sheet.begin(released.spec(saved.columns))
        sheet.take(sheet.path, saved._replace(rows=list(released.take_rows(sheet.table, saved, as_json))))


class ReleasedTable:
    """The files beside an earlier release's table. Reading them changes nothing on the disk."""

    def __init__(self, output: Path) -> None:
        self._record, self._rows = (output.with_name(f"{output.name}.job.{end}") for end in ("json", "rows"))

    def exists(self) -> bool:
        return self._record.is_file()

    def remove(self) -> None:
        """Delete the files, once the store has all that they held."""
        for path in (self._record, self._rows):
            path.unlink(missing_ok=True)

    def spec(self, columns: list[str]) -> TableSpec:
        name = quote(self._record.name)
        match parse_json(read_text(self._record), name):
            case {
                "version": 1 | 2,
                "asked": {"list of questions": list(listed), **asked},
                "model": dict(model),
                "lists": dict(lists),
                "home": str(home),
            }:
                self._lessons: dict[str, str] = model.pop("lessons", {})
            case _:
                raise Mismatch("{name} is damaged, or from a newer release", name)
        questions = {name: parse_question(question, name) for name, question in listed}
        view = View.of(asked.get("region"), tiles=asked.get("tiling") != "off")
        spec = TableSpec.of(Asked(asked["task"], questions, asked["debias"], view), home=home, lists=lists)  # type: ignore[arg-type]
        headed = [title for title in columns if lists and title + CONFIDENCE in columns]
        return spec.with_model(model).changed(own_questions={title: parse_heading(title) for title in headed})

    def take_rows(self, table: StoredTable, sheet: SavedCells, as_json: bool) -> Iterator[dict[str, Any]]:
        """Store each row as the model wrote it, and yield the sheet's rows with ids, so that their edits come in."""
        journal = {line["file"].strip(): line for line in self._lines()}
        files, known = FileIndex(table.store, table.base), dict[str, FileFacts]()
        for position, cells in enumerate(sheet.rows):
            line = journal.get(cells["file"].strip()) or {"file": cells["file"], "is_request": bool(table.spec.lists)}
            if cells["file"] and "row" not in line:
                journal[cells["file"].strip()] = line
                line["cells"] = line.get("cells") or (_flat(cells) if as_json else models_cells(table, cells, {}))
                line["row"] = row = self._row(table, line, position, as_json)
                known |= {files.key(row.path): FileFacts("")} if "digest" in line else {}
            if cells["file"] and not as_json:
                cells = cells | {ROW_ID: self._export(table, line, cells)}
                _set_earlier_labels_apart(table, line, cells)
            yield cells
        pictures.keep_files(table.db, known)

    def _lines(self) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self._rows.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # a kill may have cut the last one short
                    yield json.loads(line)

    def _row(self, table: StoredTable, line: dict[str, Any], position: int, as_json: bool) -> Row:
        name, cells = line["file"], line["cells"]
        path, page = path_and_page(name, table.base)
        digest = line.get("digest", "").partition("#")[0] or digest_without_content(name)
        is_request = line.get("is_request") and not (page or os.path.lexists(table.base / path))
        row = Row(
            "request" if is_request else "file", name, path, table.picture_id(digest, page), digest, page, position
        )
        found, details, warnings = self._from_json(table, row, cells) if as_json else self._from_csv(table, cells)
        jobs.keep_rows(table.db, table.job, [row])
        if is_request and found and not as_json:  # for the case that it has questions of its own
            columns = [column for column in table.by_heading.values() if column.key in found]
            details["questions"] = {column.name: column.question.to_dict() for column in columns}
        if found or "answers" in details or cells.get("error"):
            final_for = table.questions_key if line.get("is_hopeless") else None
            reply = Reply(short_name(row), details, list(filter(None, warnings)), cells.get("error") or None, final_for)
            of_a_copy = answers.read_answers(table.db, table.spec.setup, [row.picture])[row.picture]
            found |= {key: answer for key, answer in of_a_copy.items() if not answer.origin}
            answers.keep_answers(table.db, table.spec.setup, row.picture, found, reply)
        return row

    def _from_csv(self, table: StoredTable, cells: dict[str, str]) -> tuple[dict[int, StoredAnswer], dict, list[str]]:
        found, warnings = {}, cells.get("warnings", "")
        for column in table.by_heading.values():
            answer = answer_in(cells, column)
            lesson = self._lessons.get(as_heading(column.question), "") if TAUGHT in warnings else ""
            if answer:
                found[column.key] = answer._replace(origin=answer.origin or lesson)
            elif confidence := number_in(cells.get(column.heading + CONFIDENCE, "")):
                found[column.key] = StoredAnswer(0, confidence, confidence, origin=TYPED_OVER)
        return found, {}, [without_notes(warnings, table, WAS_REPLACED, TAUGHT)]

    def _from_json(
        self, table: StoredTable, row: Row, cells: dict[str, Any]
    ) -> tuple[dict[int, StoredAnswer], dict, list]:
        found, details = {}, dict(cells.get("jevlens", {}))
        warnings, shifts, taught = (details.pop(key, {}) for key in ("warnings", "order_shift", "taught"))
        given = {key.removeprefix("answers/"): one for key, one in cells.items() if key.startswith("answers/")}
        for column in table.columns:
            name, question, key = column.name, column.question, column.key
            with suppress(LookupError, TypeError, InputError, ValueError):  # a request's own may have this name
                one = given[name]
                if question.type == "noul":
                    probabilities = [one["noul"], 1 - one["noul"]]
                else:
                    probabilities = [one["probabilities"][option.name] for option in question.options]
                lesson = self._lessons.get(as_heading(question), "") if name in taught else ""
                found[key] = StoredAnswer.of(Answer.of(question, probabilities, shifts.get(name)))._replace(
                    origin=lesson
                )
        kept = {"model": cells.get("model"), "usage": cells.get("usage"), "jevlens": details}
        if row.kind == "request" and given:
            kept["answers"] = given
        return found, kept, [warning for warning in warnings if warning != TAUGHT]

    def _export(self, table: StoredTable, line: dict[str, Any], cells: dict[str, str]) -> str:
        """Record a row's export, and return its id.

        Where the sheet still shows an earlier cell of the model's, that is what it was exported with.
        """
        row, written = line["row"], {"file": ""} | line["cells"] | {"file": cells["file"]}
        earlier, confidences = line.get("earlier", {}), [title for title in cells if title.endswith(CONFIDENCE)]
        is_stale = any(_is_same(cells[title], earlier.get(title)) for title in confidences)
        for older in (earlier if is_stale else {}, line.get("was", {})):
            written |= {column: cell for column, cell in older.items() if _is_same(cells.get(column, ""), cell)}
        layout, row_id = table.db.keep_key(list(written)), f"released {row.id}"
        exports.keep_exported(table.db, [Exported(row_id, 0, row.id, row.picture, layout, [*written.values()], {})])
        return row_id


def _set_earlier_labels_apart(table: StoredTable, line: dict[str, Any], cells: dict[str, str]) -> None:
    """Put the labels of a file that was replaced into its row's note, since its digest was not kept."""
    if WAS_REPLACED not in cells.get("warnings", "") or is_marked(cells.get(CHECKED, "")):
        return
    written, row = line["cells"], line["row"]
    typed = [one for one in table.by_heading if cells.get(one) and not _is_same(cells[one], written.get(one))]
    if typed:
        labels = ", ".join(f"{quote(heading, 200)}: {cells[heading]}" for heading in typed)
        row.note = Message("The file was replaced. You had written this of the earlier picture: {labels}.", labels)
        jobs.keep_rows(table.db, table.job, [row])
        # They count as edits that have come in, so that no save of this sheet gives them to the new picture.
        exports.keep_edits(table.db, cells[ROW_ID], {heading: cells[heading] for heading in typed})


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row of JSON as the journal has it."""
    return row | {f"answers/{name}": answer for name, answer in row.get("answers", {}).items()}


def _is_same(cell: str, written: str | None) -> bool:
    return written is not None and (folded(cell) == folded(written) or is_rounded(cell, written))
