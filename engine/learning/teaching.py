"""Fitting a lesson for each question, and keeping it only if it beats the plain model on held-out pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..protocol import Answer, InputError, Message, Question, Result, joined
from ..protocol.result import PictureFeatures
from ..protocol.syntax import as_line
from ..store.facts import Column, Known, Setup
from ..store.lessons import NO_FEATURES, Lesson, head_inputs, plain_answer
from ..store.store import Store
from .statistics import TWO_SIDED, folds, wilson

FEWEST_PICTURES, FEWEST_OF_AN_ANSWER, FOLDS = 10, 3, 10
LOOSENESS = 10.0  # scikit-learn's C, with the features scaled to a length of about 1
COPY_DISTANCE = 0.2  # of the distance between the features of two pictures that are alike
BY_CHANCE, BY_SHUFFLING, SHUFFLES = 0.05, 0.005, 4000  # how often luck may do as well


@dataclass(frozen=True)
class Example:
    features: PictureFeatures
    answer: Answer  # the plain model's
    label: int

    @classmethod
    def of(cls, result: Result, name: str, label: int) -> "Example":
        return cls(result.features, plain_answer(result, name), label)


@dataclass(frozen=True)
class Teaching:
    question: Question
    verdict: Message
    lesson: Lesson | None = None
    held_out: dict[str, Any] | None = None  # None if the labels were too few to measure


def teach(examples: Iterable[Example]) -> list[Teaching]:
    by_question: dict[str, list[Example]] = {}
    for example in examples:
        by_question.setdefault(as_line(example.answer.question), []).append(example)
    return list(map(_teach_one, by_question.values()))


def stored_examples(store: Store, setup: Setup, column: Column) -> Iterator[Example]:
    """Yield an example for every picture that has a label for this question, wherever it was given."""
    return examples_in(store.known(setup, store.labelled(setup, [column]), [column], with_features=True), column)


def examples_in(pictures: Iterable[Known], column: Column) -> Iterator[Example]:
    """Yield an example for each picture that has a label, features and a whole answer under the column's name."""
    for known in pictures:
        answer = known.plain.get(column.name)
        label = known.labels.get(column.name)
        if known.facts.features and label and answer and answer.is_whole:
            yield Example(known.facts.features, answer.as_answer(column.question), label.option)


def teach_and_keep(store: Store, setup: Setup, examples: Iterable[Example]) -> list[Teaching]:
    """Teach each question of the examples, and store its lesson and verdict in place of any earlier one."""
    outcomes = teach(examples)
    if not outcomes:
        raise InputError(NO_FEATURES)
    for one in outcomes:
        store.keep_lesson(setup, one.question, one.lesson, one.verdict)
    return outcomes


def _teach_one(examples: Sequence[Example]) -> Teaching:
    question, labels = examples[0].answer.question, np.array([example.label for example in examples])
    inputs = np.array([head_inputs(example.features, example.answer) for example in examples])
    pictures = _copies(inputs[:, : -len(question.options)])
    if len(set(pictures)) < FEWEST_PICTURES:
        return Teaching(
            question,
            Message(
                "No lesson: the labels are too few. It has {count} of the {least} different pictures that it needs; "
                "30 to 60 do better. Pictures that look alike count once.",
                len(set(pictures)),
                FEWEST_PICTURES,
            ),
        )
    if sum(len(set(pictures[labels == label])) >= FEWEST_OF_AN_ANSWER for label in set(labels)) < 2:
        return Teaching(
            question,
            Message(
                "No lesson: the labels are all alike, or nearly. It needs {least} pictures for each of two answers.",
                FEWEST_OF_AN_ANSWER,
            ),
        )
    _, firsts = np.unique(np.column_stack([pictures, labels]), axis=0, return_index=True)  # a copy is no new evidence
    seen = sorted({example.features.digest for example in examples})
    examples = [examples[i] for i in firsts.tolist()]
    inputs, labels, pictures = inputs[firsts], labels[firsts], pictures[firsts]
    plain = np.array([example.answer.likeliest for example in examples])
    taught = _held_out(examples, inputs, labels, pictures)
    figures: dict[str, Any] = {
        "n": len(labels),
        "plain": _accuracy(plain == labels),
        "taught": _accuracy(taught == labels),
    }
    measured = Message(
        "On {count} held-out labels, with copies counted once, the plain model is right for {plain}, "
        "and the lesson for {taught}.",
        len(labels),
        _shown(figures["plain"]),
        _shown(figures["taught"]),
    )
    if not _is_better(taught, plain, labels):
        return Teaching(
            question,
            joined([Message("No lesson: it is not clearly better, though more labels may show that it is."), measured]),
            held_out=figures,
        )
    lesson = _fit(question, inputs, labels).model_copy(update={"pictures": seen, "held_out": figures})
    return Teaching(question, joined([Message("Lesson kept."), measured]), lesson, figures)


def _copies(features: np.ndarray) -> np.ndarray:
    """A number for each picture, shared with its copies, even those that were scaled or saved again."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.metrics import pairwise_distances

    distances = pairwise_distances(features)
    apart = distances[distances > 1e-4 * np.linalg.norm(features, axis=1).max()]
    near = np.quantile(apart, 0.25) if apart.size else np.inf  # the median could be that between two kinds of picture
    return connected_components(distances <= COPY_DISTANCE * near, directed=False)[1]


def _held_out(examples: Sequence[Example], inputs: np.ndarray, labels: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Each example's answer, by a lesson that saw neither it nor a copy of it."""
    fold_of = folds(pictures, FOLDS, labels)
    answers = np.zeros_like(labels)
    for fold in set(fold_of):
        lesson = _fit(examples[0].answer.question, inputs[fold_of != fold], labels[fold_of != fold])
        for i in np.flatnonzero(fold_of == fold).tolist():
            answers[i] = lesson.apply(inputs[i], examples[i].answer).argmax()
    return answers


def _fit(question: Any, inputs: np.ndarray, labels: np.ndarray) -> Lesson:
    """All the features together weigh as much as the model's own logits do."""
    from sklearn.linear_model import LogisticRegression

    count = len(question.options)
    mean, spread = inputs.mean(0), np.maximum(inputs.std(0), 1e-6)
    spread[:-count] *= np.sqrt(inputs.shape[1] - count)
    spread[-count:] = np.maximum(spread[-count:], 1) * np.sqrt(count)
    # Weighting every label does what the argument C did, which has another name from scikit-learn 1.10 on.
    head = LogisticRegression(max_iter=2000).fit((inputs - mean) / spread, labels, np.full(len(labels), LOOSENESS))
    weights = head.coef_ / spread
    biases = head.intercept_ - weights @ mean
    if len(head.classes_) == 2:
        weights, biases = np.vstack([np.zeros_like(weights), weights]), np.append(0, biases)
    return Lesson(question=question, options=head.classes_.tolist(), weights=weights.tolist(), biases=biases.tolist())


def _is_better(taught: np.ndarray, plain: np.ndarray, labels: np.ndarray) -> bool:
    """Than the plain model, and than answers that ignore the picture, each by more than chance explains."""
    from scipy.stats import binomtest

    won, lost = (int(((one == labels) & (other != labels)).sum()) for one, other in ((taught, plain), (plain, taught)))
    if won <= lost or binomtest(won, won + lost, alternative="greater").pvalue > BY_CHANCE:
        return False
    if (taught == labels).sum() <= np.bincount(labels).max():
        return False
    shuffled = np.random.default_rng(0).permuted(np.tile(taught, (SHUFFLES, 1)), axis=1)
    return bool(((shuffled == labels).sum(1) >= (taught == labels).sum()).mean() <= BY_SHUFFLING)


def _accuracy(right: np.ndarray) -> dict[str, Any]:
    return {"acc": float(right.mean()), "interval": list(map(float, wilson(right.sum(), len(right), TWO_SIDED)))}


def _shown(figure: dict[str, Any]) -> str:
    return "{:.0%} ({:.0%}–{:.0%})".format(figure["acc"], *figure["interval"])
