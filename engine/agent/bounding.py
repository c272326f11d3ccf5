"""Cutting a reply to a size that every MCP client passes on whole. Each says what it left out, and how to get it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ..render.words import shortened
from .replies import Answers, Checks, Found, Spans

Reply = TypeVar("Reply", bound=BaseModel)

MOST_CHARACTERS = 24_000  # some clients cut a reply at 25,000 tokens, and a Chinese character can take one
MOST_WARNINGS, WARNING_CHARACTERS = 10, 600
FEWER = "Only the first {shown} of the {total} {things} fit. Ask fewer in one call."


def fits(reply: BaseModel) -> bool:
    return len(reply.model_dump_json(indent=2)) <= MOST_CHARACTERS


def bounded_answers(reply: Answers, skipped: int = 0, unasked: int = 0) -> Answers:
    """Cut a reply of answers to fit. `skipped` files came before those of the reply, and `unasked` come after them."""
    reply = _with_few_warnings(reply)
    if not reply.files:
        return _first(reply, "answers", lambda shown: _fewer(shown, reply.answers, "answers"))
    total = skipped + len(reply.files) + unasked
    return _first_files(reply, "answers", lambda shown: _skip(skipped + shown, total, "files"))


def bounded_checks(reply: Checks, skipped: int = 0) -> Checks:
    """Cut a reply of checks to fit.

    What holds is left out first. `passed` is for all that was checked, shown or not.
    """
    reply = _with_few_warnings(reply)
    if fits(reply):
        return reply
    holding = "Statements that hold and files that passed are left out, and `passed` counts them."
    if not reply.files:
        failing = [one for one in reply.statements if one.verdict != "holds"]
        reply = reply.model_copy(update={"statements": failing})
        return _first(reply, "statements", lambda shown: f"{holding} {_fewer(shown, failing, 'others')}".strip())
    total = skipped + len(reply.files)
    places = [*(skipped + place for place, file in enumerate(reply.files) if not file.passed), total]
    files = [
        file.model_copy(update={"statements": [one for one in file.statements if one.verdict != "holds"]})
        for file in reply.files
        if not file.passed
    ]
    reply = reply.model_copy(update={"files": files})
    return _first_files(reply, "statements", lambda shown: f"{holding} {_skip(places[shown], total, 'files')}".strip())


def bounded_matches(reply: Found, skipped: int) -> Found:
    total = len(reply.matches)
    reply = _with_few_warnings(reply.model_copy(update={"matches": reply.matches[skipped:]}))
    return _first(reply, "matches", lambda shown: _skip(skipped + shown, total, "matches"))


def bounded_spans(reply: Spans) -> Spans:
    """Cut a reply of spans to fit.

    It ends at a second for all questions alike, so that the next call can start there.
    """
    reply = _with_few_warnings(reply)
    starts, titles = sorted({start for spans in reply.spans.values() for start, _ in spans}), list(reply.spans)

    def until(count: int, shown: int = len(titles)) -> Spans:
        end = starts[count] if count < len(starts) else float("inf")
        spans = {title: [[a, min(b, end)] for a, b in reply.spans[title] if a < end] for title in titles[:shown]}
        later = f"Spans from {end:g} s on are left out. Call again with start={end}." if count < len(starts) else ""
        left_out = f"{later} {_fewer(shown, titles, 'questions')}".strip()
        return reply.model_copy(update={"spans": spans, "left_out": left_out or None})

    count = max(1, _most_that_fit(until, len(starts)))
    return until(count, _most_that_fit(lambda shown: until(count, shown), len(titles)))


def _first_files(reply: Any, inner: str, say: Callable[[int], str]) -> Any:
    """Return the reply with the files that fit: at least one, of whose own list `inner` only the start is given if
    need be.
    """
    cut = _first(reply, "files", say)
    if cut.files or not reply.files:
        return cut
    file, items = reply.files[0], getattr(reply.files[0], inner)

    def with_first(shown: int) -> Any:
        files = [file.model_copy(update={inner: items[:shown]})]
        return reply.model_copy(update={"files": files, "left_out": f"{_fewer(shown, items, inner)} {say(1)}".strip()})

    return with_first(_most_that_fit(with_first, len(items)))


def _first(reply: Reply, name: str, say: Callable[[int], str]) -> Reply:
    """Return the reply with as much of one of its lists as fits.

    `say` words what is left out when so many are shown.
    """
    items = getattr(reply, name)

    def with_first(shown: int) -> Reply:
        return reply.model_copy(update={name: items[:shown], "left_out": say(shown) or None})

    return with_first(_most_that_fit(with_first, len(items)))


def _most_that_fit(build: Callable[[int], BaseModel], count: int) -> int:
    if fits(build(count)):
        return count
    return max(0, bisect_left(range(count), True, key=lambda shown: not fits(build(shown))) - 1)


def _with_few_warnings(reply: Any) -> Any:
    warnings = [shortened(one, WARNING_CHARACTERS) for one in reply.warnings[:MOST_WARNINGS]]
    if more := len(reply.warnings[MOST_WARNINGS:]):
        warnings.append(f"{more} more warnings are left out. Ask about fewer files or questions to see them.")
    return reply.model_copy(update={"warnings": warnings})


def _fewer(shown: int, items: Sequence[Any], things: str) -> str:
    return FEWER.format(shown=shown, total=len(items), things=things) if shown < len(items) else ""


def _skip(done: int, total: int, things: str) -> str:
    return f"The last {total - done} of {total} {things} are left out. Call again with skip={done}." * (done < total)
