"""A batch's results as a table or a gallery, filtered as `jevlens find` filters them."""

from pydantic import BaseModel, Field

from ....jobs.finding import Filter, Reading
from ....jobs.sheets.cells import option_names
from ....protocol import Result, as_entry
from ....render.words import one_of_each
from ..browser import Browser
from .batch import BatchWork
from .marks import Marked
from .sheet import Entry, Score, Sheet


class Search(BaseModel):
    question: str = ""  # its name, or nothing for every row
    test: str = Field(default="above", pattern=r"^(above|below|\d{1,3})$")  # or an option's number
    bound: float = 0.5
    gallery: bool = False


def batch_view(
    browser: Browser, job_id: str, work: BatchWork, sheet: Sheet, marked: Marked, search: Search
) -> tuple[str, str]:
    """The results, and the controls above them."""
    titles = {name: as_entry(question.instructions) or name for name, question in work.asked.questions.items()}
    question, entries = work.asked.questions.get(search.question), list(sheet.entries)
    if question:
        if question.type == "choice" and not search.test.isdecimal():
            search.test = "0"
        chosen = (
            Filter(question, option=int(search.test))
            if search.test.isdecimal()
            else Filter(question, *((search.bound, None) if search.test == "above" else (None, search.bound)))
        )
        entries = [
            entries[place] for place in chosen.best_first([_reading(entry, search.question) for entry in entries])
        ]
    carried = sum(bool(entry.labels) and not entry.is_checked for entry in sheet.entries)
    scores = Score.of(sheet.checked), Score.of(sheet.random_sample())
    html = browser.render("batch.scores", *scores, carried, marked.verdicts)
    if question:
        html += browser.render("batch.matching", len(entries), len(sheet.entries))
    html += browser.render(
        "batch.gallery" if search.gallery else "batch.table", job_id, entries, titles, search.question
    )
    warnings = [
        warning for entry in sheet.entries if isinstance(entry.outcome, Result) for warning in entry.outcome.warnings
    ]
    html += browser.render("result.warnings", one_of_each(warnings))
    return html, browser.render(
        "batch.tools", search, titles, question, option_names(question) if question else [], bool(marked.labels)
    )


def _reading(entry: Entry, name: str) -> Reading | None:
    if name in entry.labels:
        return Reading.of_label(entry.labels[name], entry.answers[name].question)
    return Reading.of(entry.answers[name]) if entry.answers else None
