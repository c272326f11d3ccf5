"""Answers beside their labels, and the report on them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...learning.calibration import FEWEST_FOR_A_KIND, Calibration, fit_calibration
from ...learning.metrics import Grades, interval, metrics, reliability, resampled_means, threshold
from ...learning.statistics import folds
from ...learning.targets import UNTOUCHED, TargetOrigin
from ...media.reading import preview
from ...protocol import Answer, Failure, InputError, Message, Result, quote
from ...protocol.result import softmax
from ...protocol.syntax import as_line
from ...render import words
from ...render.html import data_uri
from .case import Case
from .cases import LabelSet

FOLDS = 5
ENOUGH_LABELS, ENOUGH_PICTURES = 100, 30
MISTAKES, THUMBNAIL = 12, 320
KINDS = {"noul": Message("yes/no questions"), "choice": Message("choices"), "score": Message("scores")}


@dataclass(frozen=True)
class Graded:
    case: Case
    answer: Answer
    target: tuple[float, ...]
    origin: TargetOrigin = "typed"

    @property
    def is_right(self) -> bool:
        return self.target[self.answer.likeliest] == max(self.target)


@dataclass
class Grading:
    label_set: LabelSet
    graded: list[Graded] = field(default_factory=list)
    failures: list[tuple[Case, Exception]] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)  # the model's warnings, each once
    seen_before: int = 0  # pictures that a lesson was fitted on

    @classmethod
    def of(cls, label_set: LabelSet, outcomes: Iterable[Result | Failure]) -> "Grading":
        """Grade the first cases by their outcomes."""
        grading = cls(label_set)
        for case, outcome in zip(label_set.cases, outcomes, strict=False):
            grading.add(case, outcome)
        return grading

    def add(self, case: Case, outcome: Result | Exception) -> None:
        if isinstance(outcome, Exception):
            self.failures.append((case, outcome))
        else:
            pairs = zip(outcome.answers.values(), case.labels, strict=True)
            self.graded += [Graded(case, answer, label.given(answer), label.origin) for answer, label in pairs]
            self.seen_before += any(one.fitted_on for one in (outcome.jevlens.taught or {}).values())
            self.notes |= dict.fromkeys(outcome.warnings)

    def report(self, identity: Mapping[str, Any], target: float, fit: bool) -> dict[str, Any]:
        """Return the report as JSON data. `identity` is that of the model that answered."""
        if not self.graded:
            raise InputError("No label could be used. {error}", self.failures[0][1] if self.failures else "")
        report = report_on(self.graded, Calibration(identity["calibration"]), target, fit)
        warnings = [*self.doubts(), *self.label_set.warnings, *report["warnings"], *words.one_of_each(self.notes)]
        warnings += words.one_of_each(
            Message("The labels of {name} were left out. {error}", quote(case.picture), error)
            for case, error in self.failures
        )
        left_out = sum(len(case.labels) for case, _ in self.failures)
        return {"model": identity["model"], **report, "left_out": left_out, "warnings": warnings}

    def doubts(self) -> list[Message]:
        """Return warnings of labels that flatter the model or wrong it. If all are its own answers, raise an error."""
        found, typed = [], [one for one in self.graded if one.origin == "typed"]
        if self.label_set.is_unmarked_batch:
            if not typed and all(one.is_right for one in self.graded):
                raise InputError(UNTOUCHED)
            if typed and not any(one.is_right for one in typed):
                found.append(
                    Message(
                        "Every typed label is a correction, so the accuracy is too low. "
                        'Put an x under "checked" in each row that you have looked at, and its right answers count too.'
                    )
                )
        if self.seen_before:
            found.append(
                Message(
                    "A lesson was fitted on {pictures} of these, so the figures flatter it. Test it on others.",
                    words.pictures(self.seen_before),
                )
            )
        return found

    def thumbnails(self, report: dict[str, Any]) -> dict[str, str]:
        """Return data URIs for the pictures of the worst mistakes."""
        wanted = {mistake["file"] for mistake in report["mistakes"]}
        cases = {one.case.picture: one.case for one in self.graded if one.case.picture in wanted}
        items = {name: item for name, case in cases.items() for item in list(case.build().items.values())[:1]}
        return {name: data_uri(preview(item, THUMBNAIL).picture, THUMBNAIL) for name, item in items.items()}


def report_on(graded: Sequence[Graded], calibration: Calibration, target: float, fit: bool) -> dict[str, Any]:
    grades, warnings = _grades(graded, calibration), []
    pictures = len(set(grades.picture))
    if len(grades) < ENOUGH_LABELS or pictures < ENOUGH_PICTURES:
        too_few = Message(
            "Too few labels to rely on: {labels} on {pictures}. Read the intervals, and aim for {enough[0]} or more "
            "on at least {enough[1]} pictures.",
            len(grades),
            words.pictures(pictures),
            (ENOUGH_LABELS, ENOUGH_PICTURES),
        )
        warnings.append(too_few)
    by_question = defaultdict(list)
    for i, one in enumerate(graded):
        by_question[as_line(one.answer.question)].append(i)
    report = {
        **metrics(grades),
        "pictures": pictures,
        "questions": [{"question": line, **metrics(grades.only(rows))} for line, rows in by_question.items()],
        "reliability": reliability(grades),
        "mistakes": _mistakes(graded, grades),
    }
    fitted = _fitted(graded, calibration) if fit else calibration
    held_out, accepted = _held_out(graded, grades, calibration, target, fit)
    report["threshold"] = _threshold(_grades(graded, fitted), held_out, accepted, target, warnings)
    if fit:
        report["fit"] = _gains(graded, fitted, grades, held_out, warnings)
    return report | {"warnings": warnings}


def calibration_json(report: dict[str, Any]) -> str:
    source = f"jevlens eval: {report['n']} labels, {report['model']}"
    return json.dumps({"version": 1, "temperatures": report["fit"]["temperatures"], "source": source}, indent=2) + "\n"


def _grades(graded: Sequence[Graded], calibration: Calibration | Sequence[Calibration]) -> Grades:
    each = [calibration] * len(graded) if isinstance(calibration, Calibration) else calibration
    probabilities = [
        softmax(g.answer.logits[0], c.temperature(g.answer.question)) for g, c in zip(graded, each, strict=True)
    ]
    return Grades.of(probabilities, [one.target for one in graded], [one.case.picture for one in graded])


def _fitted(graded: Sequence[Graded], before: Calibration) -> Calibration:
    return fit_calibration([one.answer for one in graded], [one.target for one in graded], before)


def _held_out(
    graded: Sequence[Graded], grades: Grades, before: Calibration, target: float, fit: bool
) -> tuple[Grades, np.ndarray | None]:
    """Return each label's grades, and whether it is accepted, under what was learned from the other pictures alone."""
    fold_of, calibrations, thresholds = folds(grades.picture, FOLDS), [], []
    for fold in range(fold_of.max() + 1):
        others = [one for one, its_fold in zip(graded, fold_of, strict=True) if its_fold != fold]
        calibrations.append(_fitted(others, before) if fit else before)
        thresholds.append(threshold(_grades(others, calibrations[-1]), target) if others else None)
    held_out = _grades(graded, [calibrations[fold] for fold in fold_of])
    if None in thresholds:
        return held_out, None
    return held_out, held_out.confidence >= np.array(thresholds)[fold_of]


def _threshold(
    grades: Grades, held_out: Grades, accepted: np.ndarray | None, target: float, warnings: list[Message]
) -> dict[str, Any]:
    confidence = threshold(grades, target)
    if confidence is None or accepted is None or not accepted.any():
        warnings.append(
            Message(
                "These labels show no threshold that gives {goal:.1%} accuracy. Add labels, or lower the target.",
                target,
            )
        )
        return {"target": target, "confidence": None, "acc": None, "interval": None, "to_check": 1.0}
    above = metrics(held_out.only(accepted))
    if above["acc"] < target:
        warnings.append(Message("On held-out pictures the threshold misses the target, so do not rely on it."))
    return {
        "target": target,
        "confidence": confidence,
        "acc": above["acc"],
        "interval": above["intervals"]["acc"],
        "to_check": float(1 - accepted.mean()),
    }


def _gains(
    graded: Sequence[Graded], fitted: Calibration, grades: Grades, held_out: Grades, warnings: list[Message]
) -> dict[str, Any]:
    kinds = Counter(one.answer.question.type for one in graded)
    for kind in sorted(kind for kind, count in kinds.items() if count < FEWEST_FOR_A_KIND):
        warnings.append(
            Message(
                "The temperature for {kind} was not fitted, since it has under {count} labels.",
                KINDS[kind],
                FEWEST_FOR_A_KIND,
            )
        )
    gain = resampled_means((grades.nll - held_out.nll)[:, None], grades.picture)[:, 0]
    bounds = interval(gain)
    if bounds is None or bounds[0] <= 0:
        warnings.append(Message("On held-out pictures the fit brings no clear gain."))
    after = metrics(held_out)
    return {
        "temperatures": dict(fitted.temperatures),
        "held_out": {name: after[name] for name in ("nll", "ece", "brier")},
        "nll_gain": float(gain[0]),
        "nll_gain_interval": bounds,
    }


def _mistakes(graded: Sequence[Graded], grades: Grades) -> list[dict[str, Any]]:
    """Return the worst mistakes, the surest first."""
    worst = [i for i in np.argsort(-grades.confidence, kind="stable") if not grades.right[i]][:MISTAKES]
    return [
        {
            "file": one.case.picture,
            "question": words.title("", one.answer),
            "label": words.option_names(one.answer)[int(np.argmax(one.target))],
            "answer": words.option_names(one.answer)[one.answer.likeliest],
            "confidence": max(one.answer.distribution),
        }
        for one in (graded[i] for i in worst)
    ]
