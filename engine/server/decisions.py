"""OpenAI's Decisions API, as a translation to our request and from our result."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, StrictBool, StrictStr, Tag, ValidationError

from ..protocol import InputError, Message, Result, as_text, limits, quote
from ..protocol.attachments import MediaItem, is_address
from ..protocol.compose import default_state
from ..protocol.states import new_placeholder

THEIR_MODEL = "gpt-6-luna"  # so that a program needs only another base URL
ERROR_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}
ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


class TextPart(BaseModel):
    type: Literal["input_text", "output_text"]
    text: str


class RefusalPart(BaseModel):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class JsonPart(BaseModel):
    type: Literal["input_json"]
    data: dict[str, Any] | list[Any]


class ImagePart(BaseModel):
    type: Literal["input_image"]
    image_url: str


def _text_or_list(value: Any) -> str:
    return "<list>" if isinstance(value, list) else "<text>"


Part = Annotated[TextPart | RefusalPart | JsonPart | ImagePart, Field(discriminator="type")]
Text = Annotated[str, Tag("<text>")]
Content = Annotated[Text | Annotated[list[Part], Tag("<list>")], Discriminator(_text_or_list)]


class Turn(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["user", "developer", "system", "assistant"]
    content: Content


class ToolCall(BaseModel):
    type: Literal["function_call", "custom_tool_call"]
    name: str
    arguments: str = ""
    input: str = ""


class ToolOutput(BaseModel):
    type: Literal["function_call_output", "custom_tool_call_output"]
    output: Content


def _kind_of_item(value: Any) -> str:
    kind = str(value.get("type")) if isinstance(value, dict) else ""
    return "<output>" if kind.endswith("_output") else "<call>" if kind.endswith("_call") else "<turn>"


Item = Annotated[
    Annotated[Turn, Tag("<turn>")] | Annotated[ToolCall, Tag("<call>")] | Annotated[ToolOutput, Tag("<output>")],
    Discriminator(_kind_of_item),
]


class Predicate(BaseModel):
    type: Literal["predicate"]
    instructions: Content
    name: str | None = None


class Option(BaseModel):
    value: StrictStr | StrictBool
    description: str | None = None


class Choice(BaseModel):
    type: Literal["choice"]
    instructions: Content
    name: str | None = None
    choices: list[Option] = Field(min_length=2)


class Level(BaseModel):
    label: str
    description: str | None = None


class Score(BaseModel):
    type: Literal["score"]
    instructions: Content
    name: str | None = None
    levels: list[Level] = Field(min_length=2)


class DecisionRequest(BaseModel):
    model: str
    input: Annotated[Text | Annotated[list[Item], Tag("<list>")], Discriminator(_text_or_list)]
    questions: list[Annotated[Predicate | Choice | Score, Field(discriminator="type")]] = Field(min_length=1)

    @classmethod
    def parse(cls, body: Any) -> "DecisionRequest":
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("<"))
        raise InputError("The request is unusable at {place}: {cause}.", quote(place or "$", 200), fault["msg"][:200])

    def as_system_one(self) -> dict[str, Any]:
        """Its questions are named by their numbers, since their own names may be missing or repeated."""
        limits.check_question_count(len(self.questions))
        limits.check_text({Message("A question's name"): [question.name for question in self.questions]})
        assets: dict[str, Any] = {}
        state = self._state(assets)
        questions = {str(number): _question(one, number, assets) for number, one in enumerate(self.questions, 1)}
        model = None if self.model == THEIR_MODEL else self.model
        return {"model": model, "state": state, "questions": questions, "assets": assets}

    def reply(self, result: Result) -> dict[str, Any]:
        answers = [_answer(*pair) for pair in zip(self.questions, result.answers.values(), strict=True)]
        read, written = result.usage.input_tokens, result.usage.output_tokens
        usage = {
            "input_tokens": read,
            "input_tokens_details": {
                "cached_tokens": max(0, read - result.jevlens.tokens_computed),
                "cache_write_tokens": 0,
            },
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        return {"model": result.model, "answers": answers, "usage": usage, "jevlens": result.to_dict()["jevlens"]}

    def _state(self, assets: dict[str, Any]) -> Any:
        """One user's text and pictures become a task and a screen, as `ask` has them. More is a list of turns."""
        if isinstance(self.input, str):
            return self.input
        first = self.input[0] if len(self.input) == 1 else None
        if not (isinstance(first, Turn) and first.role == "user"):
            return [_turn(item, assets) for item in self.input]
        if isinstance(first.content, str):
            return first.content
        pictures = {_cite(part, assets): MediaItem(b"", "") for part in first.content if isinstance(part, ImagePart)}
        text = _as_text([part for part in first.content if not isinstance(part, ImagePart)], assets)
        return default_state(text, pictures) if pictures else text


def error_body(status: int, message: str) -> dict[str, Any]:
    kind = ERROR_TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": ERROR_CODES.get(status)}}


def _turn(item: Turn | ToolCall | ToolOutput, assets: dict[str, Any]) -> dict[str, Any]:
    if isinstance(item, ToolCall):
        return {"role": "assistant", "tool": item.name, "input": item.arguments or item.input}
    if isinstance(item, ToolOutput):
        return {"role": "tool", "content": _as_text(item.output, assets)}
    return {"role": item.role, "content": _as_text(item.content, assets)}


def _as_text(content: str | Sequence[Part], assets: dict[str, Any]) -> str:
    if isinstance(content, str):
        return content
    texts = []
    for part in content:
        if isinstance(part, ImagePart):
            texts.append(_cite(part, assets))
        else:
            texts.append(as_text(part.data) if isinstance(part, JsonPart) else part.text)
    return "\n".join(texts)


def _cite(part: ImagePart, assets: dict[str, Any]) -> str:
    """Adds the picture to the assets, and returns its placeholder."""
    name, url = f"picture {len(assets) + 1}", part.image_url.strip()
    if not (is_address(url) or url.startswith("data:")):
        raise InputError("The image_url of {name} must be a data: URL, or an http(s) address.", name)
    placeholder = new_placeholder(MediaItem(b"", name))
    assets[placeholder] = {"type": "image", "url" if is_address(url) else "data": url, "display_name": name}
    return placeholder


def _question(question: Predicate | Choice | Score, number: int, assets: dict[str, Any]) -> dict[str, Any]:
    instructions = _as_text(question.instructions, assets)
    if isinstance(question, Predicate):
        return {"type": "noul", "instructions": instructions}
    if isinstance(question, Score):
        levels = [f"{one.label}: {one.description}" if one.description else one.label for one in question.levels]
        return {"type": "score", "instructions": instructions, "criteria": levels}
    limits.check_count(len(question.choices), limits.OPTIONS, Message("Question {number}", number), Message("options"))
    values, criteria = [one.value for one in question.choices], {}
    for one in question.choices:  # the text "true" and the truth value are two choices
        name = as_text(one.value)
        criteria[f"{name} (boolean)" if isinstance(one.value, bool) and name in values else name] = one.description
    if len(criteria) < len(values):
        raise InputError("Question {number} has the same choice twice.", number)
    return {"type": "choice", "instructions": instructions, "criteria": criteria}


def _answer(question: Predicate | Choice | Score, answer: Any) -> dict[str, Any]:
    named: dict[str, Any] = {"type": question.type, "name": question.name}
    if isinstance(question, Predicate):
        return named | {"probability": answer.noul}
    if isinstance(question, Choice):
        pairs = zip(question.choices, answer.probabilities.values(), strict=True)
        probabilities = [{"value": one.value, "probability": p} for one, p in pairs]
        named["choice"] = question.choices[answer.likeliest].value
    else:
        levels = enumerate(zip(question.levels, answer.probabilities.values(), strict=True))
        probabilities = [{"value": number, "label": one.label, "probability": p} for number, (one, p) in levels]
        named["score"] = answer.score
    return named | {"probabilities": probabilities, "confidence": answer.confidence}
