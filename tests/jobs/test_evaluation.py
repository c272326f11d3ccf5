"""Metrics against scikit-learn's, fits on logits whose truth is known, and the command."""

import csv
import json

import numpy as np
import pytest
from PIL import Image
from qev.calibrate import Calibration as UpstreamCalibration
from qev.calibrate import ece
from sklearn import metrics

from engine.jobs.evaluation.case import Case
from engine.jobs.evaluation.report import Graded, report_on
from engine.learning.calibration import Calibration
from engine.protocol.result import Answer, softmax
from engine.protocol.syntax import parse_line
from engine.runtime.local_model import LocalModel
from tests.support.batches import QUESTIONS, pictures, rows_of
from tests.support.clips import clip
from tests.support.places import SAMPLES, public_data


def synthetic(count, line="A", temperature=1.0, seed=0, each=1, spread=3.0):
    """The labels are drawn from the logits at `temperature`. A picture has `each` copies of one label."""
    chance, question, graded = np.random.default_rng(seed), parse_line(line, 1), []
    for i in range(count):
        logits = tuple(chance.normal(0, spread, len(question.options)))
        target = tuple(chance.multinomial(1, softmax(logits, temperature)))
        answer = Answer.of(question, tuple(softmax(logits, 1)), logits=(logits,))
        graded += [Graded(Case(f"{line}{i}", [], None), answer, target)] * each
    return graded


def assert_agrees(report, odds, golds):
    width = max(map(len, odds))
    odds, labels = np.array([[*row, *[0] * (width - len(row))] for row in odds]), list(range(width))
    assert [report[name] for name in ("acc", "nll", "brier", "ece")] == pytest.approx(
        [
            metrics.accuracy_score(golds, odds.argmax(1)),
            metrics.log_loss(golds, odds, labels=labels),
            metrics.brier_score_loss(golds, odds, labels=labels, scale_by_half=False),
            ece(odds.max(1), odds.argmax(1) == golds, 10),
        ],
        abs=1e-6,
    )


def test_the_metrics_are_scikit_learns_overall_and_for_each_question():
    parts = [synthetic(150), synthetic(100, "B [a | b | c]")]
    report = report_on(parts[0] + parts[1], Calibration(), 0.9, fit=False)
    for found, graded in zip([report, *report["questions"]], [parts[0] + parts[1], *parts], strict=True):
        assert_agrees(found, [g.answer.distribution for g in graded], [g.target.index(1) for g in graded])
        assert found["n"] == len(graded)
        assert all(low <= found[name] <= high for name, (low, high) in found["intervals"].items() if name != "ece")


def test_fitting_recovers_known_temperatures():
    truth = {"A": 2.5, "B [a | b | c]": 0.5, "C [a | b | c | d]": 1.6}
    graded = [one for line, temperature in truth.items() for one in synthetic(2000, line, temperature)]
    fit = report_on(graded, Calibration({"score": 3, "noul:2": 9}), 0.9, fit=True)["fit"]
    fitted = Calibration(fit["temperatures"])
    assert [fitted.temperature(parse_line(line, 1)) for line in truth] == pytest.approx(list(truth.values()), rel=0.1)
    assert (fitted.temperatures["score"], fit["nll_gain_interval"][0] > 0) == (3, True)


def test_a_threshold_keeps_its_promise_on_new_pictures():
    found = report_on(synthetic(1500, temperature=1.5), Calibration(), 0.95, fit=False)["threshold"]
    new = synthetic(10_000, temperature=1.5, seed=1)
    accepted = [g for g in new if max(g.answer.distribution) >= found["confidence"]]
    assert 0.95 <= np.mean([g.target[g.answer.likeliest] for g in accepted]) < 0.98
    assert found["to_check"] == pytest.approx(1 - len(accepted) / len(new), abs=0.05)


def test_copies_of_one_pictures_label_narrow_no_interval_and_show_no_gain():
    once, copied = (report_on(synthetic(40, each=each), Calibration(), 0.9, fit=True) for each in (1, 30))
    assert copied["intervals"]["nll"] == pytest.approx(once["intervals"]["nll"])
    assert "On held-out pictures the fit brings no clear gain." in copied["warnings"]


@pytest.mark.parametrize("count", [1, 10])
def test_a_few_labels_that_are_all_right_get_warnings_and_no_threshold(count):
    report = report_on(synthetic(count, temperature=1e-3), Calibration(), 0.95, fit=True)
    assert (report["acc"], report["threshold"]["confidence"], report["fit"]["temperatures"]) == (1, None, {})
    assert report["warnings"][0].startswith("Too few labels")
    assert (report["intervals"]["nll"] is None) == (count < 10)
    assert report["intervals"]["acc"][0] < 0.75
    json.dumps(report, allow_nan=False)


def test_smolvlm_on_real_photos(jevlens, smolvlm_folder, monkeypatch):
    labels, results, decide = public_data("photos/labels.jsonl"), [], LocalModel._result
    monkeypatch.setattr(LocalModel, "_result", lambda *given: results.append(decide(*given)) or results[-1])
    done = jevlens("eval", labels, "--json", "--model", smolvlm_folder, "--max-image-tokens", 64)  # one tile a photo
    rows = sorted(map(json.loads, labels.read_text().splitlines()), key=lambda row: row["media"][0]["path"])
    answers = [answer for result in results for answer in result.answers.values()]
    golds = [
        [o.name in row["target"] for o in a.question.options].index(True) for a, row in zip(answers, rows, strict=True)
    ]
    assert_agrees(report := json.loads(done.out), [answer.distribution for answer in answers], golds)
    assert (report["n"], report["pictures"], len(results), report["acc"] >= 50 / 53) == (53, 15, 15, True)


def test_a_corrected_batch_result_is_a_label_file(jevlens, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures(tmp_path / "in", 25)
    jevlens("batch", "in", "-t", "Sort", *(f"-q{question}" for question in QUESTIONS), "-o", "out.csv")
    rows = rows_of("out.csv")
    expected = np.mean([float(row["有人"]) > 0.5 for row in rows[:22]])
    with (tmp_path / "out.csv").open("w", encoding="gb18030", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | ({"有人": "是"} if i < 22 else {}) for i, row in enumerate(rows))
        writer.writerow({"file": "missing.png", "有人": "否"})
    done = jevlens("eval", "out.csv", "--json", "--fit", "calibration.json", "--report", "report.html")
    report = json.loads(done.out)
    assert [(q["question"], q["n"], q["acc"]) for q in report["questions"]] == [
        ("有人", 22, expected),
        (QUESTIONS[1], 25, 1),
    ]
    for warning in ("Skipped 28 cells", "Took 25 cells with a choice as checked", '"missing.png" were left out'):
        assert warning in done.err
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == len(report["mistakes"])
    ours, theirs = Calibration.read(tmp_path / "calibration.json"), UpstreamCalibration.load("calibration.json")
    assert (
        ours.temperature(parse_line("A", 1)) == theirs.temperature("noul", 2) == report["fit"]["temperatures"]["noul"]
    )


def test_the_version_1_calibration_opens():
    assert Calibration.read(SAMPLES / "calibration-v1.json").temperatures == {"noul": 1.25, "choice:4": 0.9}


def test_training_rows_have_upright_frames_with_their_sizes_and_mean_the_same(jevlens, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (90, 60), "red").save("turned.jpg", exif=exif)
    (tmp_path / "clip.mp4").write_bytes(clip())
    (tmp_path / "labels.csv").write_text("file,Red,How? [low < high]\nturned.jpg,Y,high\nclip.mp4,N,")
    first = jevlens("eval", "labels.csv", "-t", "Look", "--json", "--export-training", "train.jsonl")
    picture, score, video = map(json.loads, (tmp_path / "train.jsonl").read_text().splitlines())
    assert (picture["state"], picture["target"], score["target"]) == (
        {"task": "Look", "screen": "<image:1>"},
        {"yes": 1},
        {"1": 1},
    )
    assert (
        Image.open(picture["media"][0]["path"]).size == (picture["media"][0]["w"], picture["media"][0]["h"]) == (60, 90)
    )
    assert (video["state"]["video"], len(video["media"][0]["frames"]), video["media"][0]["fps"]) == ("<video:1>", 8, 2)
    assert json.loads(jevlens("eval", "train.jsonl", "--json").out)["nll"] == pytest.approx(
        json.loads(first.out)["nll"], abs=1e-5
    )
