"""The words for a result, shared by the page and the terminal."""

import re
from collections.abc import Iterable
from typing import Literal

from ..protocol.result import Answer, PromptText, Result
from ..protocol.types import as_entry
from .language import Say, english

# By how much the likeliest option must lead the next.
CLOSE_CALL, SURE = 0.2, 0.6
OPTIONS_SHOWN = 8


def title(name: str, answer: Answer) -> str:
    return as_entry(answer.question.instructions) or name


def option_names(answer: Answer, say: Say = english) -> list[str]:
    if answer.question.kind == "noul":
        return [say("yes"), say("no")]
    if answer.question.kind == "score":
        return [as_entry(option.description) or f"level {option.name}" for option in answer.question.options]
    return [option.name for option in answer.question.options]


def certainty(answer: Answer) -> Literal["close", "likely", "sure"]:
    first, second, *_ = *sorted(answer.probabilities, reverse=True), 0.0
    if 2 * (answer.order_shift or 0) >= first - second:  # another order of the options could turn it
        return "close"
    return "close" if first - second < CLOSE_CALL else "likely" if first - second < SURE else "sure"


def remark(answer: Answer, say: Say = english) -> str:
    """What stands beside an answer, if anything."""
    notes = ["close call"] if certainty(answer) == "close" else []
    if answer.question.kind == "score":
        notes.append(f"score {answer.expected_level:.1f} of {len(answer.probabilities) - 1}")
    if answer.order_shift is not None:
        notes.append(f"moved {count(round(100 * answer.order_shift), 'point')} between orders")
    return say(", ").join(map(say, notes))


def leading_options(answer: Answer) -> list[int]:
    """The options worth a line of their own, in the order in which they were asked."""
    ranked = sorted(range(len(answer.probabilities)), key=lambda i: -answer.probabilities[i])
    return sorted(ranked[:OPTIONS_SHOWN])


def percent(probability: float) -> str:
    """Never rounded up to certainty, or down to impossibility."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def summary(result: Result, say: Say = english) -> str:
    """The model, the device, the time, and what was reused."""
    reused = result.reused
    parts = [count(reused.media, "picture")] if reused.media else []
    parts += ["the state"] if reused.prefix else []
    parts += [count(reused.answers, "answer")] if reused.answers else []
    saved = f"reused {say(', ').join(map(say, parts))}" if parts else "nothing reused"
    seconds = f"{result.timing['total_s']:.2f} s"
    return f"{result.model} · {result.device}, {result.dtype} · {say(seconds)} · {say(saved)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_of_each(warnings: Iterable[str]) -> list[str]:
    """Those that differ only in names and numbers are shown as the first, with a count."""
    kinds: dict[str, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        kinds.setdefault(re.sub(r'"[^"]*"|\d+', "", warning), []).append(warning)
    return [f"{first} ({len(more):,} more like this.)" if more else first for first, *more in kinds.values()]


def whole_prompts(prompt: PromptText) -> list[str]:
    return [prompt.prefix + text for text in prompt.questions.values()]
