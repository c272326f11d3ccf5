"""The words for a result, shared by the page and the terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from ..protocol import Answer, Message, Question, Result, as_entry, joined, plural

# By how much the likeliest option must lead the next.
CLOSE_CALL, SURE = 0.2, 0.6
OPTIONS_SHOWN = 8
MAP_CAUTION = Message(
    "A map shows where the model looked. It is no detection: there is a peak even when the thing is absent."
)
VIDEO_MAP = Message("For a video it is the average over all frames, drawn on the first.")
LONG_SECONDS = 180  # from which a time reads better as h:mm:ss


def title(name: str, answer: Answer) -> str:
    return title_of(name, answer.question)


def title_of(name: str, question: Question) -> str:
    return as_entry(question.instructions) or name


def option_names(answer: Answer) -> list[str]:
    return options_of(answer.question)


def options_of(question: Question) -> list[str]:
    """Return the options as they are shown, which the page translates where they are our own words."""
    if question.type == "noul":
        return [Message("yes"), Message("no")]
    if question.type == "score":
        return [as_entry(text) or Message("level {number}", name) for name, text in question.options]
    return [option.name for option in question.options]


def certainty(answer: Answer) -> Literal["close", "likely", "sure"]:
    first, second, *_ = *sorted(answer.distribution, reverse=True), 0.0
    lead = first - second
    if lead < CLOSE_CALL or lead <= 2 * (answer.order_shift or 0):  # another order of the options could turn it
        return "close"
    return "likely" if lead < SURE else "sure"


def answers_to(name: str, results: Iterable[Result]) -> list[Answer]:
    return [result.answers[name] for result in results]


def differ(answers: Iterable[Answer]) -> bool:
    """Whether answers to one question have different verdicts."""
    return len({answer.likeliest for answer in answers}) > 1


def remark(answer: Answer, is_taught: bool = False) -> Message:
    """What stands beside an answer, if anything."""
    notes = [Message("changed by a lesson")] * is_taught
    if certainty(answer) == "close":
        notes.append(Message("close call"))
    if answer.question.type == "score":
        top = len(answer.distribution) - 1
        notes.append(Message("score {level:.1f} of {top}", answer.expected_level, top))
    if answer.order_shift is not None:
        points = round(100 * answer.order_shift)
        notes.append(plural("moved {count} point between orders", "moved {count} points between orders", points))
    return joined(notes, Message(", "))


def leading_options(answer: Answer, most: int = OPTIONS_SHOWN) -> list[int]:
    """The options worth naming, in the order in which they were asked."""
    ranked = sorted(range(len(answer.distribution)), key=lambda i: -answer.distribution[i])
    return sorted(ranked[:most])


def percent(probability: float) -> str:
    """Never rounded up to certainty, or down to impossibility."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def shortened(text: str, most: int) -> str:
    """In the middle, since names and questions that are alike differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"


def number(second: float) -> str:
    return f"{second:.3f}".rstrip("0").rstrip(".")


def seconds(*times: float) -> Message:
    """One time, or the span between two."""
    if max(times) >= LONG_SECONDS:
        return joined(list(map(_as_a_clock, times)), "–")
    return Message("{seconds} s", "–".join(map(number, times)))


def _as_a_clock(second: float) -> str:
    whole, _, fraction = number(second).partition(".")
    minutes, rest = divmod(int(whole), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" + (f".{fraction}" if fraction else "")


def pictures(count: int) -> Message:
    return plural("{count:,} picture", "{count:,} pictures", count)


def summary(result: Result) -> Message:
    """The model, the device, the time, and what was reused."""
    details, parts = result.jevlens, []
    if details.reused.media:
        parts.append(pictures(details.reused.media))
    if details.reused.prefix:
        parts.append(Message("the task"))
    if details.reused.answers:
        parts.append(plural("{count:,} answer", "{count:,} answers", details.reused.answers))
    reused = Message("reused {parts}", joined(parts, Message(", "))) if parts else Message("nothing reused")
    time = Message("{seconds:.2f} s", details.timing.total_s)
    return joined([result.model, joined([details.device, details.dtype], ", "), time, reused], " · ")


def summary_of_all(results: Sequence[Result]) -> Message:
    """Return the model, the device and the whole time of results about several pictures."""
    details = results[0].jevlens
    time = Message("{seconds:.2f} s", sum(result.jevlens.timing.total_s for result in results))
    return joined([results[0].model, joined([details.device, details.dtype], ", "), time], " · ")


def warnings_of(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(warning for result in results for warning in result.warnings))


def is_quiet(warning: str) -> bool:
    """Nearly every photo is scaled down, so that is no cause for alarm. A saved warning is only text."""
    return warning.startswith(("The model saw ", "A lesson changed "))


def loud(warnings: Iterable[str]) -> list[str]:
    return [warning for warning in warnings if not is_quiet(warning)]


class WarningTally:
    """Those that differ only in names and numbers are shown as the first, with a count."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._kinds: dict[str, tuple[str, int]] = {}

    def add(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if hash(warning) not in self._seen:
                self._seen.add(hash(warning))
                kind = re.sub(r'"[^"]*"|\d+', "", warning)
                first, more = self._kinds.get(kind, (warning, -1))
                self._kinds[kind] = first, more + 1

    def one_of_each(self) -> list[str]:
        kinds = self._kinds.values()
        return [Message("{first} ({count:,} more like this.)", first, more) if more else first for first, more in kinds]


def one_of_each(warnings: Iterable[str]) -> list[str]:
    tally = WarningTally()
    tally.add(warnings)
    return tally.one_of_each()
