"""Label files are read as they were meant, or refused with the place named."""

import csv
import io
import json
import sys

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import InputError
from engine.jobs.evaluation.cases import read_label_set
from engine.jobs.evaluation.finders import DiskFinder
from engine.protocol.compose import read_questions
from engine.upgrades.tables import copy_of
from tests.support.documents import old_encoding_name, pandas_labels

HEADINGS = ["file", "有人, or a dog", "Which? [Maps | 邮件 | none]", "How? [low < mid < high]"]
SPELLINGS = [
    [["yes", "Y", "TRUE", "1", "是", " Yes ", "WAHR", "１"], ["no", "N", "FALSE", "0", "否"]],
    [["Maps", "maps\xa0"], ["邮件"], ["none", "None"]],
    [["low", "0"], ["Mid", "1"], ["high", "2"]],
]
NO_LABELS = [["", "0.93", "0,93", "93%", "1E-06", "1.00", "N/A"], ["", "-"], ["", "1.37", "1,999999"]]


def read(folder, content, name="labels.csv", task="", questions=()):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_label_set(folder / name, copy_of(folder / name), DiskFinder(folder), task, read_questions(questions))


def meaning(labels):
    return {
        (case.picture, one.question.type): one.distribution.index(1) for case in labels.cases for one in case.labels
    }


@settings(max_examples=200)
@given(st.data())
def test_a_sheet_means_the_same_however_it_is_saved(tmp_path, data):
    def pick(choices):
        return data.draw(st.sampled_from(choices))

    expected, rows = {("照片.png", "noul"): 0}, [["照片.png", "yes", "", ""]]
    for file in ("a;b.png", 'c, "d".png', "e.png"):
        options = [pick([None, *range(len(spellings))]) for spellings in SPELLINGS]
        rows.append([file, *(pick(NO_LABELS[i] if o is None else SPELLINGS[i][o]) for i, o in enumerate(options))])
        kinds = zip(("noul", "choice", "score"), options, strict=True)
        expected |= {(file, kind): option for kind, option in kinds if option is not None}
    table = [
        [pick(["file", "File ", "文件"]), *HEADINGS[1:]],
        *rows,
        *pick([[], [[""] * 4], [["Checked on Monday", "", "", ""]]]),
    ]
    order, margin = data.draw(st.permutations(range(4))), pick([[], [""]])
    table = pick([[], [["My labels"], []], [["file"]]]) + [
        [*margin, *(row[i] for i in order), *margin] for row in table
    ]
    if separator := pick([",", ";", "\t", None]):
        text = io.StringIO()
        quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=separator, lineterminator=pick(["\n", "\r\n", "\r"]), quoting=quoting).writerows(
            table
        )
        content = (pick(["", f"sep={separator}\n"]) + text.getvalue()).encode(pick(["utf-8", "utf-8-sig", "utf-16"]))
    else:
        book, file = openpyxl.Workbook(), io.BytesIO()
        for row in table:
            book.active.append([{"TRUE": True, "FALSE": False, "1": 1, "0": 0.0, "0.93": 0.93}.get(c, c) for c in row])
        book.save(file)
        content = file.getvalue()
    assert meaning(read(tmp_path, content)) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("file,A\na.png,yes\nb.png,maybe", 'Row 3 of "labels.csv" has "maybe" under "A"'),
        ("file,A\na.png,yes\nb.png,x", '"x"'),
        ("file,A [b | c]\na.png,d", 'Write one of "b, c"'),
        ("file,A [b < c]\na.png,2", 'has "2"'),
        ("file,A [1 < 2]\na.png,0", 'has "0"'),
        ("file,A\n,yes", "a label but no file"),
        ("file,A\na.png,yes\na.png,no", "different labels"),
        ("file,A,A\na.png,yes,no", "two columns"),
        ("file,A\na,b.png,yes", "more cells than"),
        ('file,A\n"a.png,yes\nb.png,no', "Is a quote missing"),
        ('file,A,note\na.png,yes,"odd\nb.png,no,\nc.png,no,', "Is a quote missing"),
        ("file,A,A (confidence)\na.png,1,1", "numbers rounded"),
        ("file,A\na.png,0.9\nb.png,0.1", "has no labels. Skipped 2 cells"),
        ("file,Which app\na.png,Maps", "A choice lists its options"),
        ("name,A\na.png,yes", "no row of headings"),
        (b"PK\x03\x04cut", "Cannot read the workbook"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, content, said):
    with pytest.raises(InputError, match=said.replace("[", r"\[")):
        read(tmp_path, content)


def test_given_questions_supply_the_options_and_choose_the_columns(tmp_path):
    labels = read(tmp_path, "file,Which app?,SeenFrame\na.png,Mail,yes", questions=["Which app? [Maps | Mail]"])
    assert meaning(labels) == {("a.png", "choice"): 1}


@pytest.mark.parametrize(
    ("target", "said"),
    [({"true": 1}, 'The target has "true"'), ({"yes": 0}, "no option any"), ("yes", "The target gives")],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, target, said):
    rows = [{"state": "A", "question": {"type": "noul"}, "target": t} for t in ({"yes": 3, "no": 1}, target)]
    assert read(tmp_path, json.dumps(rows[0]), "l.jsonl").cases[0].labels[0].distribution == (0.75, 0.25)
    with pytest.raises(InputError, match=f'Line 2 of "l.jsonl": .*{said}'):
        read(tmp_path, "\n".join(map(json.dumps, rows)).encode("utf-16"), "l.jsonl")


@pytest.mark.parametrize("labels", [(1, 0, None, 1), (None, 0, 0)])
def test_every_label_that_pandas_saved_counts(tmp_path, labels):
    path = pandas_labels(tmp_path, labels=labels)
    expected = {(f"{i}.png", "noul"): 1 - label for i, label in enumerate(labels) if label is not None}
    assert meaning(read_label_set(path, copy_of(path), DiskFinder(path.parent), "", {})) == expected


@pytest.mark.parametrize("form", ["csv", "decimal comma", "exponent", "numbers in a workbook", "text in a workbook"])
def test_whole_numbers_are_labels_for_every_type_of_question(tmp_path, form):
    table = [["file", "A", "Which? [3 | 7]", "How? [low < mid < high]", "age"]]
    table += [["a", 1.0, 7.0, 2.0, 31.0], ["b", None, None, None, None], ["c", 0.0, 3.0, 0.0, 45.0]]
    texts = [["" if cell is None else str(cell) for cell in row] for row in table]
    content = "\n".join(map(";".join, texts)).replace(
        ".0", {"decimal comma": ",00", "exponent": ".000e+00"}.get(form, ".0")
    )
    if "workbook" in form:
        book, file = openpyxl.Workbook(), io.BytesIO()
        for row in texts if "text" in form else table:
            book.active.append(row)
        book.save(file)
        content = file.getvalue()
    assert list(meaning(read(tmp_path, content)).values()) == [0, 1, 2, 1, 0, 0]


@pytest.mark.parametrize(
    "content",
    [
        "file,A\na,1.0\nb,0.873412\nc,0.0",
        "file,A,A (confidence)\na,1.0,1.0\nb,0.0,1.0",
        "file,A,A (confidence)\na,1.0,0.712345\nb,0.0,0.912345",
        "file,A,A (confidence)\na,1.00,1.00\nb,0.31,0.69",
        "file,A,A (confidence)\na,0.999999,1.000000\nb,1e-06,1.0",
    ],
)
def test_probabilities_that_are_whole_or_were_rounded_are_no_labels(tmp_path, content):
    with pytest.raises(InputError, match=r"no labels|Nobody has labelled"):
        read(tmp_path, content)


def test_a_batch_result_that_was_labelled_in_pandas(tmp_path):
    typed = "file,A,A (confidence),B\na,1.0,0.712345,\nb,0.123456,0.876544,0.0"
    assert meaning(read(tmp_path, typed)) == {("a", "noul"): 0, ("b", "noul"): 1}
    assert meaning(read(tmp_path, "file,A,A (confidence)\na,0.0,0.712345\nb,,0.876544")) == {("a", "noul"): 1}
    marked = "file,A,A (confidence),checked\na,0.712345,0.712345,1.0\nb,0.123456,0.876544,0.0\nc,0.5,0.5,"
    assert meaning(read(tmp_path, marked)) == {("a", "noul"): 0}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_labels_find_a_file_whose_name_is_not_utf_8_or_has_a_line_break(tmp_path):
    old_encoding_name(tmp_path, "Zürich.jpg"), old_encoding_name(tmp_path, "two\nlines.jpg")
    labels = read(tmp_path, 'file,A\nZ\\udcfcrich.jpg,yes\n"two\nlines.jpg",no')
    assert [len(case.build().items) for case in labels.cases] == [1, 1]
