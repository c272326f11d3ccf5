"""Statements that must hold, and the verdict on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .errors import InputError
from .lists import listed_lines
from .messages import Message, quote
from .questions import Question, as_entry
from .result import PLACES, Result
from .syntax import parse_listed

Verdict = Literal["holds", "unsure", "wrong"]
Lines = str | Sequence[str] | None
WORST_FIRST: tuple[Verdict, ...] = ("wrong", "unsure", "holds")
NARROW = 0.1  # above `min`, or half of the way to certainty if that is less


class Judged(NamedTuple):
    statement: str
    expected: Literal["yes", "no"]
    probability: float  # of yes
    verdict: Verdict
    page: int | None = None  # of a document, where that is not its first

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None}

    def __str__(self) -> str:
        verdict = self.verdict if self.verdict == "holds" else self.verdict.upper()
        line = f"{verdict:<6}  P(yes) {self.probability:.3f}  expected {self.expected:<3}  {self.statement}"
        return f"{line}  (page {self.page})" if self.page else line


@dataclass(frozen=True)
class Statements:
    """A `no` statement is asked as it is written, and expected to be false."""

    questions: Mapping[str, Question]
    expected: Mapping[str, Literal["yes", "no"]]
    least: float

    @classmethod
    def of(cls, yes: Lines, no: Lines, least: Any) -> "Statements":
        if isinstance(least, bool) or not isinstance(least, int | float) or not 0.5 <= least <= 1:
            raise InputError("min is a probability from 0.5 to 1, not {found}.", quote(least))
        true, false = _statements(yes), _statements(no)
        if not true and not false:
            raise InputError("There is nothing to check. Give at least one statement, as yes or as no.")
        for question in true:
            if question in false:
                raise InputError("{statement} is given both as yes and as no.", quote(question.instructions))
        questions = {f"q{number}": question for number, question in enumerate([*true, *false], 1)}
        return cls(questions, {name: "yes" if i < len(true) else "no" for i, name in enumerate(questions)}, least)

    def only(self, expected: Literal["yes", "no"]) -> "Statements | None":
        questions = {name: one for name, one in self.questions.items() if self.expected[name] == expected}
        return Statements(questions, self.expected, self.least) if questions else None

    def narrow(self, judged: Sequence[Judged]) -> list[Judged]:
        """Of a check that passed: those that only just held."""
        bound = min(self.least + NARROW, (self.least + 1) / 2)
        close = [one for one in judged if (one.probability if one.expected == "yes" else 1 - one.probability) < bound]
        return close if worst_of(judged) == "holds" else []

    def judge(self, result: Result) -> list[Judged]:
        judged = []
        for name, question in self.questions.items():
            yes = round(result.answers[name].distribution[0], PLACES)
            no = round(1 - yes, PLACES)
            wanted, opposite = (yes, no) if self.expected[name] == "yes" else (no, yes)
            verdict: Verdict = "unsure"
            if wanted >= self.least:
                verdict = "holds"
            elif opposite >= self.least:
                verdict = "wrong"
            judged.append(Judged(as_entry(question.instructions), self.expected[name], yes, verdict))
        return judged


def worst_of(judged: Sequence[Judged]) -> Verdict:
    return min((one.verdict for one in judged), key=WORST_FIRST.index)


def _statements(given: Lines) -> list[Question]:
    texts = [given] if isinstance(given, str) else given or ()
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError("The statements must be text, or a list of texts, not {found}.", quote(given))
    questions = []
    for line in listed_lines(line for text in texts for line in text.splitlines()):
        question = parse_listed(line)
        if question.type != "noul":
            advice = Message("Write one for each, such as: The door is open.")
            raise InputError(
                "{line} has options, and a check takes only statements. {advice}", quote(line.typed), advice
            )
        questions.append(question)
    return questions
