"""What a browser's other batches have answered, so that one more question or file does not mean asking all again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from ....jobs.asking import Model, answer_each
from ....protocol import Question, Result
from ....protocol.doubts import doubts_about, is_doubt
from .batch import BatchWork
from .steps import Step


class EarlierAnswers:
    def __init__(self, work: BatchWork, others: Iterable[tuple[BatchWork, Sequence[Step]]]) -> None:
        """`others` asked the same model with the same task."""
        self._work = work
        self._steps: dict[str, list[Step]] = defaultdict(list)  # by picture
        for other, steps in others:
            for key, step in zip(other.keys, steps, strict=False):
                if isinstance(step.outcome, Result):
                    self._steps[key].append(step)

    def completed(self, model: Model, numbers: Sequence[int]) -> Iterator[tuple[int, Step]]:
        """In order. The model is asked only the questions that have no answer."""
        work, missing = self._work, {number: self._missing(number) for number in numbers}
        requests = ((number, partial(work.request, number, missing[number])) for number in numbers if missing[number])
        outcomes = answer_each(model, requests)
        for number in numbers:
            parts = list(self._steps[work.keys[number]])
            if missing[number]:
                _, outcome = next(outcomes)
                if not isinstance(outcome, Result):
                    yield number, Step(outcome)
                    continue
                parts.insert(0, Step(outcome, parts[0].thumbnail if parts else work.uploads[number].thumbnail()))
            yield number, Step(_joined(work.asked.questions, _results(parts)), parts[0].thumbnail)

    def _missing(self, number: int) -> dict[str, Question]:
        results = _results(self._steps[self._work.keys[number]])
        known = [answer.question for result in results for answer in result.answers.values()]
        return {name: question for name, question in self._work.asked.questions.items() if question not in known}


def _results(steps: Iterable[Step]) -> list[Result]:
    return [step.outcome for step in steps if isinstance(step.outcome, Result)]


def _joined(questions: Mapping[str, Question], results: Sequence[Result]) -> Result:
    """Each answer comes from the first result that has it, under whatever name. The costs are the first result's."""
    answers, taught = {}, {}
    warnings: list[str] = [*doubts_about(questions)]
    for name, question in questions.items():
        result, old_name = next(
            (result, old_name)
            for result in results
            for old_name, answer in result.answers.items()
            if answer.question == question
        )
        answers[name] = result.answers[old_name]
        if result.jevlens.taught and old_name in result.jevlens.taught:
            taught[name] = result.jevlens.taught[old_name]
        warnings += [warning for warning in result.warnings if not is_doubt(warning)]  # which may have been mended
    shifts = {name: answer.order_shift for name, answer in answers.items() if answer.order_shift is not None}
    details = {"warnings": tuple(dict.fromkeys(warnings)), "taught": taught or None, "order_shift": shifts or None}
    return results[0].model_copy(update={"answers": answers, "jevlens": results[0].jevlens.model_copy(update=details)})
