"""Honest labels from a batch's result, and lessons."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import Engine, InputError, connect
from engine.learning.teaching import Example, teach
from engine.protocol import Answer
from engine.protocol.result import PictureFeatures
from engine.protocol.syntax import parse_line
from engine.store.lessons import Lessons, head_inputs
from tests.support.batches import QUESTIONS, pictures, rows_of, tinted
from tests.support.engines import probabilities
from tests.support.places import SAMPLES
from tests.support.servers import served

ASK = [f"-q{question}" for question in QUESTIONS]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save(rows, path="out.csv"):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)


def test_a_batch_result_counts_as_labels_only_as_far_as_a_person_has_labelled_it(jevlens, here):
    def figures(rows, path="out.csv"):
        save(rows, path)
        done = jevlens("eval", path, "--json")
        return (json.loads(done.out)["n"], json.loads(done.out)["acc"], done.err) if done.code == 0 else done

    def flipped(row):
        return row | {"有人": "no" if float(row["有人"]) > 0.5 else "yes"}

    pictures(here / "in", 4)
    jevlens("batch", "in", *ASK, "-o", "out.csv")
    first, second, *others = rows = rows_of("out.csv")
    for path in ("out.csv", "a copy with no record.csv"):
        done = figures(rows, path)
        assert (done.code, 'Put an x under "checked"' in done.err) == (2, True)
    count, accuracy, said = figures([flipped(first), second, *others])
    assert (count, accuracy, "Every typed label is a correction" in said) == (5, 0.8, True)
    marked = [flipped(first) | {"checked": "X"}, second | {"checked": "是"}, *map(flipped, others)]
    assert figures(marked)[:2] == (6, pytest.approx(5 / 6))
    without_levels = [{column: cell for column, cell in row.items() if "(level)" not in column} for row in marked]
    assert figures(without_levels)[:2] == (6, pytest.approx(5 / 6))
    assert 'Row 2 of "out.csv" has "maybe"' in figures([first | {"checked": "maybe"}]).err
    save(marked)
    jevlens("batch", "in", "-qNew", "-o", "out.csv")
    count, _, said = figures(rows_of("out.csv"))
    assert (count, "Skipped 2 cells answered after" in said) == (6, True)
    assert figures([row | {"warnings": ""} for row in rows_of("out.csv")])[0] == 6
    assert [row["checked"] for row in rows_of("out.csv")] == ["partly", "partly", "", ""]
    assert figures([row | {"checked": "x" * bool(row["checked"])} for row in rows_of("out.csv")])[0] == 8
    jevlens("batch", "in", "-qNewer", "-o", "out.csv")
    assert figures(rows_of("out.csv"))[0] == 8
    assert figures([{"file": first["file"], "checked": "no"}], "own.csv")[0] == 1  # there it is a question


def examples(line, labels, knows=0.0, shows=3.0, seed=0):
    """The features show the label as strongly as `shows`, and the model's logits as strongly as `knows`."""
    chance, question = np.random.default_rng(seed), parse_line(line, 1)
    count, made = len(question.options), []
    for number, label in enumerate(labels):
        features = chance.normal(size=48) + shows * (np.arange(48) // 4 == label)
        logits = chance.normal(size=count) + knows * (np.arange(count) == label)
        made.append(
            Example(PictureFeatures(features, str(number)), Answer.from_logits(question, [logits.tolist()], 1), label)
        )
    return made


@pytest.mark.parametrize(
    ("line", "labels"), [("A", [0, 1]), ("Which? [a | b | c | d]", [0, 1, 3]), ("How? [x < y < z]", [0, 1, 2])]
)
def test_a_lesson_is_learned_for_every_type_and_leaves_unlabelled_options_alone(line, labels):
    (outcome,) = teach(examples(line, labels * 15))
    assert "Lesson kept. On" in outcome.verdict
    fresh = examples(line, labels * 30, seed=1)
    odds = np.array([outcome.lesson.apply(head_inputs(one.features, one.answer), one.answer) for one in fresh])
    plain = np.array([one.answer.distribution for one in fresh])
    assert (odds[:, labels].argmax(1) == [labels.index(one.label) for one in fresh]).mean() > 0.9
    np.testing.assert_allclose(np.delete(odds, labels, 1), np.delete(plain, labels, 1))


def accuracy(lesson, some):
    answers = (lesson.apply(head_inputs(one.features, one.answer), one.answer).argmax() for one in some)
    return np.mean([answer == one.label for answer, one in zip(answers, some, strict=True)])


def test_five_labels_help():
    fresh = examples("A", [0, 1] * 50, seed=99)
    lessons = [teach(examples("A", [0, 1, 0, 1, 0], seed=seed))[0].lesson for seed in range(10)]
    assert np.mean([accuracy(lesson, fresh) for lesson in lessons]) > 0.6  # from 0.5


@pytest.mark.parametrize("count", [20, 60])
def test_useless_labels_leave_a_good_models_answers_about_as_they_were(count):
    chance, fresh = random.Random(0), examples("A", [0, 1] * 100, knows=3, seed=99)
    plain, after = np.mean([one.answer.likeliest == one.label for one in fresh]), []
    for seed in range(10):
        given = examples("A", [0, 1] * (count // 2), knows=3, seed=seed)
        labels = chance.sample([one.label for one in given], count)
        (outcome,) = teach(replace(one, label=label) for one, label in zip(given, labels, strict=True))
        after.append(accuracy(outcome.lesson, fresh))
    assert np.mean(after) > plain - 0.03


def test_it_says_how_sure_the_gain_is_and_counts_copies_once():
    assert "The chance of a real gain is about 99%" in teach(examples("A", [0, 1] * 20))[0].verdict
    useless = examples("A", [0, 1] * 30, shows=0)
    nearly = [
        replace(one, features=PictureFeatures(one.features.mean + step / 100, ""))
        for one in useless
        for step in range(4)
    ]
    (outcome,) = teach(nearly)
    assert "On 60 held-out" in outcome.verdict and "changes the answers little" in outcome.verdict
    assert outcome.held_out["chance"] < 0.9
    assert all(teach(examples("A", labels))[0].lesson for labels in ([0, 1], [0] * 5, [0] * 29 + [1]))
    (alike,) = teach(examples("A", [1] * 6, knows=-6))  # each is a confident yes that was labelled no
    surest = examples("A", [0] * 20, knows=6, seed=1)
    assert "the same answer" in alike.verdict and accuracy(alike.lesson, surest) == 1
    assert "one picture is too few" in teach(examples("A", [0]))[0].verdict


def test_ask_correct_learn_and_ask_again(jevlens, tiny, tiny_folder, here):
    truth = tinted(here / "in", 30)
    jevlens("batch", "in", "-qIt is red", "-qOther", "-o", "out.csv")
    before = rows_of("out.csv")
    save([row | {"It is red": truth[Path(row["file"]).name], "checked": "x"} for row in before[:24]] + before[24:])
    done = jevlens("learn", "out.csv", "-o", "lessons.json")
    assert (done.code, done.out.count("Lesson kept"), "the lesson for 100% (86%–100%)" in done.out) == (0, 2, True)

    assert (
        "0 answered, 0 with an error, 30 done"
        in jevlens("batch", "in", "-o", "out.csv", "--lessons", "lessons.json").err
    )
    for old, new in zip(before[24:], rows_of("out.csv")[24:], strict=True):
        assert (float(new["It is red"]) > 0.5) == (truth[Path(new["file"]).name] == "yes")
        assert new["Other"] != old["Other"]  # checking a row confirms that answer too
        assert "A lesson changed" in new["warnings"]
    taught_rows = rows_of("out.csv")
    assert "keeps those lessons" in jevlens("batch", "in", "-o", "out.csv").err
    assert rows_of("out.csv") == taught_rows
    save(taught_rows[:24] + before[24:])  # as a spreadsheet would that had been open all the while
    jevlens("batch", "in", "-o", "out.csv", "--lessons", "lessons.json")
    assert rows_of("out.csv") == taught_rows
    assert "fitted on 24 pictures" in jevlens("eval", "out.csv", "--lessons", "lessons.json").err

    taught, asked = (
        Engine.load(tiny_folder, "cpu", "float32", lessons="lessons.json"),
        (Image.new("RGB", (64, 64), "red"), "", ["It is red", "A third"]),
    )
    plain, result = tiny.ask(*asked), taught.ask(*asked)
    assert (result.answers["q1"].noul > 0.8, list(result.jevlens.taught)) == (True, ["q1"])
    assert [*result.jevlens.taught["q1"].before, *probabilities(result)[2:]] == pytest.approx(
        probabilities(plain), abs=1e-5
    )
    assert "changed by a lesson" in result._repr_html_()
    with served(taught, ui=False) as (server, _):
        assert connect(server.url).ask(*asked).to_dict()["answers"] == result.to_dict()["answers"]
    assert "lesson was not used" in taught.ask(None, "", ["It is red"]).warnings[-1]

    assert "image budget of 1024" in jevlens("ask", "-qA", "--lessons", "lessons.json", "--max-image-tokens", 64).err
    assert (
        "Lessons need a picture's features"
        in jevlens("ask", "-qA", "--lessons", "lessons.json", "--llama-url", "127.0.0.1:9").err
    )


def test_a_stored_file_of_lessons_opens_and_is_for_its_own_model_alone(jevlens, tmp_path):
    sample = SAMPLES / "lessons-v1.json"
    (lesson,) = Lessons.read(sample).lessons
    plain = Answer.of(lesson.question, [0.5, 0.5])
    assert lesson.apply(np.array([1, 0, 0, 0]), plain) == pytest.approx([0.119203, 0.880797], abs=1e-6)
    assert "has other weights" in jevlens("ask", "-qA", "--lessons", sample).err
    for damage, said in [
        (('"version": 1', '"version": 9'), "Upgrade"),
        (("[0, 1]", "[0, 7]"), "damaged at"),
        (("jevlens l", "l"), "not a file of"),
    ]:
        (tmp_path / "bad.json").write_text(sample.read_text().replace(*damage))
        with pytest.raises(InputError, match=said):
            Lessons.read(tmp_path / "bad.json")
