"""A batch's results as a table or a gallery, filtered as `jevlens find` filters them."""

from pydantic import BaseModel, Field

from ....jobs.finding import Filter
from ....jobs.sheets.cells import option_names
from ....protocol import InputError, Question, Result, as_entry
from ....render.words import one_of_each
from ..browser import Browser
from .batch import BatchWork
from .marks import Marked
from .sheet import Score, Sheet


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
    carried = sum(bool(entry.labels) and not entry.is_checked for entry in sheet.entries)
    scores = Score.of(sheet.checked), Score.of(sheet.random_sample())
    html = browser.render("batch.failures", [entry for entry in entries if entry.error])
    html += browser.render("batch.scores", *scores, carried, marked.verdicts)
    if question:
        if question.type == "choice" and not search.test.isdecimal():
            search.test = "0"
        try:
            places = _filter(question, search).best_first([entry.reading(search.question) for entry in entries])
        except InputError as error:  # shown in place, so that the controls stay
            html += browser.render("batch.refused", error)
        else:
            entries = [entries[place] for place in places]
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


def _filter(question: Question, search: Search) -> Filter:
    if search.test.isdecimal():
        return Filter(question, option=int(search.test))
    if search.test == "above":
        return Filter.of(question, above=search.bound, below=None, option=None)
    return Filter.of(question, above=None, below=search.bound, option=None)
