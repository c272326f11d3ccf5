"""Tables of earlier releases: `OUT.job.json` in versions 1 and 2, and the `OUT.job.rows` of version 2."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...protocol import Answer, InputError, Message, View, parse_question, quote
from ...protocol.files import parse_json, read_text
from ...protocol.syntax import as_heading, parse_heading
from ...render.sheet import CHECKED, CONFIDENCE, ROW_ID
from ...runtime.lessons import TAUGHT
from ...store import answers, exports, jobs, pictures
from ...store.answers import TYPED_OVER, Reply, StoredAnswer
from ...store.exports import Exported
from ...store.jobs import Row
from ...store.pictures import FileFacts, digest_without_content
from ..asking import Asked
from ..sheets.cells import is_marked, is_rounded, number_in
from ..sheets.grid import folded
from .batch import Batch, short_name
from .files import Files, path_and_page
from .foreign import answer_in, models_cells, without_notes
from .sheet import Sheet
from .spec import BatchSpec, Mismatch

WAS_REPLACED = "The file was replaced, so this row was asked again. Its edited cells are about the earlier file."


class ReleasedTable:
    """Reading it changes nothing on the disk."""

    def __init__(self, output: Path) -> None:
        self._record, self._rows = (output.with_name(f"{output.name}.job.{end}") for end in ("json", "rows"))

    def exists(self) -> bool:
        return self._record.is_file()

    def remove(self) -> None:
        """Once the store has all that they held."""
        for path in (self._record, self._rows):
            path.unlink(missing_ok=True)

    def spec(self, columns: list[str]) -> BatchSpec:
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
        spec = BatchSpec.of(Asked(asked["task"], questions, asked["debias"], view), home=home, lists=lists)  # type: ignore[arg-type]
        headed = [title for title in columns if lists and title + CONFIDENCE in columns]
        return spec.with_model(model).changed(own_questions={title: parse_heading(title) for title in headed})

    def take_rows(self, batch: Batch, sheet: Sheet, as_json: bool) -> Iterator[dict[str, Any]]:
        """Stores each row as the model wrote it, and gives the sheet's rows with ids, so that their edits come in."""
        journal = {line["file"].strip(): line for line in self._lines()}
        files, known = Files(batch.store, batch.base), dict[str, FileFacts]()
        for position, cells in enumerate(sheet.rows):
            line = journal.get(cells["file"].strip()) or {"file": cells["file"], "is_request": bool(batch.spec.lists)}
            if cells["file"] and "row" not in line:
                journal[cells["file"].strip()] = line
                line["cells"] = line.get("cells") or (_flat(cells) if as_json else models_cells(batch, cells, {}))
                line["row"] = row = self._row(batch, line, position, as_json)
                known |= {files.key(row.path): FileFacts("")} if "digest" in line else {}
            if cells["file"] and not as_json:
                cells = cells | {ROW_ID: self._export(batch, line, cells)}
                _set_earlier_labels_apart(batch, line, cells)
            yield cells
        pictures.keep_files(batch.store, known)

    def _lines(self) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self._rows.open("rb") as file:
            for line in file:
                with suppress(ValueError):  # a kill may have cut the last one short
                    yield json.loads(line)

    def _row(self, batch: Batch, line: dict[str, Any], position: int, as_json: bool) -> Row:
        name, cells = line["file"], line["cells"]
        path, page = path_and_page(name, batch.base)
        digest = line.get("digest", "").partition("#")[0] or digest_without_content(name)
        is_request = line.get("is_request") and not (page or os.path.lexists(batch.base / path))
        row = Row("request" if is_request else "file", name, path, batch.picture(digest, page), digest, page, position)
        found, details, warnings = self._from_json(batch, row, cells) if as_json else self._from_csv(batch, cells)
        jobs.keep_rows(batch.store, batch.job, [row])
        if is_request and found and not as_json:  # for the case that it has questions of its own
            columns = [column for column in batch.by_heading.values() if column.key in found]
            details["questions"] = {column.name: column.question.to_dict() for column in columns}
        if found or "answers" in details or cells.get("error"):
            final_for = batch.questions_key if line.get("is_hopeless") else None
            reply = Reply(short_name(row), details, list(filter(None, warnings)), cells.get("error") or None, final_for)
            of_a_copy = answers.read_answers(batch.store, batch.spec.setup, [row.picture])[row.picture]
            found |= {key: answer for key, answer in of_a_copy.items() if not answer.origin}
            answers.keep_answers(batch.store, batch.spec.setup, row.picture, found, reply)
        return row

    def _from_csv(self, batch: Batch, cells: dict[str, str]) -> tuple[dict[int, StoredAnswer], dict, list[str]]:
        found, warnings = {}, cells.get("warnings", "")
        for column in batch.by_heading.values():
            answer = answer_in(cells, column)
            lesson = self._lessons.get(as_heading(column.question), "") if TAUGHT in warnings else ""
            if answer:
                found[column.key] = answer._replace(origin=answer.origin or lesson)
            elif confidence := number_in(cells.get(column.heading + CONFIDENCE, "")):
                found[column.key] = StoredAnswer(0, confidence, confidence, origin=TYPED_OVER)
        return found, {}, [without_notes(warnings, batch, WAS_REPLACED, TAUGHT)]

    def _from_json(self, batch: Batch, row: Row, cells: dict[str, Any]) -> tuple[dict[int, StoredAnswer], dict, list]:
        found, details = {}, dict(cells.get("jevlens", {}))
        warnings, shifts, taught = (details.pop(key, {}) for key in ("warnings", "order_shift", "taught"))
        given = {key.removeprefix("answers/"): one for key, one in cells.items() if key.startswith("answers/")}
        for name, _, question, key in batch.columns:
            with suppress(LookupError, TypeError, InputError, ValueError):  # a request's own may have this name
                one = given[name]
                if question.type == "noul":
                    odds = [one["noul"], 1 - one["noul"]]
                else:
                    odds = [one["probabilities"][option.name] for option in question.options]
                lesson = self._lessons.get(as_heading(question), "") if name in taught else ""
                found[key] = StoredAnswer.of(Answer.of(question, odds, shifts.get(name)))._replace(origin=lesson)
        kept = {"model": cells.get("model"), "usage": cells.get("usage"), "jevlens": details}
        if row.kind == "request" and given:
            kept["answers"] = given
        return found, kept, [warning for warning in warnings if warning != TAUGHT]

    def _export(self, batch: Batch, line: dict[str, Any], cells: dict[str, str]) -> str:
        """Where the sheet still shows an earlier cell of the model's, that is what it was exported with."""
        row, written = line["row"], {"file": ""} | line["cells"] | {"file": cells["file"]}
        earlier, confidences = line.get("earlier", {}), [title for title in cells if title.endswith(CONFIDENCE)]
        is_stale = any(_is_same(cells[title], earlier.get(title)) for title in confidences)
        for older in (earlier if is_stale else {}, line.get("was", {})):
            written |= {column: cell for column, cell in older.items() if _is_same(cells.get(column, ""), cell)}
        layout, row_id = batch.store.keep_key(list(written)), f"released {row.id}"
        exports.keep_exported(batch.store, [Exported(row_id, 0, row.id, row.picture, layout, [*written.values()], {})])
        return row_id


def _set_earlier_labels_apart(batch: Batch, line: dict[str, Any], cells: dict[str, str]) -> None:
    """Those of a file that was replaced since. Its digest was not kept, so they go into the row's note."""
    if WAS_REPLACED not in cells.get("warnings", "") or is_marked(cells.get(CHECKED, "")):
        return
    written, row = line["cells"], line["row"]
    typed = [one for one in batch.by_heading if cells.get(one) and not _is_same(cells[one], written.get(one))]
    if typed:
        labels = ", ".join(f"{quote(heading, 200)}: {cells[heading]}" for heading in typed)
        row.note = Message("The file was replaced. You had written this of the earlier picture: {labels}.", labels)
        jobs.keep_rows(batch.store, batch.job, [row])
        # They count as edits that have come in, so that no save of this sheet gives them to the new picture.
        exports.keep_edits(batch.store, cells[ROW_ID], {heading: cells[heading] for heading in typed})


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """As the journal has a row of JSON."""
    return row | {f"answers/{name}": answer for name, answer in row.get("answers", {}).items()}


def _is_same(cell: str, written: str | None) -> bool:
    return written is not None and (folded(cell) == folded(written) or is_rounded(cell, written))
