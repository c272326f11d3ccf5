"""An evaluation's report, for the terminal and for templates/evaluation.html."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rich.console import Group

from ..protocol import Message
from .table import new_table, plain
from .words import percent

METRICS = ("acc", "nll", "ece", "brier")


@dataclass(frozen=True)
class EvaluationView:
    report: Mapping[str, Any]
    thumbnails: Mapping[str, str]  # data URIs, by file
    legend = Message("In brackets: 95% intervals. Lower is better, except for accuracy.")

    def table(self) -> Group:
        table = new_table("Question", "n", *METRICS)
        for row in self.rows():
            table.add_row(*map(plain, row))
        lines = [self.legend, "", *self.findings()]
        if self.report["mistakes"]:
            lines += ["", "Worst mistakes"]
        for mistake in self.report["mistakes"]:
            line = "{file}: {question}: labelled {label}, answered {answer}".format(**mistake)
            lines.append(f"{line} ({percent(mistake['confidence'])})")
        return Group(plain(self.report["model"], "bold"), table, *map(plain, lines))

    def rows(self) -> Iterator[list[str]]:
        for part in ({**self.report, "question": Message("All")}, *self.report["questions"]):
            figures = [_figure(part[name], part["intervals"][name]) for name in METRICS]
            yield [part["question"], str(part["n"]), *figures]

    def findings(self) -> Iterator[Message]:
        fit, threshold = self.report.get("fit"), self.report["threshold"]
        if fit:
            yield Message(
                "On held-out pictures, the fit takes the log loss from {before[nll]:.3f} to {after[nll]:.3f} and "
                "the calibration error from {before[ece]:.3f} to {after[ece]:.3f}.",
                self.report,
                fit["held_out"],
            )
        if threshold["confidence"] is not None:
            yield Message(
                "For {target:.1%} accuracy, accept answers with a confidence of {confidence:.6f} or more. "
                "On held-out pictures that gives {result} and leaves {to_check:.0%} for a person to check.",
                threshold["target"],
                threshold["confidence"],
                _figure(threshold["acc"], threshold["interval"]),
                threshold["to_check"],
            )
            if fit:
                yield Message("That threshold holds with the fitted calibration.json in use.")


def _figure(value: float, bounds: list[float] | None) -> str:
    return f"{value:.3f}" + (" ({:.2f}–{:.2f})".format(*bounds) if bounds else "")
