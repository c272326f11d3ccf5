"""The same questions about each of many files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....jobs.asking import Asked
from ....jobs.batch.inputs import pages_of
from ....jobs.batch.rows import CsvRows, JsonRows
from ....jobs.sheets.cells import option_names
from ....protocol import InputError, Message, Question, Request, Result, View, limits
from ....protocol.compose import read_questions
from ....protocol.syntax import as_line
from ....render.sheet import CHECKED, LEVEL, headings, unseen_note
from ....runtime.lessons import plain_answer
from ..uploads import Upload
from .marks import Marked
from .order import Order
from .sheet import Entry, Sheet
from .steps import Step


class BatchWork:
    def __init__(self, order: Order, uploads: list[Upload], model: dict[str, Any], debias: int) -> None:
        if not uploads:
            raise InputError("There are no files. Choose some first.")
        self.asked, self.model = Asked(order.task.strip(), read_questions(order.questions), debias, order.view), model
        self.asked.check()
        self.uploads = [
            replace(one, view=View(order.view.region, page)) for one in uploads for page in pages_of(one.path, None)
        ]
        self.total, advice = len(self.uploads), Message("Use the command for more.")
        limits.check_count(self.total, limits.PAGE_ROWS, Message("The job"), Message("pages"), advice)
        self.keys = [f"{one.id} {one.view.page or ''} {one.view.region or ''}" for one in self.uploads]
        self.lines = {name: as_line(question) for name, question in self.asked.questions.items()}

    def request(self, number: int, questions: Mapping[str, Question]) -> Request:
        return (
            replace(self.asked, questions=questions).about(self.uploads[number].item).with_options(with_features=True)
        )

    def sheet(self, steps: Sequence[Step], marked: Marked) -> Sheet:
        entries = []
        for number, (outcome, thumbnail) in enumerate(steps):
            given = marked.labels.get(self.keys[number], {}) if isinstance(outcome, Result) else {}
            labels = {name: given[line] for name, line in self.lines.items() if line in given}
            entry = Entry(number, self.uploads[number], outcome, thumbnail, labels)
            if marked.lessons and isinstance(outcome, Result) and outcome.features and not entry.is_checked:
                plain = {
                    name: plain_answer(outcome, name)
                    for name, answer in outcome.answers.items()
                    if name not in labels and marked.lessons.lesson_for(answer.question)
                }
                outcome = outcome.model_copy(update={"answers": outcome.answers | plain})
                entry = replace(entry, outcome=marked.lessons.applied(outcome, dict.fromkeys(plain, outcome.features)))
            entries.append(entry)
        return Sheet(entries)

    def files(self, marked: Marked) -> list[str]:
        return ["batch.csv", "batch.jsonl", *["lessons.json"] * bool(marked.lessons and marked.lessons.lessons)]

    def file(self, name: str, steps: Sequence[Step], marked: Marked) -> bytes | None:
        if name not in self.files(marked):
            return None
        if name == "lessons.json" and marked.lessons:
            return marked.lessons.to_json().encode()
        form = CsvRows(self.asked) if name == "batch.csv" else JsonRows()
        lines = [form.header]
        for entry in self.sheet(steps, marked).entries:
            labels = self._label_cells(entry) if isinstance(form, CsvRows) else {}
            lines.append(form.line({"file": entry.upload.title, **form.cells(entry.outcome), **labels}))
        return b"".join(lines)

    def _label_cells(self, entry: Entry) -> dict[str, str]:
        """As a person would write them: a mark, and the right answer over each wrong one.

        Only marked rows count as labels, so a row with some labels is marked too, and names the answers that have none.
        """
        if not entry.labels or not isinstance(entry.outcome, Result):
            return {}
        headed = headings(self.asked.questions)
        unseen = [unseen_note(heading) for name, heading in headed.items() if name not in entry.labels]
        cells = {CHECKED: "x", "warnings": " ".join([*entry.outcome.warnings, *unseen])}
        for name, label in entry.labels.items():
            if label != entry.answers[name].likeliest or not entry.is_checked:
                cells[headed[name]] = cells[headed[name] + LEVEL] = option_names(self.asked.questions[name])[label]
        return cells
