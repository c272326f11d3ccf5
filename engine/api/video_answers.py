"""What `lens.timeline` returns."""

from typing import Any

from ..jobs.timeline.run import TimelineResult
from ..protocol import Answer
from .frames import import_pandas
from .progress import warn_of


class VideoAnswers:
    """The answers about a video over time."""

    def __init__(self, found: TimelineResult) -> None:
        self._view = found.view
        self.spans = found.view.spans_by_title()  # for each statement, each start and end in seconds
        self.asked = found.asked  # frames that this call gave the model
        warn_of(found.view.warnings())

    def __repr__(self) -> str:
        return f"<Timeline: {self.spans}>"

    def to_pandas(self) -> Any:
        """Return a row for each moment: its `second`, each question's answer, and whether it was `asked`."""
        rows = [
            {
                "second": moment.second,
                **{name: _value(one) for name, one in moment.answers.items()},
                "asked": moment.is_asked,
            }
            for moment in self._view.moments
            if moment.is_row
        ]
        return import_pandas().DataFrame(rows)


def _value(answer: Answer) -> float | str:
    """Return P(yes), the option or the expected level."""
    if answer.question.type == "choice":
        return answer.question.options[answer.likeliest].name
    return answer.distribution[0] if answer.question.type == "noul" else answer.expected_level
