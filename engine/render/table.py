"""A result for the terminal."""

import io
import shutil

from rich import box
from rich.console import Console, Group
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
        probabilities = [f"{names[i]} {words.percent(answer.distribution[i])}" for i in shown]
        if len(shown) < len(names):
            probabilities.append(f"{len(names) - len(shown)} more")
        verdict = plain(names[answer.likeliest], STYLES[words.certainty(answer)])
        verdict.append(f" ({remark})" if remark else "", "not bold dim")
        table.add_row(plain(words.title(name, answer)), verdict, plain(", ".join(probabilities)))
    return Group(table, plain(words.summary(result), "dim"))


def plain(text: str, style: str = "") -> Text:
    """Text that is neither rich's markup nor the terminal's escape codes."""
    return Text("".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text), style)


def as_text_table(table: Group) -> str:
    """Return a table as plain text, at the terminal's width."""
    text = io.StringIO()
    Console(file=text, color_system=None, force_jupyter=False, width=shutil.get_terminal_size((120, 24)).columns).print(
        table
    )
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
