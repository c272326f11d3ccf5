"""A lesson for each question: a correction of the model's logits, as strong as held-out pictures bear it out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..protocol import Answer, InputError, Message, Question, Result, joined
from ..protocol.result import PictureFeatures
from ..protocol.syntax import as_line
from ..store.facts import Column, Known, Setup
from ..store.lessons import NO_FEATURES, Lesson, head_inputs, plain_answer
from ..store.store import Store
from .correction import fit_correction
from .statistics import TWO_SIDED, folds, wilson

FEWEST_PICTURES, FOLDS = 2, 10
# How far each input may move a logit: all the features together, a constant, and each of the model's own logits.
FEATURES_REACH, BIAS_REACH, LOGIT_REACH = 2.4, 0.7, 1.4
BENEFIT_OF_DOUBT = 5  # labels. With more, a real pattern shows clearly, so a faint one is taken for luck
SLIPS = 0.04  # the share of labels that no answer explains
COPY_DISTANCE = 0.2  # of the distance between the features of two pictures that are alike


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
    examples = sorted(examples, key=lambda one: (one.features.digest, one.label))  # so every door gets the same folds
    question, labels = examples[0].answer.question, np.array([example.label for example in examples])
    inputs = np.array([head_inputs(example.features, example.answer) for example in examples])
    pictures = _copies(inputs[:, : -len(question.options)])
    if len(set(pictures)) < FEWEST_PICTURES:
        return Teaching(question, Message("No lesson: one picture is too few. Copies of a picture count once."))
    _, firsts = np.unique(np.column_stack([pictures, labels]), axis=0, return_index=True)  # a copy is no new evidence
    seen = sorted({example.features.digest for example in examples})
    examples = [examples[i] for i in firsts.tolist()]
    inputs, labels, pictures = inputs[firsts], labels[firsts], pictures[firsts]
    plain = np.array([example.answer.distribution for example in examples])
    temperature = examples[0].answer.temperature
    options = sorted(set(labels.tolist())) if len(set(labels)) > 1 else list(range(len(question.options)))
    fit = partial(_fit, question, options, temperature)

    fold_of = folds(pictures, FOLDS, labels if len(set(pictures)) > FOLDS else None)
    without = {fold: fit(inputs[fold_of != fold], labels[fold_of != fold]) for fold in set(fold_of)}

    def held_out(strength: float) -> np.ndarray:
        """Return each example's probabilities by a lesson that saw neither it nor a copy of it."""
        lessons = {fold: lesson(strength) for fold, lesson in without.items()}
        rows = zip(fold_of, inputs, examples, strict=True)
        return np.array([lessons[fold].apply(own, example.answer) for fold, own, example in rows])

    strength = _strength(held_out(1), plain, labels)
    figures = _figures(plain.argmax(1) == labels, held_out(strength).argmax(1) == labels)
    lesson = fit(inputs, labels)(strength).model_copy(update={"pictures": seen, "held_out": figures})
    return Teaching(question, _verdict(figures, strength, len(set(labels)) == 1), lesson, figures)


def _copies(features: np.ndarray) -> np.ndarray:
    """A number for each picture, shared with its copies, even those that were scaled or saved again."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.metrics import pairwise_distances

    distances = pairwise_distances(features)
    apart = distances[distances > 1e-4 * np.linalg.norm(features, axis=1).max()]
    near = np.quantile(apart, 0.25) if apart.size else np.inf  # the median could be that between two kinds of picture
    return connected_components(distances <= COPY_DISTANCE * near, directed=False)[1]


def _fit(
    question: Any, options: list[int], temperature: float, inputs: np.ndarray, labels: np.ndarray
) -> Callable[[float], Lesson]:
    """Return a function that gives the lesson at a strength. At 0 it repeats the model, and at 1 it corrects fully."""
    width = inputs.shape[1] - len(question.options)
    mean = np.append(inputs[:, :width].mean(0), np.zeros(len(question.options)))
    spread = inputs[:, :width].std(0)
    scales = np.append(
        FEATURES_REACH / np.sqrt(width) / np.where(spread > 0, spread + 0.01 * spread.mean(), np.inf),
        np.full(len(question.options), LOGIT_REACH * (len(set(labels)) > 1)),  # one answer says nothing of a slope
    )
    plain = np.zeros((len(options), inputs.shape[1]))
    plain[range(len(options)), width + np.array(options)] = 1 / temperature

    scaled = np.column_stack([(inputs - mean) * scales, np.full(len(labels), BIAS_REACH)])
    fitted = fit_correction(inputs @ plain.T, scaled, np.searchsorted(options, labels)).T
    weights = fitted[:, :-1] * scales
    biases = fitted[:, -1] * BIAS_REACH - weights @ mean
    return lambda strength: Lesson(
        question=question,
        options=options,
        weights=(plain + strength * weights).tolist(),
        biases=(strength * biases).tolist(),
    )


def _strength(taught: np.ndarray, plain: np.ndarray, labels: np.ndarray) -> float:
    """Return the chance that the correction explains the labels best.

    Its rivals are the plain model, and answers that ignore the picture, which win if the labels are useless."""
    from scipy.special import softmax

    count = plain.shape[1]
    blind = np.broadcast_to((np.bincount(labels, minlength=count) + 1) / (len(labels) + count), plain.shape)
    of_labels = np.array([one[range(len(labels)), labels] for one in (taught, plain, blind)])
    priors = [1, 1, max(1, len(labels) / BENEFIT_OF_DOUBT) ** 1.5]
    return float(softmax(np.log((1 - SLIPS) * of_labels + SLIPS / count).sum(1) + np.log(priors))[0])


def _figures(is_plain_right: np.ndarray, is_taught_right: np.ndarray) -> dict[str, Any]:
    """`chance` is that of the lesson being better, from the labels on which only one of the two is right."""
    from scipy.special import betainc

    won = np.count_nonzero(is_taught_right & ~is_plain_right)
    lost = np.count_nonzero(is_plain_right & ~is_taught_right)
    return {
        "n": len(is_plain_right),
        "plain": _accuracy(is_plain_right),
        "taught": _accuracy(is_taught_right),
        "chance": float(betainc(lost + 1, won + 1, 0.5)),
    }


def _verdict(figures: dict[str, Any], strength: float, are_alike: bool) -> Message:
    measured = Message(
        "On {count} held-out labels, with copies counted once, the plain model is right for {plain}, "
        "and the lesson for {taught}.",
        figures["n"],
        _shown(figures["plain"]),
        _shown(figures["taught"]),
    )
    chance = Message("The chance of a real gain is about {chance:.0%}.", min(max(figures["chance"], 0.01), 0.99))
    weak = Message("The labels show no clear pattern yet, so it changes the answers little.") if strength < 0.3 else ""
    alike = Message("All the labels have the same answer. Label some with another, too.") if are_alike else ""
    return joined([Message("Lesson kept."), measured, chance, weak, alike])


def _accuracy(right: np.ndarray) -> dict[str, Any]:
    return {"acc": float(right.mean()), "interval": list(map(float, wilson(right.sum(), len(right), TWO_SIDED)))}


def _shown(figure: dict[str, Any]) -> str:
    return "{:.0%} ({:.0%}–{:.0%})".format(figure["acc"], *figure["interval"])
