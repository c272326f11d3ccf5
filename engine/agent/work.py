"""What each tool does, as short steps. Each step says how far it has come, and the last gives the reply."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..jobs.check import Checked, check_by_page, check_unlike
from ..jobs.conditions import Condition, check_has_conditions
from ..jobs.inputs import Inputs
from ..jobs.job import ASKING, Progress
from ..jobs.search.find import find
from ..jobs.timeline.moments import Timeline
from ..jobs.timeline.run import timeline
from ..model import Model
from ..protocol import Asked, InputError, MediaItem, Question, Result, View, attempt
from ..protocol.checks import Statements
from ..protocol.compose import compose
from ..protocol.times import Time
from ..render.words import one_of_each
from ..store.files import FileIndex
from ..upgrades.folders import open_user_store
from . import replies
from .bounding import bounded_answers, bounded_checks, bounded_matches, bounded_spans, fits
from .files import Root

Steps = Generator[tuple[int, int] | Any, None, None]  # how many are done and how many there are; at last, the reply


@dataclass(frozen=True)
class Tools:
    model: Model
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
            outcome = item if isinstance(item, Exception) else attempt(partial(self.model.decide, asked.about(item)))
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
            checked = checked.despite(check_unlike(ask, others, statements))
            lines, notes = replies.statements_in(checked), replies.warnings_in(checked)
            yield bounded_checks(replies.Checks(passed=checked.verdict == "holds", statements=lines, warnings=notes))
            return
        files, on_others = self.root.one_by_one(media, view, pages, skip), check_unlike(ask, others, statements)
        rows, warnings = [], []
        for done, (name, item) in enumerate(files):
            try:
                if isinstance(item, InputError):
                    raise item
                checked = yield from _with_progress(check_by_page(ask, [item], statements), done, len(files))
            except InputError as error:
                rows.append(replies.FileChecks(file=name, passed=False, error=str(error)))
                continue
            checked = checked.despite(on_others)
            lines = replies.statements_in(checked)
            rows.append(replies.FileChecks(file=name, passed=checked.verdict == "holds", statements=lines))
            warnings += replies.warnings_in(checked)
        passed = all(row.passed for row in rows)
        reply = replies.Checks(passed=passed, statements=[], warnings=one_of_each(warnings), files=rows)
        yield bounded_checks(reply, skip)

    def find(
        self, media: Sequence[str], wanted: Sequence[Condition], task: str, limit: int, asks_all: bool, skip: int
    ) -> Steps:
        check_has_conditions(wanted)
        given = [self.root.to_search(reference) for reference in media or ["."]]
        with closing(open_user_store(may_write=False)) as store:
            inputs = Inputs.gather(FileIndex(store, self.root.path), given, is_wanted=self.root.holds)
            search = find(self.model, store, inputs, wanted, task=task, limit=limit, asks_all=asks_all)
            self.model.load()  # so that the index takes turns with it, and a model that cannot load costs no indexing
            said = yield from _rising(search.steps())
            found = search.result()
        matches = [
            replies.Matched(file=self.root.name_of(one.picture.path, one.picture.page), p=round(one.p, replies.PLACES))
            for one in found.matches
        ]
        warnings = [*said, *found.doubts, *one_of_each(found.failures), *found.warnings]
        reply = replies.Found(
            matches=matches,
            unsure=len(found.unsure),
            files=found.files,
            asked=found.asked,
            summary=found.summary,
            warnings=warnings,
        )
        yield bounded_matches(reply, skip)

    def timeline(self, video: str, asked: Asked, every: Time, start: Time, end: Time | None) -> Steps:
        plan = Timeline.of(self.root.item(video, asked.view), asked, every, start, end)
        job = timeline(self.model, plan)
        said = yield from _rising(job.steps())
        view, calls = job.result()
        warnings = [view.summary(), *said, *view.warnings()]
        yield bounded_spans(
            replies.Spans(spans=view.spans_by_title(), moments=len(plan.seconds), asked=calls, warnings=warnings)
        )

    def _ask(self, task: str, items: Sequence[MediaItem], questions: Mapping[str, Question]) -> Result:
        return self.model.decide(compose(items, task, questions))


def _with_progress(pages: Iterator[Checked], done: int, files: int) -> Generator[tuple[int, int], None, Checked]:
    """Yield a check's progress, in files if there are several and otherwise in pages. Returns the check as it ends."""
    for number, checked in enumerate(pages, 1):  # noqa: B007 (the last is returned)
        yield (done + 1, files) if files else (number, 0)
    return checked


def _rising(steps: Generator[Progress]) -> Generator[tuple[int, int], None, list[str]]:
    """Yield a job's progress as one count that rises through its stages. Returns what the steps had to say."""
    said: list[str] = []
    before = 0  # the earlier stages' steps
    last = Progress(0, 0)
    with closing(steps):
        for step in steps:
            said += [*step.warnings, *(step.notes if step.stage == ASKING else ())]
            before += last.done if step.stage != last.stage else 0
            last = step
            if step.total:
                yield before + step.done, before + step.total
    return said
