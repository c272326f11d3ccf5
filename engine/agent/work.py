"""What each tool does, as short steps. Each step says how far it has come, and the last gives the reply."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..checking import Checked, check_by_page, passing_among
from ..client import Client
from ..jobs.asking import Asked, answer_each, attempt
from ..jobs.search.conditions import Wanted, filters_for
from ..jobs.search.folders import batch_for, pictures_in
from ..jobs.search.labelled import with_the_pages_work
from ..jobs.search.remarks import doubts, summary
from ..jobs.search.run import Search
from ..jobs.timeline import Timeline
from ..jobs.timeline_cache import cached_answers
from ..lens import LazyLens
from ..protocol import InputError, MediaItem, Question, Result, View
from ..protocol.checks import Statements
from ..protocol.compose import compose
from ..render.words import one_of_each
from ..runtime.index_model import IndexModel
from ..server.options import data_folder_of_commands
from ..store.vectors import cache_store
from . import replies
from .bounding import bounded_answers, bounded_checks, bounded_matches, bounded_spans, fits
from .files import Root

Steps = Generator[tuple[int, int] | Any, None, None]  # how many are done and how many there are; at last, the reply


@dataclass(frozen=True)
class Work:
    lens: LazyLens
    root: Root

    def ask(self, media: Sequence[str], asked: Asked, pages: str | None, skip: int) -> Steps:
        asked.check()
        if not self.root.are_many(media, pages):
            result = self._ask(asked.task, self.root.together(media, asked.view), asked.questions)
            yield bounded_answers(replies.Answers(answers=replies.answers_in(result), warnings=list(result.warnings)))
            return
        files, rows = self.root.one_by_one(media, asked.view, pages, skip), []
        warnings: list[str] = []
        for name, item in files:
            outcome = item if isinstance(item, Exception) else attempt(partial(self.lens.decide, asked.about(item)))
            if isinstance(outcome, Exception):
                rows.append(replies.FileAnswers(file=name, error=str(outcome)))
            else:
                rows.append(replies.FileAnswers(file=name, answers=replies.answers_in(outcome)))
                warnings += outcome.warnings
            yield len(rows), len(files)
            reply = replies.Answers(answers=[], warnings=one_of_each(warnings), files=rows)
            if not fits(reply):  # the others would be asked for nothing
                break
        yield bounded_answers(reply, skip, len(files) - len(rows))

    def check(
        self,
        media: Sequence[str],
        statements: Statements,
        task: str,
        view: View,
        pages: str | None,
        unlike: list[str],
        skip: int,
    ) -> Steps:
        if not media:
            raise InputError("There is no picture to check.")
        ask, others = partial(self._ask, task), self.root.together(unlike, view)
        if not self.root.are_many(media, pages):
            checked = yield from _with_progress(check_by_page(ask, self.root.together(media, view), statements), 0, 0)
            checked = checked.despite(passing_among(ask, others, statements))
            lines, notes = replies.statements_in(checked), replies.warnings_in(checked)
            yield bounded_checks(replies.Checks(passed=checked.verdict == "holds", statements=lines, warnings=notes))
            return
        files, passes_on = self.root.one_by_one(media, view, pages, skip), passing_among(ask, others, statements)
        rows, warnings = [], []
        for done, (name, item) in enumerate(files):
            try:
                if isinstance(item, InputError):
                    raise item
                checked = yield from _with_progress(check_by_page(ask, [item], statements), done, len(files))
            except InputError as error:
                rows.append(replies.FileChecks(file=name, passed=False, error=str(error)))
                continue
            checked = checked.despite(passes_on)
            lines = replies.statements_in(checked)
            rows.append(replies.FileChecks(file=name, passed=checked.verdict == "holds", statements=lines))
            warnings += replies.warnings_in(checked)
        passed = all(row.passed for row in rows)
        reply = replies.Checks(passed=passed, statements=[], warnings=one_of_each(warnings), files=rows)
        yield bounded_checks(reply, skip)

    def find(
        self, media: Sequence[str], wanted: Sequence[Wanted], task: str, limit: int, asks_all: bool, skip: int
    ) -> Steps:
        if not wanted:
            raise InputError("Type what to look for, such as: A dog is on a sofa")
        filters, given = filters_for(wanted), [self.root.to_search(reference) for reference in media or ["."]]
        with closing(cache_store()) as cache:
            search = Search(pictures_in(cache, given, self.root.holds), filters, limit)
            asked, model, indexed = Asked(task.strip(), search.questions), self.lens.opened(), 0
            open_index = IndexModel if isinstance(model, Client) else model.index_model
            for indexed, new in () if search.is_small else search.index_steps(cache, open_index):
                yield indexed, new + search.pictures.count
            batch = batch_for(cache, asked, model.identity(), model.lessons())
            batch, of_labels = with_the_pages_work(search, batch, given, data_folder_of_commands())
            for _ in search.steps(batch, partial(answer_each, model), asks_all):
                yield indexed + search.seen, indexed + search.pictures.count
        matches = [
            replies.Matched(file=self.root.name_of(one.found.path, one.found.page), p=round(one.p, replies.PLACES))
            for one in search.matches()
        ]
        notes = [*filter(None, [search.without_index]), *doubts(search), *one_of_each(search.pictures.failures)]
        counts: dict[str, Any] = {"files": search.pictures.count, "asked": search.asked}
        warnings = [*notes, *of_labels, *search.warnings.one_of_each()]
        yield bounded_matches(
            replies.Found(matches=matches, summary=summary(search), warnings=warnings, **counts), skip
        )

    def timeline(self, video: str, asked: Asked, every: float, start: float, end: float | None) -> Steps:
        timeline = Timeline.of(self.root.item(video, asked.view), asked, every, start, end)
        model, calls = self.lens.opened(), 0
        with cached_answers(timeline, model.identity()) as answers:
            for done in timeline.steps(model, answers):
                calls += 1
                yield done, len(timeline.seconds)
            view = timeline.view(answers)
        warnings = [view.summary(), *view.warnings()]
        reply = replies.Spans(
            spans=view.spans_by_title(), moments=len(timeline.seconds), asked=calls, warnings=warnings
        )
        yield bounded_spans(reply)

    def _ask(self, task: str, items: Sequence[MediaItem], questions: Mapping[str, Question]) -> Result:
        return self.lens.decide(compose(items, task, questions))


def _with_progress(pages: Iterator[Checked], done: int, files: int) -> Generator[tuple[int, int], None, Checked]:
    """Counts files if there are several, and otherwise pages. Returns the check as it ends."""
    for number, checked in enumerate(pages, 1):  # noqa: B007 (the last is returned)
        yield (done + 1, files) if files else (number, 0)
    return checked
