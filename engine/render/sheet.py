"""Answers as rows of a CSV file that spreadsheets open as they are."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..protocol import Answer, Question
from ..protocol.result import PLACES
from ..protocol.syntax import as_heading
from .words import option_names

BOM = "\ufeff"  # without it, Excel reads UTF-8 as the local code page
FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
CONFIDENCE, LEVEL, CHECKED, ROW_ID = " (confidence)", " (level)", "checked", "jevlens id"
OWN_COLUMNS = ("file", "second", "task", "warnings", "error", ROW_ID)


def headings(questions: Mapping[str, Question]) -> dict[str, str]:
    """Each question as it would be typed, so that the file says what was asked. A repeated one gets its name too."""
    taken, headed = set(OWN_COLUMNS), {}
    for name, question in questions.items():
        line = as_heading(question) or name
        headed[name] = f"{line} ({name})" if line in taken or line in (CHECKED, "region") else line
        taken.add(line)
    return headed


def answer_columns(questions: Mapping[str, Question]) -> list[str]:
    return with_confidences(headings(questions).values())


def with_confidences(columns: Collection[str]) -> list[str]:
    return [*columns, *(heading + CONFIDENCE for heading in columns)]


def level_columns(by_heading: Mapping[str, Question]) -> list[str]:
    return [heading + LEVEL for heading, question in by_heading.items() if question.type == "score"]


def batch_columns(by_heading: Mapping[str, Question], task: str, region: str) -> list[str]:
    """With the task and the region in it, a corrected result is all that `eval` needs."""
    columns = ["file", *with_confidences(by_heading)]
    if task:
        columns.append("task")
    columns += ["warnings", "error", CHECKED, *level_columns(by_heading)]
    if region:
        columns.append("region")
    return columns


def answer_cells(answers: Mapping[str, Answer]) -> dict[str, str]:
    cells, headed = {}, headings({name: answer.question for name, answer in answers.items()})
    for name in answers:
        heading = headed[name]
        if answers[name].question.type == "score":
            cells[heading + LEVEL] = str(option_names(answers[name])[answers[name].likeliest])
        cells[heading] = value_cell(answers[name])
        cells[heading + CONFIDENCE] = f"{max(answers[name].distribution):.{PLACES}f}"
    return cells


def value_cell(answer: Answer) -> str:
    """P(yes), the chosen option, or the expected level."""
    if answer.question.type == "choice":
        return answer.question.options[answer.likeliest].name
    return number_cell(answer.distribution[0] if answer.question.type == "noul" else answer.expected_level)


def number_cell(number: float) -> str:
    """Never whole. A spreadsheet would save 1.000000 as 1, which could be taken for a person's label."""
    value = round(number, PLACES)
    if value == round(value):
        value += 10**-PLACES * (-1 if value else 1)
    return f"{value:.{PLACES}f}"


def csv_line(cells: Iterable[str]) -> str:
    return csv_lines([cells])


def csv_lines(rows: Iterable[Iterable[str]]) -> str:
    lines = io.StringIO()
    csv.writer(lines).writerows(map(as_plain_text, cells) for cells in rows)
    return lines.getvalue()


def csv_row(columns: Sequence[str], cells: Mapping[str, str]) -> str:
    return csv_line(cells.get(column, "") for column in columns)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, str]] = ()) -> str:
    return BOM + csv_line(columns) + "".join(csv_row(columns, cells) for cells in rows)


def as_plain_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return "'" + cell if _is_formula(cell) else cell


def as_written(cell: str) -> str:
    """Undoes `as_plain_text`."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell) else cell


def _is_formula(cell: str) -> bool:
    return cell.lstrip("'").lstrip().startswith(FORMULA_SIGNS)
