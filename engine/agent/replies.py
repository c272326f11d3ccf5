"""What each tool returns."""

from typing import Annotated

from pydantic import BaseModel, Field

from ..jobs.check import Checked
from ..protocol import Result
from ..protocol.checks import Verdict
from ..render import words

PLACES, QUESTION_CHARACTERS = 3, 2000
EACH = "For a folder or with `pages`: each file or page, which was asked about on its own"
LeftOut = Annotated[str | None, Field(description="What did not fit into this reply, and how to get it")]


class Answered(BaseModel):
    question: str
    answer: str
    probabilities: dict[str, float] = Field(description="Of the likeliest options")


class FileAnswers(BaseModel):
    file: str
    answers: list[Answered] = []
    error: str | None = None


class Answers(BaseModel):
    answers: list[Answered]
    warnings: list[str]
    files: list[FileAnswers] = Field(default=[], description=EACH)
    left_out: LeftOut = None


class JudgedStatement(BaseModel):
    statement: str
    expected: str
    probability: float = Field(description="That the statement is true")
    verdict: Verdict


class FileChecks(BaseModel):
    file: str
    passed: bool
    statements: list[JudgedStatement] = []
    error: str | None = None


class Checks(BaseModel):
    passed: bool
    statements: list[JudgedStatement]
    warnings: list[str]
    files: list[FileChecks] = Field(default=[], description=EACH)
    left_out: LeftOut = None


class Matched(BaseModel):
    file: str
    p: float


class Found(BaseModel):
    matches: list[Matched] = Field(description="Best first")
    unsure: int = Field(default=0, description="How many more got a yes that the evidence does not bear out")
    files: int
    asked: int = Field(description="How many pictures this call gave the model")
    summary: str
    warnings: list[str]
    left_out: LeftOut = None


class Spans(BaseModel):
    spans: dict[str, list[list[float]]] = Field(description="For each statement, each start and end in seconds")
    moments: int
    asked: int = Field(description="How many frames this call gave the model")
    warnings: list[str]
    left_out: LeftOut = None


def answers_in(result: Result) -> list[Answered]:
    rows = []
    for name, answer in result.answers.items():
        names = words.option_names(answer)
        likeliest = {str(names[one]): round(answer.distribution[one], PLACES) for one in words.leading_options(answer)}
        title = words.shortened(words.title(name, answer), QUESTION_CHARACTERS)
        rows.append(Answered(question=title, answer=names[answer.likeliest], probabilities=likeliest))
    return rows


def statements_in(outcome: Checked) -> list[JudgedStatement]:
    return [
        JudgedStatement(**one._replace(probability=round(one.probability, PLACES)).to_dict()) for one in outcome.judged
    ]


def warnings_in(outcome: Checked) -> list[str]:
    pages = [str(one) for one in outcome.judged if one.page and one.verdict != "holds"]
    return [*filter(None, [outcome.doubt]), *pages, *outcome.warnings]
