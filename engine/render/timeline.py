"""Answers over time: as spans, as CSV, in the terminal, and for templates/timeline.html."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import compress, groupby
from typing import NamedTuple

from rich.table import Table

from ..protocol import Answer, Message, Question, joined
from . import words
from .sheet import answer_cells, answer_columns, csv_text, headings
from .table import new_table, plain

FROM, UNTIL = " (from)", " (until)"


class Moment(NamedTuple):
    second: float
    answers: Mapping[str, Answer]
    warnings: tuple[str, ...]
    is_asked: bool = True  # if not, its answers are the last that were given
    is_row: bool = True  # if not, it was asked about only to find a span's edge

    def cells(self) -> dict[str, str]:
        cells = {"second": words.number(self.second), **answer_cells(self.answers), "warnings": " ".join(self.warnings)}
        return cells | {"asked": "yes" if self.is_asked else "no"}


class Span(NamedTuple):
    """From the first moment at which an option is the likeliest, to the first at which it is not."""

    option: int
    start: float
    end: float

    def text(self, answer: Answer) -> Message:
        option = "" if answer.question.type == "noul" else words.option_names(answer)[self.option]
        return joined([option, words.seconds(self.start, self.end)], ": ")


class TimelineView(NamedTuple):
    """The moments up to `reached`, of a timeline that runs to `end`. Both are in seconds."""

    moments: Sequence[Moment]
    reached: float
    end: float

    def spans(self, name: str) -> list[Span]:
        """For a statement, only those in which it holds."""
        runs = groupby(self.moments, lambda moment: moment.answers[name].likeliest)
        starts = [(option, next(run).second) for option, run in runs]
        ends = [*(second for _, second in starts[1:]), self.reached]
        found = [Span(option, start, end) for (option, start), end in zip(starts, ends, strict=True)]
        return [span for span in found if span.option == 0 or not self._is_statement(name)]

    def no_spans(self) -> Message:
        """What is said of a statement that holds at none of the moments."""
        if self.reached >= self.end:
            return Message("never")
        return Message(
            "not in {span}; the rest has not been asked", words.seconds(self.moments[0].second, self.reached)
        )

    def leading_options(self, name: str, most: int) -> list[int]:
        """Those whose probability peaks highest, in the order in which they were asked."""
        if self._is_statement(name):
            return [0]
        peaks = [
            max(probabilities)
            for probabilities in zip(*(m.answers[name].distribution for m in self.moments), strict=True)
        ]
        return sorted(sorted(range(len(peaks)), key=lambda option: -peaks[option])[:most])

    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for moment in self.moments for warning in moment.warnings))

    def summary(self) -> Message:
        rows = [moment for moment in self.moments if moment.is_row]
        asked, between = sum(moment.is_asked for moment in rows), len(self.moments) - len(rows)
        said = [Message("The model was asked about {asked:,} of {count:,} moments.", asked, len(rows))]
        if asked < len(rows):
            said.append(Message("The others repeat the last answer, as little had changed but what keeps moving."))
        if between:
            said.append(Message("Frames between them that it saw, to find the edges: {count:,}.", between))
        return joined(said)

    def middle(self, span: Span) -> float:
        """Of the frames in a span that the model saw, the one nearest its middle."""
        first, last = (bisect_left(self.moments, edge, key=lambda one: one.second) for edge in (span.start, span.end))
        seen = [one.second for one in self.moments[first:last] if one.is_asked]
        return min(seen, key=lambda second: abs(second - (span.start + span.end) / 2), default=span.start)

    def csv(self, questions: Mapping[str, Question]) -> str:
        """Return a row for each moment, which ends with the start and the end of each span that it lies in."""
        seconds, rows = [moment.second for moment in self.moments], [moment.cells() for moment in self.moments]
        is_shown = [moment.is_row for moment in self.moments]
        for name, heading in headings(questions).items() if self.moments else ():
            for span in self.spans(name):
                first, last = (bisect_left(seconds, edge) for edge in (span.start, span.end))
                is_shown[first] |= not any(is_shown[first:last])  # a short one that lies between two moments
                for row in rows[first:last]:
                    row[heading + FROM] = words.number(span.start)
                    row[heading + UNTIL] = words.number(round(span.end, 3))
        return csv_text(timeline_columns(questions), compress(rows, is_shown))

    def spans_by_title(self) -> dict[str, list[list[float]]]:
        """For a question with options, each of those has a title of its own."""
        found: dict[str, list[list[float]]] = {}
        for name, answer in self.moments[0].answers.items():
            title, options = words.title(name, answer), words.option_names(answer)
            titles = [title] if self._is_statement(name) else [f"{title}: {option}" for option in options]
            spans = self.spans(name)
            for option, own in enumerate(titles):
                found[own] = [[span.start, round(span.end, 3)] for span in spans if span.option == option]
        return found

    def table(self) -> Table:
        table = new_table("Question", "Holds")
        for name, answer in self.moments[0].answers.items():
            spans = ", ".join(span.text(answer) for span in self.spans(name))
            table.add_row(plain(words.title(name, answer)), plain(spans or self.no_spans()))
        return table

    def _is_statement(self, name: str) -> bool:
        return self.moments[0].answers[name].question.type == "noul"


def timeline_columns(questions: Mapping[str, Question]) -> list[str]:
    edges = [heading + edge for heading in headings(questions).values() for edge in (FROM, UNTIL)]
    return ["second", *answer_columns(questions), "warnings", "asked", *edges]
