"""A result with all that was asked, and the JSON in which links and downloads keep it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from ...protocol import limits
from ...protocol.errors import InputError, quote
from ...protocol.files import parse_json
from ...protocol.result import Answer, PromptText, Result, Reused
from ...protocol.schema import parse_question

VERSION = 1


class File(BaseModel):
    name: str
    data: str | None = None  # base64; a link's files lie beside its database


@dataclass(frozen=True)
class Saved:
    """The page's fields as they were when the result was asked for."""

    task: str
    questions: str
    state: str
    debias: bool
    result: Result

    def to_json(self, files: Sequence[File]) -> str:
        """The API's response, with one more key."""
        answers = self.result.answers
        saved = _Extra(
            version=VERSION,
            task=self.task,
            questions=self.questions,
            state=self.state,
            debias=self.debias,
            asked={name: answer.question.to_dict() for name, answer in answers.items()},
            prompt=asdict(self.result.prompt),  # type: ignore[arg-type]
            prefix_tokens=self.result.prefix_tokens,
            media=list(files),
        )
        whole = self.result.to_dict() | {"saved": saved.model_dump(exclude_none=True)}
        return json.dumps(whole, indent=2, ensure_ascii=False)


def read_saved(text: str, name: str) -> tuple[Saved, list[File]]:
    content = parse_json(text, name)
    if not isinstance(content, dict) or not isinstance(content.get("saved"), dict):
        raise InputError(
            f"{name} is not a result that the page saved. Use the JSON button above the answers to make one."
        )
    if content["saved"].get("version") != VERSION:
        found = quote(content["saved"].get("version"))
        raise InputError(f"{name} has the format version {found}, and this release reads {VERSION}. Upgrade JevLens.")
    media = content["saved"].pop("media", None)
    limits.check_text({f"{name} at {quote(key)}": value for key, value in content.items()}, 16 * limits.TEXT_BYTES)
    try:
        whole = _Whole.model_validate(content | {"saved": content["saved"] | {"media": media}})
    except ValidationError as error:
        fault = error.errors()[0]
        where = quote(".".join(map(str, fault["loc"])))
        raise InputError(f"{name} is damaged at {where}: {fault['msg'].lower()}.") from None
    extra = whole.saved
    return Saved(extra.task, extra.questions, extra.state, extra.debias, _result(whole, name)), extra.media


class _Extra(BaseModel):
    version: int
    task: str
    questions: str
    state: str
    debias: bool
    asked: dict[str, dict[str, Any]] = Field(min_length=1, max_length=limits.QUESTIONS)
    prompt: PromptText
    prefix_tokens: int
    media: list[File] = Field(max_length=limits.MEDIA_ITEMS)


class _Answer(BaseModel):
    noul: float | None = None
    probabilities: dict[str, float] = {}


class _Details(BaseModel, allow_inf_nan=False):
    warnings: tuple[str, ...]
    tokens_computed: int
    media_encoded: int
    reused: Reused
    timing: dict[str, float]
    device: str
    dtype: str
    order_shift: dict[str, float] = {}


class _Usage(BaseModel):
    input_tokens: int


class _Whole(BaseModel):
    model: str
    answers: dict[str, _Answer]
    usage: _Usage
    jevlens: _Details
    saved: _Extra


def _result(whole: _Whole, source: str) -> Result:
    answers, details = {}, dict(whole.jevlens)
    shifts = details.pop("order_shift")
    for name, asked in whole.saved.asked.items():
        question, given = parse_question(asked, name)[0], whole.answers.get(name, _Answer())
        odds = given.probabilities if given.noul is None else {"yes": given.noul, "no": 1 - given.noul}
        probabilities = tuple(odds.get(option.name, -1) for option in question.options)
        if not probabilities or not all(0 <= p <= 1 for p in (*probabilities, shifts.get(name, 0))):
            raise InputError(f"{source} is damaged: question {quote(name)} lacks a probability for each option.")
        answers[name] = Answer(question, probabilities, shifts.get(name))
    if "total_s" not in details["timing"] or not whole.saved.prompt.questions:
        raise InputError(f"{source} is damaged: it lacks its timing or its prompt.")
    tokens = whole.usage.input_tokens, whole.saved.prefix_tokens
    return Result(whole.model, answers, *tokens, **details, prompt=whole.saved.prompt)
