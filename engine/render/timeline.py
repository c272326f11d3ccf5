"""Answers over time: as spans, as CSV, in the terminal and as a chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from rich import box
from rich.table import Table

from ..protocol.result import Answer
from ..protocol.types import Question
from . import words
from .html import warnings_html
from .language import Say, english
from .sheet import answer_cells, answer_columns
from .table import plain

COLOURS = ("#14a394", "#d97706", "#6366f1", "#db2777", "#65a30d", "#64748b")
SPANS_SHOWN = 40


@dataclass(frozen=True)
class Moment:
    second: float
    answers: Mapping[str, Answer]
    warnings: tuple[str, ...]

    def cells(self) -> dict[str, str]:
        return {"second": number(self.second), **answer_cells(self.answers), "warnings": " ".join(self.warnings)}


@dataclass(frozen=True)
class Span:
    """From the first moment at which an option is the likeliest, to the first at which it is not."""

    option: int
    start: float
    end: float


def timeline_columns(questions: Mapping[str, Question]) -> list[str]:
    return ["second", *answer_columns(questions), "warnings"]


def number(second: float) -> str:
    return f"{second:.3f}".rstrip("0").rstrip(".")


def spans(moments: Sequence[Moment], name: str, end: float) -> list[Span]:
    """For a statement, only those in which it holds."""
    starts = [(option, next(run).second) for option, run in groupby(moments, lambda m: m.answers[name].likeliest)]
    ends = [*(second for _, second in starts[1:]), end]
    found = [Span(option, start, stop) for (option, start), stop in zip(starts, ends, strict=True)]
    return [span for span in found if span.option == 0 or moments[0].answers[name].question.kind != "noul"]


def warnings_of(moments: Sequence[Moment]) -> list[str]:
    return list(dict.fromkeys(warning for moment in moments for warning in moment.warnings))


def spans_table(moments: Sequence[Moment], end: float) -> Table:
    table = Table("Question", "Holds", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, answer in moments[0].answers.items():
        texts = [_span_text(span, answer, english) for span in spans(moments, name, end)]
        table.add_row(plain(words.title(name, answer)), plain(", ".join(texts) or "never"))
    return table


def timeline_html(moments: Sequence[Moment], end: float, whole: float, say: Say) -> str:
    """A chart for each question, up to `end` of a video that is `whole` seconds long."""
    charts = "".join(_chart(moments, name, end, whole or 1, say) for name in moments[0].answers)
    return f'<div class="jl-report">{warnings_html(warnings_of(moments), say)}{charts}</div>'


def _span_text(span: Span, answer: Answer, say: Say) -> str:
    option = "" if answer.question.kind == "noul" else f"{words.option_names(answer)[span.option]}: "
    return option + say(f"{number(span.start)}–{number(span.end)} s")


def _chart(moments: Sequence[Moment], name: str, end: float, whole: float, say: Say) -> str:
    first, found = moments[0].answers[name], spans(moments, name, end)
    peaks = [max(column) for column in zip(*(moment.answers[name].probabilities for moment in moments), strict=True)]
    leading = sorted(sorted(range(len(peaks)), key=lambda option: -peaks[option])[: len(COLOURS)])
    colours = dict(zip([0] if first.question.kind == "noul" else leading, COLOURS, strict=False))
    drawing = "".join(
        f'<rect x="{span.start}" width="{span.end - span.start}" height="1" '
        f'fill="{colours[span.option]}" opacity=".13"/>'
        for span in found
        if span.option in colours
    )
    drawing += f'<path d="M0 .5H{whole}" stroke="currentColor" stroke-dasharray="3 4" opacity=".3"/>'
    for option, colour in colours.items():
        steps = "".join(f"H{m.second}V{1 - m.answers[name].probabilities[option]:.3f}" for m in moments)
        start = f"M0 {1 - first.probabilities[option]:.3f}"
        drawing += f'<path d="{start}{steps}H{end}" stroke="{colour}" stroke-width="2" fill="none"/>'
    names, title = words.option_names(first, say), escape(words.title(name, first))
    legend = "".join(f'<span><i style="background:{c}"></i>{escape(names[o])}</span>' for o, c in colours.items())
    ticks = "".join(f"<span>{say(f'{number(round(whole * i / 4, 2))} s')}</span>" for i in range(5))
    marks = "".join(
        f'<button type="button" data-second="{span.start}">{escape(_span_text(span, first, say))}</button>'
        for span in found[:SPANS_SHOWN]
    )
    marks += say(f"{len(found) - SPANS_SHOWN} more") if len(found) > SPANS_SHOWN else "" if found else say("never")
    return (
        f'<section class="jl-chart"><div class="jl-head">'
        f'<span class="jl-question" dir="auto">{title}</span>{legend}</div>'
        f'<div class="jl-plot"><svg viewBox="0 0 {whole} 1" preserveAspectRatio="none" role="img" aria-label="{title}" '
        f'data-seconds="{whole}">{drawing}</svg></div><div class="jl-ticks">{ticks}</div>'
        f'<div class="jl-spans">{marks}</div></section>'
    )
