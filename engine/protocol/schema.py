"""A request in the System One format, checked and turned into a `Request`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from . import limits
from .assets import add_assets, add_images
from .attachments import PLACEHOLDER, Locate, cite, local_file, parse_media
from .errors import InputError, quote
from .files import Written
from .types import Question, Request, as_text

KEYS = ("state", "questions", "model", "media", "assets", "images")


def _entry(value: Any) -> Any:
    if isinstance(value, int | float):
        return value.text if isinstance(value, Written) else as_text(value)
    return list(value) if isinstance(value, tuple) else value


Entry = Annotated[str | dict[Any, Any] | list[Any] | None, BeforeValidator(_entry)]


class Outcomes(BaseModel):
    model_config = ConfigDict(extra="forbid")

    true: Entry = None
    false: Entry = None


class Noul(BaseModel):
    """Is the statement true?"""

    type: Literal["noul"]
    instructions: Entry = None
    criteria: Outcomes | None = None

    def question(self) -> Question:
        outcomes = self.criteria or Outcomes()
        return Question.yes_no(self.instructions, outcomes.true, outcomes.false)


class Choice(BaseModel):
    """Which one of the named options applies?"""

    type: Literal["choice"]
    instructions: Entry = None
    criteria: dict[str, Entry]

    def question(self) -> Question:
        return Question.choice(self.instructions, self.criteria)


class Score(BaseModel):
    """Which level applies? The lowest comes first."""

    type: Literal["score"]
    instructions: Entry = None
    criteria: list[Entry]

    def question(self) -> Question:
        return Question.score(self.instructions, self.criteria)


AnyQuestion = Annotated[Noul | Choice | Score, Field(discriminator="type")]
_QUESTION: TypeAdapter[Noul | Choice | Score] = TypeAdapter(AnyQuestion)


def parse_request(body: Any, locate: Locate = local_file, parts: Mapping[str, bytes] | None = None) -> Request:
    """`locate` decides which paths and addresses may be read. `parts` are the files of a multipart body."""
    if not isinstance(body, Mapping):
        raise InputError(f'A request is an object with "state" and "questions", not {type(body).__name__}.')
    state, questions = body.get("state"), body.get("questions")
    strays = [quote(key) for key in body if key not in KEYS][:5]
    if not isinstance(questions, Mapping):
        but = f" It has {', '.join(strays)}." if strays else ""
        raise InputError(f'The request needs "questions": an object from each question\'s name to the question.{but}')
    limits.check_count(len(questions), limits.QUESTIONS, "The request", "questions")
    limits.check_text({"The state": state, "A question's name": list(questions)})
    limits.check_text({f"Question {quote(name)}": question for name, question in questions.items()})
    warnings = [f"The request's key {key} is unknown and was ignored." for key in strays]
    assets, images, media = body.get("assets"), body.get("images"), body.get("media")
    numbered = bool(media) or assets is None  # among assets alone, `<image:1>` is only text
    parsed = {}
    for name, value in questions.items():
        question, notes = parse_question(value, str(name))
        parsed[str(name)], warnings = question, warnings + notes
        if numbered and (stray := PLACEHOLDER.search(as_text(question.texts()))):
            warnings.append(
                f"Question {quote(name)} has {stray[0][:40]}, which is only text there. Cite media in the state."
            )
    items = parse_media(media, locate)  # last, since it may download
    request = Request(state, parsed, cite(state, items) if numbered else {}, tuple(warnings))
    if assets is not None:
        request = add_assets(request, assets, parts or {})
    return request if images is None else add_images(request, images)


def parse_question(value: Any, name: str, strict: bool = False) -> tuple[Question, list[str]]:
    """The question, and warnings about it.

    The protocol allows unknown keys. One is an error here only if `strict`, or if it may be the missing instructions.
    """
    owner = f"Question {quote(name)}"
    unknown = (
        [key for key in value if key not in Noul.model_fields] if isinstance(value, dict) and "type" in value else []
    )
    if unknown and (strict or "instructions" not in value):
        raise InputError(
            f'{owner} has the unknown key {quote(unknown[0])}. Its keys are "type", "instructions" and "criteria".'
        )
    try:
        question = _QUESTION.validate_python(value).question()
    except ValidationError as error:
        instead = f", and has {quote(unknown[0])}" if unknown else ""
        raise InputError(f"{owner} {_fault(error)}{instead}.") from None
    return question, [f"{owner} has the unknown key {quote(key)}, which was ignored." for key in unknown[:5]]


def _fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = quote(".".join(map(str, fault["loc"][1:3])))
    match fault["type"]:
        case "extra_forbidden":
            return f'has the unknown key {key}; a yes/no question describes "true" and "false"'
        case "missing":
            return f"needs {key}"
        case "union_tag_invalid":
            return f'has the type {quote(fault["input"]["type"])}; the model answers only "noul", "choice" and "score"'
        case "union_tag_not_found" | "model_attributes_type":
            found = quote(as_text(fault["input"]).replace("\n", ""), 60)
            return f'must be an object with a "type" of "noul" (yes or no), "choice" or "score", not {found}'
    return f"has an unusable {key}: {fault['msg'].lower()}"
