"""An evaluation's report, for the terminal and as HTML."""

from collections.abc import Mapping
from html import escape
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table

from .html import warnings_html
from .language import Say, english
from .table import plain
from .words import percent

Report = Mapping[str, Any]
METRICS = {"acc": "Accuracy", "nll": "Log loss", "ece": "Calibration error", "brier": "Brier score"}
INTERVALS = "In brackets: 95% intervals. Lower is better, except for accuracy."
ON_THE_LINE = "Dots on the line mean that the probabilities can be taken at their word."


def evaluation_table(report: Report) -> Group:
    table = Table("Question", "n", *METRICS, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in _rows(report, english):
        table.add_row(*map(plain, row))
    mistakes = [
        f"{m['file']}: {m['question']}: labelled {m['label']}, answered {m['answer']} ({percent(m['confidence'])})"
        for m in report["mistakes"]
    ]
    lines = [INTERVALS, "", *_findings(report), *(["", "Worst mistakes", *mistakes] if mistakes else [])]
    return Group(plain(report["model"], "bold"), table, *map(plain, lines))


def evaluation_html(report: Report, thumbnails: Mapping[str, str], say: Say) -> str:
    heads = "".join(f"<th>{say(text)}</th>" for text in ("Question", "Labels", *METRICS.values()))
    rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in _rows(report, say))
    findings = "".join(f'<p class="jl-finding">{escape(say(text))}</p>' for text in _findings(report))
    mistakes = "".join(_mistake(mistake, thumbnails, say) for mistake in report["mistakes"])
    return (
        f'<div class="jl-report"><p class="jl-summary">{escape(report["model"])}</p>{findings}'
        f'{warnings_html(report["warnings"], say)}<div class="jl-table jl-metrics"><table>'
        f"<thead><tr>{heads}</tr></thead><tbody>{rows}</tbody></table></div>"
        f'<p class="jl-summary">{say(INTERVALS)}</p>'
        f'<h2>{say("Reliability")}</h2>{_reliability(report, say)}<p class="jl-summary">{say(ON_THE_LINE)}</p>'
        f'<h2>{say("Worst mistakes")}</h2><div class="jl-mistakes">{mistakes or say("There are none.")}</div></div>'
    )


def _rows(report: Report, say: Say) -> list[list[str]]:
    return [
        [part["question"], str(part["n"]), *(_figure(part[name], part["intervals"][name]) for name in METRICS)]
        for part in ({**report, "question": say("All")}, *report["questions"])
    ]


def _figure(value: float, bounds: list[float] | None) -> str:
    return f"{value:.3f}" + (" ({:.2f}–{:.2f})".format(*bounds) if bounds else "")


def _findings(report: Report) -> list[str]:
    found, limit = [], report["threshold"]
    if fit := report.get("fit"):
        after = fit["held_out"]
        found.append(
            f"On held-out pictures, the fit takes the log loss from {report['nll']:.3f} to {after['nll']:.3f} and "
            f"the calibration error from {report['ece']:.3f} to {after['ece']:.3f}."
        )
    if limit["confidence"] is not None:
        found.append(
            f"For {limit['target']:.1%} accuracy, accept answers with a confidence of {limit['confidence']:.6f} or "
            f"more. On held-out pictures that gives {_figure(limit['acc'], limit['interval'])} and leaves "
            f"{limit['to_check']:.0%} for a person to check."
        )
        found += ["That threshold holds with the fitted calibration.json in use."] if fit else []
    return found


def _reliability(report: Report, say: Say) -> str:
    grid = "".join(
        f'<path d="M{v} 0V200M0 {v}H200" stroke="currentColor" opacity=".12"/>'
        f'<text x="{v}" y="213" text-anchor="middle">{v // 2}%</text>'
        f'<text x="-5" y="{203 - v}" text-anchor="end">{v // 2}%</text>'
        for v in range(0, 201, 50)
    )
    dots = ""
    for part in report["reliability"]:
        x, y, low, high = 200 * part["confidence"], *(200 - 200 * v for v in (part["acc"], *part["interval"]))
        dots += (
            f'<path d="M{x:.1f} {low:.1f}V{high:.1f}" stroke="#14a394"/>'
            f'<circle cx="{x:.1f}" cy="{y:.1f}" fill="#14a394" '
            f'r="{2 + 4 * (part["n"] / report["n"]) ** 0.5:.1f}"><title>n = {part["n"]}</title></circle>'
        )
    return (
        f'<svg class="jl-reliability" viewBox="-48 -10 264 244" role="img" aria-label="{say("Reliability")}">{grid}'
        f'<path d="M0 200L200 0" stroke="currentColor" stroke-dasharray="3 3" opacity=".5"/>{dots}'
        f'<text x="100" y="228" text-anchor="middle">{say("Confidence")}</text>'
        f'<text transform="translate(-37 100) rotate(-90)" text-anchor="middle">{say("Accuracy")}</text></svg>'
    )


def _mistake(mistake: Report, thumbnails: Mapping[str, str], say: Say) -> str:
    picture = f'<img src="{thumbnails[mistake["file"]]}" alt="">' if mistake["file"] in thumbnails else ""
    verdict = say(f"Labelled {mistake['label']}, answered {mistake['answer']} at {percent(mistake['confidence'])}")
    return (
        f'<figure>{picture}<figcaption><b dir="auto">{escape(mistake["question"])}</b><br>{escape(verdict)}'
        f'<p class="jl-summary">{escape(mistake["file"])}</p></figcaption></figure>'
    )
