"""Cells that a spreadsheet neither runs nor mistakes."""

import csv
import io

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from engine import InputError
from engine.protocol.result import Answer
from engine.protocol.syntax import as_line, parse_line
from engine.render.sheet import as_written, csv_line, headings, value_cell
from tests.support import questions as make


@given(st.lists(st.text("=+-@'\" \t\r\n,;a微", max_size=5), min_size=2, max_size=4))
def test_no_cell_is_a_formula_and_each_reads_back(cells):
    (read,) = csv.reader(io.StringIO(csv_line(cells), newline=""))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in read)
    assert list(map(as_written, read)) == cells


@given(
    st.lists(
        st.sampled_from([*"ab[]|<:?- ", " [", " | ", " < ", ": ", "\\[", "\\|", "\\<", "\\- ", "1. ", "【"]),
        max_size=14,
    )
)
def test_a_heading_reads_back_as_its_question(pieces):
    try:
        question = parse_line("".join(pieces), 1)
    except InputError:
        assume(False)
    assert parse_line(as_line(question), 1) == question


def test_columns_never_share_a_heading():
    same, own = make.yes_no("Fine"), make.yes_no("file")
    assert list(headings({"a": same, "b": same, "c": own}).values()) == ["Fine", "Fine (b)", "file (c)"]


@pytest.mark.parametrize(
    ("line", "odds", "cell"),
    [("A", (1, 0), "0.999999"), ("A", (1e-9, 1), "0.000001"), ("A [a < b < c]", (0.25, 0.5, 0.25), "0.999999")],
)
def test_a_number_never_looks_like_a_label(line, odds, cell):
    assert value_cell(Answer.of(parse_line(line, 1), odds)) == cell
