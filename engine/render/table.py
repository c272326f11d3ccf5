"""A result for the terminal."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from ..protocol import Result
from . import words

STYLES = {"sure": "bold green", "likely": "green", "close": "yellow"}


def new_table(*headings: str) -> Table:
    columns = [Column(heading, overflow="fold") for heading in headings]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def result_table(result: Result) -> Group:
    table = new_table("Question", "Answer", "Probabilities")
    for name, answer in result.answers.items():
        names, remark = words.option_names(answer), words.remark(answer, name in (result.jevlens.taught or ()))
        shown = words.leading_options(answer)
        odds = [f"{names[i]} {words.percent(answer.probabilities[i])}" for i in shown]
        if len(shown) < len(names):
            odds.append(f"{len(names) - len(shown)} more")
        verdict = plain(names[answer.likeliest], STYLES[words.certainty(answer)])
        verdict.append(f" ({remark})" if remark else "", "not bold dim")
        table.add_row(plain(words.title(name, answer)), verdict, plain(", ".join(odds)))
    return Group(table, plain(words.summary(result), "dim"))


def plain(text: str, style: str = "") -> Text:
    """Text that is neither rich's markup nor the terminal's escape codes."""
    return Text("".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text), style)
