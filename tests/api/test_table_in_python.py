"""`lens.table`: whatever the rows come in, each gets its answers or its error, and nothing is asked twice."""

import io
import shutil
import sys
import uuid
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from engine import InputError, ModelError
from engine.api.lens import Lens
from engine.protocol.compose import read_questions
from tests.support.examples import check_the_dataframe_example
from tests.support.places import ROOT
from tests.support.processes import run
from tests.support.servers import served
from tests.support.tables import ByContent, answer_to, photos, picture

RED = "It is red"
QUESTIONS = {"red": RED, "which": "Which? [a | b]", "how": "How? [low < mid < high]"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return ByContent()


@pytest.fixture
def lens(model):
    return Lens(model)


def p_yes(number, statement=RED):
    return answer_to(read_questions([statement])["q1"], picture(number)).distribution[0]


def paths(*numbers):
    photos(*numbers)
    return [f"in/{number}.png" for number in numbers]


def as_dataset(files):
    return datasets.Dataset.from_dict({"image": files}).cast_column("image", datasets.Image())


FORMS = {
    "folder": lambda files: ("in", {}),
    "Path": lambda files: (Path("in"), {}),
    "list": lambda files: (files, {}),
    "generator": lambda files: (map(Path, files), {}),
    "bytes": lambda files: ([Path(file).read_bytes() for file in files], {}),
    "open files": lambda files: ([io.BytesIO(Path(file).read_bytes()) for file in files], {}),
    "entries": lambda files: ([{"bytes": Path(file).read_bytes(), "path": "gone.png"} for file in files], {}),
    "array of paths": lambda files: (np.array(files), {}),
    "Series": lambda files: (pd.Series(files), {}),
    "DataFrame": lambda files: (pd.DataFrame({"image": files}), {"image": "image"}),
    "dicts": lambda files: ([{"image": file} for file in files], {"image": "image"}),
    "column of a dataset": lambda files: (as_dataset(files)["image"], {}),
    "dataset": lambda files: (as_dataset(files), {"image": "image"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answers_and_shares_them_with_a_folder(form, lens, model):
    pictures, options = FORMS[form](paths(0, 1, 2))
    frame = lens.table(pictures, [RED], **options).to_pandas()
    assert list(frame["q1"]) == [p_yes(number) for number in range(3)]
    assert list(frame)[1:] == ["q1", "q1_label", "error"] and frame["error"].isna().all()
    assert (lens.table("in", RED).asked, len(model.asked)) == (0, 3)


def test_a_decoded_picture_is_its_file_only_while_it_is_unchanged(lens, model):
    lens.table(paths(0, 1), RED).label(0, "q1", "no")
    opened, drawn_on = Image.open("in/0.png"), Image.open("in/0.png")
    drawn_on.putpixel((0, 0), (0, 0, 0))
    frame = lens.table([opened, drawn_on, drawn_on.copy(), np.asarray(drawn_on)], RED).to_pandas()
    assert (list(frame["q1_label"].notna()), frame["q1"].nunique(), len(model.asked)) == ([True, *[False] * 3], 2, 3)


def test_labels_typed_into_a_frame_are_never_lost_and_an_older_frame_erases_none(lens, model):
    table = lens.table(pd.DataFrame({"photo": [*paths(0, 1), "gone.png"]}), {"a": RED}, image="photo")
    table.label(0, "a", "yes")
    frame = table.to_pandas()
    table.label(0, "a", "no")
    table.label(1, "a", np.nan)
    assert lens.table(frame, {"a": RED}, image="photo").to_pandas()["a_label"][0] == "no"
    with pytest.raises(InputError, match='Row 0 has "yes" under "a_label"'):
        lens.table(frame, {"a": "Other words"}, image="photo")
    frame.loc[1, "a_label"] = "no"
    with pytest.raises(InputError, match='Row 1 has "no" under "a_label"'):
        lens.table(frame, {"a": RED}, image="photo")
    assert len(model.asked) == 2
    Path("gone.png").write_bytes(picture(2))
    assert "gone.png" in lens.table(frame, {"b": RED}, image="photo").to_pandas()["error"][2]


def test_the_given_rows_come_back_with_their_index_and_are_not_changed(lens):
    given = pd.DataFrame({"photo": paths(0, 1, 2), "price": [3, 1, 2]}, index=["x", "x", "y"])
    before = given.copy()
    table = lens.table(given, QUESTIONS, image="photo")
    pd.testing.assert_frame_equal(given, before)
    given.iloc[0, 1] = 9
    for name, answer in {"red": np.True_, "which": "B", "how": "high"}.items():
        table.label(-1, name, answer)
    frame = table.to_pandas()
    pd.testing.assert_frame_equal(frame[["photo", "price"]], before)
    assert list(frame.iloc[2][["red_label", "which_label", "how_label"]]) == ["yes", "b", "high"]
    assert frame["red_label"][:2].isna().all() and set(frame["which"]) <= {"a", "b"}
    assert frame["red"].dtype == frame["how"].dtype == float and frame["how"].between(0, 2).all()
    table.label(2, "red", None)
    assert table.to_pandas()["red_label"].isna().all()
    assert list(lens.table(frame, QUESTIONS, image="photo").to_pandas()) == list(frame)


def test_a_bad_row_gets_its_error_and_the_rest_go_on(lens, model, monkeypatch, caplog):
    files = [*paths(0), "gone.png", None, float("nan"), "https://example.com/a.png", 7, "in", *paths(1, 2)]
    titles = ["a"] * 7 + [None, "c"]
    rows = pd.DataFrame({"photo": pd.array(files, object), "title": titles})
    frame = lens.table(rows, "It is {title}", image="photo").to_pandas()
    causes = ["", "gone.png", "no picture", "no picture", "not fetched", "not as int", "a folder", '"title"', ""]
    assert [cause in error for cause, error in zip(causes, frame["error"].fillna(""), strict=True)] == [True] * 9
    assert list(frame["q1"].isna()) == list(frame["error"].notna()) == list(map(bool, causes))
    assert "7 of 9 rows have an error. Row 1:" in caplog.text

    def no_memory(request):
        raise ModelError("Out of memory.")

    with monkeypatch.context() as short:
        short.setattr(model, "decide", no_memory)
        assert list(lens.table(paths(5), RED).to_pandas()["error"]) == ["Out of memory."]
    assert list(lens.table(paths(5), RED).to_pandas()["q1"]) == [p_yes(5)]


@settings(max_examples=25)
@given(st.lists(st.text(" ab[]|<{}\\\n#1.\"'title", min_size=1).filter(str.strip), min_size=1, max_size=20))
def test_a_cell_stays_text_whatever_it_holds(titles):
    model = ByContent({"model": uuid.uuid4().hex})  # so that an example which is drawn twice is asked twice
    rows = [{"photo": picture(0), "title": title} for title in titles]
    frame = Lens(model).table(rows, {"fits": "It is {title} and {{title}}"}, image="photo").to_pandas()
    asked = [f"It is {title} and {{title}}" for title in titles]
    assert sorted(text for _, text in model.asked) == sorted(set(asked))
    statements = [read_questions([{"type": "noul", "instructions": text}])["q1"] for text in asked]
    assert list(frame["fits"]) == [answer_to(one, picture(0)).distribution[0] for one in statements]


def test_the_task_and_the_options_are_filled_in_too(lens, model, monkeypatch, caplog):
    requests, decide = [], model.decide
    monkeypatch.setattr(model, "decide", lambda request: requests.append(request) or decide(request))
    rows = pd.DataFrame({"photo": paths(0, 0, 1), "brand": ["Acme", "Zen", "other"], "size": [1, 2, None]})
    table = lens.table(rows[:2], "Which? [{brand} | other]", task="Size {size}", image="photo")
    assert [(one.state["task"], one.questions["q1"].options[0].name) for one in requests] == [
        ("Size 1", "Acme"),
        ("Size 2", "Zen"),
    ]
    table.label(1, "q1", "zen")
    assert list(table.to_pandas()["q1_label"].fillna("")) == ["", "Zen"]
    assert (
        "same option twice" in lens.table(rows[2:], "Which? [{brand} | other]", image="photo").to_pandas()["error"][2]
    )
    lens.table(paths(0), "It says {brand}")
    assert model.asked[-1][1] == "It says {brand}" and '"{brand}" is asked as it stands' in caplog.text
    assert ">Zen<" in table._repr_html_()


def test_an_interrupted_call_resumes(lens, model, monkeypatch):
    files, decide = paths(*range(10)), model.decide

    def interrupted(request):
        if len(model.asked) == 4:
            raise KeyboardInterrupt
        return decide(request)

    with monkeypatch.context() as stopped, pytest.raises(KeyboardInterrupt, match="are kept"):
        stopped.setattr(model, "decide", interrupted)
        lens.table(files, RED, store="answers/")
    shutil.move("answers", "moved")
    assert (lens.table(files, RED, store="moved/table.jevlens").asked, len(model.asked)) == (6, 10)
    assert lens.table(files, [RED, "New"], store="moved/table.jevlens").asked == 10
    assert [text for _, text in model.asked[10:]] == ["New"] * 10


@pytest.mark.parametrize("question", [RED, "It is {title}"])
def test_teaching_improves_the_other_rows_without_the_model_and_lasts(question, lens, model):
    rows = [{"photo": file, "title": f"thing {file}"} for file in paths(*range(40))]
    table = lens.table(rows, {"red": question, "other": "Other"}, image="photo")
    with pytest.raises(InputError, match="no labels yet"):
        table.teach()
    before = table.to_pandas()
    for row in range(24):
        table.label(row, "red", row % 2 == 0)
    (name, figures), *others = table.teach().items()
    assert (name, others, figures["kept"], figures["n"]) == ("red", [], True, 24)
    assert figures["taught"]["acc"] > figures["plain"]["acc"]
    after = lens.table(rows, {"red": question, "other": "Other"}, image="photo").to_pandas()
    pd.testing.assert_frame_equal(after, table.to_pandas())
    assert list(after["red"][24:] > 0.5) == [True, False] * 8 != list(before["red"][24:] > 0.5)
    assert (list(after["other"]), len(model.asked)) == (list(before["other"]), 80)
    assert lens.table(rows[:4], {"red": question}, image="photo").teach()["red"]["kept"] is True
    pd.testing.assert_frame_equal(after, table.to_pandas())
    table.label(0, "red", 1.0)
    for row in range(24):
        table.label(row, "red", None)
    assert table.teach()["red"]["kept"] is False
    pd.testing.assert_frame_equal(table.to_pandas(), before)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda lens, rows: lens.table("gone", RED), 'no file or folder "gone"'),
        (lambda lens, rows: lens.table(rows, RED), 'image="COLUMN"'),
        (lambda lens, rows: lens.table(rows, RED, image="picture"), 'no column "picture".*photo, title'),
        (lambda lens, rows: lens.table("in", RED, image="photo"), "give a DataFrame"),
        (lambda lens, rows: lens.table(rows, "It is {titel}", image="photo"), 'no column for "{titel}"'),
        (lambda lens, rows: lens.table(rows, {"title": RED}, image="photo"), '"title", and that name is taken'),
        (lambda lens, rows: lens.table(rows.assign(error=1), RED, image="photo"), '"error", and that name is taken'),
        (lambda lens, rows: lens.table(rows, "It is {title:.2f}", image="photo"), "cannot be formatted"),
        (lambda lens, rows: lens.table("in", []), "no question"),
        (lambda lens, rows: lens.table(7, RED), "not as int"),
        (lambda lens, rows: lens.table("in", RED, store="new.csv"), "no batch's table"),
        (lambda lens, rows: lens.table("in", RED, store="in/0.png"), "0.png"),
    ],
)
def test_a_slip_is_named_before_anything_is_asked(call, said, lens, model):
    with pytest.raises(InputError, match=said):
        call(lens, pd.DataFrame({"photo": paths(0), "title": ["a"]}))
    assert (model.asked, Path("in/0.png").read_bytes()) == ([], picture(0))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ((2, "red", "yes"), "from 0 to 1"),
        (("x", "red", "yes"), "from 0 to 1"),
        ((0, "blue", "yes"), "red, which, how"),
        ((0, "which", "c"), "a, b"),
        ((0, "red", 0.7), "yes, no"),
        ((1, "red", "yes"), "Row 1 cannot be labelled.*gone.png"),
    ],
)
def test_a_slip_in_a_label_is_named(given, said, lens):
    with pytest.raises(InputError, match=said):
        lens.table([*paths(0), "gone.png"], QUESTIONS).label(*given)


def test_no_rows_give_an_empty_table(lens):
    rows = pd.DataFrame({"photo": [], "title": []})
    assert lens.table(rows, "It is {title}", image="photo").to_pandas().shape == (0, 5)
    assert len(lens.table([], RED)) == 0


def test_a_table_draws_itself_with_its_pictures_and_its_text_stays_text(lens):
    shutil.copy(paths(*range(25))[0], "in/<script>.png")
    table = lens.table(["in/<script>.png", "gone.png", *paths(*range(25))], {"<b>": "It is <i>red"})
    table.label(0, "<b>", "no")
    html = table._repr_html_()
    assert (html.count("<img"), "first 20 of 27" in html, "Label: no" in html, "gone.png" in html) == (19, *[True] * 3)
    assert "<script>" not in html and "<i>" not in html and "&lt;b&gt;" in html


def test_a_terminal_gets_a_bar_and_a_log_none(lens, capsys, monkeypatch):
    lens.table(paths(0, 1), RED)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    lens.table(paths(0, 1, 2), RED)
    assert "3/3" in capsys.readouterr().err


WITHOUT_TORCH = """
import sys
sys.modules["pandas"] = None
from engine import InputError, connect
table = connect(sys.argv[1]).table("in", ["It is red"])
table.label(0, "q1", "yes")
try:
    table.to_pandas()
except InputError as error:
    print(table.asked, error, {"torch", "transformers", "gradio"} & sys.modules.keys())
"""


def test_through_a_server_it_needs_neither_torch_nor_pandas(tiny):
    photos(0, 1)
    with served(tiny, ui=False) as (server, _):
        done = run("-c", WITHOUT_TORCH, server.url, program=[sys.executable], env={"PYTHONPATH": str(ROOT)})
    assert done.stdout == "2 to_pandas needs pandas. Install it with: pip install pandas set()\n", done.stderr


@pytest.mark.slow
def test_the_example(tiny, tmp_path, monkeypatch):
    (tmp_path / "jevlens").symlink_to(ROOT / "engine")
    check_the_dataframe_example(sys.executable, tiny, tmp_path, monkeypatch, PYTHONPATH=str(tmp_path))
